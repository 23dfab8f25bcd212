//! A model of each annotator's errors, fitted by expectation maximisation.
//!
//! The true labels are hidden, and each annotator's answers depend on them through a confusion matrix of their own. In a
//! span layer, errors depend on their neighbours (Simpson and Gurevych, 2019). So the unit here is a whole span and not a
//! token: an annotator finds it, gets its edges wrong or misses it, and now and then invents one. Only labels that
//! somebody proposed then cost time, and a span keeps its characters.
//!
//! A candidate's score is the sum of
//!
//! - the log odds that the text gives it (`prior.rs`), and
//! - for each answer, the log of how much likelier it is if the candidate is true (`errors.rs`).
//!
//! `posterior.rs` makes probabilities of the scores, and both parts are estimated again from those. Each leaves an item
//! out of the counts that judge it, or a guess would confirm itself. Only disputed items are ever changed.

mod attention;
mod errors;
mod mistakes;
mod naive_bayes;
mod posterior;
mod prior;
mod words;

use std::cmp::Reverse;

use foldhash::HashMap;

use self::mistakes::Counter;
pub(super) use self::words::Words;
use super::poll::{Candidate, Item, Kind, Poll, Status};
use super::verdict::{Contest, Verdict, contests};
use super::vote;

/// With fewer items that several answered, nothing can be learnt of the annotators.
const FEWEST_ITEMS: usize = 10;
const ROUNDS: usize = 14;
/// The rounds that start by estimating the text's odds. The first go without, so that the text is not learnt from a vote.
const TEXT_ROUNDS: [usize; 3] = [2, 6, 10];
/// A span is kept from this probability. The threshold that gives the best F1 is half of that F1.
const LEAST_PROBABILITY: f64 = 0.4;
/// The log odds by which the model must break a tie, times the root of the number of items. Its estimates are that rough.
const TIE_MARGIN: f64 = 3.0;
/// A disputed span may also get this many labels that its phrase has elsewhere.
const PHRASE_LABELS: usize = 2;

/// Whether `poll` has disputes, and enough else to decide them by.
pub(super) fn can_learn_from(poll: &Poll) -> bool {
    poll.checked().count() >= FEWEST_ITEMS && poll.disputed().next().is_some()
}

/// Sets the probabilities of the disputed items, and returns the verdict on each item. `words` has those of each text.
///
/// It takes time linear in the tokens and the answers, whatever the numbers of labels and annotators.
pub(super) fn decide(poll: &mut Poll, words: &[Words]) -> Vec<Verdict> {
    let votes = vote::verdicts(poll);
    if poll.kind == Kind::Spans {
        add_phrase_labels(poll, words);
    }
    start_from_weighted_vote(poll);
    let counter = Counter::new(poll);
    let mut priors = prior::without_text(poll);
    for round in 0..ROUNDS {
        if TEXT_ROUNDS.contains(&round) {
            priors = prior::from_text(poll, words);
        }
        let mut scores = errors::log_likelihoods(poll, &counter);
        for (scores, priors) in scores.iter_mut().zip(&priors) {
            scores.iter_mut().zip(priors).for_each(|(score, prior)| *score += prior);
        }
        posterior::set_probabilities(poll, scores);
    }
    verdicts(poll, votes)
}

/// Makes candidates of the labels that a disputed span's phrase has most often.
fn add_phrase_labels(poll: &mut Poll, words: &[Words]) {
    let phrase = |item: &Item| words[item.text].phrase(&item.tokens);
    let mut votes: HashMap<(u64, usize), usize> = HashMap::default();
    for item in &poll.items {
        for candidate in item.candidates.iter().filter(|candidate| candidate.probability > 0.0) {
            *votes.entry((phrase(item), candidate.label)).or_default() += candidate.votes;
        }
    }
    let mut ranked =
        Vec::from_iter(votes.into_iter().map(|((phrase, label), votes)| (phrase, Reverse(votes), label)));
    ranked.sort_unstable();
    for item in poll.items.iter_mut().filter(|item| item.is_disputed()) {
        let own = phrase(item);
        let first = ranked.partition_point(|(phrase, ..)| *phrase < own);
        for &(_, _, label) in ranked[first..].iter().take(PHRASE_LABELS).filter(|(phrase, ..)| *phrase == own)
        {
            if item.candidates.iter().all(|candidate| candidate.label != label) {
                item.candidates.push(Candidate { label, votes: 0, probability: 0.0 });
            }
        }
    }
}

/// Gives each disputed candidate its share of a vote, in which an annotator counts by their odds of having matched the
/// ground truth. To have marked nothing counts half, since spans are missed more often than they are invented.
fn start_from_weighted_vote(poll: &mut Poll) {
    let mut right_and_wrong: HashMap<usize, [f64; 2]> = HashMap::default();
    for item in poll.items.iter().filter(|item| item.status == Status::Given && item.probability() > 0.0) {
        for answer in &item.answers {
            let is_right = answer.found.is_some_and(|found| found.is_exact)
                && poll.given(answer) == Some(item.candidates[0].label);
            right_and_wrong.entry(answer.annotator).or_insert([1.0; 2])[usize::from(!is_right)] += 1.0;
        }
    }
    for item in poll.items.iter_mut().filter(|item| item.is_disputed()) {
        item.candidates.iter_mut().for_each(|candidate| candidate.probability = 0.0);
        let mut total = 0.0;
        for answer in &item.answers {
            let weight = right_and_wrong.get(&answer.annotator).map_or(1.0, |[right, wrong]| right / wrong);
            total += if answer.found.is_some() { weight } else { weight / 2.0 };
            let label =
                answer.found.filter(|found| found.is_exact).map(|found| poll.claims[found.claim].label);
            let chosen = item.candidates.iter_mut().find(|candidate| Some(candidate.label) == label);
            chosen.into_iter().for_each(|candidate| candidate.probability += weight);
        }
        item.candidates.iter_mut().for_each(|candidate| candidate.probability /= total);
    }
}

/// The likeliest candidates win. Where the `votes` are tied and the probabilities nearly so, the label is unknown.
fn verdicts(poll: &Poll, votes: Vec<Verdict>) -> Vec<Verdict> {
    let margin = TIE_MARGIN / (poll.checked().count() as f64).sqrt();
    let least = if poll.kind == Kind::Spans { LEAST_PROBABILITY } else { 0.0 };
    let verdict = |(Contest { label, strength, rival }, vote): (Contest, Verdict)| {
        let lead = (strength / rival.max(least)).ln();
        match lead {
            _ if lead == 0.0 || (vote == Verdict::Unknown && lead.abs() < margin) => Verdict::Unknown,
            0.0.. => Verdict::Label(label),
            _ => Verdict::NoSpan,
        }
    };
    contests(poll, |candidate| candidate.probability).into_iter().zip(votes).map(verdict).collect()
}
