//! Applies the feature templates to sentences, and numbers the features that they give.

use std::ops::Range;

use tagloom_corpus::{Record, Word, quote};

use super::features::{CachedWords, Features, FeaturesBuilder};
use super::gazetteer::Gazetteer;
use super::key::{FeatureName, Key, ReadableKey, key};
use super::user_features::UserFeature;
use super::vocabulary::{UNKNOWN, Vocabulary};
use super::words::WordForm;
use super::{class_features, stacked, words};
use crate::Result;
use crate::decode::Marginals;
use crate::encoders::normalise;
use crate::labels::Head;

/// Models hold the keys of their features, so the templates and hashes of a released version must not
/// change. Adding a template is safe, since an old model has no weights for it.
pub(crate) const FEATURES_VERSION: u64 = 1;

/// The room that is reserved for a token's lexical features, or for those of its context. Most have fewer.
const FEATURES_PER_TOKEN: usize = 32;

/// Turns sentences into features.
#[derive(Debug, Clone, Default)]
pub(crate) struct Featuriser {
    pub(crate) vocabulary: Vocabulary,
    /// The layers that every sentence comes with, whose tags are features.
    pub(crate) inputs: Vec<Word>,
    pub(crate) gazetteer: Gazetteer,
    pub(crate) user_features: Vec<UserFeature>,
    /// Whether the model has class heads, which read features of their own.
    pub(crate) has_class_heads: bool,
}

impl Featuriser {
    /// The known features of a record that is one sequence.
    pub(crate) fn features(&self, record: &Record) -> Result<Features> {
        UserFeature::check(&self.user_features, record)?;
        let inputs = input_keys(&self.inputs, record)?;
        if self.vocabulary.len() == 0 {
            return Ok(Features::blank(record.tokens.len()));
        }
        Ok(self.extract(|key: Key| self.vocabulary.id(key.0), record, &inputs))
    }

    /// As [`Featuriser::features`], adding new features to the vocabulary.
    pub(crate) fn learn_features(&mut self, record: &Record) -> Result<Features> {
        let inputs = input_keys(&self.inputs, record)?;
        UserFeature::check(&self.user_features, record)?;
        let mut vocabulary = std::mem::take(&mut self.vocabulary);
        let features = self.extract(|key: Key| Some(vocabulary.learn(key.0)), record, &inputs);
        self.vocabulary = vocabulary;
        Ok(features)
    }

    /// Runs `read`, which finds no gazetteer if that `is_hidden`.
    pub(crate) fn hiding_gazetteer<T>(&mut self, is_hidden: bool, read: impl FnOnce(&mut Self) -> T) -> T {
        let hidden = is_hidden.then(|| std::mem::take(&mut self.gazetteer));
        let result = read(self);
        if let Some(gazetteer) = hidden {
            self.gazetteer = gazetteer;
        }
        result
    }

    /// For each head, the features of the `marginals` that the first stage gave it, or none unless it `is_read`.
    pub(crate) fn stacked_features(
        &self,
        tokens: &[Word],
        heads: &[Head],
        marginals: &[Marginals],
        is_read: impl Fn(usize) -> bool,
    ) -> Vec<Features> {
        let (words, mut keys) = (word_keys(tokens), Vec::new());
        let mut all = vec![Features::default(); heads.len()];
        for (index, features) in all.iter_mut().enumerate().filter(|(index, _)| is_read(*index)) {
            keys.clear();
            *features =
                FeaturesBuilder::build(defer_lookup(&mut keys), FEATURES_PER_TOKEN * words.len(), |out| {
                    stacked::extract(&words, index, &heads[index], &marginals[index], out)
                });
            self.vocabulary.look_up_all(&keys, features.entries_mut());
        }
        all
    }

    /// As [`Featuriser::stacked_features`], adding new features to the vocabulary.
    pub(crate) fn learn_stacked_features(
        &mut self,
        tokens: &[Word],
        heads: &[Head],
        marginals: &[Marginals],
    ) -> Vec<Features> {
        let words = word_keys(tokens);
        let of_head = |(index, (head, marginals))| {
            let id_of = |key: Key| Some(self.vocabulary.learn(key.0));
            FeaturesBuilder::build(id_of, 0, |out| stacked::extract(&words, index, head, marginals, out))
        };
        heads.iter().zip(marginals).enumerate().map(of_head).collect()
    }

