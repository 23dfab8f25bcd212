//! A linear layer that is never trained, so that its weights are packed once for all batches.

use std::sync::{Arc, OnceLock};

use candle_core::{Result, Tensor, bail};

use super::fused::{Fused, values};
use super::gemm::{PackedMatrix, rows};
use crate::Quantisation;

/// `input · weights + bias`, with a gradient for the input only.
pub struct FrozenLinear {
    /// `[inputs, outputs]`
    forward: PackedMatrix,
    /// `[outputs, inputs]`, packed when a gradient first passes through.
    backward: OnceLock<PackedMatrix>,
    bias: Vec<f32>,
}

impl FrozenLinear {
    /// `weights` is `[outputs, inputs]`, as PyTorch stores it.
    pub fn new(weights: &[f32], bias: Vec<f32>, quantisation: Quantisation) -> Arc<Self> {
        let weights = rows(weights, weights.len() / bias.len()).transposed();
        let forward = match quantisation {
            Quantisation::None => PackedMatrix::new(weights),
            Quantisation::Int8 => PackedMatrix::in_bytes(weights),
        };
        Arc::new(Self { forward, backward: OnceLock::new(), bias })
    }

    pub(super) fn is_in_bytes(&self) -> bool {
        self.forward.is_in_bytes()
    }

    pub(super) fn bias(&self) -> &[f32] {
        &self.bias
    }

    /// Replaces `output` with `input · weights`, on this thread.
    pub(super) fn block_product(&self, output: &mut Vec<f32>, input: &[f32]) {
        self.forward.block_product(output, rows(input, self.forward.shape()[0]));
    }

    /// `total += input · weights`, on this thread.
    pub(super) fn add_block_product(&self, total: &mut [f32], input: &[f32]) {
        self.forward.add_block_product(total, rows(input, self.forward.shape()[0]));
    }

    /// The transposed weights.
    ///
    /// Packing is shared among rayon's threads, and a thread that waits for the others takes on other work,
    /// which may need these same weights. Inside `get_or_init` that would deadlock. So packing comes first,
    /// at the price that two threads may both do it.
    fn backward(&self) -> &PackedMatrix {
        self.backward.get().unwrap_or_else(|| {
            let packed = PackedMatrix::new(rows(&self.forward.unpacked(), self.bias.len()).transposed());
            self.backward.get_or_init(|| packed)
        })
    }

    /// Maps `[items, inputs]` to `[items, outputs]`.
    pub fn apply(self: &Arc<Self>, input: &Tensor) -> Result<Tensor> {
        let (items, inputs) = input.dims2()?;
        let outputs = self.bias.len();
        if [inputs, outputs] != self.forward.shape() {
            bail!("{inputs} inputs do not fit weights of {:?}", self.forward.shape());
        }
        let output = self.forward.product_with_bias(rows(&values(input)?, inputs), &self.bias);
        let layer = self.clone();
        let backward = move |grad_output: &[f32]| Ok([layer.backward().product(rows(grad_output, outputs))]);
        input.apply_op1(Fused::new("frozen-linear", output, [items, outputs], backward))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, flat, random};

    #[test]
    fn many_tasks_can_be_the_first_to_need_its_backward_weights() {
        use rayon::prelude::*;

        let (done, waiting) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap();
            let weights = flat(&random([512, 512], 1));
            for _ in 0..30 {
                let layer = FrozenLinear::new(&weights, vec![0.0; 512], Quantisation::None);
                pool.install(|| {
                    (0..64).into_par_iter().for_each(|_| assert_eq!(layer.backward().shape(), [512, 512]))
                });
            }
            done.send(()).unwrap();
        });
        waiting.recv_timeout(std::time::Duration::from_secs(120)).expect("a deadlock");
    }

    #[test]
    fn equals_its_twin() {
        for [items, inputs, outputs] in [[1, 1, 1], [7, 3, 33], [20, 130, 70]] {
            let (weights, bias) = (random([outputs, inputs], 1), random([1, outputs], 2));
            let layer = FrozenLinear::new(&flat(&weights), flat(&bias), Quantisation::None);
            let input = [random([items, inputs], 3)];
            let plain = |x: &[Tensor]| x[0].matmul(&weights.t()?)?.broadcast_add(&bias);
            assert_twins(&|x| layer.apply(&x[0]), &plain, &input);
        }
    }
}
