//! The learning curve: how F1 on held-out records has grown with the records that were learnt from.

use indexmap::IndexMap;
use serde::Serialize;
use tagloom::internal::VectorCache;
use tagloom::internal::{Model, divide_into_folds};
use tagloom_corpus::{
    Answers, Comparison, Corpus, Criteria, Interval, Measured, Notes, Record, Schema, Scores, Word, same_name,
};

use super::{FEWEST_RECORDS, NICENESS};
use crate::Service;
use crate::http::Result;
use crate::learning::{TrainingJob, at_priority};
use crate::projects::TrainingKind;

const FOLDS: usize = 5;
/// Each point has learnt from one in so many of the records outside its fold.
const DIVISORS: [usize; 4] = [8, 4, 2, 1];
/// No further fold is held out once there are this many tokens to score on. A network's folds cost more, and get a tenth.
const ENOUGH_TOKENS: usize = 30_000;
/// A doubling that surely gains less F1 than this is not worth its work.
const WORTHWHILE: f64 = 0.01;

#[derive(Serialize)]
pub(crate) struct Curve {
    /// How many records were scored.
    held_out: usize,
    layers: IndexMap<Word, LayerCurve>,
}

#[derive(Serialize)]
struct LayerCurve {
    points: Vec<Point>,
    /// What the last doubling of the records added to F1, with its 95% interval.
    gain: f64,
    gain_interval: Interval,
    verdict: Verdict,
}

#[derive(Serialize)]
struct Point {
    records: usize,
    f1: f64,
    f1_interval: Interval,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Rising,
    Flat,
    Unclear,
}

impl Verdict {
    fn of([low, high]: Interval, f1: f64) -> Self {
        // Two models that find nothing do not differ either, and what they need is more labels.
        if high < WORTHWHILE && f1 > 0.0 {
            Self::Flat
        } else if low > 0.0 {
            Self::Rising
        } else {
            Self::Unclear
        }
    }
}

fn part_of(corpus: &Corpus, indices: &[usize]) -> Result<Corpus> {
    // A record that began a document may be left out, so the marks are set anew.
    let documents = corpus.documents();
    let record = |(place, &index): (usize, &usize)| Record {
        starts_document: place == 0 || documents[indices[place - 1]] != documents[index],
        ..corpus.records[index].clone()
    };
    let part = Corpus::new(indices.iter().enumerate().map(record).collect(), &Notes::default())?;
    Ok(Corpus { schema: corpus.schema.clone(), ..part })
}

/// The indices of the records, with whole documents in a random order that is the same on every run.
fn shuffled(corpus: &Corpus) -> Vec<usize> {
    let documents = corpus.documents();
    let mut order = Vec::from_iter(0..documents.len());
    order.sort_by_cached_key(|&index| xxhash_rust::xxh3::xxh3_64(&(documents[index] as u64).to_le_bytes()));
    order
}

/// What `model` says of `records`. Without a model, nothing is found.
fn predict(model: Option<&Model>, mut records: Vec<Record>) -> Result<Vec<Record>> {
    let inputs = model.map(|model| model.info().inputs).unwrap_or_default();
    for record in &mut records {
        record.layers.retain(|name, _| inputs.iter().any(|input| same_name(input, name)));
        record.labels.clear();
    }
    let cache = VectorCache::open()?;
    model.map(|model| model.tag_recurring(&mut records, &cache, &Notes::default())).transpose()?;
    Ok(records)
}

/// For each point of the curve, how many records it learnt from, and its predictions by the records' indices.
type Predictions = [(usize, IndexMap<usize, Record>); DIVISORS.len()];

