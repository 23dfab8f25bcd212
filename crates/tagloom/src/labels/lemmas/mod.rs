//! Lemmas as a few hundred tags, each of which says how to make the lemma from its word.
//!
//! The head of a lemma layer is an ordinary tag head, with these states:
//!
//! ```text
//! 0       a lemma that no other state gives; it is never predicted
//! 1..=4   the word's first to fourth irregular lemma
//! 5..     the edit rules
//! ```
//!
//! A word may take only the states that give it a lemma, and of several that give the same one only the first. So for
//! each word, states and lemmas correspond one to one, and have the same probabilities and the same scores.

mod edit;
mod irregular;
mod learn;

use std::ops::Range;

use edit::{Casing, Casings, Edit};
use irregular::{IrregularLemmas, MOST_IRREGULAR};
use serde::{Deserialize, Serialize};
use tagloom_corpus::{Annotation, Word, same_name};

use super::head::{Head, HeadKind};

/// Turns the lemmas of one layer into states and back.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Lemmatiser {
    pub(crate) layer: Word,
    irregular: IrregularLemmas,
    /// Further training only adds to the end, so each keeps its state.
    edits: Vec<Edit>,
}

impl Lemmatiser {
    /// The state of a lemma that cannot be made from its word.
    pub(crate) const UNREACHABLE: usize = 0;
    pub(crate) const IRREGULAR: Range<usize> = 1..1 + MOST_IRREGULAR;

    /// One that has learnt nothing yet.
    pub(crate) fn new(layer: &Word) -> Self {
        Self { layer: layer.clone(), irregular: IrregularLemmas::default(), edits: Vec::new() }
    }

    pub(crate) fn rules(&self) -> usize {
        self.edits.len()
    }

    pub(crate) fn states(&self) -> usize {
        Self::IRREGULAR.end + self.edits.len()
    }

    /// The label of `state` in the head. Labels sort as their states do, and are never shown.
    pub(crate) fn label(state: usize) -> Word {
        format!("rule {state:04}").into()
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = Word> {
        (0..self.states()).map(Self::label)
    }

    /// The index of its head among `heads`.
    pub(crate) fn head_among(&self, heads: &[Head]) -> Option<usize> {
        heads.iter().position(|head| same_name(&head.layer, &self.layer))
    }

    /// Whether `heads` has its head, with just its states, and every word has a state.
    pub(crate) fn fits(&self, heads: &[Head]) -> bool {
        let is_own =
            |head: &Head| matches!(head.kind, HeadKind::Tag) && self.labels().eq(head.labels.iter().cloned());
        self.head_among(heads).is_some_and(|head| is_own(&heads[head]))
            && self.edits.contains(&Edit::default())
    }

    fn lemma(&self, word: &Casings, state: usize) -> Option<Word> {
        match state.checked_sub(Self::IRREGULAR.end) {
            Some(edit) => self.edits.get(edit)?.apply(word),
            None => self.irregular.get(word.get(Casing::Lower), state.checked_sub(Self::IRREGULAR.start)?),
        }
    }

    /// The state that gives `word` this `lemma`.
    pub(crate) fn state_of(&self, word: &str, lemma: &str) -> Option<usize> {
        let word = Casings::of(word);
        (0..self.states()).find(|&state| self.lemma(&word, state).is_some_and(|made| made == lemma))
    }

    /// The states that `word` may take, in order.
    pub(crate) fn choices(&self, word: &str) -> Vec<usize> {
        let word = Casings::of(word);
        let mut lemmas = foldhash::HashSet::default();
        let is_new = |&state: &usize| self.lemma(&word, state).is_some_and(|lemma| lemmas.insert(lemma));
        (0..self.states()).filter(is_new).collect()
    }

    /// Puts lemmas in the place of the labels that `annotation` gives to `tokens`.
    pub(crate) fn spell_out(&self, tokens: &[Word], annotation: &mut Annotation) {
        let spell = |token: &Word, label: &mut Word| {
            let state = label.strip_prefix("rule ").and_then(|state| state.parse().ok());
            *label = state.and_then(|state| self.lemma(&Casings::of(token), state)).unwrap_or(token.clone());
        };
        for (token, tag) in tokens.iter().zip(&mut annotation.tags) {
            tag.iter_mut().for_each(|label| spell(token, label));
        }
        for (labels, _) in &mut annotation.n_best {
            tokens.iter().zip(labels).for_each(|(token, label)| spell(token, label));
        }
    }
}
