//! How good each source is: against the gold, and without any by its agreement with the others.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use tagloom_corpus::{Counts, Word};

use super::claims::Claims;
use crate::labels::{Head, by_layer};
use crate::model::{CorpusSize, SilverInfo, SourceMethod, SourceScores};
use crate::train::data::{Dataset, Example, Sources};
use crate::train::job::Job;

/// A source's agreement with the others counts for as much as its skill on this many gold labels.
const AGREEMENT_WEIGHT: f64 = 20.0;
/// With fewer of the gold's labels than this under its own eyes, a source is judged by its model.
const FEWEST_LABELS: usize = 10;
/// Agreement is measured on about this many sentences.
const SAMPLE: usize = 5000;

type ByLabel<'a> = BTreeMap<&'a Word, Counts>;

/// Measures sources, in one head.
#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub(super) sources: &'a Sources,
    /// The model's heads, in which the gold's states are numbered.
    pub(super) heads: &'a [Head],
    pub(super) head: usize,
}

fn total(by_label: &ByLabel) -> Counts {
    by_label.values().copied().sum()
}

impl<'a> Judge<'a> {
    fn given(self, example: &Example, source: usize) -> Option<Claims<'a>> {
        let given = &example.testimonies[source][self.head].given;
        Claims::given(&self.sources.heads[self.head], given, example.tokens())
    }

    fn predicted(self, example: &Example, source: usize) -> Option<Claims<'a>> {
        let predicted = example.testimonies[source][self.head].predicted.as_ref()?;
        Some(Claims::predicted(&self.sources.heads[self.head], predicted))
    }

    /// The counts of `source` on the `gold` examples, and whether they are its own or those of its model.
    fn against_gold(self, gold: &[&Example], source: usize) -> (ByLabel<'a>, SourceMethod) {
        let count = |claims_of: &dyn Fn(&Example) -> Option<Claims<'a>>| {
            let mut counts = ByLabel::new();
            for example in gold {
                let truth = Claims::given(&self.heads[self.head], &example.gold[self.head], example.tokens());
                truth.zip(claims_of(example)).inspect(|(truth, claims)| truth.score(claims, &mut counts));
            }
            counts
        };
        let own = count(&|example| self.given(example, source));
        let with_model =
            count(&|example| self.given(example, source).or_else(|| self.predicted(example, source)));
        match total(&own).gold >= FEWEST_LABELS.min(total(&with_model).gold) {
            true => (own, SourceMethod::Gold),
            false => (with_model, SourceMethod::ModelOfSource),
        }
    }

    /// The counts of `source` against each other source, in the labels that both use.
    fn against_others(self, text: &[&Example], source: usize) -> ByLabel<'a> {
        let mut all = ByLabel::new();
        for other in self.sources.of_head(self.head).filter(|&other| other != source) {
            let mut counts = ByLabel::new();
            for example in sample(text) {
                let of_other = self.given(example, other).or_else(|| self.predicted(example, other));
                of_other
                    .zip(self.given(example, source))
                    .inspect(|(other, own)| other.score(own, &mut counts));
            }
            let uses = |source: usize, label: &Word| self.sources.uses(source, self.head, label);
            for (label, counts) in
                counts.into_iter().filter(|(label, _)| uses(source, label) && uses(other, label))
            {
                let total = all.entry(label).or_default();
                *total = *total + counts;
            }
        }
        all
    }

    /// How far the model of `source` predicts the source's own labels. Labels that are random cannot be learnt.
    fn consistency(self, text: &[&Example], source: usize) -> f64 {
        let mut counts = ByLabel::new();
        for example in sample(text) {
            let claims = self.given(example, source).zip(self.predicted(example, source));
            claims.inspect(|(given, predicted)| given.score(predicted, &mut counts));
        }
        self.skill(&counts)
    }

    /// The F1 of `counts`, on a scale where chance has 0. Spans and rare tags are hardly ever right by chance, but where
    /// every token or sentence has a label, this is Cohen's kappa.
    fn skill(self, counts: &ByLabel) -> f64 {
        let (head, all) = (&self.heads[self.head], total(counts));
        let by_chance = counts.values().map(|of| of.gold as f64 * of.predicted as f64).sum::<f64>()
            / (all.gold as f64 * all.predicted as f64).max(1.0);
        let chance = if head.is_class() || head.negative_state().is_none() { by_chance } else { 0.0 };
        if chance < 1.0 { ((all.f1() - chance) / (1.0 - chance)).max(0.0) } else { 0.0 }
    }

    /// For each source of the head, a guess at its skill that needs no gold.
    pub(super) fn agreements(self, text: &[&Example]) -> Vec<f64> {
        let of_source = |source: usize| {
            let (others, consistency) = (self.against_others(text, source), self.consistency(text, source));
            if total(&others).gold == 0 { consistency } else { self.skill(&others).midpoint(consistency) }
        };
        self.sources.of_head(self.head).map(of_source).collect()
    }

    /// For each source of the head, a guess at its skill from the `gold` and from its agreement.
    pub(super) fn skills(self, gold: &[&Example], agreements: &[f64]) -> Vec<f64> {
        let of_source = |(source, agreement): (usize, &f64)| {
            let counts = self.against_gold(gold, source).0;
            let labels = total(&counts).gold as f64;
            (labels * self.skill(&counts) + AGREEMENT_WEIGHT * agreement) / (labels + AGREEMENT_WEIGHT)
        };
        self.sources.of_head(self.head).zip(agreements).map(of_source).collect()
    }
}

