//! Keeps one odd record from dominating a training.
//!
//! Every token is a step of training, so an inline image of 8,000 tokens outweighs a hundred sentences, and teaches
//! that capitalised words are no names. A long record is welcome for its labels. What is left out is encoded data,
//! and the middle of a run of tokens that all say the same and would outweigh much of the rest.

use std::borrow::Cow;
use std::ops::Range;

use tagloom_corpus::scheme::OUTSIDE;
use tagloom_corpus::{Notes, Record, Schema};

/// A run may have this many times the tokens of the median record, and this share of all tokens.
const USUAL_RECORDS: usize = 10;
const SHARE: f64 = 0.05;
/// A sentence of up to this many tokens is never cut, however short the others are.
const LONG_SENTENCE: usize = 100;

const ENCODED: &str = "encoded data, such as an inline image, is left out of training";
const TOO_LONG: &str =
    "a run of tokens with the same labels would outweigh the other records, so only its ends are learnt";

/// Whether `token` has the labels of the one before it, in every layer.
fn repeats(record: &Record, token: usize) -> bool {
    record.layers.values().all(|layer| layer.tags[token] == layer.tags[token - 1])
}

fn is_labelled(record: &Record, token: usize) -> bool {
    !record.labels.is_empty() || record.layers.values().any(|layer| layer.tags[token].is_some())
}

/// The runs of more than `longest` tokens that all have the same labels.
fn long_runs(record: &Record, longest: usize) -> Vec<Range<usize>> {
    let (mut runs, mut start) = (Vec::new(), 0);
    for end in (1..=record.tokens.len()).filter(|&end| end == record.tokens.len() || !repeats(record, end)) {
        runs.extend((end - start > longest && is_labelled(record, start)).then_some(start..end));
        start = end;
    }
    runs
}

fn leave_out(record: &mut Cow<Record>, gaps: &[Range<usize>], why: &str, notes: &Notes) {
    if !gaps.is_empty() {
        notes.add_example(record.place(), why, || {
            format!("{} tokens", gaps.iter().map(Range::len).sum::<usize>())
        });
        *record = Cow::Owned(record.without(gaps));
    }
}

/// Leaves out the encoded data in which nobody marked anything. Where most records have some, it is what is to be learnt.
pub(crate) fn leave_out_data(records: &mut [Cow<Record>], schema: &Schema, notes: &Notes) {
    let unmarked_data = |record: &Cow<Record>| {
        let is_in_span = |token: usize| {
            let mut layers = record.layers.iter().filter(|(name, _)| schema.is_span(name));
            layers.any(|(_, layer)| layer.tags[token].as_ref().is_some_and(|tag| tag != OUTSIDE))
        };
        let mut runs = record.encoded_data();
        runs.retain(|run| !is_in_span(run.start) && run.clone().skip(1).all(|token| repeats(record, token)));
        runs
    };
    let found = Vec::from_iter(records.iter().map(unmarked_data));
    let is_mostly_data = |(record, runs): &(&Cow<Record>, &Vec<Range<usize>>)| {
        2 * runs.iter().map(Range::len).sum::<usize>() > record.tokens.len()
    };
    // Documents may each have an image, but they have sentences too.
    let of_data_alone =
        records.iter().zip(&found).filter(is_mostly_data).filter(|(record, _)| record.breaks.is_empty());
    if 2 * of_data_alone.count() <= records.len() {
        records.iter_mut().zip(found).for_each(|(record, runs)| leave_out(record, &runs, ENCODED, notes));
    }
}

/// The most tokens of a run, given the `runs` that are longer than `least` and the `total` tokens: the largest number
/// that is no more than its share of what is left once all runs are cut to it.
fn longest_run(runs: &[usize], total: usize, least: usize) -> usize {
    let mut longest = total;
    loop {
        let left = total - runs.iter().map(|run| run.saturating_sub(longest)).sum::<usize>();
        let allowed = least.max((SHARE * left as f64) as usize);
        if allowed >= longest {
            return longest;
        }
        longest = allowed;
    }
}

/// The most tokens that are no surprise among `records`.
fn usual_at_most<'a>(records: impl Iterator<Item = &'a Record>) -> usize {
    let mut lengths = Vec::from_iter(records.map(|record| record.tokens.len()).filter(|&length| length > 0));
    lengths.sort_unstable();
    USUAL_RECORDS * lengths.get(lengths.len().saturating_sub(1) / 2).unwrap_or(&0)
}

/// The most tokens that one of `sequences` is learnt with at once. All its tokens step by the errors that the model made
/// before the first, so among short sentences a very long one throws the weights far past their mark.
pub(crate) fn longest_sequence<'a>(sequences: impl Iterator<Item = &'a Record>) -> usize {
    usual_at_most(sequences).max(LONG_SENTENCE)
}

pub(crate) fn shorten_runs(records: &mut [Cow<Record>], notes: &Notes) {
    let least = usual_at_most(records.iter().map(AsRef::as_ref));
    let runs =
        Vec::from_iter(records.iter().flat_map(|record| long_runs(record, least)).map(|run| run.len()));
    let longest = longest_run(&runs, records.iter().map(|record| record.tokens.len()).sum(), least);
    for record in records.iter_mut().filter(|record| record.tokens.len() > longest) {
        let middle = |run: Range<usize>| run.start + longest / 2..run.end - longest.div_ceil(2);
        let gaps = Vec::from_iter(long_runs(record, longest).into_iter().map(middle));
        leave_out(record, &gaps, TOO_LONG, notes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_runs_do_not_excuse_each_other_and_a_corpus_of_long_runs_is_left_alone() {
        assert_eq!(longest_run(&[8000], 9000, 70), 70);
        assert_eq!(longest_run(&[8000, 8000, 8000], 25_000, 70), 70);
        assert_eq!(longest_run(&[8000], 27_000, 70), 1000);
        assert!(longest_run(&[500; 100], 51_000, 70) >= 500);
    }
}
