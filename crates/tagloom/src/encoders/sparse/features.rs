//! Features: how they are numbered and stored.

use std::ops::Range;

use tagloom_corpus::{Record, Word, quote};

use super::key::{Key, Name, Spelt, key};
use super::vocabulary::UNKNOWN;
use super::word_cache::WordCache;
use super::words::Token;
use super::{Gazetteer, UserFeature, Vocabulary, bag, stacked, words};
use crate::Result;
use crate::decode::Marginals;
use crate::labels::Head;

/// Models hold the keys of their features, so the templates and hashes of a released version must not
/// change. Adding a template is safe, since an old model has no weights for it.
pub(crate) const FEATURES_VERSION: u64 = 1;

/// More than a token usually has of either its own features or those of its context.
const CONTEXT_FEATURES: usize = 32;

/// The features of each token of a sentence, with their values.
#[derive(Debug, Clone, Default)]
pub(crate) struct Features {
    /// Token `t`'s features end at `entries[ends[t]]`.
    ends: Vec<u32>,
    entries: Vec<(u32, f32)>,
    /// Those that sentence layers read in their place, if the model has any.
    bag: Option<Box<Features>>,
    /// Those that the user gave, which every head reads. Their values vary, and may be negative.
    given: Option<Box<Features>>,
    /// In place of most `entries`: each token's row in a [`WordCache`], and how its bags of words differ from those of the
    /// token before in its sentence.
    memorised: Option<Box<(Vec<u32>, Features)>>,
}

impl Features {
    /// No features for any of the `tokens`.
    pub(crate) fn blank(tokens: usize) -> Self {
        Self { ends: vec![0; tokens], ..Self::default() }
    }

    pub(crate) fn tokens(&self) -> usize {
        self.ends.len()
    }

    /// Those that a head reads, by whether it `is_class`.
    pub(super) fn of(&self, is_class: bool) -> &Self {
        self.bag.as_deref().filter(|_| is_class).unwrap_or(self)
    }

    pub(super) fn memorised(&self) -> Option<&(Vec<u32>, Features)> {
        self.memorised.as_deref()
    }

    pub(super) fn entries(&self) -> &[(u32, f32)] {
        &self.entries
    }

    pub(super) fn given(&self) -> Option<&Self> {
        self.given.as_deref()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &(u32, f32)> {
        self.entries.iter().chain(self.bag.iter().chain(&self.given).flat_map(|own| &own.entries))
    }

    pub(crate) fn at(&self, token: usize) -> &[(u32, f32)] {
        let start = token.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.entries[start as usize..self.ends[token] as usize]
    }
}

/// Takes a sentence's features, token by token.
pub(super) struct Collector<F> {
    features: Features,
    id_of: F,
}

impl<F> Collector<F> {
    /// Makes room for this many `entries`.
    fn collect(id_of: F, entries: usize, fill: impl FnOnce(&mut Self)) -> Features {
        let mut collector = Self {
            features: Features { entries: Vec::with_capacity(entries), ..Features::default() },
            id_of,
        };
        fill(&mut collector);

        collector.features
    }

    /// A feature's `value` scales its weights, and so how quickly it learns.
    #[inline(always)]
    pub(super) fn add<K>(&mut self, key: K, value: f32)
    where
        F: FnMut(K) -> Option<u32>,
    {
        self.add_graded(key, value.max(0.0));
    }

    #[inline(always)]
    pub(super) fn add_graded<K>(&mut self, key: K, value: f32)
    where
        F: FnMut(K) -> Option<u32>,
    {
        if value.abs() > 0.0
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
    pub(crate) user_features: Vec<UserFeature>,
    /// Whether the model has sentence layers.
    pub(crate) has_bag: bool,
}

impl Featuriser {
    /// The known features of a record that is one sequence.
    pub(crate) fn features(&self, sentence: &Record) -> Result<Features> {
        UserFeature::check(&self.user_features, sentence)?;
        let inputs = input_keys(&self.inputs, sentence)?;
        if self.vocabulary.len() == 0 {
            return Ok(Features::blank(sentence.tokens.len()));
        }
        Ok(self.word_features(|key: Key| self.vocabulary.id(key.0), sentence, &inputs))
    }

