//! Gives each item the rows of the items beside it.

use candle_core::{Result, Tensor, bail};

use super::fused::{Fused, values};
use super::gemm::add;
use crate::batch::row_ranges;

/// For each row of `input`, the row before it and the row after it. Past the ends of a sequence, those are zeros.
pub(crate) fn neighbours(input: &Tensor, lengths: &[usize]) -> Result<[Tensor; 2]> {
    let (items, width) = input.dims2()?;
    let padded = Tensor::cat(&[input, &Tensor::zeros((1, width), input.dtype(), input.device())?], 0)?;
    let shifted = |step: isize| {
        let rows = row_ranges(lengths).flat_map(|rows| {
            rows.clone().map(move |row| row.checked_add_signed(step).filter(|other| rows.contains(other)))
        });
        padded
            .index_select(&Tensor::from_iter(rows.map(|row| row.unwrap_or(items) as u32), input.device())?, 0)
    };
    Ok([shifted(-1)?, shifted(1)?])
}

/// `[items, 3 · width]`: each row of `input`, followed by its [`neighbours`].
pub fn with_neighbours(input: &Tensor, lengths: &[usize]) -> Result<Tensor> {
    let (items, width) = input.dims2()?;
    if lengths.iter().sum::<usize>() != items {
        bail!("these lengths do not add up to {items}");
    }
    // For each third of an output row, the row of the input that it is.
    let sources = Vec::from_iter(row_ranges(lengths).flat_map(|rows| {
        rows.clone().flat_map(move |row| {
            [row, row.wrapping_sub(1), row + 1].map(|other| rows.contains(&other).then_some(other))
        })
    }));
    let mut output = vec![0.0; 3 * items * width];
    let rows = values(input)?;
    for (cells, source) in output.chunks_exact_mut(width).zip(&sources) {
        source.iter().for_each(|row| cells.copy_from_slice(&rows[row * width..][..width]));
    }
    drop(rows);
    let backward = move |grad_output: &[f32]| {
        let mut grad_input = vec![0.0; items * width];
        for (grads, source) in grad_output.chunks_exact(width).zip(sources) {
            source.iter().for_each(|row| add(&mut grad_input[row * width..], grads));
        }
        Ok([grad_input])
    };
    input.apply_op1(Fused::new("with-neighbours", output, [items, 3 * width], backward))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, flat, random};
    use crate::ops::matrix;

    #[test]
    fn with_neighbours_equals_its_twin() {
        let lengths = [3, 1, 2];
        let plain = |x: &[Tensor]| Tensor::cat(&[&x[..1], &neighbours(&x[0], &lengths)?].concat(), 1);
        assert_twins(&|x| with_neighbours(&x[0], &lengths), &plain, &[random([6, 5], 1)]);
    }

    #[test]
    fn no_row_crosses_from_one_sequence_to_another() {
        let input = matrix(vec![1.0, 2.0, 3.0, 4.0], [4, 1]).unwrap();
        let found = neighbours(&input, &[3, 1]).unwrap();
        assert_eq!(found.each_ref().map(flat), [[0.0, 1.0, 2.0, 0.0], [2.0, 3.0, 0.0, 0.0]]);
    }
}
