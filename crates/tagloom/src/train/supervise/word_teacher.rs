//! Finds the evidence in sentences that have only a class, by the words alone.
//!
//! A model that sees a token's neighbours can tell the classes apart just as well by crediting the word beside the
//! cue, and often does. A model that sees only the word cannot. So such a teacher is trained first, and what it is sure
//! of becomes the targets of the evidence head, which then learns the contexts.

use rayon::prelude::*;
use tagloom_crf::Allowed;

use super::word_model::{TokenBag, WordIndex, WordModel};
use super::word_types::WordTypes;
use crate::labels::{Head, SentenceLayer};
use crate::train::data::{Example, Split, Targets, fold_count};

/// A token is labelled as evidence from this probability on.
const EVIDENCE_FROM: f64 = 0.35;
/// A token is labelled `O` if its probability is below this share of the highest in its sentence.
const OUTSIDE_BELOW: f64 = 0.05;
/// With token labels on this many sentences that have evidence, the evidence head needs no teacher, and learns the
/// types and bounds of spans better without one.
const ENOUGH_LABELLED: usize = 100;

/// Where an example is known to have evidence for `layer` but not where, adds the labels that a teacher is sure of to its
/// targets. Each split has a separate teacher, which has not seen the fold that the split leaves out.
pub(super) fn teach(
    layer: &SentenceLayer,
    heads: &[Head],
    examples: &mut [Example],
    folds: &[usize],
    seed: u64,
) {
    let head = layer.evidence_heads.start;
    let Some(outside) = heads[head].outside() else { return };
    if !needs_teacher(examples, head, outside) {
        return;
    }
    let mut word_index = WordIndex::default();
    let word_ids: Vec<Vec<u32>> = examples
        .iter()
        .map(|example| example.record.tokens.iter().map(|token| word_index.insert(token)).collect())
        .collect();
    let splits = Vec::from_iter(Split::with_folds(fold_count(folds)));
    let seen_by = |split: Split| (0..word_ids.len()).filter(move |&index| split.includes(index, folds));
    // A copy, so that no class's teacher learns from the guesses of another's.
    let known: Vec<Allowed> =
        examples.iter().map(|example| example.targets(Split::All)[head].clone()).collect();

    for class in layer.non_neutral_classes() {
        let states: Vec<usize> = layer.states_for(head, class).collect();
        let bags = Vec::from_iter(examples.iter().enumerate().map(|(index, example)| TokenBag {
            words: &word_ids[index],
            labels: (0..example.tokens()).map(|token| known[index].is_among(token, &states)).collect(),
            needs_evidence: known[index].state_to_leave().is_some()
                && example.targets(Split::All)[layer.head].permits(0, class),
        }));

        // For each split, one model says which words are evidence, and another of which type.
        let word_model = |&split: &Split| {
            WordModel::train(&word_index, seen_by(split).map(|index| &bags[index]).collect(), seed)
        };
        let word_types = |&split: &Split| {
            let sentences = seen_by(split).map(|index| (&examples[index].record.tokens[..], &known[index]));
            WordTypes::count(&heads[head], &states, sentences)
        };
        let models: Vec<WordModel> = splits.par_iter().map(word_model).collect();
        let types: Vec<WordTypes> = splits.iter().map(word_types).collect();

        for (index, example) in
            examples.iter_mut().enumerate().filter(|(index, _)| bags[*index].needs_evidence)
        {
            let mut by_split = Vec::from_iter(splits.iter().map(|&split| example.targets(split).to_vec()));
            for ((targets, model), types) in by_split.iter_mut().zip(&models).zip(&types) {
                let states_of = |token: usize| types.states(&example.record.tokens[token]);
                let posteriors = model.posteriors(&bags[index]);
                targets[head] = with_sure_labels(&known[index], &posteriors, states_of, outside);
            }
            example.targets = Targets::PerSplit(by_split);
        }
    }
}

/// Whether some example is only known to have evidence somewhere, and too few show where theirs is.
fn needs_teacher(examples: &[Example], head: usize, outside: usize) -> bool {
    let demands_evidence = |example: &Example| example.targets(Split::All)[head].state_to_leave().is_some();
    let shows_evidence = |example: &&Example| {
        let known = &example.targets(Split::All)[head];
        (0..example.tokens()).any(|token| known.is_among(token, &[outside]) == Some(false))
    };
    examples.iter().any(demands_evidence) && examples.iter().filter(shows_evidence).count() < ENOUGH_LABELLED
}

/// Narrows what is `known` by the teacher's `posteriors`. An open token that is surely evidence gets the states that
/// `states_of` gives it, one that surely is not gets `outside`, and any other may have either. The likeliest token is
/// never forced outside, so the demand for evidence can still be met.
fn with_sure_labels<'a>(
    known: &Allowed,
    posteriors: &[f64],
    states_of: impl Fn(usize) -> &'a [usize],
    outside: usize,
) -> Allowed {
    let highest = posteriors.iter().copied().fold(0.0, f64::max);
    let mut allowed = Allowed::default();
    for (token, &posterior) in posteriors.iter().enumerate() {
        if known.is_among(token, &[outside]).is_some() {
            allowed.push(known.at(token).iter().map(|&state| state as usize));
        } else if posterior >= EVIDENCE_FROM {
            allowed.push(states_of(token).iter().copied());
        } else if posterior < OUTSIDE_BELOW * highest {
            allowed.push([outside]);
        } else {
            allowed.push([outside].into_iter().chain(states_of(token).iter().copied()));
        }
    }
    allowed.must_leave(outside)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_labels_stay_and_doubtful_tokens_are_left_open() {
        let mut known = Allowed::default();
        known.push([0]);
        let allowed = with_sure_labels(&known, &[0.5, 0.8, 0.1, 0.01], |_| &[1, 2], 0);
        assert_eq!([0, 1, 2, 3].map(|token| allowed.at(token)), [&[0][..], &[1, 2], &[0, 1, 2], &[0]]);
        assert_eq!(allowed.state_to_leave(), Some(0));
    }

    #[test]
    fn the_likeliest_token_may_be_evidence_however_unlikely_it_is() {
        let allowed = with_sure_labels(&Allowed::default(), &[1e-3, 1e-6], |_| &[1], 0);
        assert_eq!([allowed.at(0), allowed.at(1)], [&[0, 1][..], &[0]]);
    }
}
