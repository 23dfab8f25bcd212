//! Groups heads into the layers that they learn. The heads of one layer are always adjacent.

use tagloom_corpus::{LayerKind, Schema, Scheme};

use super::head::Head;
use super::sentence_layer::sentence_layers;

/// The heads of each layer.
pub(crate) fn by_layer(heads: &[Head]) -> impl Iterator<Item = &[Head]> {
    heads.chunk_by(|a, b| a.layer == b.layer)
}

/// The heads of each layer of tags or spans.
pub(crate) fn token_layers(heads: &[Head]) -> impl Iterator<Item = &[Head]> {
    by_layer(heads).filter(|heads| !heads[0].is_class())
}

/// Adds the layers that `heads` predict to `schema`, as they are written.
pub(crate) fn declare(heads: &[Head], schema: &mut Schema) {
    sentence_layers(heads).for_each(|layer| schema.declare_sentence_layer(layer.name()));
    for head in token_layers(heads).flatten() {
        schema
            .declare(&head.layer, if head.is_span() { LayerKind::Span(Scheme::Bio) } else { LayerKind::Tag });
    }
}
