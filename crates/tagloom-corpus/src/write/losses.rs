//! A record's labels as a format can hold them, with a note for all that it cannot.

use std::borrow::Cow;
use std::ops::Range;

use crate::carry::Carry;
use crate::error::quote;
use crate::read::DEFAULT_LAYER;
use crate::{Annotation, Format, Notes, Record, Schema, Span, Text, Tokeniser, Word, scheme};

/// One record on its way into one format.
#[derive(Clone, Copy)]
pub(super) struct Losses<'a> {
    pub(super) record: &'a Record,
    pub(super) schema: &'a Schema,
    pub(super) format: Format,
    pub(super) notes: &'a Notes,
}

/// A span in code points.
pub(super) struct Marked<'a> {
    pub(super) layer: &'a Word,
    pub(super) span: Span,
    pub(super) chars: Range<usize>,
}

impl<'a> Losses<'a> {
    pub(super) fn note(self, what: &str, outcome: &str, example: impl FnOnce() -> String) {
        self.notes.add_example(
            self.record.place(),
            &format!("{} cannot hold {what}, so {outcome}", self.format.name()),
            example,
        );
    }

    pub(super) fn layer(self, layer: &str) {
        self.note(&format!("the layer {}", quote(layer)), "it is left out", String::new);
    }

    /// Notes what a CoNLL-U sentence loses in another format.
    pub(super) fn trees(self) {
        let has_more =
            |line: &String| !line.starts_with('#') && line.split('\t').nth(6).is_some_and(|head| head != "_");
        if self.record.origin.conllu.iter().any(has_more) {
            self.note("CoNLL-U's trees, lemmas and multiword tokens", "they are left out", String::new);
        }
    }

    fn describe(self, span: &Span) -> String {
        format!("{} as {}", quote(&self.record.tokens[span.tokens.clone()].join(" ")), quote(&span.label))
    }

    fn gaps(self, spans: &[Span]) {
        for span in spans.iter().filter(|span| span.link.is_some()) {
            self.note("a span with gaps", "each piece is a span", || self.describe(span));
        }
    }

    /// A layer's tags, in BIO if it has spans; all unknown if the record lacks it.
    pub(super) fn tags(self, layer: &str) -> Cow<'a, [Option<Word>]> {
        let Some(annotation) = self.record.layer(layer) else {
            return vec![None; self.record.tokens.len()].into();
        };
        if let Some(spans) = &annotation.spans {
            self.gaps(spans);
            if spans.windows(2).any(|pair| pair[1].tokens.start < pair[0].tokens.end) {
                for span in scheme::encode(spans, self.record.tokens.len()).1 {
                    self.note("spans that overlap in one layer", "the shorter is left out", || {
                        self.describe(span)
                    });
                }
            }
        }
        if self.schema.is_span(layer) {
            self.record.bio_tags(annotation)
        } else {
            annotation.tags.as_slice().into()
        }
    }

    /// The record's text and spans for a format of character spans, and all else as far as it can be carried.
    pub(super) fn marked(self) -> (Cow<'a, Text>, Vec<Marked<'a>>, Carry) {
        let (record, text) = (self.record, self.record.text_or_joined());
        let mut carry =
            Carry { labels: record.labels.clone(), new_document: record.starts_document, ..Carry::default() };
        let (mut marks, mut layers) = (Vec::new(), Vec::new());
        for (layer, _) in self.schema.layers() {
            let Some(annotation) = record.layer(layer).filter(|annotation| !annotation.is_unknown()) else {
                continue;
            };
            if !self.schema.is_span(layer) {
                self.layer(layer);
                continue;
            }
            let spans = record.spans(annotation);
            if self.format != Format::Brat {
                self.gaps(&spans);
            }
            marks.extend(spans.iter().map(|span| {
                let whole = text.offsets[span.tokens.start].start..text.offsets[span.tokens.end - 1].end;
                Marked { layer, chars: span.chars.clone().unwrap_or(whole), span: span.clone() }
            }));
            carry.unknown.extend(unknown_chars(annotation, &text).map(|ranges| (layer.clone(), ranges)));
            layers.push(layer.clone());
        }
        // With several layers all are listed, so that each label has its prefix in every record.
        let all: Vec<Word> = self
            .schema
            .layers()
            .map(|(name, _)| name.clone())
            .filter(|name| self.schema.is_span(name))
            .collect();
        let everything = vec![(0, text.offsets.last().map_or(0, |last| last.end))];
        carry.unknown.extend(
            all.iter()
                .filter(|name| !layers.contains(name) && !record.tokens.is_empty())
                .map(|name| (name.clone(), everything.clone())),
        );
        carry.layers = Some(all).filter(|all| *all != [DEFAULT_LAYER]);
        if !is_usual_split(record, &text) {
            carry.offsets = Some(text.offsets.iter().map(|chars| (chars.start, chars.end)).collect());
            carry.breaks.clone_from(&record.breaks);
        }
        (text, marks, carry)
    }
}

fn unknown_chars(annotation: &Annotation, text: &Text) -> Option<Vec<(usize, usize)>> {
    let unknown = annotation.tags.iter().zip(&text.offsets).filter(|(tag, _)| tag.is_none());
    Some(unknown.map(|(_, chars)| (chars.start, chars.end)).collect::<Vec<_>>())
        .filter(|ranges| !ranges.is_empty())
}

/// Whether a reader can be left to split the text: the input gave no tokens, or gave just those that the
/// default rules find.
fn is_usual_split(record: &Record, text: &Text) -> bool {
    static DEFAULT: std::sync::LazyLock<Tokeniser> = std::sync::LazyLock::new(Tokeniser::default);
    let mut again = Record::default();
    text.split_by == Some(DEFAULT.fingerprint())
        || (again.set_text(text.content.clone(), &DEFAULT).is_ok()
            && again.tokens == record.tokens
            && again.breaks == record.breaks)
}
