//! Adam, with the gradient clipped to a norm.

use candle_core::Result;
use rayon::prelude::*;
use rten_simd::SimdOp;
use rten_vecmath::SumSquare;

use crate::ops::adam::{Step, update};
use crate::ops::{change, values};
use crate::pass::Gradient;
use crate::{Gradients, Parameters};

/// How many weights one thread steps at a time.
const BLOCK: usize = 1 << 16;

/// All that Adam remembers. The moments are in the order of [`Parameters::snapshot`].
#[derive(Debug, Clone)]
pub struct Adam {
    pub steps: u64,
    pub first_moments: Vec<f32>,
    pub second_moments: Vec<f32>,
}

impl Adam {
    pub fn new(parameters: &Parameters) -> Self {
        Self {
            steps: 0,
            first_moments: vec![0.0; parameters.size()],
            second_moments: vec![0.0; parameters.size()],
        }
    }

    /// Steps each matrix at the rate for its name; of a table, only the rows that the batch read.
    /// Returns false, and changes nothing, if the gradient is not finite.
    pub fn step(
        &mut self,
        parameters: &Parameters,
        gradients: &Gradients,
        largest_norm: f32,
        rate_of: impl Fn(&str) -> f32,
    ) -> Result<bool> {
        let squares = |gradient: &Gradient| Ok(SumSquare::new(&values(&gradient.values)?).dispatch());
        let norm = gradients.0.iter().flatten().map(squares).sum::<Result<f32>>()?.sqrt();
        if !norm.is_finite() {
            return Ok(false);
        }
        self.steps += 1;
        let mut start = 0;
        for ((name, weights), gradient) in parameters.iter().zip(&gradients.0) {
            let (own, width) = (start..start + weights.elem_count(), weights.dim(1)?);
            start = own.end;
            let Some(gradient) = gradient else { continue };
            let step = Step::new(self.steps, rate_of(name), (largest_norm / norm).min(1.0));
            let (means, squares) = (&mut self.first_moments[own.clone()], &mut self.second_moments[own]);
            let slopes = values(&gradient.values)?;
            change(weights, |weights| match &gradient.rows {
                None => (weights.par_chunks_mut(BLOCK).zip(slopes.par_chunks(BLOCK)))
                    .zip(means.par_chunks_mut(BLOCK).zip(squares.par_chunks_mut(BLOCK)))
                    .for_each(|((weights, slopes), (means, squares))| {
                        update(step, weights, slopes, means, squares)
                    }),
                Some(rows) => {
                    for (start, slopes) in
                        rows.iter().map(|&row| row as usize * width).zip(slopes.chunks_exact(width))
                    {
                        update(
                            step,
                            &mut weights[start..],
                            slopes,
                            &mut means[start..],
                            &mut squares[start..],
                        );
                    }
                }
            })?;
        }
        Ok(true)
    }
}
