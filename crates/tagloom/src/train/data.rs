//! From a corpus to the sentences that training sees.

use std::borrow::Cow;

use tagloom_corpus::{
    Annotation, Corpus, LayerKind, Notes, Record, Schema, Scheme, Tokeniser, Word, limits, quote, same_name,
};
use tagloom_crf::Allowed;

use super::outliers;
use crate::model::{Head, Input, by_layer, cut, nesting};
use crate::neural::Reading;
use crate::sparse::Features;
use crate::{Error, Result};

/// One sentence of a corpus.
pub(super) struct Sentence<'a> {
    pub(super) record: Cow<'a, Record>,
    pub(super) document: usize,
}

impl Sentence<'_> {
    pub(super) fn is_labelled(&self) -> bool {
        !self.record.labels.is_empty() || !self.record.layers.values().all(Annotation::is_unknown)
    }
}

/// The corpus's sentences, with raw text split by `tokeniser`, and without what would dominate the rest. A record with
/// a class in one of the sentence layers `classes` stays one sequence. Features are read from the `members`.
pub(super) fn sentences<'a>(
    corpus: &'a Corpus,
    tokeniser: &Tokeniser,
    classes: &[Word],
    members: &[Word],
    notes: &Notes,
) -> Result<Vec<Sentence<'a>>> {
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
                sentences.push(Sentence { record, document });
            }
            Cow::Borrowed(record) => {
                sentences.extend(record.sentence_records().map(|record| Sentence { record, document }))
            }
            Cow::Owned(record) => {
                let own = record.sentence_records().map(|record| Cow::Owned(record.into_owned()));
                sentences.extend(own.map(|record| Sentence { record, document }));
            }
        }
    }
    Ok(sentences)
}

/// `sentences`, with those that are far longer than the others in pieces. So are those of more than `most` tokens,
/// which bounds the memory that one takes.
pub(super) fn in_pieces<'a>(
    sentences: Vec<Sentence<'a>>,
    most: usize,
    classes: &[Word],
) -> Result<Vec<Sentence<'a>>> {
    // A class is not known to hold for a piece, so its record stays whole, and may take this many times the memory.
    const WHOLE: usize = 10;
    let longest =
        most.min(outliers::longest_sequence(sentences.iter().map(|sentence| sentence.record.as_ref())));
    let mut pieces = Vec::new();
    for Sentence { record, document } in sentences {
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
            pieces.push(Sentence { record, document });
            continue;
        }
        let parts =
            cut(&record, 0..tokens, longest, true).into_iter().map(|piece| record.part(piece).into_owned());
        pieces.extend(parts.map(|part| Sentence { record: Cow::Owned(part), document }));
    }
    Ok(pieces)
}

/// Leaves the token labels to only this `share` of `sentences`. Smaller shares are parts of larger ones.
pub(super) fn hide_token_labels(sentences: &mut [Sentence], share: f64, inputs: &[Word], seed: u64) {
    let kept = (share * sentences.len() as f64).ceil() as usize;
    for index in sample((0..sentences.len()).collect(), usize::MAX, seed).into_iter().skip(kept) {
        sentences[index]
            .record
            .to_mut()
            .layers
            .retain(|name, _| inputs.iter().any(|own| same_name(own, name)));
    }
}

/// The first `count` of a shuffle, so that a larger sample holds every smaller one.
///
/// It is the shuffle of Python's `random.Random(seed)`, so that scripts can draw the same sentences.
pub(super) fn sample<T>(mut items: Vec<T>, count: usize, seed: u64) -> Vec<T> {
    let key = [seed as u32, (seed >> 32) as u32];
    let mut random = rand_mt::Mt::new_with_key(key[..1 + usize::from(key[1] > 0)].iter().copied());
    for last in (1..items.len()).rev() {
        let unused_bits = (last as u32 + 1).leading_zeros();
        let other = std::iter::repeat_with(|| (random.next_u32() >> unused_bits) as usize)
            .find(|&other| other <= last);
        items.swap(last, other.unwrap_or(last));
    }
    items.truncate(count);
    items
}

