//! Training without any gold: what the sources amount to becomes the corpus.

use rayon::prelude::*;
use tagloom_corpus::{Annotation, Corpus, Notes, Record, Span};
use tagloom_crf::Allowed;

use super::data::{Dataset, Example};
use super::job::Job;
use super::listed_names;
use super::silver::{Panel, Ruling};
use crate::Result;
use crate::labels::{Head, by_layer};

/// The silver text of `data`, with the labels that the sources are sure enough of together. The others are unknown.
pub(super) fn corpus(job: &Job, heads: &[Head], data: &Dataset) -> Result<Corpus> {
    let text = &data.unlabelled;
    let panels = Vec::from_iter((0..heads.len()).map(|head| Panel::new(job, heads, head, data, text)));
    let rulings: Vec<Option<Ruling>> =
        panels.iter().map(|panel| Some(panel.as_ref()?.rule(&[], true, job.config.seed))).collect();
    let of_example = |example: &Example| {
        let of_head = |ruling: &Option<Ruling>| {
            ruling.as_ref().map_or(Ok(Allowed::default()), |ruling| ruling.targets((example, None)))
        };
        Ok(labelled(&example.record, heads, &rulings.iter().map(of_head).collect::<Result<Vec<_>>>()?))
    };
    let mut records = text.par_iter().map(of_example).collect::<Result<Vec<_>>>()?;
    records.extend(listed_names::made_up(job, &records)?);
    let first = &job.sources[0];
    let annotators = job.sources.iter().flat_map(|source| source.annotators.iter().cloned()).collect();
    Ok(Corpus {
        place: first.place.clone(),
        columns: first.columns.clone(),
        annotators,
        ..Corpus::new(records, &Notes::default())?
    })
}

/// `record` with the labels of `states`, which are for each of `heads`.
fn labelled(record: &Record, heads: &[Head], mut states: &[Allowed]) -> Record {
    // Without its text it is not tokenised again.
    let mut record = Record { text: None, ..record.clone() };
    let tokens = record.tokens.len();
    for layer_heads in by_layer(heads) {
        let (of_layer, rest) = states.split_at(layer_heads.len());
        states = rest;
        let head = &layer_heads[0];
        let tag = |token: usize| of_layer[0].at(token).first().map(|&state| head.tag(state as usize));
        if head.is_class() {
            tag(0).into_iter().for_each(|class| record.set_label(&head.layer, class, None));
        } else if layer_heads.len() == 1 {
            record.set_layer(&head.layer, Annotation::of_tags((0..tokens).map(tag).collect()));
        } else {
            let spans_of = |(head, states): (&Head, &Allowed)| -> Vec<Span> {
                let tags =
                    (0..tokens).map(|token| states.at(token).first().map(|&state| head.tag(state as usize)));
                record.spans(&Annotation::of_tags(tags.collect())).into_owned()
            };
            let mut annotation =
                Annotation::of_spans(layer_heads.iter().zip(of_layer).flat_map(spans_of).collect(), tokens);
            for token in
                (0..tokens).filter(|&token| of_layer.iter().any(|states| states.at(token).is_empty()))
            {
                annotation.tags[token] = None;
            }
            record.set_layer(&head.layer, annotation);
        }
    }
    record
}
