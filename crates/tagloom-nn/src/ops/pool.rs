//! Gives each word the mean of its subwords.

use std::sync::Arc;

use candle_core::{Result, Tensor, bail};

use super::fused::{Fused, values};

/// The two sides of the pooling, as indices into a pair of rows.
const SUBWORD: usize = 0;
const WORD: usize = 1;

/// Maps `[subwords, width]` to `[words, width]`. A word's row is `factor` times the mean of those rows of
/// `input` whose entry in `word_ids` it is.
pub(crate) fn mean_pool(
    input: &Tensor,
    word_ids: &Arc<[Option<u32>]>,
    words: usize,
    factor: f32,
) -> Result<Tensor> {
    let (subwords, width) = input.dims2()?;
    if word_ids.len() != subwords || word_ids.iter().flatten().any(|&word| word as usize >= words) {
        bail!("these are not the word ids of {subwords} subwords among {words} words");
    }
    let mut counts = vec![0.0_f32; words];
    word_ids.iter().flatten().for_each(|&word| counts[word as usize] += 1.0);
    let word_ids = word_ids.clone();
    // The map is linear, so its backward pass is the same sum from the other side.
    let map = move |source: &[f32], from: usize, to: usize| {
        let mut target = vec![0.0; [subwords, words][to] * width];
        for rows in
            word_ids.iter().enumerate().filter_map(|(subword, word)| Some([subword, (*word)? as usize]))
        {
            let weight = factor / counts[rows[WORD]];
            let source = &source[rows[from] * width..][..width];
            let totals = &mut target[rows[to] * width..];
            totals.iter_mut().zip(source).for_each(|(total, value)| *total += weight * value);
        }
        target
    };
    let output = map(&values(input)?, SUBWORD, WORD);
    let backward = move |grad_output: &[f32]| Ok([map(grad_output, WORD, SUBWORD)]);
    input.apply_op1(Fused::new("mean-pool", output, [words, width], backward))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, random};
    use crate::ops::matrix;

    #[test]
    fn equals_its_twin() {
        let word_ids = [None, Some(0), Some(1), None, Some(1)].into();
        let means = matrix(vec![0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.5, 0.0, 0.5], [2, 5]).unwrap();
        assert_twins(
            &|x| mean_pool(&x[0], &word_ids, 2, 0.25),
            &|x| means.matmul(&x[0])? * 0.25,
            &[random([5, 3], 1)],
        );
    }
}
