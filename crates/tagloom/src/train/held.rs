//! Sentences that only add span types to a layer say nothing of its old ones, so the old scores are held still.

use tagloom_corpus::Record;
use tagloom_crf::{Bioes, Crf, Role, Transitions, pair_indices};

use super::held_out::{Trial, best_threshold};
use super::open_types::Coverage;
use crate::model::{Calibration, Component, Head, by_layer, logit};

/// What opening a span of a new type costs before training. Its shared weights alone would take old types' spans.
pub(super) const FIRST_TOLL: f64 = 3.0;
/// Fewer held-out spans than this cannot say what the toll should be.
const FEWEST_SPANS: usize = 10;

/// Takes `toll` from each of `moves` that opens a span in a state that `is_new`.
pub(super) fn charge(moves: &mut [f64], states: Bioes, is_new: impl Fn(usize) -> bool, toll: f64) {
    let opens = |state: usize| is_new(state) && states.parts(state).is_some_and(|(role, _)| role.starts());
    for (score, (_, to)) in moves.iter_mut().zip(Transitions::layout(states.states())) {
        *score -= if to.is_some_and(opens) { toll } else { 0.0 };
    }
}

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
        let pairs = pair_indices(self.0.len()).zip(crf.pairs()).map(|((j, k), _)| {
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
    pub(super) fn level(&self, head: usize, threshold: f64, trials: &[Trial], pass: &mut [Component]) {
        let held = &self.0[head];
        let states = Bioes { types: held.len() / Role::ALL.len() };
        let is_new = |kind| !held[states.state(Role::Single, kind)];
        let toll = match best_threshold(states, trials, is_new, FEWEST_SPANS) {
            Some(best) => (logit(best) - logit(threshold)).max(-FIRST_TOLL),
            None => (logit(Calibration::default().threshold) - logit(threshold)).max(0.0),
        };
        for Component { heads, crf, .. } in pass {
            let Some(layer) = heads.iter().position(|&own| own == head) else { continue };
            let mut moves = crf.transitions()[layer].scores().to_vec();
            charge(&mut moves, states, |state| !held[state], toll);
            crf.set_transitions(layer, moves);
        }
    }
}
