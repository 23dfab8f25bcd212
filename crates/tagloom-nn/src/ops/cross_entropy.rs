//! A linear layer with the loss of a softmax over its classes.

use candle_core::{Result, Tensor, bail};
use rten_simd::SimdOp;
use rten_vecmath::Softmax;

use super::fused::{Fused, values};
use super::gemm::{Packed, add, rows};

/// Items are scored this many at a time, so that the scores of thousands of classes stay in the cache.
const BLOCK: usize = 64;

/// `-Σ ln softmax(linear(input, weights)[item])[classes[item]]`, as `[1, 1]`.
pub(crate) fn cross_entropy(input: &Tensor, weights: &Tensor, classes: &[u32]) -> Result<Tensor> {
    let ((items, inputs), (weight_rows, width)) = (input.dims2()?, weights.dims2()?);
    if items != classes.len()
        || weight_rows != inputs + 1
        || classes.iter().any(|&class| class as usize >= width)
    {
        bail!("the classes and the weights do not fit an input of {items} by {inputs}");
    }
    let (mut loss, mut of_input, mut of_weights) = (0.0, Vec::new(), vec![0.0; weights.elem_count()]);
    {
        let (is_tracked, input, weights) = (weights.track_op(), values(input)?, values(weights)?);
        let (factors, bias) = weights.split_at(inputs * width);
        let [onward, back] = [rows(factors, width), rows(factors, width).transposed()].map(Packed::new);
        let (of_factors, of_bias) = of_weights.split_at_mut(inputs * width);
        for (block, classes) in input.chunks(BLOCK * inputs).zip(classes.chunks(BLOCK)) {
            let mut slopes = bias.repeat(classes.len());
            onward.add_product(&mut slopes, rows(block, inputs));
            for (row, &class) in slopes.chunks_exact_mut(width).zip(classes) {
                Softmax::new_mut(row).dispatch();
                loss -= f64::from(row[class as usize] + f32::MIN_POSITIVE).ln();
                row[class as usize] -= 1.0;
                add(of_bias, row);
            }
            if is_tracked {
                back.append_product(&mut of_input, rows(&slopes, width), &[]);
                Packed::new(rows(&slopes, width)).add_product(of_factors, rows(block, inputs).transposed());
            }
        }
    }
    let backward = move |of_loss: &[f32]| {
        let mut gradients = [of_input, of_weights];
        gradients.iter_mut().for_each(|own| own.iter_mut().for_each(|slope| *slope *= of_loss[0]));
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
        let scores =
            input.matmul(&weights.narrow(0, 0, inputs)?)?.broadcast_add(&weights.narrow(0, inputs, 1)?)?;
        let wanted = scores.gather(&Tensor::from_slice(classes, (classes.len(), 1), scores.device())?, 1)?;
        (scores.exp()?.sum_keepdim(1)?.log()? - wanted)?.sum_keepdim(0)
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
