//! Features: how they are named, numbered and stored.

use foldhash::HashMap;
use tagloom_corpus::{Record, Word, quote};
use xxhash_rust::xxh3::xxh3_64;

use super::{Gazetteer, first_pass, words};
use crate::Result;
use crate::model::{Belief, Head};

/// Models hold the keys of their features, so the templates and hashes of a released version must not
/// change. Adding a template is safe, since an old model has no weights for it.
pub(crate) const FEATURES_VERSION: u64 = 1;

/// A hash that names a feature, or a part of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Key(u64);

impl Key {
    pub(super) fn of(text: &str) -> Self {
        Self(xxh3_64(text.as_bytes()))
    }

    /// A key that is known when compiling, for a template. This is FNV-1a.
    pub(super) const fn named(name: &str) -> Self {
        let (mut hash, mut index) = (0xcbf2_9ce4_8422_2325_u64, 0);
        while index < name.len() {
            hash = (hash ^ name.as_bytes()[index] as u64).wrapping_mul(0x0100_0000_01b3);
            index += 1;
        }
        Self(hash)
    }

    /// The key of this followed by `part`.
    pub(super) fn and(self, part: Key) -> Self {
        let mixed = (self.0.rotate_left(27) ^ part.0).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self(mixed ^ (mixed >> 32))
    }

    pub(super) fn number(self, number: usize) -> Self {
        self.and(Key(number as u64))
    }
}

/// The key of a template with its parts: `key!("word pair", before, word)`.
macro_rules! key {
    ($template:literal $(, $part:expr)*) => {
        const { $crate::sparse::features::Key::named($template) }$(.and($part))*
    };
}
pub(super) use key;

/// The features of each token of a sentence, with their values.
#[derive(Debug, Clone, Default)]
pub(crate) struct Features {
    /// Token `t`'s features end at `entries[ends[t]]`.
    ends: Vec<u32>,
    entries: Vec<(u32, f32)>,
}

impl Features {
    /// No features for any of the `tokens`.
    pub(crate) fn blank(tokens: usize) -> Self {
        Self { ends: vec![0; tokens], entries: Vec::new() }
    }

    pub(crate) fn tokens(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn at(&self, token: usize) -> &[(u32, f32)] {
        let start = token.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.entries[start as usize..self.ends[token] as usize]
    }
}

/// Numbers the features that training has seen.
#[derive(Debug, Clone, Default)]
pub(crate) struct Vocabulary {
    keys: Vec<u64>,
    ids: HashMap<u64, u32>,
}

impl Vocabulary {
    pub(crate) fn from_keys(keys: Vec<u64>) -> Self {
        Self { ids: keys.iter().copied().zip(0..).collect(), keys }
    }

    pub(crate) fn keys(&self) -> &[u64] {
        &self.keys
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    fn id(&self, key: Key) -> Option<u32> {
        self.ids.get(&key.0).copied()
    }

    fn learn(&mut self, key: Key) -> Option<u32> {
        Some(*self.ids.entry(key.0).or_insert_with(|| {
            self.keys.push(key.0);
            self.keys.len() as u32 - 1
        }))
    }
}

/// Takes a sentence's features, token by token.
pub(super) struct Collector<F> {
    features: Features,
    id_of: F,
}

impl<F: FnMut(Key) -> Option<u32>> Collector<F> {
    fn collect(id_of: F, fill: impl FnOnce(&mut Self)) -> Features {
        let mut collector = Self { features: Features::default(), id_of };
        fill(&mut collector);
        collector.features.entries.shrink_to_fit();
        collector.features
    }

    /// A feature's `value` scales its weights, and so how quickly it learns.
    pub(super) fn add(&mut self, key: Key, value: f32) {
        if value > 0.0
            && let Some(id) = (self.id_of)(key)
        {
            self.features.entries.push((id, value));
        }
    }

