//! Splits one of INCEpTION's documents into sentences, and finds the part that has been annotated.

use std::ops::Range;

use tagloom_corpus::scheme::OUTSIDE;
use tagloom_corpus::{
    Annotation, Format, Notes, Offsets, ReadOptions, Reader, Record, Source, Text, Word, same_name,
};

use super::recommender::Recommender;
use crate::http::Result;

pub(super) struct Document {
    pub(super) text: String,
    /// Each sentence's range of code points in `text`, and a record whose offsets count from the sentence's start.
    pub(super) sentences: Vec<(Range<usize>, Record)>,
}

impl Document {
    pub(super) fn read(xmi: &str, name: String, options: &ReadOptions, notes: &Notes) -> Result<Self> {
        let source = Source::Memory { name, bytes: xmi.into() };
        let options = ReadOptions { format: Some(Format::Xmi), ..options.clone() };
        let whole = Reader::open(vec![source], &options, notes)?.next().transpose()?.unwrap_or_default();
        let Text { content, offsets, split_by } = whole.text.clone().unwrap_or_default();
        let positions = Offsets::new(&content);
        let sentence = |(tokens, record): (Range<usize>, std::borrow::Cow<Record>)| {
            let chars = offsets[tokens.start].start..offsets[tokens.end - 1].end;
            let offsets = offsets[tokens]
                .iter()
                .map(|token| token.start - chars.start..token.end - chars.start)
                .collect();
            let text =
                Some(Text { content: positions.get(&chars).unwrap_or_default().into(), offsets, split_by });
            let Record { tokens, mut layers, .. } = record.into_owned();
            for span in layers.values_mut().flat_map(|layer| layer.spans.iter_mut().flatten()) {
                span.chars = None;
            }
            (chars, Record { tokens, text, layers, ..Record::at(whole.place().clone()) })
        };
        let sentences = whole.sentences().zip(whole.sentence_records()).map(sentence).collect();
        Ok(Self { text: content, sentences })
    }

    /// The labels that it has for `recommender`, with repeats.
    pub(super) fn labels(&self, recommender: &Recommender) -> impl Iterator<Item = Word> {
        let layers = self.sentences.iter().filter_map(|(_, record)| record.layer(&recommender.read_as));
        let labels = layers.flat_map(|layer| match &layer.spans {
            Some(spans) => Vec::from_iter(spans.iter().map(|span| span.label.clone())),
            None => layer.tags.iter().flatten().cloned().collect(),
        });
        labels.filter(|label| !["", OUTSIDE, recommender.short_name()].contains(&label.as_str()))
    }

    /// Its annotated sentences, with each layer named and spelt as its recommender is bound.
    ///
    /// INCEpTION sends documents that are half done, and does not say how far. So a layer is known up to the last
    /// sentence in which it has a label.
    pub(super) fn annotated(self, recommenders: &[Recommender]) -> Vec<Record> {
        let mut records = Vec::from_iter(self.sentences.into_iter().map(|(_, record)| record));
        let names = Vec::from_iter(records.iter().take(1).flat_map(|record| record.layers.keys().cloned()));
        for name in names {
            let recommender = recommenders.iter().find(|other| same_name(&other.read_as, &name));
            // The reader names an annotation without a label after its type.
            let is_blank = |label: &str| {
                label.is_empty() || recommender.is_some_and(|recommender| recommender.short_name() == label)
            };
            // A layer named after a recommender's type, but read by none, has only such annotations.
            let is_stray =
                recommender.is_none() && recommenders.iter().any(|other| other.short_name() == name);
            let mut layers = Vec::from_iter(
                records.iter_mut().map(|record| record.layers.shift_remove(&name).unwrap_or_default()),
            );
            for layer in &mut layers {
                make_blank_unknown(layer, is_blank);
            }
            let last_labelled = layers
                .iter()
                .rposition(|layer| !is_stray && layer.tags.iter().flatten().any(|tag| tag != OUTSIDE));
            for (record, mut layer) in
                records.iter_mut().zip(layers).take(last_labelled.map_or(0, |last| last + 1))
            {
                let Some(recommender) = recommender else {
                    record.set_layer(&name, layer);
                    continue;
                };
                recommender.respell(&mut layer);
                if recommender.is_class {
                    let class =
                        layer.spans.iter().flatten().next().map_or(OUTSIDE.into(), |span| span.label.clone());
                    if !layer.tags.contains(&None) {
                        record.set_label(&recommender.layer, class, None);
                    }
                } else {
                    record.set_layer(&recommender.layer, layer);
                }
            }
        }
        records.retain(Record::is_labelled);
        if let Some(first) = records.first_mut() {
            first.starts_document = true;
        }
        records
    }
}

/// Makes tokens unknown that an annotator has marked but not yet given a label.
fn make_blank_unknown(layer: &mut Annotation, is_blank: impl Fn(&str) -> bool) {
    let Some(spans) = layer.spans.take() else {
        for tag in &mut layer.tags {
            tag.take_if(|tag| is_blank(tag));
        }
        return;
    };
    let (blank, labelled): (Vec<_>, Vec<_>) = spans.into_iter().partition(|span| is_blank(&span.label));
    *layer = Annotation::of_spans(labelled, layer.tags.len());
    for token in blank.into_iter().flat_map(|span| span.tokens) {
        layer.tags[token].take_if(|tag| tag == OUTSIDE);
    }
}
