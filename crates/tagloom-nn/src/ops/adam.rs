//! The kernel of one step of Adam (Kingma and Ba, 2015), with the paper's default constants.
//!
//! ```text
//! m  = β₁ · m + (1 - β₁) · g
//! v  = β₂ · v + (1 - β₂) · g²
//! w -= rate · (m / (1 - β₁ᵗ)) / (√(v / (1 - β₂ᵗ)) + ε)
//! ```

use multiversion::multiversion;

const BETA1: f32 = 0.9;
const BETA2: f32 = 0.999;
const EPSILON: f32 = 1e-8;

/// The factors that all weights of a matrix share in step `t`.
#[derive(Clone, Copy)]
pub(crate) struct AdamStep {
    /// `rate / (1 - β₁ᵗ)`
    rate: f32,
    /// `1 / √(1 - β₂ᵗ)`
    second_correction: f32,
    /// What clipping multiplies the gradient by.
    gradient_scale: f32,
}

impl AdamStep {
    /// Step `number`, from 1, on a gradient that is first multiplied by `gradient_scale`.
    pub(crate) fn new(number: u64, rate: f32, gradient_scale: f32) -> Self {
        let bias_correction = |decay: f32| (1.0 - f64::from(decay).powf(number as f64)) as f32;
        Self {
            rate: rate / bias_correction(BETA1),
            second_correction: bias_correction(BETA2).sqrt().recip(),
            gradient_scale,
        }
    }
}

/// Updates `weights` and their moments in one sweep, as far as `gradient` reaches.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub(crate) fn update(
    step: AdamStep,
    weights: &mut [f32],
    gradient: &[f32],
    first_moments: &mut [f32],
    second_moments: &mut [f32],
) {
    // Subnormal numbers are slow, and moments that only decay would reach them.
    let flushed = |value: f32, floor: f32| if value.abs() < floor { 0.0 } else { value };
    for ((weight, grad), (first, second)) in
        weights.iter_mut().zip(gradient).zip(first_moments.iter_mut().zip(second_moments))
    {
        let grad = flushed(grad * step.gradient_scale, 1e-15);
        *first = flushed(BETA1 * *first + (1.0 - BETA1) * grad, 1e-20);
        *second = flushed(BETA2 * *second + (1.0 - BETA2) * grad * grad, 1e-35);
        *weight -= step.rate * *first / (second.sqrt() * step.second_correction + EPSILON);
    }
}

#[cfg(test)]
mod tests {
    use candle_core::{Result, Tensor};

    use super::*;
    use crate::ops::check::{assert_near, flat, random};

    /// Algorithm 1 of the paper, on the weights and their two moments.
    fn plain(
        [weights, first_moments, second_moments]: [Tensor; 3],
        gradient: &Tensor,
        number: i32,
    ) -> Result<[Tensor; 3]> {
        let first_moments = ((first_moments * 0.9)? + (gradient * 0.1)?)?;
        let second_moments = ((second_moments * 0.999)? + (gradient.sqr()? * 0.001)?)?;
        let root = ((&second_moments / (1.0 - 0.999_f64.powi(number)))?.sqrt()? + 1e-8)?;
        let update = ((&first_moments / (1.0 - 0.9_f64.powi(number)))? / root)?;
        Ok([(weights - (update * 0.1)?)?, first_moments, second_moments])
    }

    #[test]
    fn equals_its_twin() {
        let start = random([3, 23], 0);
        let mut wanted = [start.clone(), start.zeros_like().unwrap(), start.zeros_like().unwrap()];
        let [mut weights, mut first_moments, mut second_moments] = wanted.each_ref().map(flat);
        for number in 1..20 {
            let gradient = random([3, 23], number);
            update(
                AdamStep::new(number, 0.1, 0.5),
                &mut weights,
                &flat(&gradient),
                &mut first_moments,
                &mut second_moments,
            );
            wanted = plain(wanted, &(gradient * 0.5).unwrap(), number as i32).unwrap();
            assert_near(&weights, &flat(&wanted[0]), "weights");
            assert_near(&first_moments, &flat(&wanted[1]), "first moments");
        }
    }
}
