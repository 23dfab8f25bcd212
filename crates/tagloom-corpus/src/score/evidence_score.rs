//! The scores of a sentence layer's evidence.

use std::collections::BTreeSet;

use serde_json::Value;

use super::counts::Counts;
use super::evidence::EvidenceSource;
use super::pairing::Side;
use super::tally::{Claim, Location, Tally};
use crate::{ClassPrediction, Word};

/// How well the evidence for a sentence layer finds the gold token labels. A token counts as predicted for a class if
/// its score is at least 0.5.
#[derive(Debug, Clone, Default)]
pub struct EvidenceScore {
    pub layer: Word,
    /// By class.
    pub tally: Tally,
    /// Those of the record that was added last, in the order of their tokens.
    pub(super) claims: Vec<Claim>,
    /// The sum of the average precisions of all rankings.
    precision_sum: f64,
    /// How many pairs of a sentence and a class had a gold token to rank.
    rankings: usize,
}

impl EvidenceScore {
    pub(super) fn new(source: &EvidenceSource) -> Self {
        Self { layer: source.layer.clone(), ..Self::default() }
    }

    pub fn total(&self) -> Counts {
        self.tally.all.total[0]
    }

    /// Mean average precision: how near the top of its sentence's ranking each positive token is.
    pub fn map(&self) -> f64 {
        self.precision_sum / self.rankings.max(1) as f64
    }

    /// `labels` are those of [`Record::token_labels`] for the gold side.
    pub(super) fn add(
        &mut self,
        location: Location,
        source: &EvidenceSource,
        labels: &[Option<&str>],
        prediction: &ClassPrediction,
        [gold, predicted]: &[Side; 2],
    ) {
        for class in source.classes.values().collect::<BTreeSet<_>>() {
            let scores = prediction.evidence.get(class);
            let mut answers: Vec<(f32, bool)> = Vec::new();
            for (token, label) in
                labels.iter().enumerate().filter_map(|(token, label)| Some((token, (*label)?)))
            {
                let covering =
                    scores.map_or(&[][..], |scores| &scores[predicted.covering(&gold.extents[token])]);
                let score = covering.iter().copied().fold(0.0, f32::max);
                let is_gold = source.classes.get(label) == Some(class);
                answers.push((score, is_gold));
                self.claims.push(Claim::new(token..token + 1, class, Counts::of(is_gold, score >= 0.5)));
            }
            self.rank(answers);
        }
        self.claims.sort_by_key(|claim| claim.tokens.start);
        self.tally.add(location, &self.claims, None);
    }

    /// Adds the ranking of a sentence's tokens for one class. Each of the `answers` is a score, and whether it is gold.
    fn rank(&mut self, mut answers: Vec<(f32, bool)>) {
        let gold = answers.iter().filter(|(_, is_gold)| *is_gold).count();
        answers.sort_by(|a, b| b.0.total_cmp(&a.0));
        let ranks = (1..).zip(&answers).filter(|(_, (_, is_gold))| *is_gold).map(|(rank, _)| rank);
        let precisions = (1..).zip(ranks).map(|(found, rank): (u32, u32)| f64::from(found) / f64::from(rank));
        self.precision_sum += precisions.sum::<f64>() / gold.max(1) as f64;
        self.rankings += usize::from(gold > 0);
    }

    pub(super) fn to_json(&self) -> Value {
        let mut json = self.tally.measure().to_json();
        json["map"] = self.map().into();
        json["layer"] = self.layer.as_str().into();
        json["by_label"] = self.tally.labels_to_json();
        json
    }
}
