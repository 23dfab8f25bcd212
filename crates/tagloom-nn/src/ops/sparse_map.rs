//! A fixed sparse linear map, by which several of the CRF's scores share one trained value.

use std::sync::Arc;

use candle_core::{Result, Tensor, bail};

use super::fused::{Fused, values};

/// The two sides of a map, as indices into its pairs of widths and of columns.
const INPUT: usize = 0;
const OUTPUT: usize = 1;

/// Each output column is a weighted sum of a few input columns.
#[derive(Debug, Clone)]
pub struct SparseMap {
    widths: [usize; 2],
    terms: Arc<[([u32; 2], f32)]>,
    /// The input columns that get no gradient.
    frozen_inputs: Arc<[usize]>,
}

impl SparseMap {
    /// `widths` is `[inputs, outputs]`. Each term is `([input column, output column], weight)`.
    pub fn new(widths: [usize; 2], terms: impl IntoIterator<Item = ([usize; 2], f32)>) -> Self {
        let to_u32 = |(columns, weight): ([usize; 2], f32)| (columns.map(|column| column as u32), weight);
        Self { widths, terms: terms.into_iter().map(to_u32).collect(), frozen_inputs: Arc::default() }
    }

    /// The same map, which gives no gradient to any input of an output that `is_frozen`.
    pub fn with_frozen_outputs(self, is_frozen: &[bool]) -> Self {
        let terms = self.terms.iter().filter(|([_, output], _)| is_frozen[*output as usize]);
        let inputs = Vec::from_iter(terms.map(|([input, _], _)| *input as usize));
        self.with_frozen_inputs(inputs)
    }

    /// The same map, which gives no gradient to these `inputs` either.
    pub fn with_frozen_inputs(self, inputs: Vec<usize>) -> Self {
        Self { frozen_inputs: self.frozen_inputs.iter().copied().chain(inputs).collect(), ..self }
    }

    pub fn inputs(&self) -> usize {
        self.widths[INPUT]
    }

    /// Maps `[items, inputs]` to `[items, outputs]`, in `O(items · terms)`.
    pub fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let (items, width) = input.dims2()?;
        if width != self.inputs() {
            bail!("a sparse map of {} columns was given {width}", self.inputs());
        }
        let output = self.multiply::<INPUT, OUTPUT>(&values(input)?);
        let map = self.clone();
        let backward = move |grad_output: &[f32]| {
            let mut grad_input = map.multiply::<OUTPUT, INPUT>(grad_output);
            for row in grad_input.chunks_exact_mut(width) {
                map.frozen_inputs.iter().for_each(|&column| row[column] = 0.0);
            }
            Ok([grad_input])
        };
        input.apply_op1(Fused::new("sparse-map", output, [items, self.widths[OUTPUT]], backward))
    }

    /// Maps rows from one side to the other. From `OUTPUT` to `INPUT`, that is the transposed map.
    fn multiply<const FROM: usize, const TO: usize>(&self, source: &[f32]) -> Vec<f32> {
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

    fn plain(map: &SparseMap, input: &Tensor) -> Result<Tensor> {
        let mut dense = vec![0.0; map.widths[0] * map.widths[1]];
        for ([from, to], weight) in map.terms.iter() {
            dense[*from as usize * map.widths[1] + *to as usize] += weight;
        }
        input.matmul(&matrix(dense, map.widths)?)
    }

    #[test]
    fn equals_its_twin() {
        let map = SparseMap::new(
            [4, 3],
            [([0, 0], 1.0), ([3, 0], 0.5), ([3, 2], -2.0), ([1, 2], 1.0), ([1, 2], 1.0)],
        );
        assert_twins(&|x| map.apply(&x[0]), &|x| plain(&map, &x[0]), &[random([5, 4], 1)]);
    }

    #[test]
    fn the_inputs_of_a_frozen_output_get_no_gradient() {
        let terms = [([0, 0], 1.0), ([1, 0], 1.0), ([1, 1], 3.0), ([2, 1], 2.0)];
        let input = candle_core::Var::from_tensor(&random([2, 3], 1)).unwrap();
        let output = SparseMap::new([3, 2], terms).with_frozen_outputs(&[true, false]).apply(&input).unwrap();
        let gradients = crate::ops::backward(&output.sum_all().unwrap()).unwrap();
        assert_eq!(flat(gradients.get(&input).unwrap()), [0.0, 0.0, 2.0, 0.0, 0.0, 2.0]);
    }
}
