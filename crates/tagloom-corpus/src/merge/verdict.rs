//! What is decided for an item, and the contest between candidates that decides it.

use std::ops::Range;

use super::poll::{Candidate, Item, Poll};
use crate::Word;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Label(usize),
    NoSpan,
    Unknown,
}

/// A verdict that changes the merged record.
pub(super) struct Decision {
    pub(super) tokens: Range<usize>,
    pub(super) extent: Range<usize>,
    /// `None` is unknown.
    pub(super) label: Option<Word>,
}

impl Verdict {
    pub(super) fn on(self, item: &Item, poll: &Poll) -> Option<Decision> {
        let label = match self {
            Self::Label(label) => Some(poll.labels[label].clone()),
            Self::Unknown => None,
            Self::NoSpan => return None,
        };
        Some(Decision { tokens: item.tokens.clone(), extent: item.extent.clone(), label })
    }
}

/// An item's strongest candidate, and the strongest that it excludes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Contest {
    pub(super) label: usize,
    pub(super) strength: f64,
    /// The strength of another label of the item, or of an item that overlaps it. 0 if there is neither.
    pub(super) rival: f64,
}

/// The contest of each item, given the `strength` of a candidate, which is not negative.
pub(super) fn contests(poll: &Poll, strength: impl Fn(&Candidate) -> f64) -> Vec<Contest> {
    let within = |item: &Item| {
        let first =
            Contest { label: item.candidates[0].label, strength: strength(&item.candidates[0]), rival: 0.0 };
        item.candidates[1..].iter().fold(first, |best, candidate| match strength(candidate) {
            strength if strength > best.strength => {
                Contest { label: candidate.label, strength, rival: best.strength }
            }
            strength => Contest { rival: best.rival.max(strength), ..best },
        })
    };
    let mut contests = Vec::from_iter(poll.items.iter().map(within));
    for (first, item) in poll.items.iter().enumerate() {
        let overlaps = |&later: &usize| {
            let later = &poll.items[later];
            later.text == item.text && later.extent.start < item.extent.end
        };
        for second in (first + 1..poll.items.len()).take_while(overlaps) {
            contests[first].rival = contests[first].rival.max(contests[second].strength);
            contests[second].rival = contests[second].rival.max(contests[first].strength);
        }
    }
    contests
}
