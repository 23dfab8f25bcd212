//! Numbers the characters that a network knows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tagloom_nn::CharSequence;
use unicode_normalization::UnicodeNormalization;

/// Of a longer token, only this many characters at each end are read.
const SPELT: usize = 24;
/// A language model's time grows with the alphabet, so only the commonest characters are kept.
const LARGEST: usize = 4096;

/// Sorted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Alphabet(Vec<char>);

fn characters(word: &str) -> Vec<char> {
    let mut all: Vec<char> = if word.is_ascii() { word.chars().collect() } else { word.nfc().collect() };
    if all.len() > 2 * SPELT {
        all.drain(SPELT..all.len() - SPELT);
    }
    all
}

impl Alphabet {
    /// A character that occurs once is left out, so that training learns what to make of an unknown one.
    pub(crate) fn of<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let mut counts = BTreeMap::new();
        words.flat_map(characters).for_each(|character| *counts.entry(character).or_insert(0_u64) += 1);
        let mut common: Vec<char> =
            counts.keys().copied().filter(|character| counts[character] > 1).collect();
        common.sort_by_key(|character| Reverse(counts[character]));
        common.truncate(LARGEST);
        common.sort_unstable();
        Self(common)
    }

    /// How many numbers its spellings may hold.
    pub(crate) fn size(&self) -> usize {
        CharSequence::FIRST as usize + self.0.len()
    }

    pub(crate) fn spell<'a>(&self, words: impl Iterator<Item = &'a str>) -> CharSequence {
        let number = |character| {
            self.0
                .binary_search(&character)
                .map_or(CharSequence::UNKNOWN, |index| CharSequence::FIRST + index as u32)
        };
        let mut spelling = CharSequence::default();
        words.for_each(|word| spelling.push_word(characters(word).into_iter().map(number)));
        spelling
    }
}
