//! Trains one network end to end with its CRF.

use std::ops::ControlFlow;

use tagloom_corpus::Counts;
use tagloom_nn::{ForwardCtx, LinearHead, Tuning, values};

use super::descent::{Descent, derived_seed};
use super::objective::Objective;
use crate::Result;
use crate::encoders::neural::{BatchSize, NetworkSpec, by_length};
use crate::train::data::Instance;
use crate::train::fit::epochs::Learner;

pub(super) struct NetworkTraining<'a> {
    pub(super) objective: Objective<'a>,
    pub(super) examples: Vec<Instance<'a>>,
    pub(super) batch_size: BatchSize,
    /// What a batch's loss is multiplied by: the same for all, so that a sentence counts equally in any batch.
    pub(super) loss_scale: f64,
    /// The sentences whose loss decides when to stop; empty if none do.
    pub(super) dev: Vec<Instance<'a>>,
    /// For each head, whether it has no say in that.
    pub(super) is_aux: &'a [bool],
    /// In the monitor's units.
    pub(super) work_per_token: usize,
    pub(super) seed: u64,
    pub(super) descent: Descent,
}

pub(super) fn lengths(examples: &[Instance]) -> Vec<usize> {
    examples.iter().map(|example| example.tokens()).collect()
}

fn pick<'a>(examples: &[Instance<'a>], batch: &[usize]) -> Vec<Instance<'a>> {
    batch.iter().map(|&index| examples[index]).collect()
}

impl NetworkTraining<'_> {
    /// Lower is better. A network with classifiers goes by their F1, as Rei and Søgaard's does, and reads no token
    /// label of dev.
    fn dev_loss(&self) -> Result<f64> {
        let (mut total, batches) = (0.0, by_length(&lengths(&self.dev), BatchSize::items(1024), None));
        let counts = |batch: &Vec<usize>| {
            let mut ctx = ForwardCtx::inference(&self.descent.parameters);
            self.objective.class_counts(&mut ctx, &pick(&self.dev, batch), self.is_aux)
        };
        let counts: Counts = batches.iter().map(counts).sum::<Result<_>>()?;
        if counts.gold > 0 {
            return Ok(-counts.f1());
        }
        for batch in batches {
            let mut ctx = ForwardCtx::inference(&self.descent.parameters);
            total += match self.objective.loss(&mut ctx, &pick(&self.dev, &batch), self.is_aux)? {
                Some(loss) => f64::from(values(&loss)?[0]),
                None => f64::NAN,
            };
        }
        Ok(total)
    }
}

impl Learner for NetworkTraining<'_> {
    fn batches_done(&self) -> u64 {
        self.descent.batches_done()
    }

    fn batches(&mut self, epoch: usize) -> Vec<Vec<usize>> {
        let random = fastrand::Rng::with_seed(derived_seed(self.seed, "batches", epoch as u64));
        by_length(&lengths(&self.examples), self.batch_size, Some(random))
    }

    fn work(&self, batch: &[usize]) -> usize {
        batch.iter().map(|&index| self.examples[index].tokens() * self.work_per_token).sum()
    }

    fn learn(&mut self, batch: &[usize]) -> Result<ControlFlow<()>> {
        // Adapters have few weights and many small operations, so threads share sentences better than operations.
        let has_adapters = matches!(
            &self.objective.shape,
            NetworkSpec::Probe(LinearHead { tuning: Tuning::Adapters(_), .. })
        );
        let parts = Vec::from_iter(batch.chunks(batch.len().div_ceil(1 + usize::from(has_adapters))));
        self.descent.step_in_parts(parts.len(), |ctx, part| {
            let loss = self.objective.loss(ctx, &pick(&self.examples, parts[part]), &[])?;
            Ok(loss.map(|loss| loss * self.loss_scale).transpose()?)
        })
    }

    fn end_epoch(&mut self, _: usize) -> Result<ControlFlow<()>> {
        let dev_loss = (!self.dev.is_empty()).then(|| self.dev_loss()).transpose()?;
        self.descent.end_epoch(dev_loss)
    }
}
