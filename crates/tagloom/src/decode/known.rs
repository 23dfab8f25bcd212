//! Keeps the known labels that the CRF could not be constrained to.

use tagloom_corpus::{Annotation, Notes, Record, Span, quote};

use crate::labels::Head;

pub(super) const UNPREDICTABLE: &str = "a known label that the model cannot predict is kept as it is";

/// Puts back the known labels that the model could not be held to, as it has never seen them or their nesting.
pub(super) fn restore_known(
    layer: &mut Annotation,
    given: &Annotation,
    record: &Record,
    heads: &[Head],
    notes: &Notes,
) {
    let note = |label: &str| notes.add_example(record.place(), UNPREDICTABLE, || quote(label));
    let Some(mut spans) = layer.spans.take() else {
        for (token, tag) in
            given.tags.iter().enumerate().filter_map(|(token, tag)| Some((token, tag.as_ref()?)))
        {
            if layer.tags[token].as_ref() != Some(tag) {
                note(tag);
                (layer.tags[token], layer.confidence[token]) = (Some(tag.clone()), 1.0);
            }
        }
        return;
    };
    let given_spans = record.spans(given);
    let is_new = |span: &Span| heads.iter().all(|head| head.label_index(&span.label).is_none());
    let mut is_reserved = vec![false; record.tokens.len()];
    given_spans
        .iter()
        .filter(|span| is_new(span))
        .for_each(|span| is_reserved[span.tokens.clone()].fill(true));
    spans.retain(|span| !is_reserved[span.tokens.clone()].contains(&true));
    let found: std::collections::HashSet<_> =
        spans.iter().map(|span| (span.tokens.clone(), span.label.clone())).collect();
    // A piece beside an unknown tag may have grown; any other span must be there as it was given.
    let is_whole = |span: &Span| {
        [span.tokens.start.wrapping_sub(1), span.tokens.end]
            .iter()
            .all(|&token| given.tags.get(token).is_none_or(Option::is_some))
    };
    for span in given_spans.iter().filter(|span| {
        is_new(span) || (is_whole(span) && !found.contains(&(span.tokens.clone(), span.label.clone())))
    }) {
        note(&span.label);
        layer.confidence[span.tokens.clone()].fill(1.0);
        spans.push(Span { confidence: Some(1.0), ..span.clone() });
    }
    let Annotation { tags, spans, .. } = Annotation::of_spans(spans, record.tokens.len());
    (layer.tags, layer.spans) = (tags, spans);
}
