//! Fits a sparse stage: it steps after every sequence, and keeps the average of the later epochs.

use std::ops::ControlFlow;

use tagloom_crf::{Allowed, Coupling, Target};

use super::crf_learner::CrfLearner;
use crate::Result;
use crate::encoders::Encoder;
use crate::encoders::sparse::{ParentWeights, SparseLearner};
use crate::labels::{Head, neutral_crf};
use crate::model::Stage;
use crate::train::data::{Instance, Split};
use crate::train::fit::context::FitContext;
use crate::train::fit::epochs::{Learner, fit};
use crate::train::fit::seen_pairs::tied_to_seen_pairs;
use crate::train::margins::{TEMPERATURE, costs};
use crate::train::warm_start::SparseStart;

/// How many of the parent's training tokens are taken to have had each stacked feature.
const STACKED_FEATURE_COUNT: f32 = 1000.0;

/// One sparse stage to fit.
pub(crate) struct SparseTask<'a> {
    /// The indices of its heads.
    pub(crate) heads: Vec<usize>,
    pub(crate) coupling: Coupling,
    /// For a stacked stage, the heads whose predictions by the first stage it reads.
    pub(crate) informants: &'a [usize],
    /// The parent model's weights, if there are any.
    pub(crate) start: Option<&'a SparseStart>,
    /// It goes into the seed, so that each split has different random numbers.
    pub(crate) split: Split,
}

/// Fits a stage to `instances`. If training is stopped, it is the stage as it then is.
pub(crate) fn fit_sparse<'a>(
    context: FitContext<'a>,
    task: SparseTask,
    instances: Vec<Instance<'a>>,
) -> Result<Stage> {
    let mut training = SparseTraining::new(context, task, instances);
    fit(&mut training, context.sparse_epochs, context.monitor)?;
    Ok(training.finish())
}

/// Guesses how many of the parent's training tokens had each of its `features`, which a model does not store.
///
/// Features are numbered as they first appeared, so by Heaps' law the early ones are the common ones. Stacked features
/// are the exception: they were numbered last, and are common too.
fn guess_counts(instances: &[Instance], features: usize) -> Vec<f32> {
    let mut counts =
        Vec::from_iter((1..=features).map(|rank| (features as f32 / rank as f32).powf(1.5) - 1.0));
    let stacked = instances.iter().flat_map(|instance| &instance.example.prepared.stacked_features);
    for &(feature, _) in stacked.flat_map(|features| features.entries()) {
        if let Some(count) = counts.get_mut(feature as usize) {
            *count = STACKED_FEATURE_COUNT;
        }
    }
    counts
}

/// A sparse stage in training.
struct SparseTraining<'a> {
    context: FitContext<'a>,
    /// In the order of the current epoch.
    instances: Vec<Instance<'a>>,
    /// The indices of the model's heads that it learns.
    heads: Vec<usize>,
    weights: SparseLearner,
    crf: CrfLearner,
    /// For shuffling and dropout.
    random: fastrand::Rng,
    /// Whether the last epoch has ended.
    is_complete: bool,
}

impl<'a> SparseTraining<'a> {
    fn new(context: FitContext<'a>, task: SparseTask, instances: Vec<Instance<'a>>) -> Self {
        let SparseTask { heads: indices, coupling, informants, start, split } = task;
        let heads: Vec<&Head> = indices.iter().map(|&index| &context.heads[index]).collect();
        let frozen = context.frozen(indices.iter().copied());

        let parent = start.map(|start| ParentWeights {
            weights: &start.weights,
            frozen: frozen.states(),
            counts: guess_counts(&instances, start.features),
            new_share: start.share,
        });
        let inputs = instances.iter().map(|instance| instance.example.prepared.sparse_input());
        let weights = SparseLearner::new(&heads, context.features, inputs, informants, parent.as_ref());

        let crf = start.map_or_else(|| neutral_crf(coupling, &heads), |start| start.crf.clone());
        let mut crf = CrfLearner::new(tied_to_seen_pairs(crf, &indices, &instances), &heads);
        if let Some(start) = start {
            // Where the old states are frozen, the new sentences cannot undo them, however few they are.
            crf.slow_down(if frozen.any() { 1.0 } else { f64::from(start.share) });
            crf.freeze(&frozen);
        }

        let stream = split.index() as u64 * 2 + u64::from(!informants.is_empty());
        let random = fastrand::Rng::with_seed(context.seed.wrapping_add(stream << 32));
        Self { context, instances, heads: indices, weights, crf, random, is_complete: false }
    }

    fn add_to_average(&mut self) {
        self.weights.add_to_average();
        self.crf.add_to_average();
    }

    fn finish(mut self) -> Stage {
        // A training that was stopped may have averaged nothing yet, so its present weights count too.
        if !self.is_complete {
            self.add_to_average();
        }
        let scale = 1.0 / TEMPERATURE;
        let informants = self.weights.informants().to_vec();
        let encoder =
            Encoder { heads: self.heads, informants, sparse: self.weights.finish(scale), neural: None };
        Stage { encoder, crf: self.crf.finish(scale.into()) }
    }
}

impl Learner for SparseTraining<'_> {
    fn batches(&mut self, _epoch: usize) -> Vec<Vec<usize>> {
        self.random.shuffle(&mut self.instances);
        // The gold has the last word in each epoch, and so undoes some of what silver text gets wrong throughout.
        self.instances.sort_by_key(|instance| !instance.example.is_silver);
        (0..self.instances.len()).map(|index| vec![index]).collect()
    }

    fn work(&self, batch: &[usize]) -> usize {
        self.instances[batch[0]].tokens() * self.heads.len()
    }

    fn learn(&mut self, batch: &[usize]) -> Result<ControlFlow<()>> {
        let instance = self.instances[batch[0]];
        let allowed: Vec<&Allowed> = self.heads.iter().map(|&head| &instance.targets[head]).collect();
        if allowed.iter().all(|allowed| allowed.is_unconstrained()) {
            return Ok(ControlFlow::Continue(()));
        }
        let mut emissions = self.weights.forward(instance.example.prepared.sparse_input(), &mut self.random);
        instance.example.rule_out(&self.heads, &mut emissions);
        let costs: Vec<Vec<f64>> = (self.heads.iter().zip(&allowed))
            .map(|(&head, allowed)| costs(&self.context.heads[head], allowed, instance.tokens()))
            .collect();
        let targets: Vec<Target> =
            allowed.iter().zip(&costs).map(|(allowed, cost)| Target { allowed, cost }).collect();
        let emission_grads =
            self.crf.learn(&emissions, &targets).map_err(|_| instance.example.ill_formed())?;
        self.weights.backward(emission_grads);
        Ok(ControlFlow::Continue(()))
    }

    fn end_epoch(&mut self, epoch: usize) -> Result<ControlFlow<()>> {
        // The first epochs are far from the optimum, and stay out of the average.
        if epoch >= self.context.sparse_epochs * 3 / 10 {
            self.add_to_average();
        }
        self.is_complete = epoch + 1 == self.context.sparse_epochs;
        Ok(ControlFlow::Continue(()))
    }
}
