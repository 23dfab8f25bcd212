//! Trains the candidates for each head, and keeps those that held-out sentences favour.

use std::borrow::Cow;
use std::sync::LazyLock;

use tagloom_corpus::{Annotation, Record, Schema, Scores, same_name};
use tagloom_crf::Allowed;

use super::Monitor;
use super::data::Example;
use super::held_out::{Assessment, Trial};
use super::inheritance::Inheritance;
use super::network_setup::NetworkSetup;
use super::open_types::Coverage;
use super::passes::{Pass, Runs};
use crate::model::{
    Answer, Balance, Belief, Calibration, Candidate, Component, Head, HeldOut, LayerReport, Report,
    annotation, by_layer, declare, sentence_layers,
};
use crate::sparse::{Featuriser, strongest};
use crate::{Coupling, Result};

/// Cross-validation stops adding folds once it has held out this many tokens.
const ENOUGH_TOKENS: usize = 60_000;
/// The same for networks, whose folds cost far more.
const ENOUGH_FOR_NETWORKS: usize = 5_000;

/// A head that goes on from another keeps its calibration, unless this many labels are held out.
const ENOUGH_TO_RECALIBRATE: usize = 200;

pub(super) struct Selection<'a> {
    pub(super) heads: &'a [Head],
    pub(super) coupling: Coupling,
    pub(super) network: Option<NetworkSetup<'a>>,
    /// The heads that may get a second pass.
    pub(super) stacked: Vec<usize>,
    /// For each head, whether nothing that an earlier model has learnt reaches it, so that it can be scored on that
    /// model's sentences too.
    pub(super) is_independent: Vec<bool>,
    pub(super) train: Vec<Example<'a>>,
    pub(super) dev: Option<Vec<Example<'a>>>,
    pub(super) unlabelled: Vec<Example<'a>>,
    pub(super) inheritance: Option<Inheritance<'a>>,
    /// Those of the held-out sentences.
    pub(super) schema: &'a Schema,
    pub(super) coverage: &'a Coverage,
    /// The fold of each training sentence; empty without folds.
    pub(super) folds: Vec<usize>,
    /// Whether the folds give scores, and not just a second pass's features.
    pub(super) is_scored: bool,
    /// Those of a sparse model on the labelled sentences.
    pub(super) epochs: usize,
    pub(super) seed: u64,
    pub(super) monitor: &'a Monitor,
}

static UNKNOWN: LazyLock<Allowed> = LazyLock::new(Allowed::default);

