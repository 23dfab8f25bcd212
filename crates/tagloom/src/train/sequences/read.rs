//! Divides the records of a corpus into sequences.

use std::borrow::Cow;
use std::ops::Range;

use tagloom_corpus::{Corpus, Notes, Record, Tokeniser, Word, limits};

use super::outliers;
use crate::Result;
use crate::labels::cut;

/// A class need not hold for a piece of its record, so such a record is never cut. It may have this many times the
/// tokens of other sequences.
const CLASS_RECORD_FACTOR: usize = 10;

/// What the CRF sees at once: a sentence, a piece of a long one, or a whole record that has a class.
#[derive(Clone)]
pub(crate) struct Sequence<'a> {
    pub(crate) record: Cow<'a, Record>,
    /// The number of its document in its corpus. Cross-validation keeps a document in one fold.
    pub(crate) document: usize,
    /// The index of its record in its corpus, and of its first token in that record.
    pub(crate) start: (usize, usize),
    /// For each source of silver labels, its labels on these tokens, if it has any.
    pub(crate) versions: Vec<Option<Record>>,
    /// `None` unless a source has it.
    pub(crate) position: Option<Position>,
}

/// Where a sequence is in the text of the sources.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Position {
    pub(crate) index: usize,
    pub(crate) document: usize,
}

impl<'a> Sequence<'a> {
    pub(crate) fn new(record: Cow<'a, Record>, document: usize) -> Self {
        Self { record, document, start: (0, 0), versions: Vec::new(), position: None }
    }

    fn part(&self, tokens: Range<usize>) -> Self {
        let part = |record: &Record| record.part(tokens.clone()).into_owned();
        let versions = self.versions.iter().map(|version| version.as_ref().map(part)).collect();
        let start = (self.start.0, self.start.1 + tokens.start);
        Self { record: Cow::Owned(part(&self.record)), start, versions, ..*self }
    }
}

/// The sequences of `corpus`, with raw text split by `tokeniser`, and without the tokens that would dominate the rest.
///
/// A record with a class in one of the `class_layers` is one sequence, and any other gives one for each sentence.
/// `feature_names` are the members of a record that hold the user's features.
pub(crate) fn sequences_of<'a>(
    corpus: &'a Corpus,
    tokeniser: &Tokeniser,
    class_layers: &[Word],
    feature_names: &[Word],
    notes: &Notes,
) -> Result<Vec<Sequence<'a>>> {
    let mut records = Vec::new();
    for record in &corpus.records {
        let mut record = record.split_by(tokeniser)?;
        record.note_widened_spans(notes);
        if record.user_features.len() < feature_names.len() {
            record.to_mut().read_user_features(feature_names)?;
        }
        records.push(record);
    }
    outliers::leave_out_encoded_data(&mut records, &corpus.schema, notes);
    outliers::shorten_runs(&mut records, notes);

    let mut sequences = Vec::new();
    for (index, (record, document)) in records.into_iter().zip(corpus.documents()).enumerate() {
        let sequence =
            |(record, token)| Sequence { start: (index, token), ..Sequence::new(record, document) };
        if !record.tokens.is_empty() && has_class(&record, class_layers) {
            limits::check_classifiable(&record)?;
            sequences.push(sequence((record, 0)));
        } else {
            let starts = Vec::from_iter(record.sentences().map(|sentence| sentence.start));
            sequences.extend(sentences_of(record).into_iter().zip(starts).map(sequence));
        }
    }
    Ok(sequences)
}

pub(super) fn has_class(record: &Record, class_layers: &[Word]) -> bool {
    class_layers.iter().any(|layer| record.label(layer).is_some())
}

/// A record for each sentence, which still borrows from the corpus where it can.
fn sentences_of(record: Cow<Record>) -> Vec<Cow<Record>> {
    match record {
        Cow::Borrowed(record) => record.sentence_records().collect(),
        Cow::Owned(record) => {
            record.sentence_records().map(|sentence| Cow::Owned(sentence.into_owned())).collect()
        }
    }
}

/// Cuts into pieces the `sequences` that are far longer than the others, and those of more than `max_sequence_tokens`, which
/// bounds the memory of the CRF. One with a class in the `class_layers` stays whole, or is refused.
pub(super) fn cut_long_sequences<'a>(
    sequences: Vec<Sequence<'a>>,
    max_sequence_tokens: usize,
    class_layers: &[Word],
) -> Result<Vec<Sequence<'a>>> {
    let records = sequences.iter().map(|sequence| sequence.record.as_ref());
    let longest = max_sequence_tokens.min(outliers::longest_sequence(records));
    let longest_with_class = CLASS_RECORD_FACTOR * max_sequence_tokens;

    let mut pieces = Vec::new();
    for sequence in sequences {
        let record = sequence.record.as_ref();
        let tokens = record.tokens.len();
        let stays_whole = sequence
            .versions
            .iter()
            .flatten()
            .chain([record])
            .any(|version| has_class(version, class_layers));
        if stays_whole && tokens > longest_with_class {
            let cause = format!(
                "a text with a class has {tokens} tokens, and with so many labels the limit is {longest_with_class}"
            );
            return Err(record
                .place()
                .error(cause, "split it into several records, or learn fewer layers")
                .into());
        }
        if stays_whole || tokens <= longest {
            pieces.push(sequence);
            continue;
        }
        pieces.extend(cut(record, 0..tokens, longest, true).into_iter().map(|piece| sequence.part(piece)));
    }
    Ok(pieces)
}
