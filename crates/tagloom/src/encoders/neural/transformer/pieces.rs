//! Cuts words into an encoder's pieces, and long sentences into windows that it can read.

use std::ops::Range;

use tagloom_corpus::{Place, Word, printable};
use tokenizers::Tokenizer;

use crate::{Error, Result};

/// Attention's time grows with the square of this, so an encoder's positions past it are not used.
const LONGEST_WINDOW: usize = 512;

pub(super) struct Cutter {
    tokenizer: Tokenizer,
    /// The pieces that open and close a window.
    marks: [u32; 2],
    /// Stands for a word that has no pieces.
    unknown: u32,
    /// How many pieces fit between the marks.
    room: usize,
    place: Place,
}

/// Sentences as windows of pieces.
#[derive(Debug, Default)]
pub(super) struct Pieces {
    pub(super) numbers: Vec<u32>,
    pub(super) lengths: Vec<usize>,
    /// For each piece, the word whose vector it is part of. Marks and overlaps have none.
    pub(super) owners: Vec<Option<u32>>,
    pub(super) words: usize,
}

fn unusable(place: &Place, why: &dyn ToString) -> Error {
    let cause = format!("the encoder's tokenizer cannot be used: {}", printable(&why.to_string()));
    place.error(cause, "fetch its tokenizer.json again, or choose another --encoder").into()
}

/// Windows of at most `room` over `pieces`, each with the part that it answers for. Every piece is in one such
/// part, with a quarter of a window or the sentence's end on either side.
fn windows(pieces: usize, room: usize) -> impl Iterator<Item = [Range<usize>; 2]> {
    let (margin, mut done) = (room / 4, 0);
    std::iter::from_fn(move || {
        let end = (usize::saturating_sub(done, margin) + room).min(pieces);
        let own = done..if end == pieces { end } else { end - margin };
        done = own.end;
        (!own.is_empty()).then_some([end.saturating_sub(room)..end, own])
    })
}

/// Whether running text has no space before `word`. A byte-level tokenizer has other pieces for it then.
fn is_attached(word: &str) -> bool {
    let is_ending =
        |rest: &str| ["s", "m", "d", "re", "ve", "ll"].iter().any(|own| own.eq_ignore_ascii_case(rest));
    word.chars().all(|character| ".,;:!?)]}%".contains(character))
        || word.strip_prefix(['\'', '’']).is_some_and(is_ending)
}

impl Cutter {
    pub(super) fn new(json: &[u8], positions: usize, place: &Place) -> Result<Self> {
        let mut tokenizer = Tokenizer::from_bytes(json).map_err(|error| unusable(place, &error))?;
        // Some files pad and truncate.
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| unusable(place, &error))?;
        // A user's `[SEP]` is text.
        tokenizer.set_encode_special_tokens(true);
        let empty = tokenizer.encode_fast("", true).map_err(|error| unusable(place, &error))?;
        let marks: [u32; 2] = empty
            .get_ids()
            .try_into()
            .map_err(|_| unusable(place, &"it does not mark where a sentence starts and ends"))?;
        let unknown =
            ["[UNK]", "<unk>"].iter().find_map(|name| tokenizer.token_to_id(name)).unwrap_or(marks[1]);
        Ok(Self { tokenizer, marks, unknown, room: positions.min(LONGEST_WINDOW) - 2, place: place.clone() })
    }

    pub(super) fn cut(&self, sentences: &[&[Word]]) -> Result<Pieces> {
        let mut all = Pieces::default();
        for sentence in sentences {
            let mut pieces: Vec<(u32, u32)> = Vec::new();
            for word in *sentence {
                let text = if is_attached(word) { word.to_string() } else { format!(" {word}") };
                let cut =
                    self.tokenizer.encode_fast(text, false).map_err(|error| unusable(&self.place, &error))?;
                let numbers = if cut.is_empty() { &[self.unknown] } else { cut.get_ids() };
                pieces.extend(numbers.iter().map(|&number| (number, all.words as u32)));
                all.words += 1;
            }
            for [window, own] in windows(pieces.len(), self.room) {
                all.lengths.push(window.len() + 2);
                let inside =
                    window.map(|piece| (pieces[piece].0, own.contains(&piece).then_some(pieces[piece].1)));
                let [open, close] = self.marks.map(|mark| [(mark, None)]);
                for (number, owner) in open.into_iter().chain(inside).chain(close) {
                    all.numbers.push(number);
                    all.owners.push(owner);
                }
            }
        }
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn windows_answer_for_every_piece_once_and_give_it_context() {
        for (pieces, room) in (0..70).flat_map(|pieces| (1..20).map(move |room| (pieces, room))) {
            let mut answered = Vec::new();
            for [window, own] in super::windows(pieces, room) {
                assert_eq!(window.len(), room.min(pieces));
                assert!(window.start <= own.start.saturating_sub(room / 4));
                assert!(window.end >= (own.end + room / 4).min(pieces) && window.end <= pieces);
                answered.extend(own);
            }
            assert_eq!(answered, Vec::from_iter(0..pieces));
        }
    }
}
