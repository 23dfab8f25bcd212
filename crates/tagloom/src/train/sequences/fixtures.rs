//! Small records and heads for the unit tests of training.

use std::borrow::Cow;

use tagloom_corpus::{Annotation, Record, Word};
use tagloom_crf::Allowed;

use super::Sequence;
use crate::labels::{Head, HeadKind};

/// A record of the words of `text`, without labels.
pub(crate) fn words(text: &str) -> Record {
    Record { tokens: text.split_whitespace().map(Word::from).collect(), ..Record::default() }
}

/// A record with these `tags` in `layer`, of which `_` is unknown. Its tokens are spelt like its tags.
pub(crate) fn tagged(layer: &str, tags: &str) -> Record {
    let mut record = words(tags);
    let tags = record.tokens.iter().map(|tag| (tag != "_").then(|| tag.clone())).collect();
    record.set_layer(layer, Annotation::of_tags(tags));
    record
}

pub(crate) fn with_class(mut record: Record, layer: &str, class: &str) -> Record {
    record.set_label(layer, class.into(), None);
    record
}

pub(crate) fn sequence(record: Record, document: usize) -> Sequence<'static> {
    Sequence::new(Cow::Owned(record), document)
}

pub(crate) fn head(layer: &str, kind: HeadKind, labels: &[&str]) -> Head {
    Head::new(&layer.into(), kind, labels.iter().map(|&label| label.into()).collect())
}

/// The states of each token; none where it may take any.
pub(crate) fn allowed(states: &[&[usize]]) -> Allowed {
    let mut allowed = Allowed::default();
    for of_token in states {
        allowed.push(of_token.iter().copied());
    }
    allowed
}
