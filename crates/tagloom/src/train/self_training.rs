//! Learning from unlabelled text: a model's surest answers there become labels for its successor.

use std::collections::HashSet;

use tagloom_corpus::{Corpus, Notes, ReadOptions, Source, Tokeniser, Word};
use tagloom_crf::{Allowed, Bioes};

use super::data::{self, Example, Sentence};
use super::passes::Runs;
use crate::Result;
use crate::model::{Belief, Calibration, Component, Head};

/// More text than this costs time and memory in proportion, and gains little.
const MOST_TOKENS: usize = 500_000;
/// A student that trains for longer only learns its teacher's mistakes better.
pub(super) const SPARSE_EPOCHS: usize = 3;
/// A network's epochs are divided by this.
pub(super) const SHORTENING: usize = 3;
/// The labelled sentences are repeated until they have this many tokens for each unlabelled one.
const LABELLED_SHARE: f64 = 0.5;
/// The least probability at which a teacher's tag is taught, and that for the tokens of a span.
const SURE: f64 = 0.8;
const SURE_IN_SPAN: f64 = 0.5;

/// Reads text beside labelled files that are read with `options`. It may be of another format, and lack their columns.
pub(super) fn read_unlabelled(
    sources: Vec<Source>,
    options: &ReadOptions,
    inputs: &[Word],
    notes: &Notes,
) -> Result<Corpus> {
    let mut options = ReadOptions {
        format: None,
        annotator: None,
        describes_other_files: true,
        wanted: inputs.into(),
        needs_all: false,
        ..options.clone()
    };
    let own = std::iter::once(Word::from("token")).chain(inputs.iter().cloned()).collect();
    options
        .usual_columns
        .extend([std::mem::take(&mut options.columns), own].into_iter().filter(|names| !names.is_empty()));
    Ok(Corpus::read(sources, &options, notes)?)
}

/// The different sentences of `text` that are not among the `labelled` ones of training and dev, or a sample of them.
pub(super) fn sentences<'a, 'b>(
    text: &'a Corpus,
    labelled: impl Iterator<Item = &'b Sentence<'b>>,
    tokeniser: &Tokeniser,
    members: &[Word],
    seed: u64,
    notes: &Notes,
) -> Result<Vec<Sentence<'a>>> {
    let mut seen: HashSet<Vec<Word>> = labelled.map(|sentence| sentence.record.tokens.clone()).collect();
    let mut sentences = data::sentences(text, tokeniser, &[], members, notes)?;
    sentences.retain(|sentence| seen.insert(sentence.record.tokens.clone()));
    if sentences.is_empty() {
        notes.add(
            &text.place,
            "the unlabelled text has no sentence that the labelled files lack, so it adds nothing",
        );
    }
    if sentences.iter().map(|sentence| sentence.record.tokens.len()).sum::<usize>() > MOST_TOKENS {
        notes.add(
            &text.place,
            &format!("only {MOST_TOKENS} tokens of the unlabelled text are used, drawn by the seed"),
        );
        let mut tokens = 0;
        sentences = data::sample(sentences, usize::MAX, seed);
        sentences.retain(|sentence| {
            tokens += sentence.record.tokens.len();
            tokens <= MOST_TOKENS
        });
    }
    Ok(sentences)
}

/// How many times an epoch has each labelled sentence, given the labelled and the unlabelled tokens.
pub(super) fn repeats(labelled: usize, unlabelled: usize) -> usize {
    (LABELLED_SHARE * unlabelled as f64 / labelled.max(1) as f64).round().max(1.0) as usize
}

/// The states that `belief` is sure enough of. The other tokens are unknown.
fn surest(head: &Head, belief: &Belief) -> Allowed {
    let mut allowed = Allowed::default();
    for (state, probability) in belief.decode(head, Calibration::default().threshold) {
        let least = if head.is_span && state != Bioes::OUTSIDE { SURE_IN_SPAN } else { SURE };
        allowed.push((probability >= least).then_some(state));
    }
    allowed
}

/// Gives each of `unlabelled` the surest answers of each of `teachers`.
pub(super) fn teach(runs: Runs, teachers: &[Component], unlabelled: &mut [Example]) -> Result<()> {
    const BATCH: usize = 4096;
    for batch in unlabelled.chunks_mut(BATCH) {
        batch.iter_mut().for_each(|example| example.taught.clear());
        for teacher in teachers {
            let beliefs = runs.believe(&Vec::from_iter(&*batch), |_| teacher)?;
            for (example, beliefs) in batch.iter_mut().zip(beliefs) {
                example
                    .taught
                    .push(runs.heads.iter().zip(&beliefs).map(|(head, own)| surest(head, own)).collect());
            }
        }
    }
    Ok(())
}
