//! Keeps only what all annotators agree on.

use std::collections::HashSet;

use super::text::Text;
use crate::{Annotation, Record, Schema, Span};

/// Makes unknown whatever the versions of `text` differ on, in the `merged` record that has the first one's token layers.
/// Returns whether there was anything.
pub(super) fn forget_disputed(text: &Text, schema: &Schema, merged: &mut Record) -> bool {
    let mut is_disputed = false;
    for (layer, annotation) in &mut merged.layers {
        let is_span = schema.is_span(layer);
        let claims = text.annotations(layer).map(|(version, given)| version.record.claims(given, is_span));
        let claims = Vec::from_iter(claims);
        let mut agreed = claims[0].clone();
        claims[1..].iter().for_each(|other| agreed.retain(|claim| other.contains(claim)));
        let disputed = claims.iter().flatten().filter(|&claim| !agreed.contains(claim));
        let tokens = HashSet::from_iter(disputed.flat_map(|(tokens, _)| tokens.clone()));
        is_disputed |= !tokens.is_empty();
        forget_tokens(annotation, tokens);
    }
    for layer in &schema.sentence_layers {
        let classes = HashSet::<_>::from_iter(text.records().filter_map(|record| record.label(layer)));
        if classes.len() > 1 {
            is_disputed = true;
            merged.labels.shift_remove(layer);
        }
        for class in schema.class_set(layer).into_iter().flatten() {
            let answers = HashSet::<_>::from_iter(
                text.records().filter_map(|record| record.classes(layer)?.has(class)),
            );
            if let Some(classes) = merged.classes_mut(layer).filter(|_| answers.len() > 1) {
                is_disputed = true;
                classes.answer([(class.clone(), None)]);
            }
        }
    }
    is_disputed
}

/// Leaves nothing known of the `disputed` tokens, nor of the spans that touch them.
fn forget_tokens(annotation: &mut Annotation, mut disputed: HashSet<usize>) {
    if let Some(spans) = &mut annotation.spans {
        // Dropping a span makes its tokens unknown, which drops the spans that overlap it, and so on. One sweep
        // forwards and one backwards reach the whole chain, since spans are sorted.
        for _ in 0..2 {
            spans.retain(|Span { tokens, .. }| {
                let is_touched = tokens.clone().any(|token| disputed.contains(&token));
                if is_touched {
                    disputed.extend(tokens.clone());
                }
                !is_touched
            });
            spans.reverse();
        }
    }
    disputed.into_iter().for_each(|token| annotation.tags[token] = None);
}
