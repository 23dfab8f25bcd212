//! How doubtful the labels of a sequence are, given what a model that has not seen it predicts.
//!
//! Each given span, tag or class, and each run of `O` in which the model suspects a label, is one decision that may be
//! wrong. Its odds of that grow as the model's probability of what was given falls. Decisions count as independent, so
//! a sequence with many labels is more doubtful than one with few.
//!
//! A model is often sure that a word such as "of" is outside the name around it. Doubt about the edges of a span
//! therefore counts for less than doubt about its type, or about there being a span at all.

use std::collections::HashMap;
use std::ops::Range;

use tagloom_corpus::Word;
use tagloom_crf::Allowed;

use crate::decode::Marginals;
use crate::labels::{Head, fingerprint};
use crate::train::select::CrossPrediction;

/// What all odds are multiplied by.
const PRIOR_ODDS: f64 = 0.01;
/// No probability is taken to be nearer than this to 0 or 1.
const FLOOR: f64 = 0.001;
/// A run of `O` is a decision where the model gives labels at least this probability.
const SUSPECTED: f64 = 0.01;
/// The exponents of the probability of another label, of one that was missed, and of the given edges.
const OF_OTHER_LABEL: f64 = 0.2;
const OF_MISSED_LABEL: f64 = 0.5;
const OF_EDGES: f64 = 0.5;
/// What is added to the log-odds of a text that is always labelled otherwise elsewhere.
const OF_CONFLICT: f64 = 2.0;

/// Some tokens, and the label that they were given.
struct Decision {
    tokens: Range<usize>,
    /// `None` for `O`.
    label: Option<usize>,
    log_odds: f64,
}

/// For each of `predictions`, `-ln P(none of its decisions is wrong)`, which adds up over the sequences of a record.
pub(super) fn doubts(heads: &[Head], predictions: &[CrossPrediction]) -> Vec<f64> {
    let mut doubts = vec![0.0; predictions.len()];
    for (index, head) in heads.iter().enumerate() {
        let of_sequence = |CrossPrediction { example, marginals }: &CrossPrediction| {
            decisions(head, &example.gold[index], &marginals[index], example.tokens())
        };
        let decisions = Vec::from_iter(predictions.iter().map(of_sequence));
        let tokens = predictions.iter().map(|prediction| &prediction.example.record.tokens);
        let mut labels_of_text: HashMap<_, HashMap<Option<usize>, usize>> = HashMap::new();
        for (tokens, decisions) in tokens.clone().zip(&decisions) {
            for Decision { tokens: range, label, .. } in decisions {
                *labels_of_text
                    .entry(text_key(&tokens[range.clone()]))
                    .or_default()
                    .entry(*label)
                    .or_default() += 1;
            }
        }
        for ((tokens, decisions), doubt) in tokens.zip(&decisions).zip(&mut doubts) {
            for Decision { tokens: range, label, log_odds } in decisions {
                let counts = &labels_of_text[&text_key(&tokens[range.clone()])];
                let conflict = 1.0 - counts[label] as f64 / counts.values().sum::<usize>() as f64;
                *doubt += (PRIOR_ODDS * (log_odds + OF_CONFLICT * conflict).exp()).ln_1p();
            }
        }
    }
    doubts
}

/// A word in a headline is the same as in a sentence, but not the same as one in lower case.
fn text_key(tokens: &[Word]) -> (u64, bool) {
    (fingerprint(tokens), tokens[0].starts_with(char::is_uppercase))
}

fn ln(probability: f64) -> f64 {
    (probability.max(0.0) + FLOOR).ln()
}

/// What the model makes of one token whose states are known.
struct TokenDoubt {
    /// The probabilities of the likeliest label that was not given, of no label, and of the given one in another role.
    other: f64,
    nothing: f64,
    edge: f64,
}

impl TokenDoubt {
    fn new(head: &Head, gold: &Allowed, marginals: &Marginals, token: usize) -> Self {
        let given = label_of(head, gold.at(token)[0] as usize);
        let mut doubt = Self { other: 0.0, nothing: 0.0, edge: 0.0 };
        let mut others: HashMap<usize, f64> = HashMap::new();
        for &(state, probability) in
            marginals.likely(token).iter().filter(|(state, _)| !gold.permits(token, *state as usize))
        {
            *match label_of(head, state as usize) {
                None => &mut doubt.nothing,
                label if label == given => &mut doubt.edge,
                Some(label) => others.entry(label).or_default(),
            } += f64::from(probability);
        }
        Self { other: others.into_values().fold(0.0, f64::max), ..doubt }
    }
}

/// `None` for the state that finds nothing. Every class counts as a label.
fn label_of(head: &Head, state: usize) -> Option<usize> {
    if head.is_class() {
        Some(state)
    } else {
        head.label_of(state).filter(|_| Some(state) != head.negative_state())
    }
}

fn decisions(head: &Head, gold: &Allowed, marginals: &Marginals, tokens: usize) -> Vec<Decision> {
    let mut runs: Vec<(Range<usize>, Option<usize>, Vec<TokenDoubt>)> = Vec::new();
    // The first token of a sequence has its class.
    for token in (0..if head.is_class() { 1 } else { tokens }).filter(|&token| !gold.at(token).is_empty()) {
        let state = gold.at(token)[0] as usize;
        let (label, doubt) = (label_of(head, state), TokenDoubt::new(head, gold, marginals, token));
        let goes_on = match head.spans().map(|spans| spans.parts(state)) {
            Some(None) => true,
            Some(Some((role, _))) => !role.starts(),
            None => false,
        };
        match runs.last_mut() {
            _ if label.is_none() && doubt.other < SUSPECTED => {}
            Some((range, of_run, doubts)) if goes_on && range.end == token && *of_run == label => {
                range.end += 1;
                doubts.push(doubt);
            }
            _ => runs.push((token..token + 1, label, vec![doubt])),
        }
    }
    let decision = |(range, label, doubts): (Range<usize>, Option<usize>, Vec<TokenDoubt>)| {
        let most = |of: fn(&TokenDoubt) -> f64| doubts.iter().map(of).fold(0.0, f64::max);
        let other = most(|doubt| doubt.other);
        let log_odds = match label {
            None => OF_MISSED_LABEL * ln(other) - ln(1.0 - other),
            Some(_) => {
                let is_anything = most(|doubt| 1.0 - doubt.nothing);
                OF_OTHER_LABEL * ln(other)
                    - ln(1.0 - other)
                    - ln(is_anything)
                    - OF_EDGES * ln(1.0 - most(|doubt| doubt.edge))
            }
        };
        Decision { tokens: if head.is_class() { 0..tokens } else { range }, label, log_odds }
    };
    runs.into_iter().map(decision).collect()
}
