//! Gives each item the rows of the items beside it.

use candle_core::{Result, Tensor};

use crate::batch::row_ranges;

/// For each row of `input`, the row before it and the row after it. Past the ends of a sequence, those are zeros.
pub fn neighbours(input: &Tensor, lengths: &[usize]) -> Result<[Tensor; 2]> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::flat;
    use crate::ops::matrix;

    #[test]
    fn no_row_crosses_from_one_sequence_to_another() {
        let input = matrix(vec![1.0, 2.0, 3.0, 4.0], [4, 1]).unwrap();
        let found = neighbours(&input, &[3, 1]).unwrap();
        assert_eq!(found.each_ref().map(flat), [[0.0, 1.0, 2.0, 0.0], [2.0, 3.0, 0.0, 0.0]]);
    }
}
