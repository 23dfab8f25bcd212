//! Layer normalisation.

use candle_core::{Result, Tensor, bail};
use multiversion::multiversion;
use rten_simd::SimdOp;
use rten_vecmath::Sum;

use super::fused::{Fused, values};

/// `(x - mean(x)) / √(variance(x) + epsilon) ⊙ gains + biases` for each row `x` of `input`, which is
/// `[items, width]`. `weights` is `[2, width]`: the gains, and the biases.
pub(crate) fn layer_norm(input: &Tensor, weights: &Tensor, epsilon: f32) -> Result<Tensor> {
    let (items, width) = input.dims2()?;
    if weights.dims2()? != (2, width) {
        bail!("weights of {:?} do not normalise {width} columns", weights.shape());
    }
    let mut output = values(input)?.to_vec();
    let moments = normalise(&mut output, &values(weights)?, epsilon);
    let saved = [input.detach(), weights.detach()];
    let backward = move |grad_output: &[f32]| {
        Ok(gradients(&values(&saved[0])?, &values(&saved[1])?, &moments, grad_output))
    };
    input.apply_op2(weights, Fused::new("layer-norm", output, [items, width], backward))
}

/// The mean of a `term` for each of `values`. It is summed in fixed lanes, so that every instruction set gives the same bits.
#[inline(always)]
fn mean_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    const LANES: usize = 32;
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, &value)| *sum += term(value));
    }
    (sums.iter().sum::<f32>() + rest.iter().map(|&value| term(value)).sum::<f32>()) / values.len() as f32
}

/// The forward pass, in place. Returns each row's mean and its scale, which is the inverse of its standard
/// deviation.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub(super) fn normalise(rows: &mut [f32], weights: &[f32], epsilon: f32) -> Vec<[f32; 2]> {
    let (gains, biases) = weights.split_at(weights.len() / 2);
    let mut moments = Vec::new();
    for row in rows.chunks_exact_mut(gains.len()) {
        let mean = mean_of(row, |value| value);
        let scale = (mean_of(row, |value| (value - mean) * (value - mean)) + epsilon).sqrt().recip();
        for (value, (gain, bias)) in row.iter_mut().zip(gains.iter().zip(biases)) {
            *value = (*value - mean) * scale * gain + bias;
        }
        moments.push([mean, scale]);
    }
    moments
}

/// The gradients of the input and of the weights. With `n` a normalised row and `g` its gradient, that of the
/// input's row is `scale · (g - mean(g) - n · mean(g ⊙ n))`.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn gradients(input: &[f32], weights: &[f32], moments: &[[f32; 2]], grad_output: &[f32]) -> [Vec<f32>; 2] {
    let width = weights.len() / 2;
    let mut grad_input = grad_output.to_vec();
    let mut grad_weights = vec![0.0; 2 * width];
    let (grad_gains, grad_biases) = grad_weights.split_at_mut(width);
    let mut products = vec![0.0; width];
    for ((grads, row), &[mean, scale]) in
        grad_input.chunks_exact_mut(width).zip(input.chunks_exact(width)).zip(moments)
    {
        for column in 0..width {
            let normalised = (row[column] - mean) * scale;
            grad_gains[column] += grads[column] * normalised;
            grad_biases[column] += grads[column];
            grads[column] *= weights[column];
            products[column] = grads[column] * normalised;
        }
        let [mean_grad, mean_product] =
            [&*grads, &products].map(|terms| Sum::new(terms).dispatch() / width as f32);
        for (grad, value) in grads.iter_mut().zip(row) {
            *grad = scale * (*grad - mean_grad - (value - mean) * scale * mean_product);
        }
    }
    [grad_input, grad_weights]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, random};

    #[test]
    fn equals_its_twin() {
        for [items, width] in [[1, 3], [5, 37]] {
            let tensors = [random([items, width], 1), random([2, width], 2)];
            assert_twins(
                &|x| layer_norm(&x[0], &x[1], 0.01),
                &|x| crate::ops::plain::layer_norm(&x[0], &x[1], 0.01),
                &tensors,
            );
        }
    }
}
