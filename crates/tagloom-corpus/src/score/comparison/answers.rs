//! What one system got right and wrong in each gold record.

use indexmap::IndexMap;

use crate::score::Scores;
use crate::score::tally::Claim;
use crate::{Word, same_name};

/// One side of a comparison.
#[derive(Debug, Clone, Default)]
pub struct Answers {
    /// For each gold record, whether the system has learnt from it. Empty if that is not known.
    pub learnt: Vec<bool>,
    pub(super) layers: ByLayer,
    /// Those of the evidence for sentence layers.
    pub(super) evidence: ByLayer,
    records: usize,
}

#[derive(Debug, Clone, Default)]
pub(super) struct ByLayer(pub(super) IndexMap<Word, LayerAnswers>);

#[derive(Debug, Clone, Default)]
pub(super) struct LayerAnswers {
    pub(super) neutral: Option<Word>,
    /// Each with the number of its record, among those that have tokens.
    claims: Vec<(usize, Claim)>,
}

impl Answers {
    /// Keeps what `scores` found in the record that it was given last. That is each gold record with tokens, in turn.
    pub fn add(&mut self, scores: &Scores) {
        for (name, score) in &scores.layers {
            let layer = self.layers.0.entry(name.clone()).or_default();
            layer.neutral.clone_from(&score.neutral);
            layer.add(self.records, &score.claims);
            if let Some(evidence) = &score.evidence {
                self.evidence.0.entry(name.clone()).or_default().add(self.records, &evidence.claims);
            }
        }
        self.records += 1;
    }

    /// The layers that it was scored in.
    pub fn layers(&self) -> impl Iterator<Item = &Word> {
        self.layers.0.keys()
    }

    /// Forgets all layers but those of `names`.
    pub fn keep_layers(&mut self, names: &[Word]) {
        for ByLayer(layers) in [&mut self.layers, &mut self.evidence] {
            layers.retain(|layer, _| names.iter().any(|name| same_name(name, layer)));
        }
    }

    pub(super) fn has_learnt(&self, record: usize) -> bool {
        self.learnt.get(record) == Some(&true)
    }
}

impl LayerAnswers {
    fn add(&mut self, record: usize, claims: &[Claim]) {
        let counted = claims.iter().filter(|claim| claim.counts[0].labels() > 0);
        self.claims.extend(counted.map(|claim| (record, claim.clone())));
    }

    pub(super) fn of_record(&self, record: usize) -> impl Iterator<Item = &Claim> {
        let first = self.claims.partition_point(|(number, _)| *number < record);
        self.claims[first..].iter().take_while(move |(number, _)| *number == record).map(|(_, claim)| claim)
    }
}
