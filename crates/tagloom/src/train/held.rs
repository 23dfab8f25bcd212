//! Sentences that only add span types to a layer say nothing of its old ones, so the old scores are held still.

use tagloom_corpus::Record;
use tagloom_crf::{Bioes, Crf, Role, Transitions, layer_pairs};

use super::data::Example;
use super::held_out::{Trial, best_threshold};
use super::open_types::Coverage;
use crate::model::{Calibration, Component, Head, by_layer, logit};

/// Fewer spans than this cannot say what the toll on a new type should be.
const FEWEST_SPANS: usize = 10;
/// If training has as few, the toll is this much higher. A type's shared weights alone would take old types' spans.
const BLIND_TOLL: f64 = 2.0;

/// For each head and state, whether training leaves its scores as they are.
#[derive(Debug, Clone, Default)]
pub(super) struct Held(Vec<Vec<bool>>);

impl Held {
    /// Holds the `old` states of each layer that has new types, and whose old types all `sentences` leave open.
    pub(super) fn new(old: &[Head], heads: &[Head], sentences: &[&Record], coverage: &Coverage) -> Self {
        let mut held: Vec<Vec<bool>> = heads.iter().map(|head| vec![false; head.states()]).collect();
        let mut first = 0;
        for own in by_layer(old) {
            let layer = &own[0].layer;
            let leaves_open = |record: &&Record| {
                let mut types = own.iter().flat_map(|head| &head.labels);
                record.layer(layer).is_none() || types.all(|label| coverage.is_open(record, layer, label))
            };
            if own[0].is_span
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
    pub(super) fn of(&self, heads: impl Iterator<Item = usize>) -> Self {
        Self(heads.map(|head| self.0[head].clone()).collect())
    }

    pub(super) fn any(&self) -> bool {
        self.0.iter().flatten().any(|&is_held| is_held)
    }

    pub(super) fn states(&self) -> &[Vec<bool>] {
        &self.0
    }

    /// For each cell of the transitions of `crf`, and then of its matrices between layers, whether it is held.
    pub(super) fn cells(&self, crf: &Crf) -> Vec<Vec<bool>> {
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

    /// The new types of `head` must share the `threshold` of its old ones, which suits surer scores. This gives
    /// their spans a toll in each of `pass`, so that it cuts them where the `trials` say is best.
    pub(super) fn level(
        &self,
        head: usize,
        threshold: f64,
        (train, trials): (&[Example], &[Trial]),
        pass: &mut [Component],
    ) {
        let held = &self.0[head];
        let states = Bioes { types: held.len() / Role::ALL.len() };
        let opens = |state: usize| !held[state] && states.parts(state).is_some_and(|(role, _)| role.starts());
        let is_new = |kind| !held[states.state(Role::Single, kind)];
        let best = best_threshold(states, trials, is_new, FEWEST_SPANS);
        let labelled = train
            .iter()
            .flat_map(|own| (0..own.tokens()).filter_map(|token| own.allowed[head].at(token).first()));
        let is_scarce = labelled.filter(|&&state| opens(state as usize)).count() < FEWEST_SPANS;
        let usual = logit(Calibration::default().threshold) + if is_scarce { BLIND_TOLL } else { 0.0 };
        let toll = (best.map_or(usual, logit) - logit(threshold)).max(0.0);
        for Component { heads, crf, .. } in pass {
            let Some(layer) = heads.iter().position(|&own| own == head) else { continue };
            let moves = Transitions::layout(held.len()).zip(crf.transitions()[layer].scores());
            let moves =
                moves.map(|((_, to), score)| if to.is_some_and(opens) { score - toll } else { *score });
            crf.set_transitions(layer, moves.collect());
        }
    }
}
