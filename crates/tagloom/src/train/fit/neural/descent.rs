//! Gradient descent for any network: the rate's schedule, when to stop, and which weights to keep.

use std::ops::ControlFlow;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tagloom_nn::{Adam, ForwardCtx, Gradients, Parameters, Tensor, values};

use super::checkpoint::Checkpoint;
use crate::encoders::neural::is_weight;
use crate::train::monitor::Monitor;
use crate::{Error, Result};

/// A gradient with a larger norm is scaled down to it.
const LARGEST_NORM: f32 = 5.0;

#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub(super) rate: f32,
    /// The steps over which the rate rises from zero.
    pub(super) warm_up: u64,
    /// The step at which it has fallen to zero again, if it falls.
    pub(super) end: Option<u64>,
    /// How many epochs may pass without a lower dev loss.
    pub(super) patience: usize,
    /// What the rate of the weights with this name is multiplied by.
    pub(super) factor: fn(&str) -> f32,
}

impl Schedule {
    /// For step `number`, from 0.
    fn rate(&self, number: u64) -> f32 {
        let rising = (number + 1) as f32 / self.warm_up.max(1) as f32;
        let falling =
            |end: u64| end.saturating_sub(number) as f32 / end.saturating_sub(self.warm_up).max(1) as f32;
        self.rate * rising.min(1.0).min(self.end.map_or(1.0, falling))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The epochs that have ended.
    pub(super) epochs: usize,
    /// The weights with the lowest dev loss, or else those after the last good epoch; empty before the first.
    #[serde(skip)]
    pub(super) kept: Vec<f32>,
    pub(super) kept_epoch: usize,
    pub(super) lowest_loss: Option<f64>,
    pub(super) has_diverged: bool,
    pub(super) is_finished: bool,
}

pub(super) struct Descent {
    pub(super) parameters: Parameters,
    /// The names of those that are not trained.
    pub(super) held: Vec<String>,
    adam: Adam,
    schedule: Schedule,
    seed: u64,
    progress: Progress,
    checkpoint: Option<Checkpoint>,
}

/// Random numbers for the use of `seed` that is called `name` and numbered `number`.
pub(super) fn derived_seed(seed: u64, name: &str, number: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(format!("{name} {number}").as_bytes(), seed)
}

impl Descent {
    pub(super) fn new(
        parameters: Parameters,
        schedule: Schedule,
        seed: u64,
        checkpoint: Option<Checkpoint>,
    ) -> Result<Self> {
        let saved = checkpoint.as_ref().map(|own| own.load(&parameters)).transpose()?.flatten();
        let (adam, progress) = saved.unwrap_or_else(|| (Adam::new(&parameters), Progress::default()));
        Ok(Self { parameters, held: Vec::new(), adam, schedule, seed, progress, checkpoint })
    }

    /// All of them, if a resumed training had finished.
    pub(super) fn batches_done(&self) -> u64 {
        if self.progress.is_finished { u64::MAX } else { self.adam.steps }
    }

    /// Takes a step down the `loss` of a pass, which is `None` if it is not finite.
    pub(super) fn step(
        &mut self,
        loss: impl Fn(&mut ForwardCtx) -> Result<Option<Tensor>> + Sync,
    ) -> Result<ControlFlow<()>> {
        self.step_in_parts(1, |ctx, _| loss(ctx))
    }

    /// The same for the sum of several passes, which run side by side. `loss` is told the number of each.
    pub(super) fn step_in_parts(
        &mut self,
        parts: usize,
        loss: impl Fn(&mut ForwardCtx, usize) -> Result<Option<Tensor>> + Sync,
    ) -> Result<ControlFlow<()>> {
        if self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.is_due(&self.progress)) {
            self.save()?;
        }
        let seed = derived_seed(self.seed, "dropout", self.adam.steps);
        let of_part = |part: usize| {
            let mut ctx = ForwardCtx::training(&self.parameters, seed.wrapping_add(part as u64));
            match loss(&mut ctx, part)? {
                Some(loss) if values(&loss)?[0].is_finite() => Ok(Some(ctx.gradients(&loss)?)),
                _ => Ok(None),
            }
        };
        let parts = (0..parts).into_par_iter().map(of_part).collect::<Result<Vec<_>>>()?;
        let mut parts = parts.into_iter().collect::<Option<Vec<_>>>().into_iter().flatten();
        let (rate, factor) = (self.schedule.rate(self.adam.steps), self.schedule.factor);
        let is_finite = match parts.next() {
            Some(first) => {
                let gradients = parts.try_fold(first, Gradients::plus)?;
                let rate_of = |name: &str| {
                    if self.held.iter().any(|held| held == name) { 0.0 } else { rate * factor(name) }
                };
                self.adam.step(&self.parameters, &gradients, LARGEST_NORM, rate_of)?
            }
            None => false,
        };
        Ok(self.go_on_if(is_finite))
    }

