//! The state of one batch's forward pass through a network, from which its gradients are computed.

use candle_core::{Result, Tensor, Var};

use crate::gradients::MatrixGradient;
use crate::ops::{add, backward, dropout, matrix, values};
use crate::{Gradients, Parameters};

/// Hands a network its weights for one batch. In training it also draws the dropout, and records what the
/// gradients need.
pub struct ForwardCtx<'a> {
    parameters: &'a Parameters,
    /// `None` outside training.
    random: Option<fastrand::Rng>,
    lookups: Vec<Lookup>,
}

/// A call of [`ForwardCtx::look_up`] in training.
struct Lookup {
    /// The position of the embedding table among the parameters.
    table: usize,
    entries: Vec<(u32, u32)>,
    output: Tensor,
}

impl<'a> ForwardCtx<'a> {
    /// A context without dropout, which keeps nothing for a gradient.
    pub fn inference(parameters: &'a Parameters) -> Self {
        Self { parameters, random: None, lookups: Vec::new() }
    }

    /// A context whose dropout depends only on `seed`.
    pub fn training(parameters: &'a Parameters, seed: u64) -> Self {
        Self { parameters, random: Some(fastrand::Rng::with_seed(seed)), lookups: Vec::new() }
    }

    pub fn is_training(&self) -> bool {
        self.random.is_some()
    }

    /// The matrix `name`, which candle tracks only in training.
    pub fn weights(&self, name: &str) -> Result<Tensor> {
        let (_, weights) = self.parameters.get(name)?;
        Ok(if self.is_training() { weights.clone() } else { weights.detach() })
    }

    /// `[items, width]`: for each item, the sum of its rows of the embedding table `name`, as PyTorch's
    /// `EmbeddingBag` gives it. Each of `entries` is an item and one of its rows.
    ///
    /// The table stays out of candle's graph, whose gradients are dense. A step then costs only as much as
    /// the batch reads, however large the vocabulary is. One context may look into each table only once.
    pub(crate) fn look_up(&mut self, name: &str, items: usize, entries: Vec<(u32, u32)>) -> Result<Tensor> {
        let (table, weights) = self.parameters.get(name)?;
        let width = weights.dim(1)?;
        let weights = values(weights)?;
        let mut sums = vec![0.0; items * width];
        for &(item, row) in &entries {
            add(&mut sums[item as usize * width..][..width], &weights[row as usize * width..][..width]);
        }
        let output = matrix(sums, [items, width])?;
        if !self.is_training() {
            return Ok(output);
        }
        let output = Var::from_tensor(&output)?.into_inner();
        self.lookups.push(Lookup { table, entries, output: output.clone() });
        Ok(output)
    }

    /// Outside training, `input` as it is.
    pub(crate) fn dropout(&mut self, input: Tensor, rate: f32) -> Result<Tensor> {
        match &mut self.random {
            Some(random) if rate > 0.0 => dropout(&input, rate, random.u32(..)),
            _ => Ok(input),
        }
    }

    /// As [`Self::dropout`], with one mask for all the rows of each sentence, which have these `lengths`.
    pub(crate) fn locked_dropout(&mut self, input: Tensor, rate: f32, lengths: &[usize]) -> Result<Tensor> {
        if !self.is_training() {
            return Ok(input);
        }
        let width = input.dim(1)?;
        let masks = self.dropout(matrix(vec![1.0; lengths.len() * width], [lengths.len(), width])?, rate)?;
        let mut factors = Vec::with_capacity(input.elem_count());
        for (mask, &length) in values(&masks)?.chunks_exact(width).zip(lengths) {
            (0..length).for_each(|_| factors.extend_from_slice(mask));
        }
        &input * matrix(factors, input.dims2()?.into())?
    }

    /// True with probability `rate` in training, and never outside it.
    pub(crate) fn drops(&mut self, rate: f32) -> bool {
        self.random.as_mut().is_some_and(|random| random.f32() < rate)
    }

    /// Runs the backward pass from `loss`, which was computed with this context.
    pub fn gradients(self, loss: &Tensor) -> Result<Gradients> {
        let mut store = backward(loss)?;
        let mut gradients: Vec<Option<MatrixGradient>> = self
            .parameters
            .iter()
            .map(|(_, weights)| store.remove(weights).map(MatrixGradient::dense))
            .collect();
        for Lookup { table, entries, output } in self.lookups {
            if let Some(grad_output) = store.remove(&output) {
                gradients[table] = Some(MatrixGradient::of_lookup(&entries, &grad_output)?);
            }
        }
        Ok(Gradients(gradients))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locked_dropout_has_one_mask_for_each_sentence() {
        let parameters = Parameters::default();
        let ones = matrix(vec![1.0; 4 * 64], [4, 64]).unwrap();
        let dropped = ForwardCtx::training(&parameters, 1).locked_dropout(ones, 0.5, &[3, 1]).unwrap();
        let rows = dropped.to_vec2::<f32>().unwrap();
        assert!(rows[0] == rows[1] && rows[1] == rows[2] && rows[2] != rows[3]);
        assert!(rows[0].contains(&0.0) && rows[0].contains(&2.0));
    }
}
