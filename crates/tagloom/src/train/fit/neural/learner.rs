//! One network with its CRF, as the training loop sees it.

use std::ops::ControlFlow;

use tagloom_corpus::Counts;
use tagloom_nn::{ForwardCtx, Tuning, values};

use super::descent::Descent;
use super::objective::Objective;
use crate::Result;
use crate::encoders::neural::{BatchSize, NetworkSpec, by_length};
use crate::train::data::Instance;
use crate::train::fit::epochs::Learner;

const DEV_BATCH: BatchSize = BatchSize::items(1024);

/// The sentences whose loss decides when to stop.
pub(super) struct EarlyStopping<'a> {
    pub(super) dev: Vec<Instance<'a>>,
    /// For each of the network's heads, whether it has no say in that. Empty if all have.
    pub(super) ignored: &'a [bool],
}

pub(super) struct NetworkLearner<'a> {
    pub(super) objective: Objective<'a>,
    pub(super) instances: Vec<Instance<'a>>,
    pub(super) batch_size: BatchSize,
    /// What a batch's summed loss is multiplied by. It is the same for all batches, so that a sentence counts equally in
    /// a small one and a large one.
    pub(super) loss_scale: f64,
    pub(super) early_stopping: Option<EarlyStopping<'a>>,
    /// In the monitor's units.
    pub(super) work_per_token: usize,
    pub(super) descent: Descent,
}

pub(super) fn lengths(instances: &[Instance]) -> Vec<usize> {
    instances.iter().map(Instance::tokens).collect()
}

fn select<'a>(instances: &[Instance<'a>], batch: &[usize]) -> Vec<Instance<'a>> {
    batch.iter().map(|&index| instances[index]).collect()
}

impl NetworkLearner<'_> {
    /// Lower is better. For a network with classifiers it is minus their F1, as in Rei and Søgaard's work, so that no
    /// token label of the dev set is read.
    fn dev_loss(&self, EarlyStopping { dev, ignored }: &EarlyStopping) -> Result<f64> {
        let batches =
            Vec::from_iter(by_length(&lengths(dev), DEV_BATCH, None).iter().map(|batch| select(dev, batch)));
        let ctx = || ForwardCtx::inference(&self.descent.parameters);
        let counts = batches.iter().map(|batch| self.objective.class_counts(&mut ctx(), batch, ignored));
        let counts: Counts = counts.sum::<Result<_>>()?;
        if counts.gold > 0 {
            return Ok(-counts.f1());
        }
        let mut total = 0.0;
        for batch in &batches {
            total += match self.objective.loss(&mut ctx(), batch, ignored)? {
                Some(loss) => f64::from(values(&loss)?[0]),
                None => f64::NAN,
            };
        }
        Ok(total)
    }

    /// How many parts of a batch are computed in parallel. Adapters have few weights and many small operations, so it
    /// pays to divide the sentences between threads, rather than each operation.
    fn parts_per_batch(&self) -> usize {
        match &self.objective.spec {
            NetworkSpec::Transformer(spec) if matches!(spec.linear_head.tuning, Tuning::Adapters(_)) => 2,
            _ => 1,
        }
    }
}

impl Learner for NetworkLearner<'_> {
    fn batches_done(&self) -> u64 {
        self.descent.batches_done()
    }

    fn batches(&mut self, epoch: usize) -> Vec<Vec<usize>> {
        self.descent.batches(&lengths(&self.instances), self.batch_size, epoch)
    }

    fn work(&self, batch: &[usize]) -> usize {
        batch.iter().map(|&index| self.instances[index].tokens() * self.work_per_token).sum()
    }

    fn learn(&mut self, batch: &[usize]) -> Result<ControlFlow<()>> {
        let parts = Vec::from_iter(batch.chunks(batch.len().div_ceil(self.parts_per_batch())));
        self.descent.step_in_parts(parts.len(), |ctx, part| {
            let loss = self.objective.loss(ctx, &select(&self.instances, parts[part]), &[])?;
            Ok(loss.map(|loss| loss * self.loss_scale).transpose()?)
        })
    }

    fn end_epoch(&mut self, _: usize) -> Result<ControlFlow<()>> {
        let dev_loss = self.early_stopping.as_ref().map(|stopping| self.dev_loss(stopping)).transpose()?;
        self.descent.end_epoch(dev_loss)
    }
}