    /// The same without the features that `memo` has summed. `rows` has each token's row there.
    pub(super) fn words_beside(&self, memo: &WordCache, rows: &[u32], sentence: &Record) -> Result<Features> {
        UserFeature::check(&self.user_features, sentence)?;
        let inputs = input_keys(&self.inputs, sentence)?;
        let tokens: Vec<&Token<Key>> = rows.iter().map(|&row| &memo.words[row as usize]).collect();
        let mut keys = Vec::with_capacity(CONTEXT_FEATURES * tokens.len());
        let mut features = Collector::collect(put_off(&mut keys), CONTEXT_FEATURES * tokens.len(), |out| {
            for (inputs, own) in sentences(sentence, &inputs) {
                words::extract(
                    &tokens[own.clone()],
                    &sentence.tokens[own],
                    &inputs,
                    &self.gazetteer,
                    false,
                    out,
                );
            }
        });
        self.vocabulary.number(&keys, &mut features.entries);
        keys.clear();
        let mut changes =
            Collector::collect(put_off(&mut keys), CONTEXT_FEATURES / 2 * tokens.len(), |out| {
                sentence.sentences().for_each(|own| words::changes_of_bags(&tokens[own], out));
            });
        self.vocabulary.number(&keys, &mut changes.entries);
        let features =
            self.with_bag_and_given(features, |key: Key| self.vocabulary.id(key.0), sentence, &inputs);
        Ok(Features { memorised: Some(Box::new((rows.into(), changes))), ..features })
    }

    /// The features that each of `words` has wherever it stands, which are taken from them.
    pub(super) fn take_own(&self, words: &mut [Token<Key>]) -> Features {
        let mut keys = Vec::with_capacity(CONTEXT_FEATURES * words.len());
        let mut features = Collector::collect(put_off(&mut keys), CONTEXT_FEATURES * words.len(), |out| {
            for word in words {
                std::mem::take(&mut word.own).into_iter().for_each(|(key, value)| out.add(key, value));
                out.end_token();
            }
        });
        self.vocabulary.number(&keys, &mut features.entries);
        features
    }

    /// As [`Featuriser::features`], adding new features to the vocabulary.
    pub(crate) fn learn_features(&mut self, sentence: &Record) -> Result<Features> {
        let inputs = input_keys(&self.inputs, sentence)?;
        UserFeature::check(&self.user_features, sentence)?;
        let mut vocabulary = std::mem::take(&mut self.vocabulary);
        let features = self.word_features(|key: Key| Some(vocabulary.learn(key.0)), sentence, &inputs);
        self.vocabulary = vocabulary;
        Ok(features)
    }

    /// Calls `visit` with the number and the name of each known feature of a sentence. This is slow.
    pub(super) fn spell(&self, sentence: &Record, mut visit: impl FnMut(u32, &str)) {
        let Ok(inputs) = input_keys(&self.inputs, sentence) else { return };
        let id_of = |name: Spelt| self.vocabulary.id(name.key.0).inspect(|&id| visit(id, name.text()));
        self.word_features(id_of, sentence, &inputs);
    }

    /// What the input layers and the gazetteer say of a sentence, for a network: a token, and a clue's hash.
    pub(crate) fn side_features(&self, sentence: &Record) -> Result<Vec<(u32, u64)>> {
        type K = Key;
        let mut clues = Vec::new();
        for (layer, values) in input_keys(&self.inputs, sentence)?.into_iter().enumerate() {
            clues.extend((0..).zip(values.into_iter().map(|value| key!("input", value).number(layer).0)));
        }
        if self.gazetteer.len() > 0 {
            let lower: Vec<String> = sentence.tokens.iter().map(|token| words::normalise(token)).collect();
            for (token, matches) in (0..).zip(self.gazetteer.matches::<Key>(&lower)) {
                clues.extend(matches.into_iter().map(|key| (token, key.0)));
            }
        }
        Ok(clues)
    }

    /// The known features of each head's belief.
    pub(crate) fn stacked_features(
        &self,
        tokens: &[Word],
        heads: &[Head],
        beliefs: &[Marginals],
    ) -> Vec<Features> {
        first_pass_features(|key| self.vocabulary.id(key.0), tokens, heads, beliefs)
    }

