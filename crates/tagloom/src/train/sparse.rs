//! Trains a sparse model: a step after every sentence, and the average of the later epochs.

use std::ops::ControlFlow;

use tagloom_crf::{Allowed, Coupling, Target};

use super::fit::Learner;
use super::inheritance::Start;
use super::lesson::Lesson;
use super::margins::{TEMPERATURE, costs};
use super::parameters::CrfLearner;
use super::passes::Runs;
use crate::Result;
use crate::model::{Component, Head, neutral_crf};
use crate::sparse::{Earlier, SparseLearner};

pub(super) const MOST_EPOCHS: usize = 14;
/// The count that is guessed for a feature of a first pass.
const TOLD_COUNT: f32 = 1000.0;

/// The epochs for a corpus of this many tokens: a small one needs more passes for as many steps.
pub(super) fn usual_epochs(tokens: usize) -> usize {
    (8.0 * (10_000.0 / tokens.max(1) as f64).powf(0.25)).clamp(5.0, MOST_EPOCHS as f64).round() as usize
}

/// How many of the earlier tokens had each of the earlier model's `features`. They are numbered as they first
/// appeared, so by Heaps' law the early ones are the common ones. A first pass's came last, and are common too.
fn guess_counts(examples: &[Lesson], features: usize) -> Vec<f32> {
    let mut counts =
        Vec::from_iter((1..=features).map(|number| (features as f32 / number as f32).powf(1.5) - 1.0));
    let told = examples.iter().flat_map(|example| &example.example.first_pass);
    for &(feature, _) in told.flat_map(|own| (0..own.tokens()).flat_map(|token| own.at(token))) {
        counts.get_mut(feature as usize).into_iter().for_each(|count| *count = TOLD_COUNT);
    }
    counts
}

pub(super) struct SparseTraining<'a> {
    runs: Runs<'a>,
    examples: Vec<Lesson<'a>>,
    /// The heads to learn.
    heads: Vec<usize>,

    weights: SparseLearner,
    crf: CrfLearner,
    random: fastrand::Rng,
    is_complete: bool,
}

impl<'a> SparseTraining<'a> {
    /// A second pass does not read its `own` first.
    pub(super) fn new(
        runs: Runs<'a>,
        examples: Vec<Lesson<'a>>,
        heads: Vec<usize>,
        coupling: Coupling,
        own: Option<usize>,
        start: Option<&Start>,
        seed: u64,
    ) -> Self {
        let learnt: Vec<&Head> = heads.iter().map(|&head| &runs.heads[head]).collect();
        let held = runs.held(heads.iter().copied());
        let earlier = start.map(|Start { weights, features, share, .. }| Earlier {
            weights,
            held: held.states(),
            counts: guess_counts(&examples, *features),
            share: *share,
        });
        let inputs = examples.iter().map(|example| example.example.input());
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
    pub(super) fn finish(mut self) -> Component {
        if !self.is_complete {
            self.add_to_average();
        }
        let scale = 1.0 / TEMPERATURE;
        let (weights, crf) = (self.weights.finish(scale), self.crf.finish(scale.into()));
        Component { heads: self.heads, weights, networks: None, crf }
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
        let allowed: Vec<&Allowed> = self.heads.iter().map(|&head| &example.wanted[head]).collect();
        if !allowed.iter().all(|allowed| allowed.is_unconstrained()) {
            let scores = self.weights.forward(example.input(), &mut self.random);
            let costs: Vec<Vec<f64>> = (self.heads.iter().zip(&allowed))
                .map(|(&head, allowed)| costs(&self.runs.heads[head], allowed, example.tokens()))
                .collect();
            let targets: Vec<Target> =
                allowed.iter().zip(&costs).map(|(allowed, cost)| Target { allowed, cost }).collect();
            self.weights.backward(self.crf.learn(&scores, &targets).map_err(|_| example.ill_formed())?);
        }
        Ok(ControlFlow::Continue(()))
    }

    fn end_epoch(&mut self, epoch: usize) -> Result<ControlFlow<()>> {
        // The first epochs are far from the optimum, and stay out of the average.
        if epoch >= self.runs.epochs * 3 / 10 {
            self.add_to_average();
        }
        self.is_complete = epoch + 1 == self.runs.epochs;
        Ok(ControlFlow::Continue(()))
    }
}
