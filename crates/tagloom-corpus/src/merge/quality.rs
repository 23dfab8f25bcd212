//! How good each annotator is, as their expected scores against the labels that the merge takes to be true.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::poll::{Answer, Item, Kind, Poll};
use crate::Word;
use crate::scheme::OUTSIDE;

const CONFUSIONS_SHOWN: usize = 3;

/// One annotator's estimated scores in one layer: over spans, tags other than `O`, or classes. The fields' names are
/// those of the JSON of `stats`.
#[derive(Debug, Clone, Serialize)]
pub struct Quality {
    /// The records that somebody else labelled too. Only they count.
    pub records: usize,
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
    /// The commonest first.
    pub confusions: Vec<Confusion>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Confusion {
    pub mistake: Mistake,
    /// The true label, or that of an invented span.
    pub label: Word,
    /// The label that a mislabelled item got.
    pub given: Option<Word>,
    pub count: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mistake {
    Mislabelled,
    /// A span has the right label and other edges.
    Edges,
    Missed,
    Invented,
}

/// One annotator's expected counts.
#[derive(Default)]
struct Expected<'a> {
    records: usize,
    gold: f64,
    given: f64,
    correct: f64,
    mistakes: IndexMap<(Mistake, &'a Word, Option<&'a Word>), f64>,
}

impl<'a> Expected<'a> {
    /// `invented` is [`Poll::invented`].
    fn add(&mut self, poll: &'a Poll, item: &Item, answer: &Answer, invented: &[f64]) {
        let counts = |label: &Word| f64::from(poll.kind == Kind::Spans || label != OUTSIDE);
        let given = poll.given(answer).map(|label| &poll.labels[label]);
        let exact = answer.found.filter(|found| found.is_exact);
        if let Some((found, given)) = exact.zip(given) {
            self.given += counts(given);
            if invented[found.claim] > 0.0 {
                *self.mistakes.entry((Mistake::Invented, given, None)).or_default() += invented[found.claim];
            }
        }
        for candidate in item.candidates.iter().filter(|candidate| candidate.probability > 0.0) {
            let label = &poll.labels[candidate.label];
            self.gold += candidate.probability * counts(label);
            let mistake = match given {
                None => (Mistake::Missed, label, None),
                Some(other) if other != label => (Mistake::Mislabelled, label, given),
                Some(_) if exact.is_none() => (Mistake::Edges, label, None),
                Some(_) => {
                    self.correct += candidate.probability * counts(label);
                    continue;
                }
            };
            *self.mistakes.entry(mistake).or_default() += candidate.probability;
        }
    }

    fn into_quality(mut self) -> Quality {
        // Who had nothing to find, or gave nothing, made no mistake of that kind.
        let ratio = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 1.0 };
        self.mistakes.sort_by(|_, a, _, b| b.total_cmp(a));
        let confusions = self.mistakes.into_iter().map(|((mistake, label, given), count)| Confusion {
            mistake,
            label: label.clone(),
            given: given.cloned(),
            count: count.round() as usize,
        });
        Quality {
            records: self.records,
            precision: ratio(self.correct, self.given),
            recall: ratio(self.correct, self.gold),
            f1: ratio(2.0 * self.correct, self.gold + self.given),
            confusions: confusions.take(CONFUSIONS_SHOWN).filter(|confusion| confusion.count > 0).collect(),
        }
    }
}

/// The quality of the annotators in the layer that has these decided `polls`, the best first.
pub(super) fn by_annotator(polls: &[Poll], names: &IndexSet<Word>) -> IndexMap<Word, Quality> {
    let mut expected: IndexMap<usize, Expected> = IndexMap::new();
    // The first tier of spans has all the texts.
    let shared = polls.iter().take(1).flat_map(|poll| &poll.shared).enumerate();
    for (annotator, work) in shared.filter(|(_, work)| work.records > 0) {
        expected.entry(annotator).or_default().records = work.records;
    }
    for poll in polls {
        let invented = poll.invented();
        for item in poll.checked() {
            for answer in &item.answers {
                expected.entry(answer.annotator).or_default().add(poll, item, answer, &invented);
            }
        }
    }
    let named =
        |(annotator, expected): (usize, Expected)| (names[annotator].clone(), expected.into_quality());
    let mut quality = IndexMap::from_iter(expected.into_iter().map(named));
    quality.sort_by(|_, a: &Quality, _, b| b.f1.total_cmp(&a.f1));
    quality
}
