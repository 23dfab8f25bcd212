//! How each annotator errs, and so what their answers say of an item.
//!
//! Given a true span with the label `l`, the annotator `a` finds it, gets its edges wrong or misses it, with
//! `P(outcome | a, l)`, and unless it is missed calls it `m`, with `P(m | a, l)`. Anywhere else they invent a span at a
//! rate per token. Tags and classes have only `P(m | a, l)`.
//!
//! Each rate is shrunk toward the annotator's over all labels, and that toward all annotators'.

use foldhash::HashMap;

use super::attention::{self, Nearby};
use super::mistakes::{Cell, Counter, Mistakes, Outcome, Rates, shrunk};
use super::prior::label_shares;
use crate::merge::poll::{Answer, Candidate, Found, Item, Kind, Poll};

/// How many items it takes for an annotator's own rates to count as much as everybody's.
const ANNOTATOR_PRIOR: f64 = 5.0;
/// The same for the rates of one label, against the annotator's over all labels.
const LABEL_PRIOR: f64 = 10.0;
/// The same in tokens, for the rate of invented spans.
const TOKEN_PRIOR: f64 = 200.0;
/// What that rate is believed to be before any item.
const USUAL_INVENTIONS: f64 = 0.01;
/// In how many ways the edges of a span are usually got wrong.
const WRONG_EDGES: f64 = 4.0;

/// Every annotator's error rates, as the probabilities of a poll imply them.
struct Errors<'a> {
    poll: &'a Poll,
    mistakes: Mistakes,
    everybody: Rates,
    label_shares: Vec<f64>,
    /// For each claim of a span, the log probability that its annotator would invent it.
    inventions: Vec<f64>,
}

/// For each candidate of each disputed item, the log likelihood of the answers if it is true. For a span, that is
/// relative to there being none, in which case the annotators' spans were invented.
pub(super) fn log_likelihoods(poll: &Poll, counter: &Counter) -> Vec<Vec<f64>> {
    let mistakes = counter.count(poll);
    let label_shares = label_shares(poll);
    let inventions = if poll.kind == Kind::Spans { inventions(poll, &label_shares) } else { Vec::new() };
    let errors = Errors {
        poll,
        everybody: mistakes.all.rates(&Rates::default(), 0.0),
        mistakes,
        label_shares,
        inventions,
    };
    let mut nearby = attention::around_disputes(poll).into_iter();
    let mut cells = counter.cells.as_slice();
    let of_item = |item: &Item| {
        let mut given = Vec::from_iter(item.answers.iter().filter_map(|answer| poll.given(answer)));
        given.sort_unstable();
        let mut scores = vec![0.0; item.candidates.len()];
        for (answer, nearby) in item.answers.iter().zip(&mut nearby) {
            let own;
            (own, cells) = cells.split_at(scores.len());
            let overall = errors.overall_rates(item, answer);
            for ((truth, &cell), score) in item.candidates.iter().zip(own).zip(&mut scores) {
                *score +=
                    errors.log_likelihood(&Case { answer, truth, cell, given: &given }, &overall, nearby);
            }
        }
        scores
    };
    poll.disputed().map(of_item).collect()
}

/// One answer, supposing that one candidate is the truth.
struct Case<'a> {
    answer: &'a Answer,
    truth: &'a Candidate,
    cell: Cell,
    /// The labels of all answers to the item, sorted.
    given: &'a [usize],
}

impl Errors<'_> {
    /// The rates over all labels of the annotator of an `answer`, without that.
    fn overall_rates(&self, item: &Item, answer: &Answer) -> Rates {
        let mut tally = self.mistakes.by_annotator[answer.annotator];
        let given = self.poll.given(answer);
        item.candidates.iter().for_each(|own| tally.add(answer, given, own.label, -own.probability));
        tally.rates(&self.everybody, ANNOTATOR_PRIOR)
    }

    fn log_likelihood(&self, case: &Case, overall: &Rates, nearby: Nearby) -> f64 {
        let Case { answer, truth, cell, .. } = *case;
        let given = self.poll.given(answer);
        let mut tally = self.mistakes.by_label[cell.by_label];
        tally.add(answer, given, truth.label, -truth.probability);
        let rates = tally.rates(overall, LABEL_PRIOR);
        let label = match given {
            None => 1.0,
            Some(given) if given == truth.label => 1.0 - rates.mislabelled,
            Some(given) => {
                let count = self.mistakes.confusions[cell.confusion] - truth.probability;
                shrunk(
                    count,
                    tally.found(),
                    overall.mislabelled * self.usual_confusion(case, given),
                    LABEL_PRIOR,
                )
            }
        };
        if self.poll.kind != Kind::Spans {
            return label.ln();
        }
        let likelihood =
            label * with_attention(rates.outcomes, overall, nearby)[Outcome::of(answer) as usize];
        answer.found.map_or(likelihood.ln(), |Found { claim, is_exact, share }| {
            let ways = if is_exact { 1.0 } else { WRONG_EDGES };
            // A claim that reaches over two true spans must not be explained twice.
            (likelihood / ways).ln() - f64::from(share) * self.inventions[claim]
        })
    }

    /// The probability that somebody who gets the true label wrong calls it `given`, without any answer to this item.
    fn usual_confusion(&self, case: &Case, given: usize) -> f64 {
        let truth = case.truth;
        let answers = |label: usize| {
            case.given.partition_point(|&other| other <= label)
                - case.given.partition_point(|&other| other < label)
        };
        let [same, wrong] = [answers(given), case.given.len() - answers(truth.label)]
            .map(|own| own as f64 * truth.probability);
        let count = self.mistakes.all_confusions[case.cell.all_confusions] - same;
        let by_chance = self.label_shares[given] / (1.0 - self.label_shares[truth.label]);
        shrunk(count, self.mistakes.all_mislabelled[truth.label] - wrong, by_chance, ANNOTATOR_PRIOR)
    }
}

/// The probabilities of the `outcomes`, with the odds of a miss changed as much as those `nearby` differ from the
/// annotator's `overall` ones.
fn with_attention(mut outcomes: [f64; 3], overall: &Rates, nearby: Nearby) -> [f64; 3] {
    let odds = |probability: f64| probability / (1.0 - probability);
    let usual = overall.outcomes[Outcome::Missed as usize];
    outcomes[Outcome::Missed as usize] *=
        odds(shrunk(nearby.missed, nearby.spans, usual, ANNOTATOR_PRIOR)) / odds(usual);
    let total: f64 = outcomes.iter().sum();
    outcomes.map(|probability| probability / total)
}

/// For each claim, the log probability that its annotator invents a span with that label at a given token.
fn inventions(poll: &Poll, label_shares: &[f64]) -> Vec<f64> {
    let invented = poll.invented();
    let mut by_annotator = vec![0.0; poll.annotators()];
    let mut by_label: HashMap<[usize; 2], f64> = HashMap::default();
    for (claim, count) in poll.claims.iter().zip(&invented) {
        by_annotator[claim.annotator] += count;
        *by_label.entry([claim.annotator, claim.label]).or_default() += count;
    }
    let tokens: usize = poll.shared.iter().map(|work| work.tokens).sum();
    let usual = shrunk(invented.iter().sum(), tokens as f64, USUAL_INVENTIONS, TOKEN_PRIOR / 2.0);
    let claims = poll.claims.iter().zip(&invented).map(|(claim, own)| {
        let count = by_annotator[claim.annotator] - own;
        let tokens = poll.shared[claim.annotator].tokens;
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
