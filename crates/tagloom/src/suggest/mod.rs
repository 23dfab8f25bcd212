//! Active learning: chooses the records that would teach a model most for their length.
//!
//! This file tags the pool to find how uncertain each token is, and [`greedy`] picks from it.

mod duplicates;
mod greedy;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use duplicates::DuplicateIndex;
use greedy::Candidate;
use tagloom_corpus::{Notes, Record, UNANNOTATED, Word};

use crate::Result;
use crate::encoders::neural::VectorCache;
use crate::encoders::normalise;
use crate::labels::{by_shown_layer, token_layers};
use crate::model::Model;

/// About this many tokens of the pool are copied and tagged at once.
const BATCH_TOKENS: usize = 20_000;
/// Keeps the total uncertainty of a layer, which is divided by, above 0.
const MIN_UNCERTAINTY: f32 = 1e-6;

/// Numbers normalised words in the order that they are met.
#[derive(Default)]
struct WordIds(HashMap<String, u32>);

impl WordIds {
    fn of(&mut self, record: &Record) -> Vec<u32> {
        let id = |token: &Word| {
            let next = self.0.len() as u32;
            *self.0.entry(normalise(token)).or_insert(next)
        };
        record.tokens.iter().map(id).collect()
    }
}

/// The indices of at most `count` records of `pool`, the best first. None is junk, or a near-duplicate of another or of
/// one of `excluded`.
pub fn suggest(
    model: &Model,
    pool: &[Record],
    excluded: &[Record],
    count: usize,
    notes: &Notes,
) -> Result<Vec<usize>> {
    let mut word_ids = WordIds::default();
    let candidates = tag_pool(model, pool, &mut word_ids, notes)?;

    let mut taken = DuplicateIndex::default();
    let mut labelled = HashSet::new();
    for text in excluded.iter().filter(|record| !is_unannotated_task(record)).flat_map(sentences_and_whole) {
        taken.add(&word_ids.of(&text));
        labelled.insert(text.identity());
    }
    let is_eligible =
        |index: usize| !candidates[index].words.is_empty() && !labelled.contains(&pool[index].identity());
    Ok(greedy::pick(&candidates, is_eligible, taken, word_ids.0.len(), count))
}

/// Whether an annotation tool exported `record` although nobody annotated it. It is then still to be done.
fn is_unannotated_task(record: &Record) -> bool {
    record.origin.tool.as_ref().is_some_and(|vote| vote.set_aside == Some(UNANNOTATED))
}

/// A labelled file may have whole documents where the pool has their sentences, so both are excluded.
fn sentences_and_whole(record: &Record) -> impl Iterator<Item = Cow<'_, Record>> {
    record.sentence_records().filter(|_| !record.breaks.is_empty()).chain([Cow::Borrowed(record)])
}

/// A candidate for each record of `pool`. That of junk has no words.
fn tag_pool(model: &Model, pool: &[Record], word_ids: &mut WordIds, notes: &Notes) -> Result<Vec<Candidate>> {
    let mut tokens = 0;
    let batches = pool.chunk_by(|record, _| {
        tokens = if tokens < BATCH_TOKENS { tokens + record.tokens.len() + 1 } else { 0 };
        tokens > 0
    });
    let cache = VectorCache::open()?;
    let mut candidates = Vec::new();
    for batch in batches {
        let mut batch = Vec::from_iter(batch.iter().map(|record| natural_language(model, record)));
        model.tag_recurring(&mut batch, &cache, notes)?;
        for record in &batch {
            candidates
                .push(Candidate { words: word_ids.of(record), uncertainties: uncertainties(model, record) });
        }
    }
    Ok(candidates)
}

/// What is left of `record` without junk and encoded data, of which a model is less certain than of anything.
fn natural_language(model: &Model, record: &Record) -> Record {
    if record.is_junk() {
        return Record::default();
    }
    let data = record.encoded_data();
    // `without` drops the members from which tagging reads the user's features, so for such a model it stays whole.
    if data.is_empty() || !model.featuriser.user_features.is_empty() {
        record.clone()
    } else {
        record.without(&data)
    }
}

/// `[layers][tokens]`: 1 minus the confidence in the tagged `record`, for the layers that are not auxiliary.
fn uncertainties(model: &Model, record: &Record) -> Vec<Vec<f32>> {
    let is_aux = |layer: &str| model.report.settings.is_aux(layer);
    let uncertainty = |confidence: f32| (1.0 - confidence).max(MIN_UNCERTAINTY);
    let mut layers = Vec::new();
    for layer in token_layers(&model.heads).map(|heads| &heads[0].layer).filter(|layer| !is_aux(layer)) {
        let confidences = record.layer(layer).into_iter().flat_map(|annotation| &annotation.confidence);
        layers.push(confidences.copied().map(uncertainty).collect());
    }
    for layer in by_shown_layer(&model.heads)
        .iter()
        .map(|layers| layers[0].shown_name())
        .filter(|layer| !is_aux(layer))
    {
        let confidence = record.class_prediction(layer).and_then(|prediction| prediction.confidence);
        layers.push(vec![uncertainty(confidence.unwrap_or(1.0)); record.tokens.len()]);
    }
    layers
}