impl Selection<'_> {
    /// Whether `example` is new to `head`, once its fold is held out.
    fn is_new(&self, example: &Example, head: usize) -> bool {
        !example.is_learnt || self.is_independent[head]
    }

    /// The labels that `head` may be judged by in `example`.
    fn gold<'e>(&self, example: &'e Example, head: usize) -> &'e Allowed {
        if self.is_new(example, head) { &example.allowed[head] } else { &UNKNOWN }
    }

    /// What is known of `head` in each of `examples`, with the belief that is number `layer` among that one's.
    fn trials<'e>(
        &self,
        examples: &[&'e Example],
        head: usize,
        beliefs: &'e [Vec<Belief>],
        layer: usize,
    ) -> Vec<Trial<'e>> {
        let pairs = examples.iter().zip(beliefs);
        pairs.map(|(example, own)| Trial { belief: &own[layer], gold: self.gold(example, head) }).collect()
    }

    /// The first pass, the second passes that were chosen, and each head's calibration.
    pub(super) fn run(
        mut self,
        featuriser: &mut Featuriser,
        report: &mut Report,
    ) -> Result<(Component, Vec<Component>, Vec<Calibration>)> {
        if self.folds.is_empty() {
            self.stacked.clear();
        }
        // A second pass learns from predictions for every training sentence; scoring needs only enough.
        let mut scored_folds = self.scored_folds();
        let first_folds = if self.stacked.is_empty() { scored_folds } else { self.fold_count() };
        let unlabelled = std::mem::take(&mut self.unlabelled);
        let mut first =
            self.first_pass(featuriser.vocabulary.len(), unlabelled, first_folds, scored_folds)?;
        if self.monitor.is_stopped() {
            scored_folds = 0;
        }
        let mut beliefs = self.believe(&mut first, scored_folds)?;
        let mut second = Vec::new();
        if !self.stacked.is_empty() && !self.monitor.is_stopped() {
            self.tell(&first, &beliefs, featuriser)?;
            second =
                self.runs(featuriser.vocabulary.len()).second_pass(&self.stacked, &first, scored_folds)?;
        }
        (report.interrupted, report.diverged) = (self.monitor.is_stopped(), self.monitor.has_diverged());

        let held_out: Vec<&Example> =
            self.held_out(scored_folds).into_iter().map(|(example, _)| example).collect();
        let assess = |head: usize, beliefs: &[Vec<Belief>], layer: usize| {
            Assessment::new(&self.heads[head], &self.trials(&held_out, head, beliefs, layer))
        };
        let mut assessments: Vec<Assessment> =
            (0..self.heads.len()).map(|head| assess(head, &beliefs, head)).collect();
        let coupling = if matches!(self.coupling, Coupling::Auto | Coupling::Stacked) {
            Coupling::MultiHead
        } else {
            self.coupling
        };
        report.candidates = assessments
            .iter()
            .map(|assessment| vec![Candidate { coupling, f1: assessment.f1(), chosen: true }])
            .collect();
        let mut second_pass = Vec::new();
        for (&head, mut pass) in self.stacked.iter().zip(second).filter(|_| !report.interrupted) {
            let own = self.believe(&mut pass, scored_folds)?;
            let assessment = assess(head, &own, 0);
            let is_settled =
                self.coupling == Coupling::Stacked || self.inheritance.is_some_and(|own| own.has(head));
            let chosen = is_settled || assessment.clearly_beats(&assessments[head]);
            report.candidates[head][0].chosen = !chosen;
            report.candidates[head].push(Candidate {
                coupling: Coupling::Stacked,
                f1: assessment.f1(),
                chosen,
            });
            if chosen {
                assessments[head] = assessment;
                beliefs.iter_mut().zip(own).for_each(|(beliefs, mut own)| beliefs[head] = own.remove(0));
                second_pass.push(pass.swap_remove(0));
            }
        }
        self.settle(&held_out, &mut beliefs, &mut assessments);
        let calibrations: Vec<Calibration> = assessments
            .iter()
            .enumerate()
            .map(|(head, own)| self.calibration(head, own, &held_out))
            .collect();
        report.held_out =
            (!held_out.is_empty()).then(|| self.score(&held_out, &beliefs, &calibrations)).transpose()?;
        let sentences = self.train.iter().map(|example| (example.record.as_ref(), &example.words));
        report.strongest = strongest(&first[0].weights, self.heads, featuriser, sentences);
        Ok((first.swap_remove(0), second_pass, calibrations))
    }

    /// Decides the classes of the `held_out` sentences as tagging will, and assesses their heads again.
    fn settle(&self, held_out: &[&Example], beliefs: &mut [Vec<Belief>], assessments: &mut [Assessment]) {
        let unknown = Allowed::default();
        for layer in sentence_layers(self.heads) {
            let answer = |(example, own): (&&Example, &Vec<Belief>)| {
                Some((
                    layer.opinions(own, &unknown)?,
                    *self.gold(example, layer.head).at(0).first()? as usize,
                ))
            };
            let answers = Vec::from_iter(held_out.iter().zip(beliefs.iter()).filter_map(answer));
            let old = self.inheritance.and_then(|own| own.old.calibrations.get(layer.head)?.balance);
            let fitted = || (!answers.is_empty()).then(|| Balance::fit(&answers));
            let balance = old.filter(|_| answers.len() < ENOUGH_TO_RECALIBRATE).or_else(fitted);
            beliefs.iter_mut().for_each(|own| layer.settle(own, balance, &unknown));
            for head in layer.witnesses.clone().chain([layer.head]) {
                let (own, trials) = (&self.heads[head], self.trials(held_out, head, beliefs, head));
                // The paper does not tune attention's threshold.
                assessments[head] = match layer.classifier().is_crf() {
                    true => Assessment::new(own, &trials),
                    false => Assessment::at(0.5, own, &trials),
                };
            }
            assessments[layer.head].calibration.balance = balance;
        }
    }

    fn calibration(&self, head: usize, assessment: &Assessment, held_out: &[&Example]) -> Calibration {
        let Head { layer, labels, .. } = &self.heads[head];
        let is_partial = |example: &&Example| {
            labels.iter().any(|label| self.coverage.is_open(&example.record, layer, label))
        };
        let is_telling = assessment.support() >= ENOUGH_TO_RECALIBRATE && !held_out.iter().any(is_partial);
        let old =
            self.inheritance.map(|own| own.old).filter(|old| !is_telling && old.report.is_calibrated(layer));
        old.and_then(|old| old.calibrations.get(head).copied()).unwrap_or(assessment.calibration)
    }

    pub(super) fn runs(&self, features: usize) -> Runs<'_> {
        let Self { heads, train, folds, inheritance, epochs, seed, monitor, .. } = self;
        Runs {
            heads,
            train,
            folds,
            taught: &[],
            inheritance: *inheritance,
            features,
            epochs: *epochs,
            seed: *seed,
            monitor,
        }
    }

    fn fold_count(&self) -> usize {
        self.folds.iter().max().map_or(0, |last| last + 1)
    }

    /// How many folds are held out for scoring; none if there is a dev set.
    fn scored_folds(&self) -> usize {
        let is_enough = |folds: &usize| {
            self.held_out(*folds).iter().map(|(example, _)| example.record.tokens.len()).sum::<usize>()
                >= if self.network.is_some() { ENOUGH_FOR_NETWORKS } else { ENOUGH_TOKENS }
        };
        if self.dev.is_some() || !self.is_scored || self.held_out(self.fold_count()).is_empty() {
            0
        } else {
            (1..self.fold_count()).find(is_enough).unwrap_or(self.fold_count())
        }
    }

    /// The sentences to score, each with the run of a pass that did not see it.
    fn held_out(&self, folds: usize) -> Vec<(&Example<'_>, usize)> {
        match &self.dev {
            Some(dev) => dev.iter().map(|example| (example, 0)).collect(),
            None => self
                .train
                .iter()
                .zip(&self.folds)
                .filter(|(example, fold)| {
                    **fold < folds && (0..self.heads.len()).any(|head| self.is_new(example, head))
                })
                .map(|(example, fold)| (example, fold + 1))
                .collect(),
        }
    }

    /// The beliefs of `pass` about the held-out sentences, once they have levelled any new types with the old.
    fn believe(&self, pass: &mut Pass, folds: usize) -> Result<Vec<Vec<Belief>>> {
        let (examples, runs): (Vec<&Example>, Vec<usize>) = self.held_out(folds).into_iter().unzip();
        let believe = |pass: &Pass| self.runs(0).believe(&examples, |index| &pass[runs[index]]);
        let (beliefs, heads) = (believe(pass)?, pass[0].heads.clone());
        let Some(Inheritance { old, held, .. }) = self.inheritance.filter(|own| own.held.any()) else {
            return Ok(beliefs);
        };
        for (layer, head) in
            heads.into_iter().enumerate().filter(|(_, head)| held.states()[*head].contains(&true))
        {
            let trials = self.trials(&examples, head, &beliefs, layer);
            held.level(head, old.calibrations[head].threshold, (&self.train, &trials), pass);
        }
        believe(pass)
    }

    /// Gives every sentence the features of a first pass that did not see it. `held_out` has its beliefs about dev.
    fn tell(&mut self, first: &Pass, held_out: &[Vec<Belief>], featuriser: &mut Featuriser) -> Result<()> {
        const BATCH: usize = 4096;
        for start in (0..self.train.len()).step_by(BATCH) {
            let examples: Vec<&Example> = self.train[start..].iter().take(BATCH).collect();
            let beliefs = self.runs(0).believe(&examples, |index| &first[self.folds[start + index] + 1])?;
            for (example, beliefs) in self.train[start..].iter_mut().zip(beliefs) {
                example.first_pass =
                    featuriser.learn_first_pass(&example.record.tokens, self.heads, &beliefs);
            }
        }
        for (example, beliefs) in self.dev.iter_mut().flatten().zip(held_out) {
            example.first_pass = featuriser.first_pass(&example.record.tokens, self.heads, beliefs);
        }
        Ok(())
    }

    /// The scores that `tagloom eval` would give for the held-out sentences.
    fn score(
        &self,
        examples: &[&Example],
        beliefs: &[Vec<Belief>],
        calibrations: &[Calibration],
    ) -> Result<HeldOut> {
        let criteria = sentence_layers(self.heads).map(|layer| layer.criterion().0).collect();
        let (mut scores, mut schema, known) = (Scores::new(criteria), Schema::default(), Allowed::default());
        declare(self.heads, &mut schema);
        for (example, beliefs) in examples.iter().zip(beliefs) {
            let mut predicted = Record {
                tokens: example.record.tokens.clone(),
                text: example.record.text.clone(),
                breaks: example.record.breaks.clone(),
                ..Record::default()
            };
            let parts = self.heads.iter().zip(calibrations).zip(beliefs);
            let answers: Vec<Answer> = parts
                .map(|((head, calibration), belief)| Answer { head, calibration, belief, known: &known })
                .collect();
            for answers in answers.chunk_by(|a, b| a.head.layer == b.head.layer) {
                if let Answer { head: Head { class: Some(_), layer, labels, .. }, belief, .. } = answers[0] {
                    predicted.set_label(layer, labels[belief.best(0)].clone(), None);
                    continue;
                }
                let (layer, mut found) = (&answers[0].head.layer, annotation(answers));
                if let Some(mut spans) = found.spans.take() {
                    spans.retain(|span| !self.coverage.is_open(&example.record, layer, &span.label));
                    found = Annotation::of_spans(spans, example.tokens());
                }
                predicted.set_layer(layer, found);
            }
            let mut gold = Cow::Borrowed(example.record.as_ref());
            for head in (0..self.heads.len()).filter(|&head| !self.is_new(example, head)) {
                let Record { layers, labels, .. } = gold.to_mut();
                layers.retain(|name, _| !same_name(name, &self.heads[head].layer));
                labels.retain(|name, _| !same_name(name, &self.heads[head].layer));
            }
            scores.add((&gold, self.schema), (&predicted, &schema), false)?;
        }
        let of_layer = |heads: &[Head]| {
            let (layer, score) = (&heads[0].layer, scores.layer(&heads[0].layer)?);
            let total = score.total();
            Some((
                layer.clone(),
                LayerReport {
                    precision: total.precision(),
                    recall: total.recall(),
                    f1: total.f1(),
                    accuracy: score.accuracy(),
                    support: total.gold,
                    inherited: None,
                },
            ))
        };
        let method = if self.dev.is_some() { "dev" } else { "cross-validation" }.into();
        Ok(HeldOut {
            method,
            sentences: examples.len(),
            layers: by_layer(self.heads).filter_map(of_layer).collect(),
        })
    }
}
