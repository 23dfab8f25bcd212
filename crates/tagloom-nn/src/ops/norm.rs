//! Layer normalisation, and the fixed kind that standardises each column.

use std::sync::Arc;

use candle_core::{Result, Tensor, bail};
use multiversion::multiversion;
use rten_simd::SimdOp;
use rten_vecmath::{Sum, SumSquareSub};

use super::fused::{Fused, values};

/// Gives each row a mean of 0 and a variance of 1. `weights` has a row of gains, and one of biases.
pub(crate) fn norm(input: &Tensor, weights: &Tensor, epsilon: f32) -> Result<Tensor> {
    let (items, width) = input.dims2()?;
    if weights.dims2()? != (2, width) {
        bail!("weights of {:?} do not normalise {width} columns", weights.shape());
    }
    let mut output = values(input)?.to_vec();
    let moments = normalise(&mut output, &values(weights)?, epsilon);
    let saved = [input.detach(), weights.detach()];
    let backward =
        move |of_output: &[f32]| Ok(gradients(&values(&saved[0])?, &values(&saved[1])?, &moments, of_output));
    input.apply_op2(weights, Fused::new("norm", output, [items, width], backward))
}

/// Returns each row's mean, and the inverse of its deviation.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub(super) fn normalise(rows: &mut [f32], weights: &[f32], epsilon: f32) -> Vec<[f32; 2]> {
    let ((gains, biases), mut moments) = (weights.split_at(weights.len() / 2), Vec::new());
    for row in rows.chunks_exact_mut(gains.len()) {
        let mean = Sum::new(row).dispatch() / row.len() as f32;
        let scale = (SumSquareSub::new(row, mean).dispatch() / row.len() as f32 + epsilon).sqrt().recip();
        for (value, (gain, bias)) in row.iter_mut().zip(gains.iter().zip(biases)) {
            *value = (*value - mean) * scale * gain + bias;
        }
        moments.push([mean, scale]);
    }
    moments
}

/// With `n` a normalised row and `g` its gradient, the input's is `scale · (g - mean(g) - n · mean(g ⊙ n))`.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn gradients(input: &[f32], weights: &[f32], moments: &[[f32; 2]], of_output: &[f32]) -> [Vec<f32>; 2] {
    let width = weights.len() / 2;
    let (mut of_input, mut of_weights) = (of_output.to_vec(), vec![0.0; 2 * width]);
    let ((of_gains, of_biases), mut products) = (of_weights.split_at_mut(width), vec![0.0; width]);
    for ((slopes, row), &[mean, scale]) in
        of_input.chunks_exact_mut(width).zip(input.chunks_exact(width)).zip(moments)
    {
        for column in 0..width {
            let normal = (row[column] - mean) * scale;
            of_gains[column] += slopes[column] * normal;
            of_biases[column] += slopes[column];
            slopes[column] *= weights[column];
            products[column] = slopes[column] * normal;
        }
        let [shift, tilt] = [&*slopes, &products].map(|terms| Sum::new(terms).dispatch() / width as f32);
        for (slope, value) in slopes.iter_mut().zip(row) {
            *slope = scale * (*slope - shift - (value - mean) * scale * tilt);
        }
    }
    [of_input, of_weights]
}

/// Subtracts a mean from each column and multiplies it by a scale. `moments` has all means, then all scales.
pub(crate) fn standardise(input: &Tensor, moments: &Arc<[f32]>) -> Result<Tensor> {
    let ((items, width), moments) = (input.dims2()?, moments.clone());
    if moments.len() != 2 * width {
        bail!("{} moments do not standardise {width} columns", moments.len());
    }
    let mut output = values(input)?.to_vec();
    for row in output.chunks_exact_mut(width) {
        for (value, (mean, scale)) in row.iter_mut().zip(moments.iter().zip(&moments[width..])) {
            *value = (*value - mean) * scale;
        }
    }
    let backward = move |of_output: &[f32]| {
        let mut of_input = of_output.to_vec();
        for row in of_input.chunks_exact_mut(width) {
            row.iter_mut().zip(&moments[width..]).for_each(|(slope, scale)| *slope *= scale);
        }
        Ok([of_input])
    };
    input.apply_op1(Fused::new("standardise", output, [items, width], backward))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, flat, random};

    #[test]
    fn norm_equals_its_twin() {
        for [items, width] in [[1, 3], [5, 37]] {
            let tensors = [random([items, width], 1), random([2, width], 2)];
            assert_twins(
                &|x| norm(&x[0], &x[1], 0.01),
                &|x| crate::ops::plain::norm(&x[0], &x[1], 0.01),
                &tensors,
            );
        }
    }

    #[test]
    fn standardise_equals_its_twin() {
        let moments = random([2, 9], 1);
        let plain = |x: &[Tensor]| {
            x[0].broadcast_sub(&moments.narrow(0, 0, 1)?)?.broadcast_mul(&moments.narrow(0, 1, 1)?)
        };
        assert_twins(&|x| standardise(&x[0], &flat(&moments).into()), &plain, &[random([4, 9], 2)]);
    }
}
