//! The features of a text's tokens and spans, as hashes.

use std::ops::Range;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Word;

const SUFFIX_LETTERS: usize = 3;

/// What is compared of a token. The default is what lies beyond the ends of a text.
#[derive(Clone, Copy, Default)]
struct Token {
    /// In lower case.
    word: u64,
    /// As `Xx-9` for `Covid-19`.
    shape: u64,
    suffix: u64,
}

impl Token {
    fn new(token: &str) -> Self {
        let lower = token.to_lowercase();
        let suffix = lower.char_indices().rev().nth(SUFFIX_LETTERS - 1).map_or(0, |(start, _)| start);
        let mut shape = Vec::from_iter(token.chars().map(|character| match character {
            _ if character.is_uppercase() => 'X',
            _ if character.is_alphabetic() => 'x',
            _ if character.is_numeric() => '9',
            _ => character,
        }));
        shape.dedup();
        Self {
            word: xxh3_64(lower.as_bytes()),
            shape: feature(0, shape.into_iter().map(u64::from)),
            suffix: xxh3_64(&lower.as_bytes()[suffix..]),
        }
    }
}

/// The hash of the `values` that fill a numbered `template`.
fn feature(template: u64, values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(template, |hash, value| xxh3_64_with_seed(&value.to_le_bytes(), hash))
}

/// The tokens of one text.
pub(in crate::merge) struct Words(Vec<Token>);

impl Words {
    pub(in crate::merge) fn new(tokens: &[Word]) -> Self {
        Self(tokens.iter().map(|token| Token::new(token)).collect())
    }

    fn at(&self, token: usize, offset: isize) -> Token {
        token.checked_add_signed(offset).and_then(|token| self.0.get(token)).copied().unwrap_or_default()
    }

    /// The same for the same words in any letter case.
    pub(super) fn phrase(&self, tokens: &Range<usize>) -> u64 {
        feature(0, self.0[tokens.clone()].iter().map(|token| token.word))
    }

    pub(super) fn of_token(&self, token: usize) -> [u64; 10] {
        let [before, own, after] = [-1, 0, 1].map(|offset| self.at(token, offset));
        [
            feature(1, [own.word]),
            feature(2, [own.shape]),
            feature(3, [own.suffix]),
            feature(4, [before.word]),
            feature(5, [after.word]),
            feature(6, [before.word, own.word]),
            feature(7, [own.word, after.word]),
            feature(8, [before.shape, own.shape]),
            feature(9, [own.shape, after.shape]),
            feature(10, [before.shape, own.shape, after.shape]),
        ]
    }

    pub(super) fn of_span(&self, tokens: &Range<usize>) -> Vec<u64> {
        let inside = &self.0[tokens.clone()];
        let [before, first] = [-1, 0].map(|offset| self.at(tokens.start, offset));
        let [last, after, second_after] = [-1, 0, 1].map(|offset| self.at(tokens.end, offset));
        let mut features = distinct_words(inside);
        features.extend([
            self.phrase(tokens),
            feature(2, inside.iter().map(|token| token.shape)),
            feature(3, [first.word]),
            feature(4, [last.word]),
            feature(5, [last.suffix]),
            feature(6, [before.word]),
            feature(7, [after.word]),
            feature(8, [before.shape, after.shape, second_after.shape]),
        ]);
        features
    }

    pub(super) fn of_text(&self) -> Vec<u64> {
        distinct_words(&self.0)
    }
}

fn distinct_words(tokens: &[Token]) -> Vec<u64> {
    let mut words = Vec::from_iter(tokens.iter().map(|token| token.word));
    words.sort_unstable();
    words.dedup();
    words
}
