//! A fixed sparse linear map, by which several scores share one weight.

use std::sync::Arc;

use candle_core::{Result, Tensor, bail};

use super::fused::{Fused, values};

/// Each output column is a weighted sum of a few input columns.
#[derive(Debug, Clone)]
pub struct SparseMap {
    widths: [usize; 2],
    terms: Arc<[([u32; 2], f32)]>,
    /// The input columns that get no gradient.
    held: Arc<[usize]>,
}

impl SparseMap {
    /// `widths` and each term's columns are those of the input and of the output.
    pub fn new(widths: [usize; 2], terms: impl IntoIterator<Item = ([usize; 2], f32)>) -> Self {
        let narrowed = |(columns, weight): ([usize; 2], f32)| (columns.map(|column| column as u32), weight);
        Self { widths, terms: terms.into_iter().map(narrowed).collect(), held: Arc::default() }
    }

    /// The same map, which gives no gradient to any input of an output that is `held`.
    pub fn with_frozen_outputs(self, held: &[bool]) -> Self {
        let terms = self.terms.iter().filter(|([_, output], _)| held[*output as usize]);
        Self { held: terms.map(|([input, _], _)| *input as usize).collect(), ..self }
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
        let backward = move |of_output: &[f32]| {
            let mut of_input = mix.map::<1, 0>(of_output);
            for row in of_input.chunks_exact_mut(width) {
                mix.held.iter().for_each(|&column| row[column] = 0.0);
            }
            Ok([of_input])
        };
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
    use crate::ops::check::{assert_twins, flat, random};
    use crate::ops::matrix;

    fn plain(mix: &SparseMap, input: &Tensor) -> Result<Tensor> {
        let mut dense = vec![0.0; mix.widths[0] * mix.widths[1]];
        for ([from, to], weight) in mix.terms.iter() {
            dense[*from as usize * mix.widths[1] + *to as usize] += weight;
        }
        input.matmul(&matrix(dense, mix.widths)?)
    }

    #[test]
    fn equals_its_twin() {
        let mix = SparseMap::new(
            [4, 3],
            [([0, 0], 1.0), ([3, 0], 0.5), ([3, 2], -2.0), ([1, 2], 1.0), ([1, 2], 1.0)],
        );
        assert_twins(&|x| mix.apply(&x[0]), &|x| plain(&mix, &x[0]), &[random([5, 4], 1)]);
    }

    #[test]
    fn the_inputs_of_a_held_output_get_no_gradient() {
        let terms = [([0, 0], 1.0), ([1, 0], 1.0), ([1, 1], 3.0), ([2, 1], 2.0)];
        let input = candle_core::Var::from_tensor(&random([2, 3], 1)).unwrap();
        let output = SparseMap::new([3, 2], terms).with_frozen_outputs(&[true, false]).apply(&input).unwrap();
        let gradients = crate::ops::backward(&output.sum_all().unwrap()).unwrap();
        assert_eq!(flat(gradients.get(&input).unwrap()), [0.0, 0.0, 2.0, 0.0, 0.0, 2.0]);
    }
}