/// Also returns one of the largest models. `None` if no record can be held out.
fn cross_predict(
    service: &Service,
    job: &TrainingJob,
    corpus: &Corpus,
) -> Result<Option<(Predictions, Model)>> {
    let Ok(folds) = divide_into_folds(corpus, FOLDS, &Notes::default()) else { return Ok(None) };
    let is_unseen = |index: &usize| {
        job.first.base_model().is_none_or(|base| !base.may_have_seen(&corpus.records[*index]))
    };
    let order = shuffled(corpus);
    let mut predictions = Predictions::default();
    let mut largest = None;
    let mut tokens = 0;
    for fold in 0..FOLDS {
        let (mut held_out, rest): (Vec<usize>, Vec<usize>) =
            order.iter().partition(|&&index| folds[index] == fold);
        held_out.retain(is_unseen);
        if held_out.is_empty() {
            continue;
        }
        let records = Vec::from_iter(held_out.iter().map(|&index| corpus.records[index].clone()));
        for ((size, predicted), divisor) in predictions.iter_mut().zip(DIVISORS) {
            *size = rest.len().div_ceil(divisor);
            let trained = job.train(
                service,
                &part_of(corpus, &rest[..*size])?,
                job.first.base.as_deref(),
                TrainingKind::Quick,
            );
            // A few records may have no label to learn.
            let model = if divisor == 1 { Some(trained?.0) } else { trained.ok().map(|(model, _)| model) };
            predicted.extend(held_out.iter().copied().zip(predict(model.as_ref(), records.clone())?));
            largest = model;
        }
        tokens += records.iter().map(|record| record.tokens.len()).sum::<usize>();
        if tokens * if largest.as_ref().is_some_and(Model::has_network) { 10 } else { 1 } >= ENOUGH_TOKENS {
            break;
        }
    }
    Ok(largest.map(|model| (predictions, model)))
}

impl Curve {
    pub(super) fn measure(service: &Service, project: &str) -> Result<Option<Self>> {
        let job = TrainingJob::read(service, project)?;
        at_priority(NICENESS, || Self::of(service, &job))
    }

    fn of(service: &Service, job: &TrainingJob) -> Result<Option<Self>> {
        let mut corpus = job.corpus()?;
        corpus.records.retain(|record| !record.tokens.is_empty());
        if corpus.records.len() < FEWEST_RECORDS {
            return Ok(None);
        }
        let Some((predictions, model)) = cross_predict(service, job, &corpus)? else { return Ok(None) };
        let mut indices = Vec::from_iter(predictions[0].1.keys().copied());
        indices.sort_unstable();
        let gold = part_of(&corpus, &indices)?;
        let criteria = model.criteria(&gold, &Criteria::default(), &Notes::default())?;
        let mut schema = Schema::default();
        model.declare(&mut schema);

        let mut points: IndexMap<Word, Vec<Point>> = IndexMap::new();
        let mut answers = Vec::new();
        for (records, predicted) in &predictions {
            let (mut scores, mut of_point) = (Scores::new(criteria.clone()), Answers::default());
            for (record, index) in gold.records.iter().zip(&indices) {
                scores.add((record, &gold.schema), (&predicted[index], &schema), false)?;
                of_point.add(&scores);
            }
            for (layer, score) in &scores.layers {
                let Measured { counts, interval } = score.tally.measure();
                points.entry(layer.clone()).or_default().push(Point {
                    records: *records,
                    f1: counts.f1(),
                    f1_interval: interval,
                });
            }
            answers.push(of_point);
        }
        let doubling = Comparison::new(&gold, &answers[answers.len() - 2], &answers[answers.len() - 1]);
        let of_layer = |(layer, points): (Word, Vec<Point>)| {
            let total =
                doubling.layers.get(&layer).map(|layer| layer.total).filter(|total| total.new.gold > 0)?;
            let verdict = Verdict::of(total.interval, total.new.f1());
            Some((layer, LayerCurve { points, gain: total.f1(), gain_interval: total.interval, verdict }))
        };
        Ok(Some(Self { held_out: indices.len(), layers: points.into_iter().filter_map(of_layer).collect() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_curve_is_flat_only_if_the_gain_is_surely_small_and_something_is_found() {
        assert_eq!(Verdict::of([0.02, 0.09], 0.7), Verdict::Rising);
        assert_eq!(Verdict::of([0.001, 0.008], 0.9), Verdict::Flat);
        assert_eq!(Verdict::of([-0.03, 0.09], 0.7), Verdict::Unclear);
        assert_eq!(Verdict::of([0.0, 0.0], 0.0), Verdict::Unclear);
    }
}
