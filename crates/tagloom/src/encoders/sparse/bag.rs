//! The features from which a sentence's class is scored. They are a token's own, so that its score is its own
//! part in the class.

use tagloom_corpus::Word;

use super::features::Collector;
use super::key::{Name, key};
use super::normalise;

/// Only this many characters of a token make character n-grams.
const SPELT: usize = 24;

/// `inputs` has, for each input layer, the key of each token's value.
pub(super) fn extract<K: Name>(
    tokens: &[Word],
    inputs: &[Vec<K>],
    gazetteer: &super::Gazetteer,
    out: &mut Collector<impl FnMut(K) -> Option<u32>>,
) {
    let lower: Vec<String> = tokens.iter().map(|token| normalise(token)).collect();
    let (words, listed): (Vec<K>, _) =
        (lower.iter().map(|word| K::of(word)).collect(), gazetteer.matches::<K>(&lower));
    for (token, text) in lower.iter().enumerate() {
        let word = |offset| {
            token
                .checked_add_signed(offset)
                .and_then(|other| words.get(other))
                .map_or(key!("edge"), |own| *own)
        };
        out.add(key!("any word", word(0)), 1.0);
        out.add(key!("any pair", word(-1), word(0)), 0.25);
        out.add(key!("any pair", word(0), word(1)), 0.25);
        let padded: Word = [' '].into_iter().chain(text.chars().take(SPELT)).chain([' ']).collect();
        let cuts: Vec<usize> = padded.char_indices().map(|(byte, _)| byte).chain([padded.len()]).collect();
        for piece in (3..=5).flat_map(|size| cuts.windows(size + 1)) {
            out.add(key!("any n-gram", K::of(&padded[piece[0]..piece[piece.len() - 1]])), 0.2);
        }
        for (layer, values) in inputs.iter().enumerate() {
            out.add(key!("any value", values[token]).number(layer), 1.0);
        }
        listed.get(token).into_iter().flatten().for_each(|&own| out.add(key!("any", own), 1.0));
        out.end_token();
    }
}
