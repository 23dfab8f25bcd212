//! Keeps the known labels that the CRF could not be constrained to.

use std::collections::HashSet;

use tagloom_corpus::{Annotation, Notes, Record, Span, quote};

use crate::labels::Head;

pub(super) const UNPREDICTABLE: &str = "a known label that the model cannot predict is kept as it is";

/// Puts the labels that were `given` for one layer of `record` back into what its `heads` have `predicted`. They can be
/// missing if the model has never seen them, or has never seen them nest so deep.
pub(super) fn restore_known(
    predicted: &mut Annotation,
    given: &Annotation,
    record: &Record,
    heads: &[Head],
    notes: &Notes,
) {
    let note = |label: &str| notes.add_example(record.place(), UNPREDICTABLE, || quote(label));
    if predicted.spans.is_some() {
        restore_spans(predicted, given, record, heads, note);
    } else {
        restore_tags(predicted, given, note);
    }
}

fn restore_tags(predicted: &mut Annotation, given: &Annotation, note: impl Fn(&str)) {
    for (token, given_tag) in given.tags.iter().enumerate() {
        if let Some(tag) = given_tag
            && predicted.tags[token] != *given_tag
        {
            note(tag);
            predicted.tags[token] = Some(tag.clone());
            predicted.confidence[token] = 1.0;
        }
    }
}

fn restore_spans(
    predicted: &mut Annotation,
    given: &Annotation,
    record: &Record,
    heads: &[Head],
    note: impl Fn(&str),
) {
    let mut spans = predicted.spans.take().unwrap_or_default();
    let given_spans = record.spans(given);

    // The CRF was free to label the tokens of a type that it lacks, so what it put there is dropped.
    let has_new_type = |span: &Span| heads.iter().all(|head| head.label_index(&span.label).is_none());
    let mut is_reserved = vec![false; record.tokens.len()];
    for span in given_spans.iter().filter(|span| has_new_type(span)) {
        is_reserved[span.tokens.clone()].fill(true);
    }
    spans.retain(|span| !is_reserved[span.tokens.clone()].contains(&true));

    // A span beside an unknown tag may rightly have grown. Any other must be there as it was given.
    let has_known_edges = |span: &Span| {
        let neighbours = [span.tokens.start.wrapping_sub(1), span.tokens.end];
        neighbours.iter().all(|&token| given.tags.get(token).is_none_or(Option::is_some))
    };
    let key = |span: &Span| (span.tokens.clone(), span.label.clone());
    let found: HashSet<_> = spans.iter().map(key).collect();
    for span in given_spans.iter() {
        if has_new_type(span) || (has_known_edges(span) && !found.contains(&key(span))) {
            note(&span.label);
            predicted.confidence[span.tokens.clone()].fill(1.0);
            spans.push(Span { confidence: Some(1.0), ..span.clone() });
        }
    }
    let restored = Annotation::of_spans(spans, record.tokens.len());
    predicted.tags = restored.tags;
    predicted.spans = restored.spans;
}
