//! How likely each word by itself is to be evidence for one class, learnt from sentences that have some or none.
//!
//! This is multiple-instance learning with a noisy-or. A logistic regression gives each token an independent
//! probability of being evidence, and a sentence is of the class if any of its tokens is. Each class has a separate
//! model: in one distribution over all classes, a full stop could take the credit for every sentence.

use indexmap::{IndexMap, IndexSet};

use crate::decode::sigmoid;
use crate::encoders::normalise;
use crate::train::adagrad::AdaGrad;

/// The logit of a word about which nothing is known.
const PRIOR_LOGIT: f64 = -5.0;
/// AdaGrad's learning rate, and the sum of squared gradients that it starts from.
const RATE: f64 = 0.7;
const INITIAL_SQUARES: f64 = 0.1;
/// How hard a weight is drawn to zero in each epoch, so that a word seen once cannot explain its sentence.
const WEIGHT_DECAY: f64 = 0.1;
/// A small corpus gets more epochs, for about this many sentences in all.
const STEPS: usize = 50_000;
/// Only this many characters of a word make features.
const MAX_CHARS: usize = 32;

/// Gives ids to words and to their features.
#[derive(Default)]
pub(super) struct WordIndex {
    /// Each word's features with their values. The first is the bias.
    words: IndexMap<String, Vec<(usize, f64)>>,
    /// Each feature's template and text.
    features: IndexSet<(&'static str, String)>,
}

impl WordIndex {
    /// The id of `token`, which is added if it is new.
    pub(super) fn insert(&mut self, token: &str) -> u32 {
        let entry = self.words.entry(normalise(token));
        let id = entry.index() as u32;
        entry.or_insert_with_key(|word| {
            let chars: Vec<char> = word.chars().take(MAX_CHARS).collect();
            let whole = [("bias", &[][..], 1.0), ("word", &chars, 1.0)];
            let prefixes = (4..=7).filter_map(|size| Some(("prefix", chars.get(..size)?, 0.4)));
            let suffixes =
                (2..=4).filter_map(|size| Some(("suffix", &chars[chars.len().checked_sub(size)?..], 0.1)));
            let n_grams = (4..=5).flat_map(|size| chars.windows(size)).map(|n_gram| ("n-gram", n_gram, 0.1));
            let with_id = |(template, text, value): (_, &[char], f64)| {
                (self.features.insert_full((template, text.iter().collect())).0, value)
            };
            whole.into_iter().chain(prefixes).chain(suffixes).chain(n_grams).map(with_id).collect()
        });
        id
    }

    fn features_of(&self, word: u32) -> &[(usize, f64)] {
        &self.words[word as usize]
    }
}

/// A sentence, with what is known of its evidence for one class. Multiple-instance learning calls this a bag.
pub(super) struct TokenBag<'a> {
    /// Each token's id in the [`WordIndex`].
    pub(super) words: &'a [u32],
    /// Whether each token is evidence, where that is known.
    pub(super) labels: Vec<Option<bool>>,
    /// Whether at least one of the tokens without a label must be evidence.
    pub(super) needs_evidence: bool,
}

impl TokenBag<'_> {
    /// For each token, the probability that it is evidence given what is known, from the `priors` of the words alone.
    fn posteriors(&self, priors: &[f64]) -> Vec<f64> {
        // The probability that the need is met: 1 - Π (1 - prior), in a form that is precise for small priors.
        let normaliser = if self.needs_evidence {
            let unlabelled = priors.iter().zip(&self.labels).filter(|(_, label)| label.is_none());
            -unlabelled.map(|(prior, _)| (-prior).ln_1p()).sum::<f64>().exp_m1()
        } else {
            1.0
        };
        priors
            .iter()
            .zip(&self.labels)
            .map(|(prior, label)| label.map_or(prior / normaliser, f64::from))
            .collect()
    }

    /// The gradient of its negative log-likelihood with respect to each token's logit.
    fn gradient(&self, priors: &[f64]) -> Vec<f64> {
        priors.iter().zip(self.posteriors(priors)).map(|(prior, posterior)| prior - posterior).collect()
    }
}

