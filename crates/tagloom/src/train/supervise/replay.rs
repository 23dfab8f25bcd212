//! Keeps a model that goes on training from forgetting: its own answers fill in what new sentences leave open.

use tagloom_corpus::{Annotation, Corpus, Notes, Record, Span};

use crate::Result;
use crate::decode::TagOptions;
use crate::labels::{Head, SentenceLayer, by_layer, gold_states, sentence_layers};
use crate::model::Model;
use crate::train::data::{Coverage, Example, Targets};

const BATCH: usize = 1024;

/// Has `old` teach each of `examples` its open types, and if `fills_layers`, the layers that it lacks too.
/// Those are safe without that, unless the layers share trained weights.
pub(super) fn replay(
    old: &Model,
    heads: &[Head],
    examples: &mut [Example],
    (corpus, coverage): (&Corpus, &Coverage),
    fills_layers: bool,
) -> Result<()> {
    let lacks = |record: &Record, head: &Head| match head.is_of_sentence() {
        true => record.label(&head.layer).is_none(),
        false => record.layer(&head.layer).is_none_or(Annotation::is_unknown),
    };
    // What a class says of its tied layer, or that of its class, comes before the old model's guess.
    let is_implied = |record: &Record, head: &Head| {
        let is_own =
            |layer: &SentenceLayer| *layer.name() == head.layer || layer.tied_layer() == Some(&head.layer);
        sentence_layers(heads).filter(is_own).any(|layer| {
            record.label(layer.name()).is_some()
                || layer.tied_layer().is_some_and(|own| record.layer(own).is_some())
        })
    };
    let has_gaps = |record: &Record, head: &Head| match lacks(record, head) {
        true => fills_layers && !is_implied(record, head),
        false => head.labels.iter().any(|label| coverage.is_open(record, &head.layer, label)),
    };
    let mut open: Vec<&mut Example> = examples
        .iter_mut()
        .filter(|example| old.heads.iter().any(|head| has_gaps(&example.record, head)))
        .collect();
    for batch in open.chunks_mut(BATCH) {
        let bare = |example: &&mut Example| Record { text: None, ..example.record.as_ref().clone() };
        let mut answers: Vec<Record> = batch.iter().map(bare).collect();
        old.tag_all(&mut answers, TagOptions::default(), &Notes::default())?;
        for (example, answer) in batch.iter_mut().zip(answers) {
            let (record, mut taught) = (example.record.as_ref(), Vec::new());
            for own in by_layer(heads) {
                let (layer, first) = (&own[0].layer, taught.len());
                let is_open = first < old.heads.len() && own.iter().any(|head| has_gaps(record, head));
                if own[0].is_class() {
                    taught.extend(gold_states(if is_open { &answer } else { record }, own, &corpus.schema).0);
                    continue;
                }
                let Some(found) = answer.layer(layer).filter(|_| is_open) else {
                    taught.extend(gold_states(record, own, &corpus.schema).0);
                    continue;
                };
                let mut completed = Record {
                    tokens: record.tokens.clone(),
                    breaks: record.breaks.clone(),
                    ..Record::default()
                };
                let annotation = match record.layer(layer).filter(|_| !lacks(record, &own[0])) {
                    None => found.clone(),
                    Some(given) => {
                        let tags = record.bio_tags(given);
                        let is_free = |span: &&Span| {
                            coverage.is_open(record, layer, &span.label)
                                && tags[span.tokens.clone()].iter().all(|tag| tag.as_deref() == Some("O"))
                        };
                        let added = found.spans.iter().flatten().filter(is_free);
                        let spans = record.spans(given).iter().chain(added).cloned().collect();
                        let mut both = Annotation::of_spans(spans, tags.len());
                        both.tags
                            .iter_mut()
                            .zip(tags.iter())
                            .filter(|(_, own)| own.is_none())
                            .for_each(|(tag, _)| *tag = None);
                        both
                    }
                };
                completed.set_layer(layer, annotation);
                taught.extend(gold_states(&completed, own, &Default::default()).0);
            }
            example.targets = Targets::Shared(taught);
        }
    }
    Ok(())
}
