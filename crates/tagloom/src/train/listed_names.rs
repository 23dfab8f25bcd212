//! Makes up sentences for the listed names of a kind that the text lacks.
//!
//! A model learns from the matches of rules to trust their list. But if no ship of one word happens to be in the text, or
//! no ship at all, it cannot learn that such a match is one. So a few of those names take the place of others.

use std::collections::BTreeMap;

use tagloom_corpus::scheme::OUTSIDE;
use tagloom_corpus::{Annotation, Notes, Record, Schema, Span, Word, read_phrases};

use super::job::Job;
use crate::Result;

/// How many examples a kind of name needs. Names are of one kind if they have one label, and one, two or more tokens.
const ENOUGH: usize = 6;

fn kind(label: &Word, tokens: usize) -> (Word, usize) {
    (label.clone(), tokens.min(3))
}

/// Sentences to be learnt beside `records`, which are what the sources of `job` amount to.
pub(super) fn made_up(job: &Job, records: &[Record]) -> Result<Vec<Record>> {
    // Nothing is known of the inputs and the features of a name that no sentence has.
    if !job.config.inputs.is_empty() || !job.config.features.is_empty() {
        return Ok(Vec::new());
    }
    let mut phrases = Vec::new();
    for path in &job.rules {
        phrases.extend(read_phrases(path, &[], job.options, &Notes::default())?);
    }
    let schema = Schema::of(records)?;
    let mut span_layers = schema.layers().map(|(layer, _)| layer).filter(|layer| schema.is_span(layer));
    Ok(span_layers.find_map(|layer| made_up_in(job, layer, &phrases, records)).unwrap_or_default())
}

/// `None` if `layer` has none of the labels of `phrases`, and so is not the one that the rules gave.
fn made_up_in(job: &Job, layer: &str, phrases: &[(String, Word)], records: &[Record]) -> Option<Vec<Record>> {
    let names = names_by_kind(job, phrases, layer);
    let mut places = Vec::new();
    let mut counts: BTreeMap<(Word, usize), usize> = BTreeMap::new();
    for (record, labels) in records.iter().filter_map(|record| Some((record, record.layer(layer)?))) {
        for span in record.spans(labels).into_owned() {
            *counts.entry(kind(&span.label, span.tokens.len())).or_default() += 1;
            places.push((record, span));
        }
    }
    counts.keys().find(|(label, _)| names.keys().any(|(listed, _)| listed == label))?;

    fastrand::Rng::with_seed(job.config.seed).shuffle(&mut places);
    let mut places = places.iter().cycle();
    let mut made = Vec::new();
    for (kind, names) in names {
        let missing = ENOUGH.saturating_sub(counts.get(&kind).copied().unwrap_or(0));
        for (name, (record, span)) in names.iter().cycle().take(missing).zip(&mut places) {
            // Every other sentence is learnt without the gazetteer, so each comes twice.
            made.extend(std::iter::repeat_n(with_name(record, layer, span, name, &kind.0), 2));
        }
    }
    Some(made)
}

/// The tokens of each of `phrases`, under the label that it has in `layer` after `--map`.
fn names_by_kind(
    job: &Job,
    phrases: &[(String, Word)],
    layer: &str,
) -> BTreeMap<(Word, usize), Vec<Vec<Word>>> {
    let mut names: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (phrase, label) in phrases {
        let label = Word::from(job.options.map.get_type(layer, label).unwrap_or(label));
        let tokens = Vec::from_iter(job.tokeniser.split(phrase).map(|bytes| Word::from(&phrase[bytes])));
        if !tokens.is_empty() && !label.is_empty() {
            names.entry(kind(&label, tokens.len())).or_default().push(tokens);
        }
    }
    names
}

/// The tokens of `record`, with `name` in the place of `span`. Only the name and the tokens outside spans are labelled.
fn with_name(record: &Record, layer: &str, span: &Span, name: &[Word], label: &str) -> Record {
    let mut made = Record { tokens: record.tokens.clone(), ..Record::at(record.place().clone()) };
    made.tokens.splice(span.tokens.clone(), name.iter().cloned());
    let of_name = Annotation::of_spans(vec![Span::new(0..name.len(), label)], name.len()).tags;
    let old = record.layer(layer).into_iter().flat_map(|labels| &labels.tags);
    let mut tags = Vec::from_iter(old.map(|tag| tag.clone().filter(|tag| tag == OUTSIDE)));
    tags.splice(span.tokens.clone(), of_name);
    made.set_layer(layer, Annotation::of_tags(tags));
    made
}
