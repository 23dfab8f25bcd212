//! A fixed sparse linear map, by which several scores share one weight.

use std::sync::Arc;

use candle_core::{Result, Tensor, bail};

use super::fused::{Fused, values};

/// Each output column is a weighted sum of a few input columns.
#[derive(Debug, Clone)]
pub struct Mix {
    widths: [usize; 2],
    terms: Arc<[([u32; 2], f32)]>,
}

impl Mix {
    /// `widths` and each term's columns are those of the input and of the output.
    pub fn new(widths: [usize; 2], terms: impl IntoIterator<Item = ([usize; 2], f32)>) -> Self {
        let narrowed = |(columns, weight): ([usize; 2], f32)| (columns.map(|column| column as u32), weight);
        Self { widths, terms: terms.into_iter().map(narrowed).collect() }
    }

    pub fn inputs(&self) -> usize {
        self.widths[0]
    }

    pub fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let (items, width) = input.dims2()?;
        if width != self.inputs() {
            bail!("a mix of {} columns was given {width}", self.inputs());
        }
        let (output, mix) = (self.map::<0, 1>(&values(input)?), self.clone());
        let backward = move |of_output: &[f32]| Ok([mix.map::<1, 0>(of_output)]);
        input.apply_op1(Fused::new("mix", output, [items, self.widths[1]], backward))
    }

    fn map<const FROM: usize, const TO: usize>(&self, source: &[f32]) -> Vec<f32> {
        let mut target = vec![0.0; source.len() / self.widths[FROM] * self.widths[TO]];
        for (source, target) in
            source.chunks_exact(self.widths[FROM]).zip(target.chunks_exact_mut(self.widths[TO]))
        {
            for (columns, weight) in self.terms.iter() {
                target[columns[TO] as usize] += weight * source[columns[FROM] as usize];
            }
        }
        target
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, random};
    use crate::ops::matrix;

    fn plain(mix: &Mix, input: &Tensor) -> Result<Tensor> {
        let mut dense = vec![0.0; mix.widths[0] * mix.widths[1]];
        for ([from, to], weight) in mix.terms.iter() {
            dense[*from as usize * mix.widths[1] + *to as usize] += weight;
        }
        input.matmul(&matrix(dense, mix.widths)?)
    }

    #[test]
    fn equals_its_twin() {
        let mix =
            Mix::new([4, 3], [([0, 0], 1.0), ([3, 0], 0.5), ([3, 2], -2.0), ([1, 2], 1.0), ([1, 2], 1.0)]);
        assert_twins(&|x| mix.apply(&x[0]), &|x| plain(&mix, &x[0]), &[random([5, 4], 1)]);
    }
}
