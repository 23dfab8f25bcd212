//! Finds the words that a model quoted among the tokens of the text.

use std::cmp::Reverse;
use std::ops::Range;

use tagloom_corpus::{Annotation, ClassPrediction, Notes, Record, Span, Word, quote};

use super::answer::{Answer, Given, Mention, known_label};
use crate::lexicon::{Entry, Lexicon};
use crate::spelling::Spelling;
use crate::{Kind, Layer};

const NOT_FOUND: &str = "the model quoted words that are not whole tokens of the text, and they are left out";
const NO_ROOM: &str = "the model quoted words inside a longer span, or more often than the text has them, and they are left out";
const NO_LABEL: &str = "the model gave a label that --labels does not have, and its words are left out";

/// Sets the `layers` of `record` from `answer`. Returns how many mentions are left out, each with a warning.
pub(super) fn apply(answer: &Answer, layers: &[Layer], record: &mut Record, notes: &Notes) -> usize {
    let mut unaligned = 0;
    for layer in layers {
        match answer.get(&layer.name) {
            Some(Given::Class(class)) => {
                record.set_label(&layer.name, class.clone(), Some(ClassPrediction::default()))
            }
            Some(Given::Mentions(mentions)) => {
                let spans = align(mentions, layer, record, |Mention { text, label }, message| {
                    unaligned += 1;
                    notes.add_example(record.place(), message, || {
                        format!("{} as {}", quote(text), quote(label))
                    });
                });
                if layer.kind == Kind::Spans {
                    layer.set_spans(record, spans);
                } else {
                    // A word that the model skipped stays unknown.
                    let mut tags = vec![None; record.tokens.len()];
                    spans.into_iter().for_each(|span| tags[span.tokens].fill(Some(span.label)));
                    record.set_layer(&layer.name, Annotation::of_tags(tags));
                }
            }
            None => {}
        }
    }
    unaligned
}

/// The spans of the `mentions`, none of which overlap.
///
/// Longer mentions are placed first, so that `Velm` does not take the place of `New Velm`. Those that read alike take
/// the occurrences in order, and one in the same letter case before any other. Models often list a name once however
/// often it occurs, so where they gave it just one label, its other occurrences in that letter case get it too.
fn align(
    mentions: &[Mention],
    layer: &Layer,
    record: &Record,
    mut leave_out: impl FnMut(&Mention, &str),
) -> Vec<Span> {
    let mut labelled = Vec::new();
    for mention in mentions {
        match known_label(layer, &mention.label) {
            Some(label) => labelled.push((mention.text.as_str(), (mention, label))),
            None => leave_out(mention, NO_LABEL),
        }
    }
    let lexicon = Lexicon::new(labelled);
    let spelling = Spelling::of(record);
    let mut occurrences = vec![Vec::new(); lexicon.groups().len()];
    lexicon.find(&spelling, 0..record.tokens.len(), |tokens, group| occurrences[group].push(tokens));
    let mut groups = Vec::from_iter(lexicon.groups().iter().zip(occurrences));
    groups
        .sort_by_key(|(_, occurrences)| occurrences.first().map(|first| (Reverse(first.len()), first.start)));

    let mut placed =
        Placed { spelling: &spelling, is_taken: vec![false; record.tokens.len()], spans: Vec::new() };
    for (group, occurrences) in groups {
        let first_span = placed.spans.len();
        let mut rest = Vec::from_iter(group);
        rest.retain(|Entry { cased, value: (_, label) }| !placed.take(&occurrences, Some(cased), label));
        rest.retain(|Entry { value: (_, label), .. }| !placed.take(&occurrences, None, label));
        let message = if occurrences.is_empty() { NOT_FOUND } else { NO_ROOM };
        rest.iter().for_each(|entry| leave_out(entry.value.0, message));
        let label = group[0].value.1;
        if group.iter().all(|entry| entry.value.1 == label) {
            let spellings = placed.spans[first_span..].iter().map(|span| spelling.cased(span.tokens.clone()));
            let spellings = std::collections::HashSet::<&str>::from_iter(spellings);
            for tokens in
                occurrences.iter().filter(|&tokens| spellings.contains(spelling.cased(tokens.clone())))
            {
                placed.take(std::slice::from_ref(tokens), None, label);
            }
        }
    }
    placed.spans
}

struct Placed<'a> {
    spelling: &'a Spelling,
    is_taken: Vec<bool>,
    spans: Vec<Span>,
}

impl Placed<'_> {
    /// Puts `label` on the first of the `occurrences` that is free, and is `cased` so if that is given. Returns whether
    /// there was one.
    fn take(&mut self, occurrences: &[Range<usize>], cased: Option<&str>, label: &Word) -> bool {
        let fits = |tokens: &Range<usize>| {
            !self.is_taken[tokens.clone()].contains(&true)
                && cased.is_none_or(|cased| cased == self.spelling.cased(tokens.clone()))
        };
        let Some(tokens) = occurrences.iter().find(|tokens| fits(tokens)) else { return false };
        self.is_taken[tokens.clone()].fill(true);
        self.spans.push(Span::new(tokens.clone(), label));
        true
    }
}
