//! One voice that a combiner hears: a source, its model, or a model of the gold.

use tagloom_crf::{Allowed, Role};

use crate::decode::Marginals;
use crate::labels::Head;

/// What a witness says of one sequence. Where it has given labels, those count, and elsewhere its prediction.
#[derive(Clone, Copy, Default)]
pub(super) struct Opinion<'a> {
    pub(super) given: Option<&'a Allowed>,
    pub(super) predicted: Option<&'a Marginals>,
}

impl Opinion<'_> {
    /// Calls `visit` with each state that it thinks possible for `token`, and that state's probability.
    pub(super) fn for_each_state(self, token: usize, mut visit: impl FnMut(usize, f64)) {
        let given = self.given.map_or(&[][..], |given| given.at(token));
        given.iter().for_each(|&state| visit(state as usize, (given.len() as f64).recip()));
        for &(state, probability) in
            self.predicted.iter().filter(|_| given.is_empty()).flat_map(|of| of.likely(token))
        {
            visit(state as usize, probability.into());
        }
    }
}

/// The outside of spans, and the four roles within one.
pub(super) const POSITIONS: usize = 1 + Role::ALL.len();

/// A state, taken apart.
#[derive(Clone, Copy)]
pub(super) struct Parts {
    /// One of the [`POSITIONS`], or 0 in a head of tags or classes.
    pub(super) position: usize,
    /// The index of its label, or the number of labels for the outside of spans.
    pub(super) label: usize,
}

impl Parts {
    pub(super) fn of(head: &Head, state: usize) -> Self {
        match head.spans().map(|spans| spans.parts(state)) {
            None => Self { position: 0, label: state },
            Some(None) => Self { position: 0, label: head.labels.len() },
            Some(Some((role, label))) => Self { position: 1 + role as usize, label },
        }
    }
}

/// How the states of a witness relate to those of the head that is taught, which may have fewer labels.
pub(super) struct Witness {
    /// For each of its states, its parts, and the same state in the taught head.
    pub(super) states: Vec<(Parts, Option<usize>)>,
    /// Its state that finds nothing.
    pub(super) negative: Option<usize>,
    /// For each label of the taught head, whether it ever says that.
    pub(super) uses: Vec<bool>,
    pub(super) prior: Prior,
}

/// What the word of a witness is worth before any gold has been seen, in nats.
#[derive(Debug, Clone, Copy)]
pub(super) struct Prior {
    /// For the state that it names.
    pub(super) state: f64,
    /// For every state with the label that it names.
    pub(super) label: f64,
    /// Against its labels, where it finds nothing.
    pub(super) silence: f64,
    /// The weight of its log-probabilities.
    pub(super) confidence: f64,
}

impl Prior {
    pub(super) fn scaled(self, factor: f64) -> Self {
        let Self { state, label, silence, confidence } = self;
        Self {
            state: factor * state,
            label: factor * label,
            silence: factor * silence,
            confidence: factor * confidence,
        }
    }
}

impl Witness {
    /// One whose states are those of `own`, which has all the labels of `taught`.
    pub(super) fn new(own: &Head, taught: &Head, uses: impl Fn(&str) -> bool, prior: Prior) -> Self {
        let mut states = Vec::from_iter((0..own.states()).map(|state| (Parts::of(own, state), None)));
        for (state, in_own) in taught.states_in(own).into_iter().enumerate() {
            states[in_own].1 = Some(state);
        }
        let negative = own.negative_state().filter(|_| !own.is_class());
        Self { states, negative, uses: taught.labels.iter().map(|label| uses(label)).collect(), prior }
    }
}
