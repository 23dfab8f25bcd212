//! A linear layer that is never trained, so that its weights are packed once for all batches.

use std::sync::{Arc, OnceLock};

use candle_core::{Result, Tensor, bail};

use super::fused::{Fused, values};
use super::gemm::{Packed, rows};

pub struct Frozen {
    forward: Packed,
    /// Packed when a gradient first passes through.
    backward: OnceLock<Packed>,
    bias: Vec<f32>,
}

impl Frozen {
    /// `factors` has a row for each output, as PyTorch stores it.
    pub fn new(factors: &[f32], bias: Vec<f32>) -> Arc<Self> {
        let forward = Packed::new(rows(factors, factors.len() / bias.len()).transposed());
        Arc::new(Self { forward, backward: OnceLock::new(), bias })
    }

    /// The output for the rows of `input`, outside candle's graph.
    pub(super) fn product(&self, input: &[f32]) -> Vec<f32> {
        self.forward.product_plus(rows(input, self.forward.shape()[0]), &self.bias)
    }

    pub fn apply(self: &Arc<Self>, input: &Tensor) -> Result<Tensor> {
        let ((items, inputs), outputs) = (input.dims2()?, self.bias.len());
        if [inputs, outputs] != self.forward.shape() {
            bail!("{inputs} inputs do not fit weights of {:?}", self.forward.shape());
        }
        let (output, layer) = (self.product(&values(input)?), self.clone());
        let backward = move |of_output: &[f32]| {
            let pack = || Packed::new(rows(&layer.forward.unpacked(), outputs).transposed());
            Ok([layer.backward.get_or_init(pack).product(rows(of_output, outputs))])
        };
        input.apply_op1(Fused::new("frozen", output, [items, outputs], backward))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, flat, random};

    #[test]
    fn equals_its_twin() {
        for [items, inputs, outputs] in [[1, 1, 1], [7, 3, 33], [20, 130, 70]] {
            let (factors, bias) = (random([outputs, inputs], 1), random([1, outputs], 2));
            let (layer, input) = (Frozen::new(&flat(&factors), flat(&bias)), [random([items, inputs], 3)]);
            let plain = |x: &[Tensor]| x[0].matmul(&factors.t()?)?.broadcast_add(&bias);
            assert_twins(&|x| layer.apply(&x[0]), &plain, &input);
        }
    }
}
