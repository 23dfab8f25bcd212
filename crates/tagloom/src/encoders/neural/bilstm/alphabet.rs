//! Numbers the characters that a network knows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tagloom_nn::CharSequence;
use unicode_normalization::UnicodeNormalization;

/// Of a long token, only this many characters at each end are read.
const CHARACTERS_AT_EACH_END: usize = 24;
/// A language model's time grows with the alphabet, so only the commonest characters are kept.
const MAX_CHARACTERS: usize = 4096;

/// The known characters, sorted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Alphabet(Vec<char>);

/// The characters of `word` that are read, with accents composed.
fn characters(word: &str) -> Vec<char> {
    let mut all: Vec<char> = if word.is_ascii() { word.chars().collect() } else { word.nfc().collect() };
    if all.len() > 2 * CHARACTERS_AT_EACH_END {
        all.drain(CHARACTERS_AT_EACH_END..all.len() - CHARACTERS_AT_EACH_END);
    }
    all
}

impl Alphabet {
    /// A character that occurs once is left out, so that training learns what to make of an unknown one.
    pub(crate) fn of<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let mut counts = BTreeMap::new();
        for character in words.flat_map(characters) {
            *counts.entry(character).or_insert(0_u64) += 1;
        }
        let mut common: Vec<char> =
            counts.keys().copied().filter(|character| counts[character] > 1).collect();
        common.sort_by_key(|character| Reverse(counts[character]));
        common.truncate(MAX_CHARACTERS);
        common.sort_unstable();
        Self(common)
    }

    /// How many different ids [`Alphabet::encode`] can give.
    pub(crate) fn size(&self) -> usize {
        CharSequence::FIRST as usize + self.0.len()
    }

    pub(crate) fn encode<'a>(&self, words: impl Iterator<Item = &'a str>) -> CharSequence {
        let id = |character| match self.0.binary_search(&character) {
            Ok(index) => CharSequence::FIRST + index as u32,
            Err(_) => CharSequence::UNKNOWN,
        };
        let mut sequence = CharSequence::default();
        for word in words {
            sequence.push_word(characters(word).into_iter().map(id));
        }
        sequence
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_must_occur_twice_in_any_unicode_form() {
        assert_eq!(Alphabet::of(["baz", "ab\u{e9}", "e\u{301}"].into_iter()).0, ['a', 'b', '\u{e9}']);
    }

    #[test]
    fn only_the_ends_of_a_long_token_are_read() {
        let ends = ["a", "z"].map(|letter| letter.repeat(CHARACTERS_AT_EACH_END));
        assert_eq!(String::from_iter(characters(&ends.join("middle"))), ends.concat());
    }
}
