//! Finds the evidence in sentences that have only a class, by the words alone.
//!
//! A model that sees a token's neighbours can tell the classes apart just as well by crediting the word beside the
//! cue, and often does. One that sees only the word cannot. So that one is trained first, and what it is sure of
//! becomes the token labels of the real model, which then learns the contexts.

use rayon::prelude::*;
use tagloom_crf::Allowed;

use super::word_model::{Bag, WordModel, Words};
use super::word_types::WordTypes;
use crate::labels::{Head, SentenceLayer};
use crate::train::data::{Example, Split, Targets};

/// A token is evidence from this probability on, and is none below this share of its sentence's likeliest.
const SURELY: f64 = 0.35;
const SURELY_NOT: f64 = 0.05;
/// With token labels on this many sentences that have evidence, the real model finds its way alone, and knows the
/// types and bounds of spans better than a teacher.
const ENOUGH_LABELLED: usize = 100;

/// Gives the examples that only demand evidence of `layer` the labels that a teacher is sure of. Each run of a
/// training has its own teacher, who has not seen that run's fold.
pub(super) fn teach(
    layer: &SentenceLayer,
    heads: &[Head],
    examples: &mut [Example],
    folds: &[usize],
    seed: u64,
) {
    let head = layer.evidence_heads.start;
    let Some(outside) = heads[head].outside() else { return };
    let shows_evidence = |example: &&Example| {
        let known = &example.targets(Split::All)[head];
        (0..example.record.tokens.len()).any(|token| known.is_among(token, &[outside]) == Some(false))
    };
    let demands_evidence = |example: &Example| example.targets(Split::All)[head].state_to_leave().is_some();
    if !examples.iter().any(demands_evidence)
        || examples.iter().filter(shows_evidence).count() >= ENOUGH_LABELLED
    {
        return;
    }
    let mut words = Words::default();
    let mut number =
        |example: &Example| Vec::from_iter(example.record.tokens.iter().map(|token| words.number(token)));
    let numbers: Vec<Vec<u32>> = examples.iter().map(&mut number).collect();
    let splits = Vec::from_iter(Split::with_folds(folds.iter().max().map_or(0, |last| last + 1)));
    let given: Vec<Allowed> =
        examples.iter().map(|example| example.targets(Split::All)[head].clone()).collect();
    for class in layer.non_neutral_classes() {
        let states: Vec<usize> = layer.states_for(head, class).collect();
        let lesson = |index: usize| Bag {
            words: &numbers[index],
            truths: (0..numbers[index].len()).map(|token| given[index].is_among(token, &states)).collect(),
            has_some: given[index].state_to_leave().is_some()
                && examples[index].targets(Split::All)[layer.head].permits(0, class),
        };
        let lessons: Vec<Bag> = (0..examples.len()).map(lesson).collect();
        let of_run = |split: &Split| {
            let seen = lessons.iter().enumerate().filter(|(index, _)| split.includes(*index, folds));
            WordModel::train(&words, seen.map(|(_, lesson)| lesson).collect(), seed)
        };
        let types = |split: &Split| {
            let seen =
                examples.iter().zip(&given).enumerate().filter(|(index, _)| split.includes(*index, folds));
            WordTypes::count(
                &heads[head],
                &states,
                seen.map(|(_, (own, given))| (&own.record.tokens[..], given)),
            )
        };
        let types: Vec<WordTypes> = splits.iter().map(types).collect();
        let teachers: Vec<WordModel> = splits.par_iter().map(of_run).collect();
        for ((example, lesson), given) in
            examples.iter_mut().zip(&lessons).zip(&given).filter(|own| own.0.1.has_some)
        {
            let mut each = Vec::from_iter(splits.iter().map(|&split| example.targets(split).to_vec()));
            for ((known, teacher), types) in each.iter_mut().zip(&teachers).zip(&types) {
                let states = |token: usize| types.states(&example.record.tokens[token]);
                known[head] = surest(&teacher.posteriors(lesson), given, states, outside);
            }
            example.targets = Targets::PerSplit(each);
        }
    }
}

/// `given`, with the tokens that are surely in one of their `states` or surely `outside`. The likeliest token is never
/// the latter, so the demand for evidence can still be met.
fn surest<'a>(
    posteriors: &[f64],
    given: &Allowed,
    states: impl Fn(usize) -> &'a [usize],
    outside: usize,
) -> Allowed {
    let (best, mut allowed) = (posteriors.iter().copied().fold(0.0, f64::max), Allowed::default());
    for (token, &posterior) in posteriors.iter().enumerate() {
        if given.is_among(token, &[outside]).is_some() {
            allowed.push(given.at(token).iter().map(|&state| state as usize));
        } else if posterior >= SURELY {
            allowed.push(states(token).iter().copied());
        } else if posterior < SURELY_NOT * best {
            allowed.push([outside]);
        } else {
            allowed.push([outside].into_iter().chain(states(token).iter().copied()));
        }
    }
    allowed.must_leave(outside)
}
