//! One layer as a list of items, each with every annotator's answer.
//!
//! An item is a token of a tag layer, a text of a sentence layer, or a stretch of text that somebody marked as a span.

use std::cmp::Reverse;
use std::ops::Range;

use indexmap::IndexSet;

use crate::Word;

/// An item keeps this many candidates, those with the most votes, so that its cost is linear in its answers.
const MOST_CANDIDATES: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// An item may be no span at all, and of two that overlap at most one is.
    Spans,
    Tags,
    Classes,
}

pub(super) struct Poll {
    pub(super) kind: Kind,
    pub(super) labels: IndexSet<Word>,
    /// In the order of their texts, and then of their extents.
    pub(super) items: Vec<Item>,
    pub(super) claims: Vec<Claim>,
    /// The texts that have labels in the layer.
    pub(super) texts: Vec<PolledText>,
    /// What each annotator labelled of the texts that somebody else labelled too.
    pub(super) shared: Vec<Work>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Work {
    pub(super) records: usize,
    pub(super) tokens: usize,
}

pub(super) struct PolledText {
    pub(super) index: usize,
    pub(super) items: Range<usize>,
    /// For spans, whether anybody labelled each token.
    pub(super) is_known: Vec<bool>,
}

/// A span, tag or class that an annotator gave.
#[derive(Debug, Clone, Copy)]
pub(super) struct Claim {
    pub(super) annotator: usize,
    pub(super) label: usize,
}

pub(super) struct Item {
    pub(super) text: usize,
    pub(super) tokens: Range<usize>,
    /// Its code points if it is a span of a record with text, and otherwise its tokens.
    pub(super) extent: Range<usize>,
    pub(super) status: Status,
    /// An annotator who left it unknown has none.
    pub(super) answers: Vec<Answer>,
    /// The labels that it may have. Never empty.
    pub(super) candidates: Vec<Candidate>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    /// One annotator answered, which says nothing of how good they are.
    Unchecked,
    Agreed,
    /// The ground truth says what it is.
    Given,
    Disputed,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Answer {
    pub(super) annotator: usize,
    /// `None` if they marked no span here.
    pub(super) found: Option<Found>,
}

/// The claim of an annotator's that has the most in common with an item.
#[derive(Debug, Clone, Copy)]
pub(super) struct Found {
    pub(super) claim: usize,
    /// Whether it has the item's edges.
    pub(super) is_exact: bool,
    /// How much of the claim lies in the item.
    pub(super) share: f32,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Candidate {
    pub(super) label: usize,
    /// How many gave it this label and these edges.
    pub(super) votes: usize,
    pub(super) probability: f64,
}

impl Item {
    /// The probability that it has any label, which only for a span is below 1.
    pub(super) fn probability(&self) -> f64 {
        self.candidates.iter().map(|candidate| candidate.probability).sum()
    }

    /// Whether its answers show how good their annotators are.
    fn is_checked(&self) -> bool {
        self.status != Status::Unchecked
    }

    pub(super) fn is_disputed(&self) -> bool {
        self.status == Status::Disputed
    }
}

impl Poll {
    pub(super) fn new(kind: Kind) -> Self {
        Self {
            kind,
            labels: IndexSet::new(),
            items: Vec::new(),
            claims: Vec::new(),
            texts: Vec::new(),
            shared: Vec::new(),
        }
    }

    /// Annotators' indices are below this.
    pub(super) fn annotators(&self) -> usize {
        self.shared.len()
    }

    pub(super) fn checked(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.is_checked())
    }

    pub(super) fn disputed(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.is_disputed())
    }

    pub(super) fn label(&mut self, name: &Word) -> usize {
        self.labels.get_index_of(name).unwrap_or_else(|| self.labels.insert_full(name.clone()).0)
    }

    /// Adds a claim, and returns its index.
    pub(super) fn claim(&mut self, annotator: usize, label: &Word) -> usize {
        let label = self.label(label);
        self.claims.push(Claim { annotator, label });
        self.claims.len() - 1
    }

    /// The label that an answer has.
    pub(super) fn given(&self, answer: &Answer) -> Option<usize> {
        Some(self.claims[answer.found?.claim].label)
    }

    /// Starts a text that these `annotators` labelled, each with so many known tokens.
    pub(super) fn start_text(
        &mut self,
        index: usize,
        annotators: &[(usize, usize)],
        has_truth: bool,
        is_known: Vec<bool>,
    ) {
        self.texts.push(PolledText { index, items: self.items.len()..self.items.len(), is_known });
        for &(annotator, tokens) in annotators {
            self.shared.resize(self.shared.len().max(annotator + 1), Work::default());
            if has_truth || annotators.len() > 1 {
                self.shared[annotator].records += 1;
                self.shared[annotator].tokens += tokens;
            }
        }
    }

    /// Adds an item to the text that was started last. Where there is a ground `truth`, it is the item's label, or that
    /// the item is no span.
    pub(super) fn add(
        &mut self,
        [tokens, extent]: [Range<usize>; 2],
        answers: Vec<Answer>,
        truth: Option<Option<usize>>,
    ) {
        let mut given = Vec::from_iter(
            answers.iter().filter_map(|answer| Some((self.given(answer)?, answer.found?.is_exact))),
        );
        given.sort_unstable();
        let candidate = |same: &[(usize, bool)]| {
            let votes = same.iter().filter(|(_, is_exact)| *is_exact).count();
            Candidate { label: same[0].0, votes, probability: votes as f64 / answers.len() as f64 }
        };
        let mut candidates = Vec::from_iter(given.chunk_by(|a, b| a.0 == b.0).map(candidate));
        candidates.sort_by_key(|candidate| Reverse(candidate.votes));
        candidates.truncate(MOST_CANDIDATES);
        match truth {
            Some(Some(label)) => candidates = vec![Candidate { label, votes: 0, probability: 1.0 }],
            Some(None) => candidates.iter_mut().for_each(|candidate| candidate.probability = 0.0),
            None => {}
        }
        let Some((text, first)) = self.texts.last_mut().zip(candidates.first()) else { return };
        let status = match answers.len() {
            _ if truth.is_some() => Status::Given,
            1 => Status::Unchecked,
            all if first.votes == all => Status::Agreed,
            _ => Status::Disputed,
        };
        self.items.push(Item { text: text.index, tokens, extent, status, answers, candidates });
        text.items.end += 1;
    }

    /// For each claim of a span, the probability that no true span is behind it. One of an unchecked item has 0.
    pub(super) fn invented(&self) -> Vec<f64> {
        let mut invented = vec![0.0; self.claims.len()];
        for item in self.checked().filter(|_| self.kind == Kind::Spans) {
            let probability = item.probability();
            for found in item.answers.iter().filter_map(|answer| answer.found) {
                // A claim is exact for just one item.
                invented[found.claim] += f64::from(found.is_exact) - probability * f64::from(found.share);
            }
        }
        invented.into_iter().map(|probability| probability.max(0.0)).collect()
    }
}
