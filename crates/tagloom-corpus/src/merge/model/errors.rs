//! How each annotator errs, and so what their answers say of an item.
//!
//! Given a true span with the label `l`, the annotator `a` finds it, gets its edges wrong or misses it, with
//! `P(outcome | a, l)`, and unless it is missed calls it `m`, with `P(m | a, l)`. Anywhere else they invent a span at a
//! rate per token. Tags and classes have only `P(m | a, l)`.
//!
//! Each rate is shrunk toward the annotator's over all labels, and that toward all annotators'. The tables hold only the
//! cells that occur.

use foldhash::HashMap;

use super::prior::label_shares;
use crate::merge::poll::{Answer, Candidate, Found, Item, Kind, Poll};

/// How many items it takes for an annotator's own rates to count as much as everybody's.
const ANNOTATOR_PRIOR: f64 = 5.0;
/// The same for the rates of one label, against the annotator's over all labels.
const LABEL_PRIOR: f64 = 10.0;
/// The same in tokens, for the rate of invented spans.
const TOKEN_PRIOR: f64 = 200.0;
/// What is believed of annotators before any item, with the weight of three.
const USUAL: Tally = Tally { outcomes: [2.1, 0.3, 0.6], mislabelled: 0.48 };
/// In how many ways the edges of a span are usually got wrong.
const WRONG_EDGES: f64 = 4.0;
/// An annotator's attention at an item is judged from this many of their answers on either side.
const NEARBY: usize = 12;

#[derive(Clone, Copy)]
enum Outcome {
    Exact,
    WrongEdges,
    Missed,
}

impl Outcome {
    fn of(answer: &Answer) -> Self {
        answer.found.map_or(Self::Missed, |found| if found.is_exact { Self::Exact } else { Self::WrongEdges })
    }
}

/// A rate that was seen as `count` of `total`, and is expected to be `prior` with the `weight` of so many cases.
fn shrunk(count: f64, total: f64, prior: f64, weight: f64) -> f64 {
    // Leaving a case out can take a count below 0 by a rounding error.
    (count.max(0.0) + weight * prior) / (total.max(0.0) + weight)
}

/// What became of some true items, as expected counts.
#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    /// By [`Outcome`].
    outcomes: [f64; 3],
    mislabelled: f64,
}

impl Tally {
    /// Counts an `answer` that gave the label `given`, to an item that is `truth` with the probability `weight`.
    fn add(&mut self, answer: &Answer, given: Option<usize>, truth: usize, weight: f64) {
        self.outcomes[Outcome::of(answer) as usize] += weight;
        self.mislabelled += if given.is_some_and(|given| given != truth) { weight } else { 0.0 };
    }

    fn found(&self) -> f64 {
        self.outcomes[Outcome::Exact as usize] + self.outcomes[Outcome::WrongEdges as usize]
    }

