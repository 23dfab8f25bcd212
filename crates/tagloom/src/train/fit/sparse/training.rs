//! Trains a sparse model: a step after every sentence, and the average of the later epochs.

use std::ops::ControlFlow;

use tagloom_crf::{Allowed, Coupling, Target};

use super::crf_learner::CrfLearner;
use crate::Result;
use crate::encoders::Encoder;
use crate::encoders::sparse::{Earlier, SparseLearner};
use crate::labels::{Head, neutral_crf};
use crate::model::Stage;
use crate::train::data::{Instance, Split};
use crate::train::fit::context::FitContext;
use crate::train::fit::epochs::{Learner, fit};
use crate::train::margins::{TEMPERATURE, costs};
use crate::train::warm_start::SparseStart;

/// The count that is guessed for a feature of a first pass.
const TOLD_COUNT: f32 = 1000.0;

/// One sparse stage to fit.
pub(crate) struct SparseTask<'a> {
    /// The indices of its heads.
    pub(crate) heads: Vec<usize>,
    pub(crate) coupling: Coupling,
    /// Set for a stacked stage, which reads the first stage's predictions for every head but this one.
    pub(crate) stacked_head: Option<usize>,
    /// The parent model's weights, if there are any.
    pub(crate) start: Option<&'a SparseStart>,
    /// Each split has random numbers of its own.
    pub(crate) split: Split,
}

pub(crate) fn fit_sparse<'a>(
    context: FitContext<'a>,
    task: SparseTask,
    instances: Vec<Instance<'a>>,
) -> Result<Stage> {
    let mut training = SparseTraining::new(context, task, instances);
    fit(&mut training, context.sparse_epochs, context.monitor)?;
    Ok(training.finish())
}

/// How many of the earlier tokens had each of the earlier model's `features`. They are numbered as they first
/// appeared, so by Heaps' law the early ones are the common ones. A first pass's came last, and are common too.
fn guess_counts(examples: &[Instance], features: usize) -> Vec<f32> {
    let mut counts =
        Vec::from_iter((1..=features).map(|number| (features as f32 / number as f32).powf(1.5) - 1.0));
    let told = examples.iter().flat_map(|example| &example.example.prepared.stacked_features);
    for &(feature, _) in told.flat_map(|own| (0..own.tokens()).flat_map(|token| own.at(token))) {
        counts.get_mut(feature as usize).into_iter().for_each(|count| *count = TOLD_COUNT);
    }
    counts
}

pub(super) struct SparseTraining<'a> {
    runs: FitContext<'a>,
    examples: Vec<Instance<'a>>,
    /// The heads to learn.
    heads: Vec<usize>,

    weights: SparseLearner,
    crf: CrfLearner,
    random: fastrand::Rng,
    is_complete: bool,
}

impl<'a> SparseTraining<'a> {
    fn new(runs: FitContext<'a>, task: SparseTask, examples: Vec<Instance<'a>>) -> Self {
        let SparseTask { heads, coupling, stacked_head: own, start, split } = task;
        let seed = runs.seed.wrapping_add((split.index() as u64 * 2 + u64::from(own.is_some())) << 32);
        let learnt: Vec<&Head> = heads.iter().map(|&head| &runs.heads[head]).collect();
        let held = runs.frozen(heads.iter().copied());
        let earlier = start.map(|SparseStart { weights, features, share, .. }| Earlier {
            weights,
            held: held.states(),
            counts: guess_counts(&examples, *features),
            share: *share,
        });
        let inputs = examples.iter().map(|example| example.example.prepared.sparse_input());
        let weights = SparseLearner::new(&learnt, runs.features, inputs, own, earlier.as_ref());
        let mut crf = CrfLearner::new(
            start.map_or_else(|| neutral_crf(coupling, &learnt), |own| own.crf.clone()),
            &learnt,
        );
        if let Some(start) = start {
            crf.slow_down(if held.any() { 1.0 } else { f64::from(start.share) });
            crf.hold(&held.cells(&start.crf));
        }
        Self {
            runs,
            examples,
            heads,
            weights,
            crf,
            random: fastrand::Rng::with_seed(seed),
            is_complete: false,
        }
    }

    fn add_to_average(&mut self) {
        self.weights.add_to_average();
        self.crf.add_to_average();
    }

    /// If training was stopped, the model as it then is.
    pub(super) fn finish(mut self) -> Stage {
        if !self.is_complete {
            self.add_to_average();
        }
        let scale = 1.0 / TEMPERATURE;
        let (weights, crf) = (self.weights.finish(scale), self.crf.finish(scale.into()));
        Stage { encoder: Encoder { heads: self.heads, sparse: weights, neural: None }, crf }
    }
}

impl Learner for SparseTraining<'_> {
    fn batches(&mut self, _: usize) -> Vec<Vec<usize>> {
        self.random.shuffle(&mut self.examples);
        (0..self.examples.len()).map(|index| vec![index]).collect()
    }

    fn work(&self, batch: &[usize]) -> usize {
        self.examples[batch[0]].tokens() * self.heads.len()
    }

    fn learn(&mut self, batch: &[usize]) -> Result<ControlFlow<()>> {
        let example = self.examples[batch[0]];
        let allowed: Vec<&Allowed> = self.heads.iter().map(|&head| &example.targets[head]).collect();
        if !allowed.iter().all(|allowed| allowed.is_unconstrained()) {
            let scores = self.weights.forward(example.example.prepared.sparse_input(), &mut self.random);
            let costs: Vec<Vec<f64>> = (self.heads.iter().zip(&allowed))
                .map(|(&head, allowed)| costs(&self.runs.heads[head], allowed, example.tokens()))
                .collect();
            let targets: Vec<Target> =
                allowed.iter().zip(&costs).map(|(allowed, cost)| Target { allowed, cost }).collect();
            self.weights
                .backward(self.crf.learn(&scores, &targets).map_err(|_| example.example.ill_formed())?);
        }
        Ok(ControlFlow::Continue(()))
    }

    fn end_epoch(&mut self, epoch: usize) -> Result<ControlFlow<()>> {
        // The first epochs are far from the optimum, and stay out of the average.
        if epoch >= self.runs.sparse_epochs * 3 / 10 {
            self.add_to_average();
        }
        self.is_complete = epoch + 1 == self.runs.sparse_epochs;
        Ok(ControlFlow::Continue(()))
    }
}
