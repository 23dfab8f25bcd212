//! Words in scripts without spaces. Rules cut such text into pieces, and a learnt model joins those into words.
//!
//! A *piece* is a character of such a script with its combining marks, or a token of any other script. A *passage* is a
//! run of pieces with nothing between them.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use unicode_segmentation::UnicodeSegmentation;

use super::script::{is_mostly_unspaced, is_unspaced};
use super::written::joined;
use super::{Offsets, Tokeniser};
use crate::{Record, Word};

/// So many sentences without spaces are worth a model, even among many more that have spaces.
const ENOUGH_SENTENCES: usize = 50;
/// A corpus is tokenised by character unless one in so many of its tokens in these scripts has several.
const LONGER_ONE_IN: usize = 20;
/// A passage of this many pieces ends at its next full stop, and one of four times as many at once. That bounds the
/// memory that a model needs.
const LONG_PASSAGE: usize = 1024;

/// A model of where words start. The crate that has the CRF provides it.
pub trait WordBoundaries: Any + Debug + Send + Sync {
    /// For each of the `pieces` of a passage, whether it starts a word.
    fn word_starts(&self, pieces: &[&str]) -> Vec<bool>;

    /// Differs between models that may cut differently.
    fn fingerprint(&self) -> u64;
}

/// A passage, as a corpus has cut it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Passage {
    pub pieces: Vec<Word>,
    /// For each piece, whether it starts a word.
    pub word_starts: Vec<bool>,
}

/// Whether `records` came with tokens that show the words of a script without spaces. Raw text does not, and neither
/// does a corpus that is tokenised by character, or that only quotes a few such words.
pub fn shows_word_boundaries<'a>(records: impl Iterator<Item = &'a Record>) -> bool {
    let (mut sentences, mut unspaced_sentences, mut words, mut longer_words) = (0, 0, 0, 0);
    for record in records.filter(|record| !record.is_raw()) {
        for tokens in record.sentences().map(|sentence| &record.tokens[sentence]) {
            sentences += 1;
            if is_mostly_unspaced(tokens) {
                unspaced_sentences += 1;
                for word in tokens.iter().filter(|token| token.contains(is_unspaced)) {
                    let mut characters = word.graphemes(true).filter(|text| text.starts_with(is_unspaced));
                    words += 1;
                    longer_words += usize::from(characters.nth(1).is_some());
                }
            }
        }
    }
    (unspaced_sentences >= ENOUGH_SENTENCES || 2 * unspaced_sentences >= sentences)
        && LONGER_ONE_IN * longer_words > words
}

/// Whether a character is a piece by itself. Unicode would keep these marks inside a number or a Latin word.
fn stands_alone(character: char) -> bool {
    is_unspaced(character) || matches!(character, '，' | '：' | '；' | '．')
}

impl Tokeniser {
    /// With a model that cuts the scripts without spaces. It is not among what a tokeniser serialises.
    pub fn with_boundaries(self, boundaries: Arc<dyn WordBoundaries>) -> Self {
        Self { boundaries: Some(boundaries), fingerprint: OnceLock::new(), ..self }
    }

    /// Its model of word boundaries, if it has one of this type.
    pub fn boundaries<T: WordBoundaries>(&self) -> Option<&T> {
        (self.boundaries.as_deref()? as &dyn Any).downcast_ref()
    }

    /// What a model of word boundaries can learn from `record`, which came with its tokens.
    pub fn passages(&self, record: &Record) -> Vec<Passage> {
        let mut text = record.written_text();
        // A text with a space after every token was written from the tokens, and would teach that nothing is ever cut.
        if text.offsets.windows(2).all(|pair| pair[0].end < pair[1].start) {
            *text.to_mut() = joined(&record.tokens);
        }
        let content = text.content.as_str();
        let positions = Offsets::new(content);
        let starts_word = |piece: &Range<usize>| {
            let start = positions.chars_of_bytes(piece).start;
            text.offsets.binary_search_by_key(&start, |token| token.start).is_ok()
        };
        let mut found = Vec::new();
        for chunk in content.split_whitespace().filter(|chunk| chunk.contains(is_unspaced)) {
            for passage in passages(content, &self.pieces(content, chunk)) {
                let pieces = passage.iter().map(|piece| content[piece.clone()].into()).collect();
                let word_starts = [true].into_iter().chain(passage[1..].iter().map(starts_word)).collect();
                found.push(Passage { pieces, word_starts });
            }
        }
        found
    }

    /// The bytes in `text` of the words of `chunk`, which is a part of it without white space.
    pub(super) fn words(&self, text: &str, chunk: &str, model: &dyn WordBoundaries) -> Vec<Range<usize>> {
        let mut words: Vec<Range<usize>> = Vec::new();
        for passage in passages(text, &self.pieces(text, chunk)) {
            let starts = model.word_starts(&Vec::from_iter(passage.iter().map(|piece| &text[piece.clone()])));
            for (index, (piece, starts_word)) in passage.iter().zip(starts).enumerate() {
                match words.last_mut() {
                    Some(word) if index > 0 && !starts_word => word.end = piece.end,
                    _ => words.push(piece.clone()),
                }
            }
        }
        words
    }

    /// As [`Tokeniser::words`], for the pieces.
    fn pieces(&self, text: &str, chunk: &str) -> Vec<Range<usize>> {
        let offset = chunk.as_ptr().addr() - text.as_ptr().addr();
        let mut pieces = Vec::new();
        let mut done = 0;
        for (byte, character) in
            chunk.grapheme_indices(true).filter(|(_, text)| text.starts_with(stands_alone))
        {
            if done < byte {
                pieces.extend(self.split_by_rules(text, &chunk[done..byte]));
            }
            done = byte + character.len();
            pieces.push(offset + byte..offset + done);
        }
        pieces.extend(self.split_by_rules(text, &chunk[done..]));
        pieces
    }
}

/// The passages among `pieces`, which are bytes of `text`. An invisible character, which is in no piece, ends one.
fn passages<'a>(text: &'a str, pieces: &'a [Range<usize>]) -> impl Iterator<Item = &'a [Range<usize>]> {
    let mut length = 0;
    pieces.chunk_by(move |last, next| {
        length += 1;
        let most = if &text[last.clone()] == "。" { LONG_PASSAGE } else { 4 * LONG_PASSAGE };
        let goes_on = last.end == next.start && length < most;
        if !goes_on {
            length = 0;
        }
        goes_on
    })
}