    /// The features of the input layers and the gazetteer, for a network: pairs of a token's index and a key.
    pub(crate) fn side_features(&self, record: &Record) -> Result<Vec<(u32, u64)>> {
        type K = Key;
        let mut features = Vec::new();
        for (layer, values) in input_keys(&self.inputs, record)?.into_iter().enumerate() {
            features.extend((0..).zip(values.into_iter().map(|value| key!("input", value).number(layer).0)));
        }
        if self.gazetteer.len() > 0 {
            let lower: Vec<String> = record.tokens.iter().map(|token| normalise(token)).collect();
            for (token, matches) in (0..).zip(self.gazetteer.matches::<Key>(&lower)) {
                features.extend(matches.into_iter().map(|key| (token, key.0)));
            }
        }
        Ok(features)
    }

    /// From 0 for the commonest word to 1 for one that training never saw. Features are numbered as they first appeared, and
    /// common words appear early. Without sparse features nothing is known, and every word counts as common.
    pub(crate) fn novelty(&self, token: &str) -> f64 {
        type K = Key;
        let features = self.vocabulary.len();
        let id = self.vocabulary.id(key!("word", Key::of(&normalise(token))).0);
        id.map_or(features, |id| id as usize) as f64 / features.max(1) as f64
    }

    /// Whether every bigram of `tokens` is among the first so many `features` of the vocabulary.
    pub(crate) fn knows_bigrams(&self, tokens: &[Word], features: usize) -> bool {
        words::bigrams(tokens).all(|key| self.vocabulary.id(key.0).is_some_and(|id| (id as usize) < features))
    }

    /// The members that records must have, for the user's features.
    pub(crate) fn user_feature_names(&self) -> Vec<Word> {
        self.user_features.iter().map(|feature| feature.name.clone()).collect()
    }

    /// Calls `visit` with the id and the readable name of each known feature of `record`. This is slow.
    pub(super) fn for_each_name(&self, record: &Record, mut visit: impl FnMut(u32, &str)) {
        let Ok(inputs) = input_keys(&self.inputs, record) else { return };
        let id_of = |name: ReadableKey| self.vocabulary.id(name.key.0).inspect(|&id| visit(id, name.text()));
        self.extract(id_of, record, &inputs);
    }

    /// Moves the lexical features out of `forms`, for a word cache to sum. Each form is one token of the result.
    pub(super) fn take_lexical_features(&self, forms: &mut [WordForm<Key>]) -> Features {
        let capacity = FEATURES_PER_TOKEN * forms.len();
        let mut keys = Vec::with_capacity(capacity);
        let mut features = FeaturesBuilder::build(defer_lookup(&mut keys), capacity, |out| {
            for form in forms {
                std::mem::take(&mut form.lexical).into_iter().for_each(|(key, value)| out.add(key, value));
                out.end_token();
            }
        });
        self.vocabulary.look_up_all(&keys, features.entries_mut());
        features
    }

    /// As [`Featuriser::features`], in the shorter form that a word cache allows. `cached_forms` have had their lexical
    /// features taken, and `rows` has each token's index among them.
    pub(super) fn features_with_cache(
        &self,
        cached_forms: &[WordForm<Key>],
        rows: &[u32],
        record: &Record,
    ) -> Result<Features> {
        UserFeature::check(&self.user_features, record)?;
        let inputs = input_keys(&self.inputs, record)?;
        let forms: Vec<&WordForm<Key>> = rows.iter().map(|&row| &cached_forms[row as usize]).collect();
        let capacity = FEATURES_PER_TOKEN * forms.len();

        let mut keys = Vec::with_capacity(capacity);
        let mut features = FeaturesBuilder::build(defer_lookup(&mut keys), capacity, |out| {
            for (inputs, range) in sentences(record, &inputs) {
                let texts = &record.tokens[range.clone()];
                words::extract(&forms[range], texts, &inputs, &self.gazetteer, false, out);
            }
        });
        self.vocabulary.look_up_all(&keys, features.entries_mut());

        keys.clear();
        let mut window_changes = FeaturesBuilder::build(defer_lookup(&mut keys), capacity / 2, |out| {
            record.sentences().for_each(|range| words::extract_window_changes(&forms[range], out));
        });
        self.vocabulary.look_up_all(&keys, window_changes.entries_mut());

        self.add_class_and_user_features(
            &mut features,
            |key: Key| self.vocabulary.id(key.0),
            record,
            &inputs,
        );
        features.cached = Some(Box::new(CachedWords { rows: rows.into(), window_changes }));
        Ok(features)
    }

