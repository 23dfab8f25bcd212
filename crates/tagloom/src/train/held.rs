//! Sentences that only add span types to a layer say nothing of its old ones, so the old scores are held still.

use tagloom_corpus::Record;
use tagloom_crf::{Allowed, Bioes, Crf, Role, Transitions, pair_indices};

use super::held_out::{Trial, best_threshold};
use super::open_types::Coverage;
use crate::model::{Component, Head, by_layer, logit};

/// A cost that takes a state out of the competition.
const SPARED: f64 = -30.0;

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
        let best = best_threshold(states, trials, |kind| !held[states.state(Role::Single, kind)]);
        let toll = (logit(best) - logit(threshold)).max(0.0);
        let opens = |state: usize| !held[state] && states.parts(state).is_some_and(|(role, _)| role.starts());
        for Component { heads, crf, .. } in pass {
            let Some(layer) = heads.iter().position(|&own| own == head) else { continue };
            let moves = Transitions::layout(held.len()).zip(crf.transitions()[layer].scores());
            let moves =
                moves.map(|((_, to), score)| if to.is_some_and(opens) { score - toll } else { *score });
            crf.set_transitions(layer, moves.collect());
        }
    }

    /// Lets a span of a new type be learnt without beating the old types there. The weights that beat them would
    /// also take their spans elsewhere.
    pub(super) fn spare_rivals<'a>(
        &self,
        allowed: impl Iterator<Item = &'a Allowed>,
        costs: &mut [Vec<f64>],
    ) {
        for ((held, allowed), costs) in
            self.0.iter().zip(allowed).zip(costs).filter(|((held, _), _)| held.contains(&true))
        {
            for (token, row) in costs.chunks_exact_mut(held.len()).enumerate() {
                if allowed.at(token).first().is_some_and(|&state| !held[state as usize]) {
                    let rivals = (0..held.len()).filter(|&state| held[state] && state != Bioes::OUTSIDE);
                    rivals.for_each(|state| row[state] = SPARED);
                }
            }
        }
    }
}