fn sample<'a>(text: &'a [&'a Example]) -> impl Iterator<Item = &'a Example<'a>> {
    text.iter().copied().step_by(text.len().div_ceil(SAMPLE).max(1))
}

/// The scores of each source in each layer that it has, still without any gains. `None` without sources.
pub(crate) fn report(job: &Job, heads: &[Head], data: &Dataset) -> Option<SilverInfo> {
    let CorpusSize { sentences, tokens } = data.silver_size?;
    Some(SilverInfo { sentences, tokens, sources: source_scores(job, heads, data), gains: IndexMap::new() })
}

fn source_scores(job: &Job, heads: &[Head], data: &Dataset) -> Vec<SourceScores> {
    let Dataset { sources, train: gold, .. } = data;
    let all = Vec::from_iter(gold.iter().chain(&data.unlabelled));
    let mut report = Vec::new();
    for (source, corpus) in job.sources.iter().enumerate() {
        let mut first = 0;
        for layer_heads in by_layer(heads) {
            let indices = first..first + layer_heads.len();
            first = indices.end;
            let judges = indices.filter(|&head| sources.labels[source][head].is_some());
            let judges = Vec::from_iter(judges.map(|head| Judge { sources, heads, head }));
            let Some(outermost) = judges.first() else { continue };
            let has_gold = gold.iter().any(|example| !example.gold[outermost.head].is_unconstrained());
            let measure = |judge: &Judge<'_>| -> (Vec<(Word, Counts)>, SourceMethod) {
                let (counts, method) = match has_gold {
                    true => judge.against_gold(&all[..gold.len()], source),
                    false => (judge.against_others(&all, source), SourceMethod::Agreement),
                };
                (counts.into_iter().map(|(label, counts)| (label.clone(), counts)).collect(), method)
            };
            let measured = Vec::from_iter(judges.iter().map(measure));
            let mut by_label: IndexMap<String, Counts> = IndexMap::new();
            for (label, counts) in measured.iter().flat_map(|(counts, _)| counts) {
                let total = by_label.entry(label.to_string()).or_default();
                *total = *total + *counts;
            }
            let sentences =
                corpus.records.iter().filter(|record| record.is_labelled_in(&layer_heads[0].layer));
            let sentences = sentences.map(|record| record.sentences().count()).sum();
            report.push(SourceScores::new(
                &corpus.place.file,
                &layer_heads[0].layer,
                sentences,
                measured[0].1,
                &by_label,
            ));
        }
    }
    report
}
