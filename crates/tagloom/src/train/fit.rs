//! The one training loop.

use tagloom_crf::{Allowed, Bioes, Coupling, Role, Target};

use super::Monitor;
use super::data::Example;
use super::parameters::CrfLearner;
use crate::Result;
use crate::model::{Component, Encoder, Head, Input};

/// How far a wrong state must fall behind the right one.
const MARGIN: f64 = 2.0;
/// The same for `O` where there is a span: spans are rare, and are missed more often than invented.
const MISS_MARGIN: f64 = 4.0;
/// Margins make scores too sharp, so the trained ones are divided by this.
const TEMPERATURE: f32 = 1.2;

/// An encoder in training. The loop knows no more of it than this.
pub(crate) trait Learner {
    /// `[tokens, states]` for each head. The scores of a head that is not `wanted` are never read.
    fn forward(&mut self, input: Input, wanted: &[bool], random: &mut fastrand::Rng) -> Vec<Vec<f64>>;

    /// Takes the gradient of the scores that it last gave, and steps.
    fn backward(&mut self, of_scores: &[Vec<f64>]);

    /// Adds the present weights to those that are averaged.
    fn add_to_average(&mut self);

    /// The averaged weights, with all scores multiplied by `scale`.
    fn finish(self, scale: f32) -> Encoder;
}

/// One run of the loop.
pub(super) struct Fit<'a> {
    pub(super) all_heads: &'a [Head],
    /// The heads to learn.
    pub(super) heads: Vec<usize>,
    pub(super) coupling: Coupling,
    pub(super) epochs: usize,
    pub(super) seed: u64,
    pub(super) monitor: &'a Monitor,
}

/// The epochs for a corpus of this many tokens: a small one needs more passes for as many steps.
pub(super) fn usual_epochs(tokens: usize) -> usize {
    (8.0 * (10_000.0 / tokens.max(1) as f64).powf(0.25)).clamp(5.0, 14.0).round() as usize
}

impl Fit<'_> {
    /// Trains on `examples`. If the monitor is stopped, returns the model as it then is.
    pub(super) fn run(self, mut learner: impl Learner, mut examples: Vec<&Example>) -> Result<Component> {
        let heads: Vec<&Head> = self.heads.iter().map(|&head| &self.all_heads[head]).collect();
        let mut crf = CrfLearner::new(self.coupling, &heads);
        let mut random = fastrand::Rng::with_seed(self.seed);
        let is_coupled = self.coupling != Coupling::Independent;
        for epoch in 0..self.epochs {
            random.shuffle(&mut examples);
            for example in examples.iter().take_while(|_| !self.monitor.is_stopped()) {
                let tokens = example.record.tokens.len();
                self.monitor.advance(tokens * heads.len());
                let allowed: Vec<&Allowed> = self.heads.iter().map(|&head| &example.allowed[head]).collect();
                if allowed.iter().all(|allowed| allowed.is_free()) {
                    continue;
                }
                let wanted: Vec<bool> =
                    allowed.iter().map(|allowed| is_coupled || !allowed.is_free()).collect();
                let scores = learner.forward(example.input(), &wanted, &mut random);
                let costs: Vec<Vec<f64>> =
                    heads.iter().zip(&allowed).map(|(head, allowed)| costs(head, allowed, tokens)).collect();
                let targets: Vec<Target> =
                    allowed.iter().zip(&costs).map(|(allowed, cost)| Target { allowed, cost }).collect();
                let of_scores = crf.learn(&scores, &targets).map_err(|_| example.ill_formed())?;
                learner.backward(of_scores);
            }
            // The first epochs are far from the optimum, and stay out of the average.
            let is_stopped = self.monitor.is_stopped();
            if epoch >= self.epochs * 3 / 10 || is_stopped {
                learner.add_to_average();
                crf.add_to_average();
            }
            if is_stopped {
                break;
            }
        }
        let scale = 1.0 / TEMPERATURE;
        Ok(Component { heads: self.heads, encoder: learner.finish(scale), crf: crf.finish(scale.into()) })
    }
}

/// How far each wrong state must fall behind the right ones: `[tokens, states]`.
fn costs(head: &Head, allowed: &Allowed, tokens: usize) -> Vec<f64> {
    if allowed.is_free() {
        return Vec::new();
    }
    let mut costs = vec![0.0; tokens * head.states()];
    for (token, row) in
        costs.chunks_exact_mut(head.states()).enumerate().filter(|(token, _)| !allowed.at(*token).is_empty())
    {
        row.fill(MARGIN);
        if let Some(spans) = head.spans() {
            // Where the inside of a span is discounted, so is the margin between it and the outside.
            let discount = f64::from(head.inside_weight);
            match spans.parts(allowed.at(token)[0] as usize) {
                None => (0..spans.types).for_each(|kind| row[spans.state(Role::Inside, kind)] *= discount),
                Some((Role::Inside, _)) => row[Bioes::OUTSIDE] = MISS_MARGIN * discount,
                Some(_) => row[Bioes::OUTSIDE] = MISS_MARGIN,
            }
        }
        allowed.at(token).iter().for_each(|&state| row[state as usize] = 0.0);
    }
    costs
}
