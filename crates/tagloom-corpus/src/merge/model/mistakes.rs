//! The expected counts of what annotators made of the true items.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::merge::poll::{Answer, Candidate, Item, Poll};

/// What is believed of annotators before any item, with the weight of three.
const USUAL: Tally = Tally { outcomes: [2.1, 0.3, 0.6], mislabelled: 0.48 };

#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Exact,
    WrongEdges,
    Missed,
}

impl Outcome {
    pub(super) fn of(answer: &Answer) -> Self {
        answer.found.map_or(Self::Missed, |found| if found.is_exact { Self::Exact } else { Self::WrongEdges })
    }
}

/// A rate that was seen as `count` of `total`, and is expected to be `prior` with the `weight` of so many cases.
pub(super) fn shrunk(count: f64, total: f64, prior: f64, weight: f64) -> f64 {
    // Leaving a case out can take a count below 0 by a rounding error.
    (count.max(0.0) + weight * prior) / (total.max(0.0) + weight)
}

/// What became of some true items.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    /// By [`Outcome`].
    outcomes: [f64; 3],
    mislabelled: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Rates {
    /// By [`Outcome`].
    pub(super) outcomes: [f64; 3],
    /// Among the items that were not missed.
    pub(super) mislabelled: f64,
}

impl Tally {
    /// Counts an `answer` that gave the label `given`, to an item that is `truth` with the probability `weight`.
    pub(super) fn add(&mut self, answer: &Answer, given: Option<usize>, truth: usize, weight: f64) {
        self.outcomes[Outcome::of(answer) as usize] += weight;
        self.mislabelled += if given.is_some_and(|given| given != truth) { weight } else { 0.0 };
    }

    pub(super) fn found(&self) -> f64 {
        self.outcomes[Outcome::Exact as usize] + self.outcomes[Outcome::WrongEdges as usize]
    }

    pub(super) fn rates(&self, prior: &Rates, weight: f64) -> Rates {
        let total = self.outcomes.iter().sum();
        Rates {
            outcomes: [0, 1, 2]
                .map(|outcome| shrunk(self.outcomes[outcome], total, prior.outcomes[outcome], weight)),
            mislabelled: shrunk(self.mislabelled, self.found(), prior.mislabelled, weight),
        }
    }
}

/// Where in the tables of [`Mistakes`] one answer counts, if one candidate is true.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub(super) by_label: usize,
    pub(super) confusion: usize,
    pub(super) all_confusions: usize,
}

/// The sparse tables have only the cells that occur, so their size does not depend on the numbers of labels and annotators.
#[derive(Clone)]
pub(super) struct Mistakes {
    pub(super) all: Tally,
    pub(super) by_annotator: Vec<Tally>,
    /// Sparse, by annotator and true label.
    pub(super) by_label: Vec<Tally>,
    /// Sparse, by annotator, true label and another label that was given.
    pub(super) confusions: Vec<f64>,
    /// The same of all annotators together.
    pub(super) all_confusions: Vec<f64>,
    /// Their sum for each true label.
    pub(super) all_mislabelled: Vec<f64>,
}

impl Mistakes {
    fn add(&mut self, answer: &Answer, given: Option<usize>, truth: &Candidate, cell: Cell) {
        for tally in
            [&mut self.all, &mut self.by_annotator[answer.annotator], &mut self.by_label[cell.by_label]]
        {
            tally.add(answer, given, truth.label, truth.probability);
        }
        if given.is_some_and(|given| given != truth.label) {
            self.confusions[cell.confusion] += truth.probability;
            self.all_confusions[cell.all_confusions] += truth.probability;
            self.all_mislabelled[truth.label] += truth.probability;
        }
    }
}

/// Each answer to an `item` with each of its candidates.
fn pairs(item: &Item) -> impl Iterator<Item = (&Answer, &Candidate)> {
    item.answers.iter().flat_map(|answer| item.candidates.iter().map(move |candidate| (answer, candidate)))
}

/// What stays the same each time that the mistakes of a poll are counted.
pub(super) struct Counter {
    /// Those in the items that are not disputed.
    settled: Mistakes,
    /// For each disputed item, each of its answers and each of its candidates, in that order.
    pub(super) cells: Vec<Cell>,
}

impl Counter {
    pub(super) fn new(poll: &Poll) -> Self {
        let mut settled = Mistakes {
            all: USUAL,
            by_annotator: vec![Tally::default(); poll.annotators()],
            by_label: Vec::new(),
            confusions: Vec::new(),
            all_confusions: Vec::new(),
            all_mislabelled: vec![0.0; poll.labels.len()],
        };
        let mut cells = Vec::new();
        let [mut by_label, mut confusions, mut all_confusions]: [IndexSet<[usize; 2], RandomState>; 3] =
            Default::default();
        for item in poll.checked() {
            for (answer, truth) in pairs(item) {
                let given = poll.given(answer);
                let row = by_label.insert_full([answer.annotator, truth.label]).0;
                let column = given.unwrap_or(truth.label);
                let cell = Cell {
                    by_label: row,
                    confusion: confusions.insert_full([row, column]).0,
                    all_confusions: all_confusions.insert_full([truth.label, column]).0,
                };
                settled.by_label.resize(by_label.len(), Tally::default());
                settled.confusions.resize(confusions.len(), 0.0);
                settled.all_confusions.resize(all_confusions.len(), 0.0);
                if item.is_disputed() { cells.push(cell) } else { settled.add(answer, given, truth, cell) }
            }
        }
        Self { settled, cells }
    }

    /// The mistakes that the present probabilities of the `poll` imply.
    pub(super) fn count(&self, poll: &Poll) -> Mistakes {
        let mut mistakes = self.settled.clone();
        for ((answer, truth), &cell) in poll.disputed().flat_map(pairs).zip(&self.cells) {
            mistakes.add(answer, poll.given(answer), truth, cell);
        }
        mistakes
    }
}