    pub(super) fn end_token(&mut self) {
        self.features.ends.push(self.features.entries.len() as u32);
    }
}

/// Turns sentences into features.
#[derive(Debug, Clone, Default)]
pub(crate) struct Featuriser {
    pub(crate) vocabulary: Vocabulary,
    pub(crate) inputs: Vec<Word>,
    pub(crate) gazetteer: Gazetteer,
}

impl Featuriser {
    /// The known features of a one-sentence record.
    pub(crate) fn words(&self, sentence: &Record) -> Result<Features> {
        let inputs = input_keys(&self.inputs, sentence)?;
        if self.vocabulary.len() == 0 {
            return Ok(Features::blank(sentence.tokens.len()));
        }
        Ok(Collector::collect(
            |key| self.vocabulary.id(key),
            |out| words::extract(&sentence.tokens, &inputs, &self.gazetteer, out),
        ))
    }

    /// As [`Featuriser::words`], adding new features to the vocabulary.
    pub(crate) fn learn_words(&mut self, sentence: &Record) -> Result<Features> {
        let inputs = input_keys(&self.inputs, sentence)?;
        Ok(Collector::collect(
            |key| self.vocabulary.learn(key),
            |out| words::extract(&sentence.tokens, &inputs, &self.gazetteer, out),
        ))
    }

    /// What the input layers and the gazetteer say of a sentence, for a network: a token, and a clue's hash.
    pub(crate) fn clues(&self, sentence: &Record) -> Result<Vec<(u32, u64)>> {
        let mut clues = Vec::new();
        for (layer, values) in input_keys(&self.inputs, sentence)?.into_iter().enumerate() {
            clues.extend((0..).zip(values.into_iter().map(|value| key!("input", value).number(layer).0)));
        }
        if self.gazetteer.len() > 0 {
            let lower: Vec<String> = sentence.tokens.iter().map(|token| words::normalise(token)).collect();
            for (token, matches) in (0..).zip(self.gazetteer.matches(&lower)) {
                clues.extend(matches.into_iter().map(|key| (token, key.0)));
            }
        }
        Ok(clues)
    }

    /// The known features of each head's belief.
    pub(crate) fn first_pass(&self, tokens: &[Word], heads: &[Head], beliefs: &[Belief]) -> Vec<Features> {
        first_pass_features(|key| self.vocabulary.id(key), tokens, heads, beliefs)
    }

    /// As [`Featuriser::first_pass`], adding new features to the vocabulary.
    pub(crate) fn learn_first_pass(
        &mut self,
        tokens: &[Word],
        heads: &[Head],
        beliefs: &[Belief],
    ) -> Vec<Features> {
        first_pass_features(|key| self.vocabulary.learn(key), tokens, heads, beliefs)
    }
}

fn first_pass_features(
    mut id_of: impl FnMut(Key) -> Option<u32>,
    tokens: &[Word],
    heads: &[Head],
    beliefs: &[Belief],
) -> Vec<Features> {
    let words: Vec<Key> = tokens.iter().map(|token| Key::of(&words::normalise(token))).collect();
    let of_head = |(index, (head, belief))| {
        Collector::collect(&mut id_of, |out| first_pass::extract(&words, index, head, belief, out))
    };
    heads.iter().zip(beliefs).enumerate().map(of_head).collect()
}

/// For each input layer, the key of each token's value.
fn input_keys(inputs: &[Word], sentence: &Record) -> Result<Vec<Vec<Key>>> {
    let keys = |name: &Word| {
        let missing = || {
            sentence.place().error(
                format!("the input layer {} is missing", quote(name)),
                "the model reads it for every sentence; add it, and name it with a header row or --columns",
            )
        };
        let layer = sentence.layer(name).filter(|layer| !layer.is_unknown()).ok_or_else(missing)?;
        Ok(layer.tags.iter().map(|tag| Key::of(tag.as_deref().unwrap_or_default())).collect())
    };
    inputs.iter().map(keys).collect()
}
