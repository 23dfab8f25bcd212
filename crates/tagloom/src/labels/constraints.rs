//! The states that a sentence's labels and its sentence breaks leave to each head.

use tagloom_corpus::{LayerKind, Record, Schema, Scheme};
use tagloom_crf::{Allowed, Role};

use super::head::Head;
use super::layers::{by_layer, declare};
use super::nesting;
use super::sentence_layer::sentence_layers;
use crate::Result;

/// The states that `record` allows each of `heads`, which are those of one layer, and the number of its spans that
/// nest too deep for them.
fn allowed_states(record: &Record, heads: &[Head], scheme: Scheme) -> (Vec<Allowed>, usize) {
    let (tags, too_deep) = nesting::deal(record, heads);
    (heads.iter().zip(tags).map(|(head, tags)| head.allowed(record, &tags, scheme)).collect(), too_deep)
}

/// For training: the states that the labels of `record` allow `heads`, which are those of one layer, and the number of
/// its spans that nest too deep for them. `schema` is that of the record's corpus.
pub(crate) fn gold_states(record: &Record, heads: &[Head], schema: &Schema) -> (Vec<Allowed>, usize) {
    // Spans that are dealt to several heads have been written again in BIO.
    let scheme = match schema.kind(&heads[0].layer) {
        Some(LayerKind::Span(scheme)) if heads.len() == 1 => scheme,
        _ => Scheme::Bio,
    };
    allowed_states(record, heads, scheme)
}

/// For tagging around known labels: the states that the labels of `sentence` allow each of a model's `heads`.
pub(crate) fn known_states(sentence: &Record, heads: &[Head]) -> Result<Vec<Allowed>> {
    let mut schema = Schema::of([sentence])?;
    declare(heads, &mut schema);
    let mut known = Vec::new();
    for layer_heads in by_layer(heads) {
        // One sentence cannot show that its tags are IOB1, so they are read as BIO, where no span starts with `I`.
        let scheme = match schema.kind(&layer_heads[0].layer) {
            Some(LayerKind::Span(scheme)) if scheme.marks_ends() => scheme,
            _ => Scheme::Bio,
        };
        known.extend(allowed_states(sentence, layer_heads, scheme).0);
    }
    for layer in sentence_layers(heads) {
        let fix = "correct its class or its token labels, or leave one of them unknown";
        layer
            .propagate_tie(sentence, &mut known, true)
            .map_err(|cause| sentence.place().error(cause, fix))?;
    }
    Ok(known)
}

/// Forbids a span of `head` to continue into any of the tokens `breaks`, each of which starts a sentence.
/// `emissions` is `[tokens, states]`.
pub(crate) fn forbid_spans_across(breaks: &[usize], head: &Head, emissions: &mut [f64]) {
    let Some(spans) = head.spans() else { return };
    for &token in breaks {
        let row = &mut emissions[token * spans.states()..];
        for kind in 0..spans.types {
            row[spans.state(Role::Inside, kind)] = f64::NEG_INFINITY;
            row[spans.state(Role::End, kind)] = f64::NEG_INFINITY;
        }
    }
}