/// The logistic regression of one class.
pub(super) struct WordModel<'a> {
    index: &'a WordIndex,
    /// For each feature.
    weights: Vec<f64>,
}

impl<'a> WordModel<'a> {
    pub(super) fn train(index: &'a WordIndex, mut bags: Vec<&TokenBag>, seed: u64) -> Self {
        let features = index.features.len();
        let mut counts = vec![0.0; features];
        for &word in bags.iter().flat_map(|bag| bag.words) {
            index.features_of(word).iter().for_each(|&(feature, _)| counts[feature] += 1.0);
        }

        let mut model = Self { index, weights: vec![0.0; features] };
        let mut adagrad = vec![AdaGrad::new(INITIAL_SQUARES); features];
        let mut random = fastrand::Rng::with_seed(seed);
        let epochs = (STEPS / bags.len().max(1)).clamp(8, 30);
        for _ in 0..epochs {
            random.shuffle(&mut bags);
            for bag in &bags {
                for (&word, logit_grad) in bag.words.iter().zip(bag.gradient(&model.priors(bag))) {
                    for (position, &(feature, value)) in index.features_of(word).iter().enumerate() {
                        // An epoch's decay is spread over the feature's occurrences, and the bias has none. The whole
                        // gradient is divided by the feature's value, a factor that AdaGrad would cancel.
                        let decay =
                            if position == 0 { 0.0 } else { WEIGHT_DECAY / (counts[feature] * value) };
                        let grad = logit_grad + decay * model.weights[feature];
                        model.weights[feature] -= adagrad[feature].step(RATE, grad);
                    }
                }
            }
        }
        model
    }

    /// For each token, the probability that it is evidence, by its word alone.
    fn priors(&self, bag: &TokenBag) -> Vec<f64> {
        let logit = |&word: &u32| {
            let features = self.index.features_of(word).iter();
            PRIOR_LOGIT + features.map(|&(feature, value)| value * self.weights[feature]).sum::<f64>()
        };
        bag.words.iter().map(logit).map(|logit| sigmoid(logit.clamp(-25.0, 25.0))).collect()
    }

    /// For each token, the probability that it is evidence, given all that is known of `bag`.
    pub(super) fn posteriors(&self, bag: &TokenBag) -> Vec<f64> {
        bag.posteriors(&self.priors(bag))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The negative log-likelihood, by a sum over every set of tokens that could be the evidence.
    fn enumerated_loss(bag: &TokenBag, logits: &[f64]) -> f64 {
        let has = |set: u32, token: usize| set >> token & 1 == 1;
        let fits = |&set: &u32| {
            let mut tokens = bag.labels.iter().enumerate().map(|(token, label)| (has(set, token), label));
            tokens.clone().all(|(is_in, label)| label.is_none_or(|label| label == is_in))
                && (!bag.needs_evidence || tokens.any(|(is_in, label)| is_in && label.is_none()))
        };
        let probability = |set: u32| {
            let of_token =
                |(token, &logit): (usize, &f64)| sigmoid(if has(set, token) { logit } else { -logit });
            logits.iter().enumerate().map(of_token).product::<f64>()
        };
        -(0..1 << logits.len()).filter(fits).map(probability).sum::<f64>().ln()
    }

    #[test]
    fn the_gradient_equals_finite_differences_of_the_enumerated_loss() {
        let logits = [0.3, -2.0, 1.1, -0.7, -4.0];
        for needs_evidence in [false, true] {
            let labels = vec![None, Some(false), None, Some(true), None];
            let bag = TokenBag { words: &[], labels, needs_evidence };
            for (token, grad) in bag.gradient(&logits.map(sigmoid)).into_iter().enumerate() {
                let [above, below] = [1e-5, -1e-5].map(|step| {
                    let mut moved = logits;
                    moved[token] += step;
                    enumerated_loss(&bag, &moved)
                });
                assert!(((above - below) / 2e-5 - grad).abs() < 1e-7, "token {token}");
            }
        }
    }
}
