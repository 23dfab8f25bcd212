//! The vote: the commonest answer wins. The answers at a span are each span that overlaps it, and that there is none.

use std::cmp::Ordering;

use super::poll::{Item, Poll};
use super::verdict::{Contest, Verdict, contests};

/// The verdict on each item. A tie is unknown.
pub(super) fn verdicts(poll: &Poll) -> Vec<Verdict> {
    let verdict = |(item, contest): (&Item, Contest)| {
        let against = item.answers.iter().filter(|answer| answer.found.is_none()).count() as f64;
        match contest.strength.total_cmp(&contest.rival.max(against)) {
            Ordering::Greater => Verdict::Label(contest.label),
            Ordering::Equal => Verdict::Unknown,
            Ordering::Less => Verdict::NoSpan,
        }
    };
    poll.items.iter().zip(contests(poll, |candidate| candidate.votes as f64)).map(verdict).collect()
}

/// The [`verdicts`], which also become the probabilities of the disputed items. Those of a tie stay shares of the vote.
pub(super) fn decide(poll: &mut Poll) -> Vec<Verdict> {
    let verdicts = verdicts(poll);
    for (item, &verdict) in poll.items.iter_mut().zip(&verdicts) {
        if item.is_disputed() && verdict != Verdict::Unknown {
            for candidate in &mut item.candidates {
                candidate.probability = f64::from(verdict == Verdict::Label(candidate.label));
            }
        }
    }
    verdicts
}
