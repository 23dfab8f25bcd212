//! Groups heads into the layers that they learn. The heads of one layer are always adjacent.

use indexmap::IndexSet;
use tagloom_corpus::{Criterion, LayerKind, Schema, Scheme, same_name};

use super::head::Head;
use super::sentence_layer::{by_shown_layer, sentence_layers};

/// The heads of each layer.
pub(crate) fn by_layer(heads: &[Head]) -> impl Iterator<Item = &[Head]> {
    heads.chunk_by(|a, b| a.layer == b.layer)
}

/// The heads of each layer of tags or spans.
pub(crate) fn token_layers(heads: &[Head]) -> impl Iterator<Item = &[Head]> {
    by_layer(heads).filter(|heads| !heads[0].is_class())
}

/// The names of the layers that `heads` predict, as they are written.
pub(crate) fn shown_layers(heads: &[Head]) -> impl Iterator<Item = &str> {
    IndexSet::<&str>::from_iter(heads.iter().map(Head::shown_layer)).into_iter()
}

/// The classes of `layer`, if it has sets of them, and otherwise nothing.
pub(crate) fn class_set<'a>(heads: &'a [Head], layer: &str) -> impl Iterator<Item = &'a str> {
    let indicators = heads.iter().filter(|head| head.is_class()).filter_map(Head::indicator);
    indicators.filter(move |indicator| same_name(indicator.layer, layer)).map(|indicator| indicator.class)
}

/// How each sentence layer is scored, and whether it has evidence.
pub(crate) fn criteria(heads: &[Head]) -> Vec<(Criterion, bool)> {
    by_shown_layer(heads).iter().map(|layers| (layers[0].criterion(), layers[0].has_evidence())).collect()
}

/// Adds the layers that `heads` predict to `schema`, as they are written.
pub(crate) fn declare(heads: &[Head], schema: &mut Schema) {
    for layer in sentence_layers(heads) {
        match layer.indicator() {
            Some(indicator) => schema.declare_class_set(indicator.layer, [indicator.class.into()]),
            None => schema.declare_sentence_layer(layer.name()),
        }
    }
    for head in token_layers(heads).flatten() {
        schema
            .declare(&head.layer, if head.is_span() { LayerKind::Span(Scheme::Bio) } else { LayerKind::Tag });
    }
}
