//! Labels as claims that can be compared between sources whose states are numbered differently.

use std::collections::BTreeMap;
use std::ops::Range;

use tagloom_corpus::{Counts, Word};
use tagloom_crf::{Allowed, Role};

use crate::decode::{Calibration, Marginals};
use crate::labels::Head;

/// The spans, tags or class of one sequence in one head.
pub(super) struct Claims<'a> {
    /// In order. A class is a claim about the first token.
    items: Vec<(Range<usize>, &'a Word)>,
    is_known: Vec<bool>,
}

impl<'a> Claims<'a> {
    /// Those of the tokens that are `allowed` one state. `None` if there is no such token.
    pub(super) fn given(head: &'a Head, allowed: &Allowed, tokens: usize) -> Option<Self> {
        let only_state = |token| if let &[state] = allowed.at(token) { Some(state as usize) } else { None };
        Some(Self::of_states(head, (0..tokens).map(only_state)))
            .filter(|claims| claims.is_known.contains(&true))
    }

    pub(super) fn predicted(head: &'a Head, marginals: &Marginals) -> Self {
        let path = marginals.decode(head, Calibration::default().threshold);
        Self::of_states(head, path.into_iter().map(|(state, _)| Some(state)))
    }

    fn of_states(head: &'a Head, states: impl Iterator<Item = Option<usize>>) -> Self {
        let mut claims = Self { items: Vec::new(), is_known: Vec::new() };
        let mut start = None;
        for (token, state) in states.take(if head.is_class() { 1 } else { usize::MAX }).enumerate() {
            claims.is_known.push(state.is_some());
            let Some((state, label)) = state.and_then(|state| Some((state, head.label_of(state)?))) else {
                start = None;
                continue;
            };
            let role =
                head.spans().and_then(|spans| spans.parts(state)).map_or(Role::Single, |(role, _)| role);
            start = if role.starts() { Some(token) } else { start };
            if let Some(start) = start.filter(|_| role.ends() && Some(state) != head.background()) {
                claims.items.push((start..token + 1, &head.labels[label]));
            }
        }
        claims
    }

    /// Adds to the `counts` of each label, taking `self` for gold. A claim counts only where both know the labels.
    pub(super) fn score(&self, other: &Self, counts: &mut BTreeMap<&'a Word, Counts>) {
        let is_judged =
            |tokens: &Range<usize>| tokens.clone().all(|token| self.is_known[token] && other.is_known[token]);
        let mut add = |label, found: Counts| {
            let total = counts.entry(label).or_default();
            *total = *total + found;
        };
        for (tokens, label) in self.items.iter().filter(|(tokens, _)| is_judged(tokens)) {
            let same_start = other.items.binary_search_by_key(&tokens.start, |(tokens, _)| tokens.start);
            let correct = same_start.is_ok_and(|index| other.items[index] == (tokens.clone(), *label));
            add(*label, Counts { gold: 1, predicted: 0, correct: correct.into() });
        }
        for (_, label) in other.items.iter().filter(|(tokens, _)| is_judged(tokens)) {
            add(*label, Counts::of(false, true));
        }
    }
}
