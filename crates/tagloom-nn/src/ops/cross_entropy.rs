//! A linear layer and the softmax cross-entropy over its outputs, in one operation.

use candle_core::{Result, Tensor, bail};
use rten_simd::SimdOp;
use rten_vecmath::Softmax;

use super::fused::{Fused, values};
use super::gemm::{PackedMatrix, add, rows};

/// Items are scored this many at a time, so that the logits of thousands of classes stay in the cache.
const BLOCK: usize = 64;

/// `-Σ_item ln softmax(linear(input, weights)[item])[classes[item]]`, as `[1, 1]`.
///
/// The gradients are computed along with the loss, so the logits of all items are never stored.
pub(crate) fn cross_entropy(input: &Tensor, weights: &Tensor, classes: &[u32]) -> Result<Tensor> {
    let (items, inputs) = input.dims2()?;
    let (weight_rows, width) = weights.dims2()?;
    if items != classes.len()
        || weight_rows != inputs + 1
        || classes.iter().any(|&class| class as usize >= width)
    {
        bail!("the classes and the weights do not fit an input of {items} by {inputs}");
    }
    let mut loss = 0.0;
    let mut grad_input = Vec::new();
    let mut grad_weights = vec![0.0; weights.elem_count()];
    {
        let is_tracked = weights.track_op();
        let (input, weights) = (values(input)?, values(weights)?);
        let (matrix, bias) = weights.split_at(inputs * width);
        let [forward, transposed] =
            [rows(matrix, width), rows(matrix, width).transposed()].map(PackedMatrix::new);
        let (grad_matrix, grad_bias) = grad_weights.split_at_mut(inputs * width);
        for (block, classes) in input.chunks(BLOCK * inputs).zip(classes.chunks(BLOCK)) {
            // The logits, which become their own gradient: the softmax, minus 1 at the gold class.
            let mut grads = bias.repeat(classes.len());
            forward.add_product(&mut grads, rows(block, inputs));
            for (row, &class) in grads.chunks_exact_mut(width).zip(classes) {
                Softmax::new_mut(row).dispatch();
                loss -= f64::from(row[class as usize] + f32::MIN_POSITIVE).ln();
                row[class as usize] -= 1.0;
                add(grad_bias, row);
            }
            if is_tracked {
                transposed.append_product(&mut grad_input, rows(&grads, width), &[]);
                PackedMatrix::new(rows(&grads, width))
                    .add_product(grad_matrix, rows(block, inputs).transposed());
            }
        }
    }
    let backward = move |grad_loss: &[f32]| {
        let mut gradients = [grad_input, grad_weights];
        gradients.iter_mut().for_each(|grads| grads.iter_mut().for_each(|grad| *grad *= grad_loss[0]));
        Ok(gradients)
    };
    input.apply_op2(weights, Fused::new("cross-entropy", vec![loss as f32], [1, 1], backward))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, random};

    fn plain(input: &Tensor, weights: &Tensor, classes: &[u32]) -> Result<Tensor> {
        let inputs = input.dim(1)?;
        let logits =
            input.matmul(&weights.narrow(0, 0, inputs)?)?.broadcast_add(&weights.narrow(0, inputs, 1)?)?;
        let wanted = logits.gather(&Tensor::from_slice(classes, (classes.len(), 1), logits.device())?, 1)?;
        (logits.exp()?.sum_keepdim(1)?.log()? - wanted)?.sum_keepdim(0)
    }

    #[test]
    fn equals_its_twin() {
        for items in [4, BLOCK + 3] {
            let classes = Vec::from_iter((0..items as u32).map(|item| item * 20 % 21));
            assert_twins(
                &|x| cross_entropy(&x[0], &x[1], &classes),
                &|x| plain(&x[0], &x[1], &classes),
                &[random([items, 5], 1), random([6, 21], 2)],
            );
        }
    }
}
