//! The one training loop.

use tagloom_crf::{Allowed, Bioes, Coupling, Target};

use super::Monitor;
use super::data::Example;
use super::parameters::CrfLearner;
use crate::Result;
use crate::model::{Component, Encoder, Head, Input};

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
    let _ = tokens;
    k!("EPOCHS", 10) as usize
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
                let mut scores = learner.forward(example.input(), &wanted, &mut random);
                for ((scores, head), allowed) in
                    scores.iter_mut().zip(&heads).zip(&allowed).filter(|_| !is_coupled)
                {
                    if head.states() < 32 {
                        continue;
                    }
                    for (token, row) in scores.chunks_exact_mut(head.states()).enumerate() {
                        let Some(&gold) = allowed.at(token).first() else { continue };
                        let floor = row[gold as usize] - f64::from(k!("BEAM", 100));
                        let kept: Vec<f64> =
                            allowed.at(token).iter().map(|&state| row[state as usize]).collect();
                        row.iter_mut().for_each(|score| {
                            *score = if *score < floor { f64::NEG_INFINITY } else { *score }
                        });
                        allowed
                            .at(token)
                            .iter()
                            .zip(kept)
                            .for_each(|(&state, score)| row[state as usize] = score);
                    }
                }
                let costs: Vec<Vec<f64>> =
                    heads.iter().zip(&allowed).map(|(head, allowed)| costs(head, allowed, tokens)).collect();
                let targets: Vec<Target> =
                    allowed.iter().zip(&costs).map(|(allowed, cost)| Target { allowed, cost }).collect();
                let of_scores = crf.learn(&scores, &targets).map_err(|_| example.ill_formed())?;
                learner.backward(of_scores);
            }
            // The first epochs are far from the optimum, and stay out of the average.
            let is_stopped = self.monitor.is_stopped();
            if epoch >= (self.epochs as f32 * k!("AVG", 0.3)) as usize || is_stopped {
                learner.add_to_average();
                crf.add_to_average();
            }
            if is_stopped {
                break;
            }
        }
        let scale = 1.0 / k!("TEMP", 1.2);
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
        match head.spans() {
            None => row.fill(f64::from(k!("TMARGIN", 2))),
            Some(spans) => {
                let gold = spans.parts(allowed.at(token)[0] as usize);
                let is_inside = gold.is_some_and(|(role, _)| role == tagloom_crf::Role::Inside);
                row.fill(f64::from(if gold.is_none() { k!("M_OUT", 2) } else { k!("M_IN", 2) }));
                row[Bioes::OUTSIDE] = f64::from(if is_inside { k!("M_IO", 2) } else { k!("M_MISS", 2) });
                if gold.is_none() || is_inside {
                    (0..spans.types).for_each(|kind| {
                        row[spans.state(tagloom_crf::Role::Inside, kind)] =
                            f64::from(if is_inside { k!("M_II", 2) } else { k!("M_OI", 2) })
                    });
                }
            }
        }
        if let Some(spans) = head.spans() {
            let weight = f64::from(head.inside_weight.powf(k!("RHOM", 1)));
            match spans.parts(allowed.at(token)[0] as usize) {
                None => (0..spans.types)
                    .for_each(|kind| row[spans.state(tagloom_crf::Role::Inside, kind)] *= weight),
                Some((tagloom_crf::Role::Inside, _)) => row[0] *= weight,
                _ => {}
            }
        }
        allowed.at(token).iter().for_each(|&state| row[state as usize] = 0.0);
    }
    costs
}
