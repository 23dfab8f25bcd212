//! What a model has learnt from single corrections since it was trained: weights that are added to any encoder's emissions.
//!
//! They have features of their own, which are a word and ever wider contexts of it. So they also serve words that training never
//! saw, and a network without sparse weights. A model file does not hold them.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use tagloom_corpus::Word;

use super::normalise;

/// How far each context reaches to the left and to the right of its word. The first is the word alone.
const CONTEXTS: [[usize; 2]; 5] = [[0, 0], [1, 0], [0, 1], [1, 1], [3, 3]];
/// The share of a step that goes to the word alone, if that is new to the model. A common word gets none, since one mistake
/// says little against all that training has shown of it.
const NEW_WORD_SHARE: f64 = 0.6;
/// The share that goes to each narrow context. The widest takes the rest.
const NARROW_SHARE: f64 = 0.1;

/// The keys of a token's [`CONTEXTS`].
pub(crate) type Contexts = [u64; CONTEXTS.len()];

/// For each context, the weight of some pairs of a head and a state.
#[derive(Debug, Clone, Default)]
pub(crate) struct Corrections(HashMap<u64, BTreeMap<[usize; 2], f64>>);

/// What [`Corrections`] add to the emissions of one sentence: a head, a token, a state and an amount.
pub(crate) type Offsets = Vec<([usize; 3], f64)>;

pub(crate) fn contexts(tokens: &[Word]) -> Vec<Contexts> {
    let words = Vec::from_iter(tokens.iter().map(|token| normalise(token)));
    let key = |token: usize, [left, right]: [usize; 2]| {
        let first = token.saturating_sub(left);
        FixedState::default().hash_one((
            left,
            right,
            token - first,
            &words[first..words.len().min(token + right + 1)],
        ))
    };
    (0..tokens.len()).map(|token| CONTEXTS.map(|reach| key(token, reach))).collect()
}

impl Corrections {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn offsets(&self, contexts: &[Contexts]) -> Offsets {
        let mut offsets = Vec::new();
        for (token, keys) in contexts.iter().enumerate() {
            let weights = keys.iter().filter_map(|key| self.0.get(key)).flatten();
            offsets.extend(weights.map(|(&[head, state], &weight)| ([head, token, state], weight)));
        }
        offsets
    }

    /// Whether `head` was corrected at a token in just these `contexts`.
    pub(crate) fn has_corrected(&self, contexts: &Contexts, head: usize) -> bool {
        let of_widest = self.0.get(&contexts[CONTEXTS.len() - 1]);
        of_widest
            .is_some_and(|weights| weights.range([head, 0]..[head + 1, 0]).any(|(_, &weight)| weight > 0.0))
    }

    /// Raises the emission of a `state` of `head` by `step`, at a token in these `contexts`. `novelty` runs from 0 for the
    /// commonest word to 1 for an unknown one.
    pub(crate) fn raise(&mut self, contexts: &Contexts, novelty: f64, [head, state]: [usize; 2], step: f64) {
        let of_word = NEW_WORD_SHARE * novelty;
        let shares = [of_word, NARROW_SHARE, NARROW_SHARE, NARROW_SHARE, 1.0 - of_word - 3.0 * NARROW_SHARE];
        for (key, share) in contexts.iter().zip(shares) {
            *self.0.entry(*key).or_default().entry([head, state]).or_default() += share * step;
        }
    }
}
