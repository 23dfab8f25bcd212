//! From a corpus to the sentences that training sees.

use std::borrow::Cow;

use tagloom_corpus::{Annotation, Corpus, Notes, Record, Tokeniser, Word, limits};

use super::outliers;
use crate::Result;
use crate::labels::cut;

/// One sentence of a corpus.
pub(crate) struct Sequence<'a> {
    pub(crate) record: Cow<'a, Record>,
    pub(crate) document: usize,
}

impl Sequence<'_> {
    pub(crate) fn is_labelled(&self) -> bool {
        !self.record.labels.is_empty() || !self.record.layers.values().all(Annotation::is_unknown)
    }
}

/// The corpus's sentences, with raw text split by `tokeniser`, and without what would dominate the rest. A record with
/// a class in one of the sentence layers `classes` stays one sequence. Features are read from the `members`.
pub(crate) fn sequences_of<'a>(
    corpus: &'a Corpus,
    tokeniser: &Tokeniser,
    classes: &[Word],
    members: &[Word],
    notes: &Notes,
) -> Result<Vec<Sequence<'a>>> {
    let mut records = Vec::from_iter(corpus.records.iter().map(Cow::Borrowed));
    for record in &mut records {
        if record.needs_splitting(tokeniser) {
            record.to_mut().split_again(tokeniser)?;
            record.check_limits()?;
        }
        if record.user_features.len() < members.len() {
            record.to_mut().read_user_features(members)?;
        }
    }
    outliers::leave_out_data(&mut records, &corpus.schema, notes);
    outliers::shorten_runs(&mut records, notes);
    let mut sentences = Vec::new();
    for (record, document) in records.into_iter().zip(corpus.documents()) {
        match record {
            _ if !record.tokens.is_empty() && classes.iter().any(|layer| record.label(layer).is_some()) => {
                limits::check_classifiable(&record)?;
                sentences.push(Sequence { record, document });
            }
            Cow::Borrowed(record) => {
                sentences.extend(record.sentence_records().map(|record| Sequence { record, document }))
            }
            Cow::Owned(record) => {
                let own = record.sentence_records().map(|record| Cow::Owned(record.into_owned()));
                sentences.extend(own.map(|record| Sequence { record, document }));
            }
        }
    }
    Ok(sentences)
}

/// `sentences`, with those that are far longer than the others in pieces. So are those of more than `most` tokens,
/// which bounds the memory that one takes.
pub(crate) fn in_pieces<'a>(
    sentences: Vec<Sequence<'a>>,
    most: usize,
    classes: &[Word],
) -> Result<Vec<Sequence<'a>>> {
    // A class is not known to hold for a piece, so its record stays whole, and may take this many times the memory.
    const WHOLE: usize = 10;
    let longest =
        most.min(outliers::longest_sequence(sentences.iter().map(|sentence| sentence.record.as_ref())));
    let mut pieces = Vec::new();
    for Sequence { record, document } in sentences {
        let (tokens, has_class) =
            (record.tokens.len(), classes.iter().any(|layer| record.label(layer).is_some()));
        if has_class && tokens > WHOLE * most {
            let cause = format!(
                "a text with a class has {tokens} tokens, and with so many labels the limit is {}",
                WHOLE * most
            );
            return Err(record
                .place()
                .error(cause, "split it into several records, or learn fewer layers")
                .into());
        }
        if has_class || tokens <= longest {
            pieces.push(Sequence { record, document });
            continue;
        }
        let parts =
            cut(&record, 0..tokens, longest, true).into_iter().map(|piece| record.part(piece).into_owned());
        pieces.extend(parts.map(|part| Sequence { record: Cow::Owned(part), document }));
    }
    Ok(pieces)
}
