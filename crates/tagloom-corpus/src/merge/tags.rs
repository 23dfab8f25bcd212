//! The polls of tag layers and sentence layers, in which every item has exactly one label.

use std::ops::Range;

use super::poll::{Answer, Found, Kind, Poll};
use super::text::{Text, known};
use super::verdict::Decision;
use crate::scheme::OUTSIDE;
use crate::{Annotation, Record, Word};

fn add<'a>(
    poll: &mut Poll,
    tokens: Range<usize>,
    labels: impl Iterator<Item = (usize, &'a Word)>,
    truth: Option<&Word>,
) {
    let answer = |(annotator, label)| {
        let found = Found { claim: poll.claim(annotator, label), is_exact: true, share: 1.0 };
        Answer { annotator, found: Some(found) }
    };
    let answers = labels.map(answer).collect();
    let truth = truth.map(|label| Some(poll.label(label)));
    poll.add([tokens.clone(), tokens], answers, truth);
}

/// A poll with an item for each token.
pub(super) fn poll_of_tags(texts: &[Text], layer: &str) -> Poll {
    let mut poll = Poll::new(Kind::Tags);
    for (index, text) in texts.iter().enumerate() {
        let truth = text.truth.as_ref().and_then(|truth| known(truth, layer));
        let given =
            Vec::from_iter(text.annotations(layer).map(|(version, given)| (version.annotator, &given.tags)));
        let work =
            Vec::from_iter(given.iter().map(|(annotator, tags)| (*annotator, tags.iter().flatten().count())));
        poll.start_text(index, &work, truth.is_some(), Vec::new());
        for token in 0..text.tokens().len() {
            let tags = given.iter().filter_map(|(annotator, tags)| Some((*annotator, tags[token].as_ref()?)));
            add(&mut poll, token..token + 1, tags, truth.and_then(|truth| truth.tags[token].as_ref()));
        }
    }
    poll
}

/// A poll with an item for each text.
pub(super) fn poll_of_classes(texts: &[Text], layer: &str) -> Poll {
    poll_of_texts(texts, |record| record.label(layer))
}

/// A poll of whether each text has one `class` of a layer of sets. The other answer is `O`.
pub(super) fn poll_of_indicator(texts: &[Text], layer: &str, class: &Word) -> Poll {
    let outside = Word::from(OUTSIDE);
    poll_of_texts(texts, |record| Some(if record.classes(layer)?.has(class)? { class } else { &outside }))
}

fn poll_of_texts<'a>(texts: &'a [Text], answer: impl Fn(&'a Record) -> Option<&'a Word>) -> Poll {
    let mut poll = Poll::new(Kind::Classes);
    for (index, text) in texts.iter().enumerate() {
        let truth = text.truth.as_ref().and_then(&answer);
        let classes =
            || text.versions.iter().filter_map(|version| Some((version.annotator, answer(&version.record)?)));
        let tokens = text.tokens().len();
        let work = Vec::from_iter(classes().map(|(annotator, _)| (annotator, tokens)));
        poll.start_text(index, &work, truth.is_some(), Vec::new());
        add(&mut poll, 0..tokens, classes(), truth);
    }
    poll
}

/// The merged layer of a text with so many `tokens`.
pub(super) fn annotation(tokens: usize, decisions: Vec<Decision>) -> Annotation {
    let mut tags = vec![None; tokens];
    decisions.into_iter().for_each(|decision| tags[decision.tokens.start] = decision.label);
    Annotation::of_tags(tags)
}