/// The states that `record` allows `heads`, which are those of one layer, and how many spans nest too deep for them.
pub(super) fn allowed(record: &Record, heads: &[Head], schema: &Schema) -> (Vec<Allowed>, usize) {
    let scheme = match schema.kind(&heads[0].layer) {
        Some(LayerKind::Span(scheme)) if heads.len() == 1 => scheme,
        _ => Scheme::Bio,
    };
    let (tags, too_deep) = nesting::deal(record, heads);
    (heads.iter().zip(tags).map(|(head, tags)| head.allowed(record, &tags, scheme)).collect(), too_deep)
}

/// A sentence with all that training needs of it.
pub(super) struct Example<'a> {
    pub(super) record: Cow<'a, Record>,
    /// For each head.
    pub(super) allowed: Vec<Allowed>,
    /// What training learns in place of that, for each run or for all, if a teacher adds to it.
    pub(super) taught: Vec<Vec<Allowed>>,
    pub(super) words: Features,
    /// For each head, once a first pass has predicted the sentence without having seen it.
    pub(super) first_pass: Vec<Features>,
    /// Empty unless there is a network.
    pub(super) reading: Reading,
    /// Whether the model that training goes on from may have learnt from it.
    pub(super) is_learnt: bool,
}

impl<'a> Example<'a> {
    pub(super) fn new(
        record: Cow<'a, Record>,
        words: Features,
        heads: &[Head],
        corpus: &Corpus,
        notes: &Notes,
    ) -> Self {
        let mut allowed = Vec::new();
        for heads in by_layer(heads) {
            let layer = &heads[0].layer;
            let (own, too_deep) = self::allowed(&record, heads, &corpus.schema);
            allowed.extend(own);
            (0..too_deep).for_each(|_| {
                notes.add(
                    record.place(),
                    &format!(
                        "a span of {} nests deeper than {}, and is not learnt",
                        quote(layer),
                        heads.chunk_by(|a, b| a.group == b.group).map(<[Head]>::len).max().unwrap_or(1)
                    ),
                )
            });
            for _ in record
                .layer(layer)
                .iter()
                .flat_map(|layer| layer.spans.iter().flatten())
                .filter(|span| span.link.is_some())
            {
                notes.add(
                    record.place(),
                    &format!(
                        "a piece of a span with gaps in {} is learnt as a span of its own",
                        quote(layer)
                    ),
                );
            }
        }
        Self { allowed, ..Self::unlabelled(record, words, heads) }
    }

    /// With no label known, whatever `record` has.
    pub(super) fn unlabelled(record: Cow<'a, Record>, words: Features, heads: &[Head]) -> Self {
        let allowed = vec![Allowed::default(); heads.len()];
        Self {
            record,
            allowed,
            taught: Vec::new(),
            words,
            first_pass: Vec::new(),
            reading: Reading::default(),
            is_learnt: false,
        }
    }

    pub(super) fn input(&self) -> Input<'_> {
        Input {
            words: &self.words,
            memo: &[],
            first_pass: &self.first_pass,
            network: &[],
            breaks: &self.record.breaks,
        }
    }

    pub(super) fn tokens(&self) -> usize {
        self.record.tokens.len()
    }

    pub(super) fn ill_formed(&self) -> Error {
        self.record
            .place()
            .error(
                "no well-formed sequence of tags fits this sentence's labels",
                "correct its tags, or mark the doubtful ones as unknown with _",
            )
            .into()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_sample_is_pythons() {
        // order = list(range(10)); random.Random(seed).shuffle(order)
        assert_eq!(super::sample((0..10).collect(), 10, 1), [6, 8, 9, 7, 5, 3, 0, 4, 1, 2]);
        assert_eq!(super::sample((0..10).collect(), 3, 1), [6, 8, 9]);
    }
}
