//! Misses come in runs, as where somebody skims a document or stops halfway.

use crate::merge::poll::{Kind, Poll};

/// An annotator's attention at an item is judged from this many of their answers on either side.
const NEARBY: usize = 12;

/// How many true spans there are around an item, and how many of them an annotator missed.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Nearby {
    pub(super) spans: f64,
    pub(super) missed: f64,
}

/// What is around each answer to each disputed item, without the item itself.
pub(super) fn around_disputes(poll: &Poll) -> Vec<Nearby> {
    if poll.kind != Kind::Spans {
        return vec![Nearby::default(); poll.disputed().map(|item| item.answers.len()).sum()];
    }
    // Each annotator's running sums, before each of their answers and after the last.
    let mut sums = vec![vec![Nearby::default()]; poll.annotators()];
    let mut disputes = Vec::new();
    for item in poll.checked() {
        let probability = item.probability();
        for answer in &item.answers {
            let sums = &mut sums[answer.annotator];
            let own = sums.len() - 1;
            disputes.extend(item.is_disputed().then_some((answer.annotator, own)));
            let missed = if answer.found.is_none() { probability } else { 0.0 };
            sums.push(Nearby { spans: sums[own].spans + probability, missed: sums[own].missed + missed });
        }
    }
    let around = |(annotator, own): (usize, usize)| {
        let sums = &sums[annotator];
        let [first, last] = [own.saturating_sub(NEARBY), (own + 1 + NEARBY).min(sums.len() - 1)];
        let count =
            |of: fn(&Nearby) -> f64| of(&sums[last]) - of(&sums[own + 1]) + of(&sums[own]) - of(&sums[first]);
        Nearby { spans: count(|sum| sum.spans), missed: count(|sum| sum.missed) }
    };
    disputes.into_iter().map(around).collect()
}
