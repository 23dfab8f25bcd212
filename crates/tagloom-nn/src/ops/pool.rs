//! Gives each word the mean of its pieces.

use std::sync::Arc;

use candle_core::{Result, Tensor, bail};

use super::fused::{Fused, values};

/// Row `word` of the output is `factor` times the mean of those rows of `input` whose owner it is.
pub(crate) fn pool(input: &Tensor, owners: &Arc<[Option<u32>]>, words: usize, factor: f32) -> Result<Tensor> {
    let ((pieces, width), owners, mut counts) = (input.dims2()?, owners.clone(), vec![0.0_f32; words]);
    if owners.len() != pieces || owners.iter().flatten().any(|&word| word as usize >= words) {
        bail!("these are not the owners of {pieces} pieces among {words} words");
    }
    owners.iter().flatten().for_each(|&word| counts[word as usize] += 1.0);
    // Adds rows of `source` to those of the other side; `from` is 0 for pieces and 1 for words.
    let carry = move |source: &[f32], from: usize| {
        let mut target = vec![0.0; [words, pieces][from] * width];
        for rows in owners.iter().enumerate().filter_map(|(piece, word)| Some([piece, (*word)? as usize])) {
            let (weight, source) = (factor / counts[rows[1]], &source[rows[from] * width..][..width]);
            let totals = &mut target[rows[1 - from] * width..];
            totals.iter_mut().zip(source).for_each(|(total, value)| *total += weight * value);
        }
        target
    };
    let output = carry(&values(input)?, 0);
    input.apply_op1(Fused::new("pool", output, [words, width], move |slopes| Ok([carry(slopes, 1)])))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, random};
    use crate::ops::matrix;

    #[test]
    fn equals_its_twin() {
        let owners = [None, Some(0), Some(1), None, Some(1)].into();
        let means = matrix(vec![0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.5, 0.0, 0.5], [2, 5]).unwrap();
        assert_twins(
            &|x| pool(&x[0], &owners, 2, 0.25),
            &|x| means.matmul(&x[0])? * 0.25,
            &[random([5, 3], 1)],
        );
    }
}
