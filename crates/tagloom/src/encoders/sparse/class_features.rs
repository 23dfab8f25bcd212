//! The feature templates of class heads: a bag of words, bigrams and character n-grams.
//!
//! Each feature belongs to a token that it is made from, so a token's emissions show its part in the sentence's class.

use tagloom_corpus::Word;

use super::features::FeaturesBuilder;
use super::gazetteer::Gazetteer;
use super::key::{FeatureName, key};
use crate::encoders::normalise;

/// Only this many characters of a token make character n-grams.
const MAX_CHARS: usize = 24;

/// Adds the features of one sentence. `inputs` has, for each input layer, the key of each token's value.
pub(super) fn extract<K: FeatureName>(
    tokens: &[Word],
    inputs: &[Vec<K>],
    gazetteer: &Gazetteer,
    out: &mut FeaturesBuilder<impl FnMut(K) -> Option<u32>>,
) {
    let lower: Vec<String> = tokens.iter().map(|token| normalise(token)).collect();
    let words: Vec<K> = lower.iter().map(|word| K::of(word)).collect();
    let matches = gazetteer.matches::<K>(&lower);
    for (token, text) in lower.iter().enumerate() {
        let word = |offset| {
            token
                .checked_add_signed(offset)
                .and_then(|other| words.get(other))
                .map_or(key!("edge"), |key| *key)
        };
        out.add(key!("any word", word(0)), 1.0);
        out.add(key!("any pair", word(-1), word(0)), 0.25);
        out.add(key!("any pair", word(0), word(1)), 0.25);
        let padded: Word = [' '].into_iter().chain(text.chars().take(MAX_CHARS)).chain([' ']).collect();
        let offsets: Vec<usize> = padded.char_indices().map(|(byte, _)| byte).chain([padded.len()]).collect();
        for n_gram in (3..=5).flat_map(|size| offsets.windows(size + 1)) {
            out.add(key!("any n-gram", K::of(&padded[n_gram[0]..n_gram[n_gram.len() - 1]])), 0.2);
        }
        for (layer, values) in inputs.iter().enumerate() {
            out.add(key!("any value", values[token]).number(layer), 1.0);
        }
        for &matched in matches.get(token).into_iter().flatten() {
            out.add(key!("any", matched), 1.0);
        }
        out.end_token();
    }
}
