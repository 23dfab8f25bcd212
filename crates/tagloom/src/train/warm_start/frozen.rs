//! Sentences that only add span types to a layer say nothing of its old ones, so the old scores are held still.

use tagloom_corpus::Record;
use tagloom_crf::{Crf, Transitions, layer_pairs};

use crate::labels::{Head, by_layer};
use crate::train::data::Coverage;

/// For each head and state, whether training leaves its scores as they are.
#[derive(Debug, Clone, Default)]
pub(crate) struct FrozenStates(Vec<Vec<bool>>);

impl FrozenStates {
    /// Holds the `old` states of each layer that has new types, and whose old types all `sentences` leave open.
    pub(crate) fn new(old: &[Head], heads: &[Head], sentences: &[&Record], coverage: &Coverage) -> Self {
        let mut held: Vec<Vec<bool>> = heads.iter().map(|head| vec![false; head.states()]).collect();
        let mut first = 0;
        for own in by_layer(old) {
            let layer = &own[0].layer;
            let leaves_open = |record: &&Record| {
                let mut types = own.iter().flat_map(|head| &head.labels);
                record.layer(layer).is_none() || types.all(|label| coverage.is_open(record, layer, label))
            };
            if own[0].is_span()
                && heads[first].labels.len() > own[0].labels.len()
                && sentences.iter().all(leaves_open)
            {
                for (head, before) in (first..).zip(own) {
                    before.states_in(&heads[head]).into_iter().for_each(|state| held[head][state] = true);
                }
            }
            first += own.len();
        }
        Self(held)
    }

    /// Those of some of the heads, in that order.
    pub(crate) fn of(&self, heads: impl Iterator<Item = usize>) -> Self {
        Self(heads.map(|head| self.0[head].clone()).collect())
    }

    pub(crate) fn any(&self) -> bool {
        self.0.iter().flatten().any(|&is_held| is_held)
    }

    pub(crate) fn states(&self) -> &[Vec<bool>] {
        &self.0
    }

    /// For each cell of the transitions of `crf`, and then of its matrices between layers, whether it is held.
    pub(crate) fn cells(&self, crf: &Crf) -> Vec<Vec<bool>> {
        let transitions = self.0.iter().map(|held| {
            let is_held = |state: Option<usize>| state.is_none_or(|state| held[state]);
            Transitions::layout(held.len()).map(|(from, to)| is_held(from) && is_held(to)).collect()
        });
        let pairs = layer_pairs(self.0.len()).zip(crf.coupling_matrices()).map(|((j, k), _)| {
            let (rows, columns) = (&self.0[j], &self.0[k]);
            let [holds_rows, holds_columns] = [rows, columns].map(|own| own.contains(&true));
            let is_held = move |row: bool, column: bool| {
                (row || column) && row == holds_rows && column == holds_columns
            };
            rows.iter().flat_map(|&row| columns.iter().map(move |&column| is_held(row, column))).collect()
        });
        transitions.chain(pairs).collect()
    }
}
