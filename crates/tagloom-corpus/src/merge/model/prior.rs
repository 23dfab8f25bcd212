//! What speaks for a candidate before anybody's answer: how common its label is, and what its words are elsewhere.
//!
//! Each function gives a log prior for each candidate of each disputed item. That of a span is its odds against no span.

use super::naive_bayes::{LABEL_SMOOTHING, NaiveBayes};
use super::words::Words;
use crate::merge::poll::{Item, Kind, Poll, PolledText};

/// The bias of spans where annotators agree on all, and where they dispute half or more.
const BIAS_AMONG_CAREFUL: f64 = 2.0;
const BIAS_IN_A_CROWD: f64 = -1.0;

/// A token's places in a span: outside, and then inside with or without being the first and the last.
const ROLES: usize = 5;
const OUTSIDE: usize = 0;

fn role(item: &Item, token: usize) -> usize {
    1 + usize::from(token == item.tokens.start) + 2 * usize::from(token + 1 == item.tokens.end)
}

/// What is added to the log odds of a span that somebody marked. Careful annotators overlook spans and seldom invent one,
/// which two of them cannot show by their answers alone. A crowd invents them just where the text looks like one, so
/// there a likely look says less than it would of any other words.
fn span_bias(poll: &Poll) -> f64 {
    let disputed = poll.disputed().count() as f64 / poll.checked().count() as f64;
    BIAS_AMONG_CAREFUL + (BIAS_IN_A_CROWD - BIAS_AMONG_CAREFUL) * (2.0 * disputed).min(1.0)
}

/// Each label's share of the true items.
pub(super) fn label_shares(poll: &Poll) -> Vec<f64> {
    let mut counts = vec![LABEL_SMOOTHING; poll.labels.len()];
    poll.items
        .iter()
        .flat_map(|item| &item.candidates)
        .for_each(|candidate| counts[candidate.label] += candidate.probability);
    let total: f64 = counts.iter().sum();
    counts.into_iter().map(|count| count / total).collect()
}

pub(super) fn without_text(poll: &Poll) -> Vec<Vec<f64>> {
    let shares = label_shares(poll);
    let tokens = poll.texts.iter().flat_map(|text| &text.is_known).filter(|is_known| **is_known).count();
    let spans: f64 = poll.items.iter().map(Item::probability).sum();
    let odds = if poll.kind == Kind::Spans { (spans / tokens as f64).ln() + span_bias(poll) } else { 0.0 };
    poll.disputed()
        .map(|item| item.candidates.iter().map(|candidate| odds + shares[candidate.label].ln()).collect())
        .collect()
}

pub(super) fn from_text(poll: &Poll, words: &[Words]) -> Vec<Vec<f64>> {
    let features = |item: &Item| match poll.kind {
        Kind::Spans => words[item.text].of_span(&item.tokens),
        Kind::Tags => words[item.text].of_token(item.tokens.start).into(),
        Kind::Classes => words[item.text].of_text(),
    };
    let labels = |item: &Item| {
        Vec::from_iter(item.candidates.iter().map(|candidate| (candidate.label, candidate.probability)))
    };
    let mut model = NaiveBayes::new(poll.labels.len());
    poll.disputed().for_each(|item| model.expect(&features(item), &labels(item)));
    poll.items.iter().for_each(|item| model.add(&features(item), &labels(item)));
    let mut priors = Vec::from_iter(poll.disputed().map(|item| model.judge(&features(item), &labels(item))));
    if poll.kind == Kind::Spans {
        for (priors, odds) in priors.iter_mut().zip(span_odds(poll, words)) {
            priors.iter_mut().for_each(|prior| *prior += odds);
        }
    }
    priors
}

/// What a text's tokens are to the model of roles.
struct Roles<'a> {
    words: &'a Words,
    items: &'a [Item],
    is_known: &'a [bool],
    /// For each token, each role with its probability.
    of_tokens: Vec<[(usize, f64); ROLES]>,
    is_disputed: Vec<bool>,
}

impl<'a> Roles<'a> {
    fn new(poll: &'a Poll, text: &'a PolledText, words: &'a [Words]) -> Self {
        let items = &poll.items[text.items.clone()];
        let mut of_tokens =
            vec![std::array::from_fn(|role| (role, f64::from(role == OUTSIDE))); text.is_known.len()];
        let mut is_disputed = vec![false; text.is_known.len()];
        for item in items {
            let probability = item.probability();
            for token in item.tokens.clone() {
                let roles: &mut [(usize, f64); ROLES] = &mut of_tokens[token];
                roles[role(item, token)].1 += probability;
                roles[OUTSIDE].1 = (roles[OUTSIDE].1 - probability).max(0.0);
                is_disputed[token] |= item.is_disputed();
            }
        }
        Self { words: &words[text.index], items, is_known: &text.is_known, of_tokens, is_disputed }
    }

    /// The tokens that are examples.
    fn examples(&self) -> impl Iterator<Item = usize> {
        (0..self.is_known.len()).filter(|&token| self.is_known[token] || self.is_disputed[token])
    }

    fn disputed(&self) -> impl Iterator<Item = usize> {
        (0..self.is_disputed.len()).filter(|&token| self.is_disputed[token])
    }
}

/// For each disputed item, the log odds that its tokens are a span and not outside any, from the roles of like tokens.
fn span_odds(poll: &Poll, words: &[Words]) -> Vec<f64> {
    let texts = || poll.texts.iter().map(|text| Roles::new(poll, text, words));
    let mut model = NaiveBayes::new(ROLES);
    for text in texts() {
        text.disputed().for_each(|token| model.expect(&text.words.of_token(token), &text.of_tokens[token]));
    }
    for text in texts() {
        text.examples().for_each(|token| model.add(&text.words.of_token(token), &text.of_tokens[token]));
    }
    let bias = span_bias(poll);
    let mut odds = Vec::new();
    for text in texts() {
        let mut judged = vec![Vec::new(); text.is_disputed.len()];
        text.disputed().for_each(|token| {
            judged[token] = model.judge(&text.words.of_token(token), &text.of_tokens[token])
        });
        odds.extend(text.items.iter().filter(|item| item.is_disputed()).map(|item| {
            let sum: f64 = item
                .tokens
                .clone()
                .map(|token| judged[token][role(item, token)] - judged[token][OUTSIDE])
                .sum();
            // The tokens of a span are far from independent, so their evidence grows more slowly than their number.
            sum / (item.tokens.len() as f64).sqrt() + bias
        }));
    }
    odds
}