    /// Applies all the first stage's templates. No token's features reach into another sentence of `record`.
    fn extract<K: FeatureName>(
        &self,
        mut id_of: impl FnMut(K) -> Option<u32>,
        record: &Record,
        inputs: &[Vec<K>],
    ) -> Features {
        let mut features = FeaturesBuilder::build(&mut id_of, 0, |out| {
            for (inputs, range) in sentences(record, inputs) {
                let texts = &record.tokens[range];
                let forms = Vec::from_iter(texts.iter().map(WordForm::new));
                words::extract(&Vec::from_iter(&forms), texts, &inputs, &self.gazetteer, true, out);
            }
        });
        // Training keeps these for all its epochs.
        features.shrink_to_fit();
        self.add_class_and_user_features(&mut features, id_of, record, inputs);
        features
    }

    fn add_class_and_user_features<K: FeatureName>(
        &self,
        features: &mut Features,
        mut id_of: impl FnMut(K) -> Option<u32>,
        record: &Record,
        inputs: &[Vec<K>],
    ) {
        if self.has_class_heads {
            features.for_classes = Some(Box::new(FeaturesBuilder::build(&mut id_of, 0, |out| {
                for (inputs, range) in sentences(record, inputs) {
                    class_features::extract(&record.tokens[range], &inputs, &self.gazetteer, out);
                }
            })));
        }
        if !self.user_features.is_empty() {
            features.from_user = Some(Box::new(FeaturesBuilder::build(&mut id_of, 0, |out| {
                for token in 0..record.tokens.len() {
                    for (feature, given) in self.user_features.iter().zip(&record.user_features) {
                        feature.extract(given, token, out);
                    }
                    out.end_token();
                }
            })));
        }
    }
}

/// In place of looking each key up, collects them in `keys` for the faster [`Vocabulary::look_up_all`].
fn defer_lookup(keys: &mut Vec<u64>) -> impl FnMut(Key) -> Option<u32> {
    |key| {
        keys.push(key.0);
        Some(UNKNOWN)
    }
}

/// For each sentence of `record`, its part of `inputs` and the range of its tokens.
fn sentences<K: FeatureName>(
    record: &Record,
    inputs: &[Vec<K>],
) -> impl Iterator<Item = (Vec<Vec<K>>, Range<usize>)> {
    record
        .sentences()
        .map(|range| (inputs.iter().map(|layer| layer[range.clone()].to_vec()).collect(), range))
}

fn word_keys(tokens: &[Word]) -> Vec<Key> {
    tokens.iter().map(|token| Key::of(&normalise(token))).collect()
}

/// For each input layer, the key of each token's value.
fn input_keys<K: FeatureName>(inputs: &[Word], record: &Record) -> Result<Vec<Vec<K>>> {
    let keys = |name: &Word| {
        let missing = || {
            record.place().error(
                format!("the input layer {} is missing", quote(name)),
                "the model reads it for every sentence; add it, and name it with a header row or --columns",
            )
        };
        let layer = record.layer(name).filter(|layer| !layer.is_unknown()).ok_or_else(missing)?;
        Ok(layer.tags.iter().map(|tag| K::of(tag.as_deref().unwrap_or_default())).collect())
    };
    inputs.iter().map(keys).collect()
}
