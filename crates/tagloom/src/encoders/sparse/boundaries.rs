//! The feature templates that find words in a script without spaces. They read a passage's pieces: its characters, and
//! any words of other scripts among them.

use std::ops::Range;

use tagloom_corpus::Word;
use unicode_normalization::UnicodeNormalization;

use super::features::{Features, FeaturesBuilder};
use super::key::{FeatureName, Key, key};
use super::vocabulary::Vocabulary;
use super::word_cover::{longest_words, roles_in_fewest_words};

type K = Key;

/// The most pieces of a word that the lexicon is asked for.
const LONGEST_WORD: usize = 12;
/// Lengths of words from this one up are not told apart.
const LONG: usize = 5;
const FEATURES_PER_PIECE: usize = 30;

/// What a piece starts with. Kinds carry over to the characters that training has not seen. Features hold their
/// numbers, so the order must not change.
#[derive(Clone, Copy)]
enum Kind {
    Symbol,
    HanNumeral,
    Hiragana,
    /// With the mark of a long vowel.
    Katakana,
    Han,
    /// The vowels of Thai and Lao that are written before their consonant, and after it.
    LeadingVowel,
    TrailingVowel,
    Number,
    /// Of a script that has letter case.
    Cased,
    /// A letter of any other script, without and with combining marks.
    Bare,
    Marked,
    /// What lies beyond the passage.
    Edge,
}

impl Kind {
    fn of(piece: &str) -> Self {
        match piece.chars().next().unwrap_or_default() {
            first if "〇零一二三四五六七八九十百千万萬亿億两兩".contains(first) => {
                Self::HanNumeral
            }
            '\u{3041}'..='\u{309F}' => Self::Hiragana,
            '・' => Self::Symbol,
            '\u{30A1}'..='\u{30FF}' | '\u{31F0}'..='\u{31FF}' => Self::Katakana,
            '々' | '\u{3400}'..='\u{9FFF}' | '\u{20000}'..='\u{3FFFF}' => Self::Han,
            '\u{E40}'..='\u{E44}' | '\u{EC0}'..='\u{EC4}' => Self::LeadingVowel,
            '\u{E30}' | '\u{E32}' | '\u{E45}' | '\u{EB0}' | '\u{EB2}' => Self::TrailingVowel,
            first if first.is_numeric() => Self::Number,
            first if first.is_uppercase() || first.is_lowercase() => Self::Cased,
            first if !first.is_alphabetic() => Self::Symbol,
            first if piece.len() == first.len_utf8() => Self::Bare,
            _ => Self::Marked,
        }
    }
}

/// What the templates need of a piece.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    /// Its text at the usual width and in lower case, with all digits alike.
    text: Key,
    /// Its first character. The marks that follow it make a Thai piece far rarer than that.
    base: Key,
    kind: Kind,
}

impl Piece {
    pub(crate) fn new(text: &str) -> Self {
        let plain =
            |character: char| if character.is_ascii_digit() { '0' } else { character.to_ascii_lowercase() };
        let text: Word = text.nfkc().map(plain).collect();
        let base = text.chars().next().map_or(0, u64::from);
        Self { text: Key::of(&text), base: Key(base), kind: Kind::of(&text) }
    }

    /// The hash by which a lexicon knows the word of these `pieces`.
    pub(crate) fn word_hash(pieces: &[Self]) -> u64 {
        pieces.iter().fold(key!("listed word"), |word, piece| word.and(piece.text)).0
    }
}

/// Numbers the features of passages.
#[derive(Debug, Clone, Default)]
pub(crate) struct BoundaryFeaturiser {
    pub(crate) vocabulary: Vocabulary,
    /// The [`Piece::word_hash`] of each word of the training text.
    pub(crate) lexicon: Vocabulary,
}

impl BoundaryFeaturiser {
    /// The known features of a passage.
    pub(crate) fn features(&self, pieces: &[Piece]) -> Features {
        extract(pieces, |word| self.lexicon.id(word).is_some(), |key| self.vocabulary.id(key.0))
    }

    /// The features that a passage has if the lexicon is the words for which `is_listed` holds. New ones are added.
    pub(crate) fn learn_features(&mut self, pieces: &[Piece], is_listed: impl Fn(u64) -> bool) -> Features {
        extract(pieces, is_listed, |key| Some(self.vocabulary.learn(key.0)))
    }
}

