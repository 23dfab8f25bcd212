//! Reads text that has no labels, for self-training and distillation.

use std::collections::HashSet;

use tagloom_corpus::{Corpus, Notes, ReadOptions, Source, Tokeniser, Word};

use super::read::{Sequence, sequences_of};
use super::sample::sample;
use crate::Result;

/// More text than this costs time and memory in proportion, and gains little.
const MOST_TOKENS: usize = 500_000;

/// Reads text beside labelled files that are read with `options`. It may be of another format, and lack their columns.
pub(crate) fn read_text(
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
pub(crate) fn new_sequences<'a, 'b>(
    text: &'a Corpus,
    labelled: impl Iterator<Item = &'b Sequence<'b>>,
    tokeniser: &Tokeniser,
    members: &[Word],
    seed: u64,
    notes: &Notes,
) -> Result<Vec<Sequence<'a>>> {
    let mut seen: HashSet<Vec<Word>> = labelled.map(|sentence| sentence.record.tokens.clone()).collect();
    let mut sentences = sequences_of(text, tokeniser, &[], members, notes)?;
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
        sentences = sample(sentences, usize::MAX, seed);
        sentences.retain(|sentence| {
            tokens += sentence.record.tokens.len();
            tokens <= MOST_TOKENS
        });
    }
    Ok(sentences)
}
