//! The kernels of one step of Adam (Kingma and Ba, 2015), with its usual constants.

use multiversion::multiversion;

const MEAN_DECAY: f32 = 0.9;
const SQUARE_DECAY: f32 = 0.999;
const EPSILON: f32 = 1e-8;

#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// The rate, corrected for the mean's bias.
    rate: f32,
    /// What corrects the root of the squares for its bias.
    root_scale: f32,
    gradient_scale: f32,
}

impl Step {
    /// Step `number`, from 1, on a gradient that is first multiplied by `gradient_scale`.
    pub(crate) fn new(number: u64, rate: f32, gradient_scale: f32) -> Self {
        let unbiased = |decay: f32| (1.0 - f64::from(decay).powf(number as f64)) as f32;
        Self {
            rate: rate / unbiased(MEAN_DECAY),
            root_scale: unbiased(SQUARE_DECAY).sqrt().recip(),
            gradient_scale,
        }
    }
}

/// Updates `weights`, and the running `means` and `squares` of their gradient, in one sweep.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub(crate) fn update(
    step: Step,
    weights: &mut [f32],
    gradient: &[f32],
    means: &mut [f32],
    squares: &mut [f32],
) {
    // Subnormal numbers are slow, and moments that only decay would reach them.
    let flushed = |value: f32, least: f32| if value.abs() < least { 0.0 } else { value };
    for ((weight, slope), (mean, square)) in
        weights.iter_mut().zip(gradient).zip(means.iter_mut().zip(squares))
    {
        let slope = flushed(slope * step.gradient_scale, 1e-15);
        *mean = flushed(MEAN_DECAY * *mean + (1.0 - MEAN_DECAY) * slope, 1e-20);
        *square = flushed(SQUARE_DECAY * *square + (1.0 - SQUARE_DECAY) * slope * slope, 1e-35);
        *weight -= step.rate * *mean / (square.sqrt() * step.root_scale + EPSILON);
    }
}

#[cfg(test)]
mod tests {
    use candle_core::{Result, Tensor};

    use super::*;
    use crate::ops::check::{assert_near, flat, random};

    /// Algorithm 1 of the paper, on `[weights, means, squares]`.
    fn plain([weights, means, squares]: [Tensor; 3], gradient: &Tensor, number: i32) -> Result<[Tensor; 3]> {
        let means = ((means * 0.9)? + (gradient * 0.1)?)?;
        let squares = ((squares * 0.999)? + (gradient.sqr()? * 0.001)?)?;
        let root = ((&squares / (1.0 - 0.999_f64.powi(number)))?.sqrt()? + 1e-8)?;
        let change = ((&means / (1.0 - 0.9_f64.powi(number)))? / root)?;
        Ok([(weights - (change * 0.1)?)?, means, squares])
    }

    #[test]
    fn equals_its_twin() {
        let start = random([3, 23], 0);
        let mut wanted = [start.clone(), start.zeros_like().unwrap(), start.zeros_like().unwrap()];
        let [mut weights, mut means, mut squares] = wanted.each_ref().map(flat);
        for number in 1..20 {
            let gradient = random([3, 23], number);
            update(Step::new(number, 0.1, 0.5), &mut weights, &flat(&gradient), &mut means, &mut squares);
            wanted = plain(wanted, &(gradient * 0.5).unwrap(), number as i32).unwrap();
            assert_near(&weights, &flat(&wanted[0]), "weights");
            assert_near(&means, &flat(&wanted[1]), "means");
        }
    }
}