    fn rates(&self, prior: &Rates, weight: f64) -> Rates {
        let total = self.outcomes.iter().sum();
        Rates {
            outcomes: [0, 1, 2]
                .map(|outcome| shrunk(self.outcomes[outcome], total, prior.outcomes[outcome], weight)),
            mislabelled: shrunk(self.mislabelled, self.found(), prior.mislabelled, weight),
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Rates {
    /// By [`Outcome`].
    outcomes: [f64; 3],
    /// Among the items that were not missed.
    mislabelled: f64,
}

/// The expected counts of what annotators made of true items.
#[derive(Clone)]
pub(super) struct Mistakes {
    all: Tally,
    by_annotator: HashMap<usize, Tally>,
    /// By annotator and true label.
    by_label: HashMap<[usize; 2], Tally>,
    /// By annotator, true label and another label that was given.
    confusions: HashMap<[usize; 3], f64>,
    /// The same of all annotators together, and for each true label its sum.
    all_confusions: HashMap<[usize; 2], f64>,
    all_mislabelled: Vec<f64>,
}

impl Mistakes {
    /// Those in the items that are not disputed, which stay the same in all rounds.
    pub(super) fn of_settled(poll: &Poll) -> Self {
        let mut mistakes = Self {
            all: USUAL,
            by_annotator: HashMap::default(),
            by_label: HashMap::default(),
            confusions: HashMap::default(),
            all_confusions: HashMap::default(),
            all_mislabelled: vec![0.0; poll.labels.len()],
        };
        poll.items
            .iter()
            .filter(|item| item.is_checked() && !item.is_disputed())
            .for_each(|item| mistakes.add(poll, item));
        mistakes
    }

    fn add(&mut self, poll: &Poll, item: &Item) {
        for answer in &item.answers {
            let (annotator, given) = (answer.annotator, poll.given(answer));
            for &Candidate { label, probability, .. } in &item.candidates {
                self.all.add(answer, given, label, probability);
                self.by_annotator.entry(annotator).or_default().add(answer, given, label, probability);
                self.by_label.entry([annotator, label]).or_default().add(answer, given, label, probability);
                if let Some(given) = given.filter(|&given| given != label) {
                    *self.confusions.entry([annotator, label, given]).or_default() += probability;
                    *self.all_confusions.entry([label, given]).or_default() += probability;
                    self.all_mislabelled[label] += probability;
                }
            }
        }
    }
}

/// Every annotator's error rates, as the probabilities of a poll imply them.
pub(super) struct Errors<'a> {
    poll: &'a Poll,
    mistakes: Mistakes,
    everybody: Rates,
    label_shares: Vec<f64>,
    /// For each claim of a span, the log probability that its annotator would invent it.
    inventions: Vec<f64>,
}

impl<'a> Errors<'a> {
    pub(super) fn estimate(poll: &'a Poll, settled: &Mistakes) -> Self {
        let mut mistakes = settled.clone();
        poll.items.iter().filter(|item| item.is_disputed()).for_each(|item| mistakes.add(poll, item));
        let label_shares = label_shares(poll);
        let inventions = if poll.kind == Kind::Spans { inventions(poll, &label_shares) } else { Vec::new() };
        Self {
            poll,
            everybody: mistakes.all.rates(&Rates::default(), 0.0),
            mistakes,
            label_shares,
            inventions,
        }
    }

    /// For each candidate of each disputed item, the log likelihood of the answers if it is true. For a span, that is
    /// relative to there being none, in which case the annotators' spans were invented.
    pub(super) fn scores(&self) -> Vec<Vec<f64>> {
        let mut attention = Attention::new(self.poll);
        let mut all = Vec::new();
        for item in self.poll.items.iter().filter(|item| item.is_checked()) {
            let nearby = item.answers.iter().map(|answer| (answer, attention.next(answer.annotator)));
            if item.is_disputed() {
                let mut scores = vec![0.0; item.candidates.len()];
                nearby.for_each(|(answer, nearby)| self.add_scores(item, answer, nearby, &mut scores));
                all.push(scores);
            } else {
                nearby.for_each(drop);
            }
        }
        all
    }

    fn add_scores(&self, item: &Item, answer: &Answer, nearby: Nearby, scores: &mut [f64]) {
        let given = self.poll.given(answer);
        let mut overall = self.mistakes.by_annotator[&answer.annotator];
        item.candidates.iter().for_each(|own| overall.add(answer, given, own.label, -own.probability));
        let overall = overall.rates(&self.everybody, ANNOTATOR_PRIOR);
        for (candidate, score) in item.candidates.iter().zip(scores) {
            let mut tally = self.mistakes.by_label[&[answer.annotator, candidate.label]];
            tally.add(answer, given, candidate.label, -candidate.probability);
            let rates = tally.rates(&overall, LABEL_PRIOR);
            let mut likelihood = match given {
                None => 1.0,
                Some(given) if given == candidate.label => 1.0 - rates.mislabelled,
                Some(given) => {
                    let count = self.mistakes.confusions[&[answer.annotator, candidate.label, given]];
                    let prior = overall.mislabelled * self.usual_confusion(candidate, given);
                    shrunk(count - candidate.probability, tally.found(), prior, LABEL_PRIOR)
                }
            };
            if self.poll.kind == Kind::Spans {
                likelihood *= nearby.adjust(rates.outcomes, &overall)[Outcome::of(answer) as usize];
                if let Some(Found { claim, is_exact, share }) = answer.found {
                    likelihood /= if is_exact { 1.0 } else { WRONG_EDGES };
                    // A claim that reaches over two true spans must not be explained twice.
                    *score -= f64::from(share) * self.inventions[claim];
                }
            }
            *score += likelihood.ln();
        }
    }

    /// The probability that somebody who gets the label of `truth` wrong calls it `given`.
    fn usual_confusion(&self, truth: &Candidate, given: usize) -> f64 {
        let count = self.mistakes.all_confusions[&[truth.label, given]] - truth.probability;
        let total = self.mistakes.all_mislabelled[truth.label] - truth.probability;
        shrunk(
            count,
            total,
            self.label_shares[given] / (1.0 - self.label_shares[truth.label]),
            ANNOTATOR_PRIOR,
        )
    }
}

/// For each claim, the log probability that its annotator invents a span with that label at a given token.
fn inventions(poll: &Poll, label_shares: &[f64]) -> Vec<f64> {
    let invented = poll.invented();
    let mut by_annotator: HashMap<usize, f64> = HashMap::default();
    let mut by_label: HashMap<[usize; 2], f64> = HashMap::default();
    for (claim, count) in poll.claims.iter().zip(&invented) {
        *by_annotator.entry(claim.annotator).or_default() += count;
        *by_label.entry([claim.annotator, claim.label]).or_default() += count;
    }
    let tokens: usize = poll.shared.values().map(|work| work.tokens).sum();
    let usual = shrunk(invented.iter().sum(), tokens as f64, 0.01, TOKEN_PRIOR / 2.0);
    let claims = poll.claims.iter().zip(&invented).map(|(claim, own)| {
        let count = by_annotator[&claim.annotator] - own;
        let tokens = poll.shared.get(&claim.annotator).map_or(0, |work| work.tokens);
        let label = shrunk(
            by_label[&[claim.annotator, claim.label]] - own,
            count,
            label_shares[claim.label],
            LABEL_PRIOR,
        );
        (shrunk(count, tokens as f64, usual, TOKEN_PRIOR) * label).ln()
    });
    claims.collect()
}

/// The true spans around an item, and how many of them an annotator missed.
#[derive(Debug, Clone, Copy, Default)]
struct Nearby {
    spans: f64,
    missed: f64,
}

impl Nearby {
    /// The probabilities of the `outcomes`, with the odds of a miss changed as much as they are nearby, against the
    /// annotator's `overall` ones.
    fn adjust(self, mut outcomes: [f64; 3], overall: &Rates) -> [f64; 3] {
        let odds = |probability: f64| probability / (1.0 - probability);
        let usual = overall.outcomes[Outcome::Missed as usize];
        outcomes[Outcome::Missed as usize] *=
            odds(shrunk(self.missed, self.spans, usual, ANNOTATOR_PRIOR)) / odds(usual);
        let total: f64 = outcomes.iter().sum();
        outcomes.map(|probability| probability / total)
    }
}

/// Misses come in runs, as where somebody skims a document or stops halfway. This follows each annotator through their
/// answers to checked items.
struct Attention {
    /// For each annotator, how many answers have been passed, and the running sums before each answer and after the last.
    sums: HashMap<usize, (usize, Vec<Nearby>)>,
}

impl Attention {
    fn new(poll: &Poll) -> Self {
        let mut sums = HashMap::default();
        for item in poll.items.iter().filter(|item| poll.kind == Kind::Spans && item.is_checked()) {
            let probability = item.probability();
            for answer in &item.answers {
                let (_, sums) = sums.entry(answer.annotator).or_insert_with(|| (0, vec![Nearby::default()]));
                let Nearby { spans, missed } = sums[sums.len() - 1];
                sums.push(Nearby {
                    spans: spans + probability,
                    missed: missed + probability * f64::from(answer.found.is_none()),
                });
            }
        }
        Self { sums }
    }

    /// What is around the `annotator`'s next answer, without that itself.
    fn next(&mut self, annotator: usize) -> Nearby {
        let Some((passed, sums)) = self.sums.get_mut(&annotator) else { return Nearby::default() };
        let own = *passed;
        *passed += 1;
        let [first, last] = [own.saturating_sub(NEARBY), (own + 1 + NEARBY).min(sums.len() - 1)];
        let around = |count: fn(&Nearby) -> f64| {
            count(&sums[last]) - count(&sums[own + 1]) + count(&sums[own]) - count(&sums[first])
        };
        Nearby { spans: around(|sum| sum.spans), missed: around(|sum| sum.missed) }
    }
}