    fn go_on_if(&mut self, is_finite: bool) -> ControlFlow<()> {
        self.progress.has_diverged = !is_finite;
        if is_finite { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    pub(super) fn end_epoch(&mut self, dev_loss: Option<f64>) -> Result<ControlFlow<()>> {
        let weights = self.parameters.snapshot()?;
        if !weights.iter().copied().all(is_weight) || dev_loss.is_some_and(|loss| !loss.is_finite()) {
            return Ok(self.go_on_if(false));
        }
        let progress = &mut self.progress;
        progress.epochs += 1;
        if dev_loss.zip(progress.lowest_loss).is_none_or(|(loss, lowest)| loss < lowest) {
            (progress.kept, progress.kept_epoch, progress.lowest_loss) = (weights, progress.epochs, dev_loss);
        }
        let is_patient = progress.epochs - progress.kept_epoch < self.schedule.patience;
        Ok(if is_patient { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }

    fn save(&mut self) -> Result<()> {
        self.checkpoint.iter_mut().try_for_each(|own| own.save(&self.parameters, &self.adam, &self.progress))
    }

    /// The best weights so far, with the number of epochs that ended and the one that they are from.
    pub(super) fn finish(mut self, is_finished: bool, monitor: &Monitor) -> Result<(Parameters, [usize; 2])> {
        self.progress.is_finished |= is_finished;
        let Progress { kept, has_diverged, .. } = &self.progress;
        if kept.is_empty() && (*has_diverged || !self.parameters.snapshot()?.into_iter().all(is_weight)) {
            return Err(Error::new(
                "the loss stopped being finite in the first epoch, so there is no good model, and nothing was written",
                "lower --learning-rate",
            ));
        }
        if *has_diverged {
            monitor.diverge();
        }
        self.save()?;
        if !self.progress.kept.is_empty() {
            self.parameters.restore(&self.progress.kept)?;
        }
        Ok((self.parameters, [self.progress.epochs, self.progress.kept_epoch]))
    }
}

#[cfg(test)]
mod tests {
    use tagloom_nn::{Init, ParamSpec};

    use super::*;

    const SCHEDULE: Schedule = Schedule { rate: 0.5, warm_up: 4, end: None, patience: 2, factor: |_| 1.0 };

    fn descent() -> Descent {
        let parameters =
            Parameters::new(&[ParamSpec { name: "w".into(), shape: [1, 1], init: Init::Zero }], 1);
        Descent::new(parameters.unwrap(), SCHEDULE, 1, None).unwrap()
    }

    fn epoch(descent: &mut Descent, dev_loss: Option<f64>) -> (bool, Vec<f32>) {
        assert!(descent.step(|ctx| Ok(Some(ctx.weights("w")?.affine(-1.0, 0.0)?))).unwrap().is_continue());
        (descent.end_epoch(dev_loss).unwrap().is_continue(), descent.parameters.snapshot().unwrap())
    }

    #[test]
    fn the_rate_rises_over_the_warm_up_and_then_stays_or_falls() {
        let rates = |end| (0..8).map(|step| Schedule { end, ..SCHEDULE }.rate(step)).collect::<Vec<_>>();
        assert_eq!(rates(None), [0.125, 0.25, 0.375, 0.5, 0.5, 0.5, 0.5, 0.5]);
        assert_eq!(rates(Some(8)), [0.125, 0.25, 0.375, 0.5, 0.5, 0.375, 0.25, 0.125]);
    }

    #[test]
    fn it_stops_when_the_dev_loss_does_and_keeps_the_best_weights() {
        let mut descent = descent();
        let epochs = [3.0, 4.0, 2.0, 2.5, 2.0].map(|loss| epoch(&mut descent, Some(loss)));
        assert_eq!(epochs.each_ref().map(|epoch| epoch.0), [true, true, true, true, false]);
        let (parameters, counts) = descent.finish(true, &Monitor::default()).unwrap();
        assert_eq!((parameters.snapshot().unwrap(), counts), (epochs[2].1.clone(), [5, 3]));
    }

    #[test]
    fn a_loss_that_is_not_finite_leaves_the_last_good_epoch() {
        let (mut descent, monitor) = (descent(), Monitor::default());
        let (_, good) = epoch(&mut descent, None);
        assert!(descent.step(|ctx| Ok(Some(ctx.weights("w")?.affine(1.0, 0.0)?))).unwrap().is_continue());
        assert!(descent.step(|ctx| Ok(Some(ctx.weights("w")?.affine(1.0, f64::NAN)?))).unwrap().is_break());
        assert_eq!(descent.finish(true, &monitor).unwrap().0.snapshot().unwrap(), good);
        assert!(monitor.has_diverged());
    }
}
