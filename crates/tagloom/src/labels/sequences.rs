//! Cuts a record into the sequences that are tagged one by one.
//!
//! Those are its sentences, unless the model has sentence layers: a class belongs to a whole record. But the scores of
//! a class hold only for lengths that training had, since every further token adds a little doubt. So a longer record
//! is classed in pieces of the usual length. And memory grows with tokens times states, which bounds any piece.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tagloom_corpus::{Record, Word};

use super::{Head, sentence_layers};

/// The most tokens times states of one sequence. Each of these cells takes about 40 bytes while it is tagged.
const MOST_CELLS: usize = 4_000_000;
/// A sentence is cut for its class's sake only if it is this many times the longest that training had.
const OVERLONG: usize = 3;

/// The most tokens of one sequence, for a CRF of these `heads` that may also keep their combinations.
pub(crate) fn most_tokens(heads: &[Head], coupling: tagloom_crf::Coupling) -> usize {
    let combinations = if coupling == tagloom_crf::Coupling::Joint { tagloom_crf::STATE_BUDGET } else { 0 };
    (MOST_CELLS / (heads.iter().map(Head::states).sum::<usize>() + combinations)).max(1)
}

/// The tokens in the records that classes were learnt from.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RecordLengths {
    /// The median.
    usual: usize,
    /// The 99th percentile, so that one odd record does not count.
    longest: usize,
}

impl RecordLengths {
    pub(crate) fn of(mut lengths: Vec<usize>) -> Option<Self> {
        lengths.sort_unstable();
        let last = lengths.len().checked_sub(1)?;
        Some(Self { usual: lengths[last / 2], longest: lengths[last * 99 / 100] })
    }

    /// For a model that learnt from records of both.
    pub(crate) fn max(self, other: Self) -> Self {
        Self { usual: self.usual.max(other.usual), longest: self.longest.max(other.longest) }
    }

    pub(crate) fn is_sound(self) -> bool {
        (1..=self.longest).contains(&self.usual)
    }
}

/// Pieces of `tokens` that have at most `most` each. They end where a span is least likely to go on, and if
/// `reads_labels`, not inside a span that `record` has.
pub(crate) fn cut(
    record: &Record,
    tokens: Range<usize>,
    most: usize,
    reads_labels: bool,
) -> Vec<Range<usize>> {
    let continues_span = |token: usize| {
        let is_continuing =
            |tag: &Word| ["I-", "E-", "L-", "M-"].iter().any(|prefix| tag.starts_with(prefix));
        reads_labels
            && record.layers.values().any(|layer| layer.tags[token].as_ref().is_some_and(is_continuing))
    };
    let suitability = |token: &usize| {
        let [before, after] = [&record.tokens[token - 1], &record.tokens[*token]];
        (
            !continues_span(*token),
            [".", "!", "?", "。", "！", "？"].contains(&before.as_str()),
            [",", ";", ":", "，", "、"].contains(&before.as_str()),
            before.starts_with(char::is_lowercase) && after.starts_with(char::is_lowercase),
        )
    };
    let (mut pieces, mut start) = (Vec::new(), tokens.start);
    while tokens.end - start > most {
        // The first quarter is left out, so that the time stays linear.
        let end = (start + 1 + most / 4..=start + most).max_by_key(suitability).unwrap_or(start + most);
        pieces.push(std::mem::replace(&mut start, end)..end);
    }
    pieces.push(start..tokens.end);
    pieces
}

/// The tokens of each sequence of `record`, in order, for a model of these `heads` that takes at `most` so many tokens
/// at once and learnt its classes from records of these `lengths`.
pub(crate) fn sequences_to_tag(
    record: &Record,
    heads: &[Head],
    most: usize,
    lengths: Option<RecordLengths>,
    keeps_known: bool,
) -> Vec<Range<usize>> {
    if sentence_layers(heads).next().is_none() {
        return record.sentences().flat_map(|sentence| cut(record, sentence, most, keeps_known)).collect();
    }
    // A class that is given must hold for the whole.
    let is_given = keeps_known && sentence_layers(heads).any(|layer| record.label(layer.name()).is_some());
    let RecordLengths { usual, longest } =
        lengths.filter(|_| !is_given).unwrap_or(RecordLengths { usual: most, longest: most });
    let (usual, longest) = (usual.min(most), longest.min(most));
    let room = if record.tokens.len() <= longest { longest } else { usual };
    let mut pieces: Vec<Range<usize>> = Vec::new();
    for sentence in record.sentences() {
        let is_overlong = sentence.len() > most.min(OVERLONG * longest);
        for part in cut(record, sentence, if is_overlong { longest } else { most }, keeps_known) {
            match pieces.last_mut() {
                Some(piece) if piece.len() + part.len() <= room => piece.end = part.end,
                _ => pieces.push(part),
            }
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use tagloom_corpus::Annotation;

    use super::*;

    #[test]
    fn pieces_end_after_full_stops_and_not_inside_known_spans() {
        let tokens =
            "Oda met Dr . Marsh today . Then Port Ember Bay fell".split(' ').map(Into::into).collect();
        let mut record = Record { tokens, ..Record::default() };
        let tags = "B-P O B-P I-P I-P O O O B-L I-L I-L O".split(' ').map(|tag| Some(tag.into()));
        record.set_layer("ner", Annotation::of_tags(tags.collect()));
        assert_eq!(cut(&record, 0..12, 6, false), [0..4, 4..7, 7..12]);
        assert_eq!(cut(&record, 0..12, 6, true), [0..6, 6..12]);
        for most in 1..14 {
            let pieces = cut(&record, 1..12, most, true);
            assert!(pieces.iter().all(|piece| (1..=most).contains(&piece.len())));
            assert!(pieces.into_iter().flatten().eq(1..12));
        }
    }
}