    /// As [`Featuriser::stacked_features`], adding new features to the vocabulary.
    pub(crate) fn learn_stacked_features(
        &mut self,
        tokens: &[Word],
        heads: &[Head],
        beliefs: &[Marginals],
    ) -> Vec<Features> {
        first_pass_features(|key| Some(self.vocabulary.learn(key.0)), tokens, heads, beliefs)
    }

    /// Whether every two neighbours among `tokens` are one of the first so many `features`.
    pub(crate) fn knows_bigrams(&self, tokens: &[Word], features: usize) -> bool {
        words::pairs(tokens).all(|pair| self.vocabulary.id(pair.0).is_some_and(|id| (id as usize) < features))
    }

    /// The names of the members that records must have.
    pub(crate) fn user_feature_names(&self) -> Vec<Word> {
        self.user_features.iter().map(|member| member.name.clone()).collect()
    }

    /// No token's features reach into another sentence of `record`.
    fn word_features<K: Name>(
        &self,
        mut id_of: impl FnMut(K) -> Option<u32>,
        record: &Record,
        inputs: &[Vec<K>],
    ) -> Features {
        let mut features = Collector::collect(&mut id_of, 0, |out| {
            for (inputs, own) in sentences(record, inputs) {
                let (texts, tokens) =
                    (&record.tokens[own.clone()], Vec::from_iter(record.tokens[own].iter().map(Token::new)));
                words::extract(&Vec::from_iter(&tokens), texts, &inputs, &self.gazetteer, true, out);
            }
        });
        features.entries.shrink_to_fit();
        self.with_bag_and_given(features, id_of, record, inputs)
    }

    fn with_bag_and_given<K: Name>(
        &self,
        features: Features,
        mut id_of: impl FnMut(K) -> Option<u32>,
        record: &Record,
        inputs: &[Vec<K>],
    ) -> Features {
        let Self { gazetteer, user_features, has_bag, .. } = self;
        let bag = has_bag.then(|| {
            Collector::collect(&mut id_of, 0, |out| {
                sentences(record, inputs)
                    .for_each(|(inputs, own)| bag::extract(&record.tokens[own], &inputs, gazetteer, out))
            })
        });
        let given = (!user_features.is_empty()).then(|| {
            Collector::collect(&mut id_of, 0, |out| {
                for token in 0..record.tokens.len() {
                    user_features
                        .iter()
                        .zip(&record.user_features)
                        .for_each(|(member, given)| member.extract(given, token, out));
                    out.end_token();
                }
            })
        });
        Features { bag: bag.map(Box::new), given: given.map(Box::new), ..features }
    }
}

/// Keeps `keys` for [`Vocabulary::number`].
fn put_off(keys: &mut Vec<u64>) -> impl FnMut(Key) -> Option<u32> {
    |key| {
        keys.push(key.0);
        Some(UNKNOWN)
    }
}

/// Each sentence's part of `inputs`, and its tokens.
fn sentences<K: Name>(
    record: &Record,
    inputs: &[Vec<K>],
) -> impl Iterator<Item = (Vec<Vec<K>>, Range<usize>)> {
    record.sentences().map(|own| (inputs.iter().map(|all| all[own.clone()].to_vec()).collect(), own))
}

fn first_pass_features(
    mut id_of: impl FnMut(Key) -> Option<u32>,
    tokens: &[Word],
    heads: &[Head],
    beliefs: &[Marginals],
) -> Vec<Features> {
    let words: Vec<Key> = tokens.iter().map(|token| Key::of(&words::normalise(token))).collect();
    let of_head = |(index, (head, belief))| {
        Collector::collect(&mut id_of, 0, |out| stacked::extract(&words, index, head, belief, out))
    };
    heads.iter().zip(beliefs).enumerate().map(of_head).collect()
}

/// For each input layer, the key of each token's value.
fn input_keys<K: Name>(inputs: &[Word], sentence: &Record) -> Result<Vec<Vec<K>>> {
    let keys = |name: &Word| {
        let missing = || {
            sentence.place().error(
                format!("the input layer {} is missing", quote(name)),
                "the model reads it for every sentence; add it, and name it with a header row or --columns",
            )
        };
        let layer = sentence.layer(name).filter(|layer| !layer.is_unknown()).ok_or_else(missing)?;
        Ok(layer.tags.iter().map(|tag| K::of(tag.as_deref().unwrap_or_default())).collect())
    };
    inputs.iter().map(keys).collect()
}