fn extract(
    pieces: &[Piece],
    is_listed: impl Fn(u64) -> bool,
    id_of: impl FnMut(Key) -> Option<u32>,
) -> Features {
    let words = listed_words(pieces, is_listed);
    let (lengths, roles) = (longest_words(&words, pieces.len()), roles_in_fewest_words(&words, pieces.len()));
    let edge = Piece { text: key!("edge"), base: key!("edge"), kind: Kind::Edge };
    FeaturesBuilder::build(id_of, FEATURES_PER_PIECE * pieces.len(), |out| {
        for (position, &lengths) in lengths.iter().enumerate() {
            let at =
                |offset: isize| position.checked_add_signed(offset).filter(|&other| other < pieces.len());
            let piece = |offset: isize| at(offset).map_or(edge, |other| pieces[other]);
            let role = |offset: isize| at(offset).map_or(usize::MAX, |other| roles[other] as usize);
            add_pieces(piece, out);
            add_lexicon(piece(0), lengths, [-1, 0, 1].map(role), out);
            out.end_token();
        }
    })
}

/// Adds the features of a piece and its neighbours. `at` gives the piece at an offset from it. Characters two away, and
/// triples, only make a small corpus easier to memorise, so those count by their kinds alone.
fn add_pieces(at: impl Fn(isize) -> Piece, out: &mut FeaturesBuilder<impl FnMut(Key) -> Option<u32>>) {
    let text = |offset| at(offset).text;
    let kind = |offset| Key(at(offset).kind as u64);
    out.add(key!("bias"), 1.0);
    for (slot, offset) in (-1..=1).enumerate() {
        out.add(key!("piece", text(offset)).number(slot), 1.0);
        out.add(key!("three kinds", kind(offset - 1), kind(offset), kind(offset + 1)).number(slot), 1.0);
    }
    for (slot, offset) in (-2..2).enumerate() {
        out.add(key!("two kinds", kind(offset), kind(offset + 1)).number(slot), 1.0);
    }
    for (side, step) in [-1, 1].into_iter().enumerate() {
        out.add(key!("two pieces", text(0), text(step)).number(side), 1.0);
        out.add(key!("two bases", at(0).base, at(step).base).number(side), 0.5);
        out.add(key!("piece and kind", text(0), kind(step)).number(side), 0.5);
        out.add(key!("kind and piece", kind(0), text(step)).number(side), 0.5);
        let [next, second] = [step, 2 * step].map(|offset| usize::from(text(offset) == text(0)));
        out.add(key!("repeats").number(side).number(next).number(second), 1.0);
    }
}

/// Adds what the lexicon says of a `piece`: the `lengths` of its longest words, and the `roles` of it and its neighbours.
fn add_lexicon(
    piece: Piece,
    lengths: [usize; 3],
    roles: [usize; 3],
    out: &mut FeaturesBuilder<impl FnMut(Key) -> Option<u32>>,
) {
    let kind = Key(piece.kind as u64);
    let with = |key: Key, numbers: [usize; 3]| numbers.into_iter().fold(key, Key::number);
    let lengths = lengths.map(|length| length.min(LONG));
    for slot in 0..3 {
        out.add(key!("listed", kind).number(slot).number(lengths[slot]), 1.0);
        out.add(key!("piece and role", piece.text).number(slot).number(roles[slot]), 0.5);
    }
    out.add(with(key!("all listed"), lengths), 1.0);
    out.add(with(key!("piece and listed", piece.text), lengths.map(|length| length.min(1))), 0.5);
    out.add(with(key!("roles", kind), roles), 1.0);
}

/// The runs of `pieces` that are listed words, in the order of their starts.
fn listed_words(pieces: &[Piece], is_listed: impl Fn(u64) -> bool) -> Vec<Range<usize>> {
    let mut words = Vec::new();
    for first in 0..pieces.len() {
        let mut word = key!("listed word");
        for (last, piece) in pieces.iter().enumerate().skip(first).take(LONGEST_WORD) {
            word = word.and(piece.text);
            words.extend(is_listed(word.0).then_some(first..last + 1));
        }
    }
    words
}
