//! Gives a layer with many labels a score only for the transitions that training sees.

use tagloom_crf::{Crf, Role};

use crate::train::data::Instance;

/// A token that allows more states than the roles of one span type says too little of which of them occur.
const MOST_STATES: usize = Role::ALL.len();

/// `crf`, whose layers are these `heads` of the model, with its large layers [tied](tagloom_crf::Transitions::tied) to the
/// pairs of neighbouring states in `instances`.
pub(super) fn tied_to_seen_pairs(crf: Crf, heads: &[usize], instances: &[Instance]) -> Crf {
    crf.map_transitions(|layer, transitions| {
        let seen = instances.iter().flat_map(|instance| {
            let allowed = &instance.targets[heads[layer]];
            let states = move |token| {
                Some(allowed.at(token)).filter(|states| states.len() <= MOST_STATES).unwrap_or_default()
            };
            let pairs = move |token| {
                states(token - 1)
                    .iter()
                    .flat_map(move |&from| states(token).iter().map(move |&to| [from, to]))
            };
            (1..instance.tokens()).flat_map(pairs).map(|pair| pair.map(|state| state as usize))
        });
        transitions.tied(seen).unwrap_or(transitions)
    })
}
