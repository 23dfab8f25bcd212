//! Adam, with the gradient clipped to a norm.

use candle_core::{Result, Tensor};
use rayon::prelude::*;
use rten_simd::SimdOp;
use rten_vecmath::SumSquare;

use crate::gradients::MatrixGradient;
use crate::ops::adam::{AdamStep, update};
use crate::ops::{edit_in_place, values};
use crate::{Gradients, Parameters};

/// How many weights one thread steps at a time.
const BLOCK: usize = 1 << 16;

/// The optimiser's whole state. The moments have a value for each weight, in the order of
/// [`Parameters::snapshot`].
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

    /// Clips `gradients` to `max_norm`, and steps each matrix at the learning rate for its name. Of an
    /// embedding table, only the rows that the batch read change, as in PyTorch's `SparseAdam`.
    ///
    /// Returns false, and changes nothing, if the gradient is not finite.
    pub fn step(
        &mut self,
        parameters: &Parameters,
        gradients: &Gradients,
        max_norm: f32,
        learning_rate: impl Fn(&str) -> f32,
    ) -> Result<bool> {
        let squares = |gradient: &MatrixGradient| Ok(SumSquare::new(&values(&gradient.values)?).dispatch());
        let norm = gradients.0.iter().flatten().map(squares).sum::<Result<f32>>()?.sqrt();
        if !norm.is_finite() {
            return Ok(false);
        }
        self.steps += 1;
        let mut start = 0;
        for ((name, weights), gradient) in parameters.iter().zip(&gradients.0) {
            let cells = start..start + weights.elem_count();
            start = cells.end;
            if let Some(gradient) = gradient {
                let step = AdamStep::new(self.steps, learning_rate(name), (max_norm / norm).min(1.0));
                let moments = [&mut self.first_moments[cells.clone()], &mut self.second_moments[cells]];
                step_matrix(step, weights, gradient, moments)?;
            }
        }
        Ok(true)
    }
}

/// Updates one matrix and its first and second moments.
fn step_matrix(
    step: AdamStep,
    weights: &Tensor,
    gradient: &MatrixGradient,
    [first, second]: [&mut [f32]; 2],
) -> Result<()> {
    let width = weights.dim(1)?;
    let grads = values(&gradient.values)?;
    edit_in_place(weights, |weights| match &gradient.rows {
        None => (weights.par_chunks_mut(BLOCK).zip(grads.par_chunks(BLOCK)))
            .zip(first.par_chunks_mut(BLOCK).zip(second.par_chunks_mut(BLOCK)))
            .for_each(|((weights, grads), (first, second))| update(step, weights, grads, first, second)),
        Some(rows) => {
            for (&row, grads) in rows.iter().zip(grads.chunks_exact(width)) {
                let start = row as usize * width;
                update(step, &mut weights[start..], grads, &mut first[start..], &mut second[start..]);
            }
        }
    })
}
