//! Splits words into an encoder's subwords, and long sentences into windows that it can read.

use std::ops::Range;

use tagloom_corpus::{Place, Word, printable};
use tagloom_nn::Windows;
use tokenizers::Tokenizer;

use crate::{Error, Result};

/// Attention's time grows with the square of a window's length, so an encoder's positions past this are not used.
pub(super) const MAX_WINDOW: usize = 512;

pub(super) struct SubwordTokenizer {
    tokenizer: Tokenizer,
    /// The special tokens that open and close a window, such as `[CLS]` and `[SEP]`.
    open_id: u32,
    close_id: u32,
    /// Stands for a word that the tokenizer gives no subwords for.
    unknown_id: u32,
    /// How many subwords fit between the special tokens.
    capacity: usize,
    place: Place,
}

/// Some sentences as windows of subwords, one window after another.
#[derive(Debug, Default)]
pub(super) struct Subwords {
    pub(super) ids: Vec<u32>,
    /// For each subword, the word whose vector it is part of. Special tokens have none, and neither have subwords that a
    /// window repeats only as context.
    pub(super) word_ids: Vec<Option<u32>>,
    pub(super) window_lengths: Vec<usize>,
    /// The number of words.
    pub(super) words: usize,
}

/// A part of a sentence's subwords that the encoder reads at once.
struct Window {
    /// All that it reads.
    whole: Range<usize>,
    /// Those whose hidden states are used. The others are only context.
    core: Range<usize>,
}

/// Overlapping windows of at most `capacity` over so many `subwords`. Every subword is in one window's core, where it
/// has a quarter of a window or the sentence's end on either side.
fn windows(subwords: usize, capacity: usize) -> impl Iterator<Item = Window> {
    let margin = capacity / 4;
    let mut done: usize = 0;
    std::iter::from_fn(move || {
        let end = (done.saturating_sub(margin) + capacity).min(subwords);
        let core = done..if end == subwords { end } else { end - margin };
        done = core.end;
        (!core.is_empty()).then_some(Window { whole: end.saturating_sub(capacity)..end, core })
    })
}

/// Whether running text has no space before `word`. A byte-level tokenizer has other subwords for it then.
///
/// The clitics are English, and yet apply to every encoder and language. They must stay, since the answers of released
/// models depend on them.
fn is_attached(word: &str) -> bool {
    let is_clitic =
        |rest: &str| ["s", "m", "d", "re", "ve", "ll"].iter().any(|clitic| clitic.eq_ignore_ascii_case(rest));
    word.chars().all(|character| ".,;:!?)]}%".contains(character))
        || word.strip_prefix(['\'', '’']).is_some_and(is_clitic)
}

fn unusable(place: &Place, why: &dyn ToString) -> Error {
    let cause = format!("the encoder's tokenizer cannot be used: {}", printable(&why.to_string()));
    place.error(cause, "fetch its tokenizer.json again, or choose another --encoder").into()
}

impl SubwordTokenizer {
    /// From the text of a `tokenizer.json`, for an encoder with so many `positions`.
    pub(super) fn new(json: &[u8], positions: usize, place: &Place) -> Result<Self> {
        // Unlike `from_bytes`, this is not generic, so its large parser is not compiled into this crate again.
        let json = std::str::from_utf8(json).map_err(|error| unusable(place, &error))?;
        let mut tokenizer: Tokenizer = json.parse().map_err(|error| unusable(place, &error))?;
        // Some files ask for padding and truncation, which would add subwords to a word or lose some.
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| unusable(place, &error))?;
        // `[SEP]` in a user's text is plain text, and not the special token.
        tokenizer.set_encode_special_tokens(true);
        // An empty text shows which special tokens surround any text.
        let empty = tokenizer.encode_fast("", true).map_err(|error| unusable(place, &error))?;
        let &[open_id, close_id] = empty.get_ids() else {
            return Err(unusable(place, &"it does not mark where a sentence starts and ends"));
        };
        let unknown_id =
            ["[UNK]", "<unk>"].iter().find_map(|name| tokenizer.token_to_id(name)).unwrap_or(close_id);
        let capacity = positions.min(MAX_WINDOW) - 2;
        Ok(Self { tokenizer, open_id, close_id, unknown_id, capacity, place: place.clone() })
    }

    pub(super) fn tokenize(&self, sentences: &[&[Word]]) -> Result<Subwords> {
        let mut batch = Subwords::default();
        for sentence in sentences {
            let (mut ids, mut word_ids) = (Vec::new(), Vec::new());
            for word in *sentence {
                self.push_word(word, &mut ids)?;
                word_ids.resize(ids.len(), batch.words as u32);
                batch.words += 1;
            }
            for Window { whole, core } in windows(ids.len(), self.capacity) {
                batch.window_lengths.push(whole.len() + 2);
                batch.push(self.open_id, None);
                for index in whole {
                    batch.push(ids[index], core.contains(&index).then_some(word_ids[index]));
                }
                batch.push(self.close_id, None);
            }
        }
        Ok(batch)
    }

    /// Adds the subwords of `word` to `ids`: at least one.
    fn push_word(&self, word: &str, ids: &mut Vec<u32>) -> Result<()> {
        let text = if is_attached(word) { word.to_owned() } else { format!(" {word}") };
        let encoding =
            self.tokenizer.encode_fast(text, false).map_err(|error| unusable(&self.place, &error))?;
        if encoding.is_empty() {
            ids.push(self.unknown_id);
        }
        ids.extend(encoding.get_ids());
        Ok(())
    }
}

impl Subwords {
    /// Without their embeddings.
    pub(super) fn into_windows(self) -> Windows {
        Windows {
            embeddings: Vec::new(),
            lengths: self.window_lengths,
            word_ids: self.word_ids,
            words: self.words,
        }
    }

    fn push(&mut self, id: u32, word_id: Option<u32>) {
        self.ids.push(id);
        self.word_ids.push(word_id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_subword_is_in_one_core_and_has_context_there() {
        for (subwords, capacity) in
            (0..70).flat_map(|subwords| (1..20).map(move |capacity| (subwords, capacity)))
        {
            let mut covered = Vec::new();
            for Window { whole, core } in windows(subwords, capacity) {
                assert_eq!(whole.len(), capacity.min(subwords));
                assert!(whole.start <= core.start.saturating_sub(capacity / 4));
                assert!(whole.end >= (core.end + capacity / 4).min(subwords) && whole.end <= subwords);
                covered.extend(core);
            }
            assert_eq!(covered, Vec::from_iter(0..subwords));
        }
    }

    #[test]
    fn closing_punctuation_and_english_clitics_have_no_space_before_them() {
        assert!([",", "?!", ")", "'s", "’LL"].into_iter().all(is_attached));
        assert!(!["(", "s", "n't", "'", "'tis", "5%"].into_iter().any(is_attached));
    }
}
