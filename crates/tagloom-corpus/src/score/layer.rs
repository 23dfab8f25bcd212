//! The scores of one layer.

use std::collections::BTreeMap;

use serde_json::Value;

use super::counts::{Counts, ratio};
use super::evidence_score::EvidenceScore;
use super::features;
use super::tally::{Claim, Location, Sample, Tally};
use crate::Word;
use crate::scheme::OUTSIDE;

/// The scores of one layer. In a tag layer `O` is no label, so it counts in the accuracy alone.
#[derive(Debug, Clone, Default)]
pub struct LayerScore {
    pub is_span: bool,
    /// The counts of each label by document, which give the intervals.
    pub tally: Tally,
    /// The tokens, or sentences, whose gold label is known, and those that were predicted exactly.
    pub known: usize,
    pub right: usize,
    /// In a sentence layer, the class that the total leaves out.
    pub neutral: Option<Word>,
    pub evidence: Option<EvidenceScore>,
    /// In a token layer, the counts for telling `O` from any other tag.
    pub(super) marked: Option<Sample>,
    /// The counts of each feature, in tags such as `Case=Nom|Number=Sing`.
    pub(super) features: Tally,
    /// Those of the record that was added last, in the order of their tokens.
    pub(super) claims: Vec<Claim>,
}

impl LayerScore {
    pub fn total(&self) -> Counts {
        self.tally.all.total[0]
    }

    pub fn by_label(&self) -> BTreeMap<&Word, Counts> {
        self.tally.labels().into_iter().map(|(label, [counts])| (label, counts)).collect()
    }

    pub fn accuracy(&self) -> f64 {
        ratio(self.right, self.known)
    }

    /// In a token layer, the counts for telling `O` from any other tag.
    pub fn marked(&self) -> Option<Counts> {
        self.marked.as_ref().map(|sample| sample.total[0])
    }

    /// The tokens that are not `O`, whatever their labels. `None` unless the gold has an `O`.
    pub fn marked_tokens(&self) -> Option<Counts> {
        self.marked().filter(|counts| counts.gold < self.known)
    }

    /// The scores of each feature, if the layer's tags are a treebank's bundles of features.
    pub fn features(&self) -> Option<&Tally> {
        // A stray tag of another kind does not count, and neither does a stray `=` among lemmas.
        let bundles = self.by_label().into_iter().filter(|(label, _)| features::is_bundle(label));
        let bundled: usize = bundles.map(|(_, counts)| counts.gold).sum();
        (2 * bundled > self.total().gold && self.features.all.total[0].gold > 0).then_some(&self.features)
    }

    pub(super) fn to_json(&self) -> Value {
        let mut json = self.tally.measure().to_json();
        json["accuracy"] = self.accuracy().into();
        json["resampled"] = resampled(&self.tally).into();
        json["by_label"] = self.tally.labels_to_json();
        if let Some(features) = self.features() {
            json["features"] = features.measure().to_json();
            json["by_feature"] = features.labels_to_json();
        }
        if let Some(neutral) = &self.neutral {
            json["neutral"] = neutral.as_str().into();
        }
        if let Some(marked) = self.marked_tokens().and(self.marked.as_ref()) {
            json["tokens"] = marked.measure().to_json();
        }
        if let Some(evidence) = &self.evidence {
            json["evidence"] = evidence.to_json();
        }
        json
    }

    /// Counts the class of a record of so many `tokens`.
    pub(super) fn add_class(&mut self, tokens: usize, gold: &Word, predicted: Option<&Word>) {
        self.known += 1;
        self.right += usize::from(predicted == Some(gold));
        self.claims
            .extend(tag_counts(gold, predicted).map(|(class, counts)| Claim::new(0..tokens, class, counts)));
    }

    /// Takes the claims of a record into the totals.
    pub(super) fn count_claims(&mut self, location: Location) {
        self.claims.sort_by_key(|claim| claim.tokens.start);
        self.tally.add(location, &self.claims, self.neutral.as_ref());
    }
}

/// What the intervals of `tally` are over, as JSON names it.
pub(super) fn resampled<const N: usize>(tally: &Tally<N>) -> &'static str {
    if tally.is_over_sentences() { "sentences" } else { "documents" }
}

/// What a `gold` tag or class and the `predicted` one add to the counts of which labels.
pub(super) fn tag_counts<'a>(
    gold: &'a Word,
    predicted: Option<&'a Word>,
) -> impl Iterator<Item = (&'a Word, Counts)> {
    let wrong = predicted.filter(|tag| *tag != gold).map(|tag| (tag, Counts::of(false, true)));
    [(gold, Counts::of(true, predicted == Some(gold)))]
        .into_iter()
        .chain(wrong)
        .filter(|(tag, _)| *tag != OUTSIDE)
}
