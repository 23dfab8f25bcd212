//! How likely each word by itself is to be evidence for one class, learnt from sentences that have some or none.
//!
//! A sentence is of the class if any of its tokens is evidence, and each token is so independently. Each class has
//! a model of its own: in one distribution over all classes, a full stop could take the credit for every sentence.

use indexmap::{IndexMap, IndexSet};

use crate::encoders::sparse::normalise;

/// The logit of a word about which nothing is known.
const PRIOR: f64 = -5.0;
/// AdaGrad's rate, and the sum of squares that it starts from.
const RATE: f64 = 0.7;
const INITIAL_SQUARES: f64 = 0.1;
/// How hard a weight is drawn to zero in each epoch, so that a word seen once cannot explain its sentence.
const DECAY: f64 = 0.1;
/// A small corpus gets more epochs, for about this many sentences in all.
const STEPS: usize = 50_000;
/// Only this many characters of a word make features.
const SPELT: usize = 32;

/// Numbers words and their features.
#[derive(Default)]
pub(super) struct Words {
    /// Each word's features with their values. The first is the bias.
    words: IndexMap<String, Vec<(usize, f64)>>,
    features: IndexSet<(&'static str, String)>,
}

impl Words {
    pub(super) fn number(&mut self, token: &str) -> u32 {
        let entry = self.words.entry(normalise(token));
        let index = entry.index() as u32;
        entry.or_insert_with_key(|word| {
            let letters: Vec<char> = word.chars().take(SPELT).collect();
            let prefixes = (4..=7).filter_map(|size| Some(("prefix", letters.get(..size)?, 0.4)));
            let suffixes = (2..=4)
                .filter_map(|size| Some(("suffix", &letters[letters.len().checked_sub(size)?..], 0.1)));
            let pieces = (4..=5).flat_map(|size| letters.windows(size)).map(|piece| ("piece", piece, 0.1));
            let all =
                [("bias", &[][..], 1.0), ("word", &letters, 1.0)].into_iter().chain(prefixes).chain(suffixes);
            let number = |(kind, text, value): (_, &[char], f64)| {
                (self.features.insert_full((kind, text.iter().collect())).0, value)
            };
            all.chain(pieces).map(number).collect()
        });
        index
    }
}

/// What is known of a sentence, for one class.
pub(super) struct Bag<'a> {
    /// Each token's number among the [`Words`], and whether it is evidence.
    pub(super) words: &'a [u32],
    pub(super) truths: Vec<Option<bool>>,
    /// Whether one of the unknown tokens is.
    pub(super) has_some: bool,
}

pub(super) struct WordModel<'a> {
    words: &'a Words,
    weights: Vec<f64>,
}

impl<'a> WordModel<'a> {
    pub(super) fn train(words: &'a Words, mut lessons: Vec<&Bag>, seed: u64) -> Self {
        let size = words.features.len();
        let (mut model, mut random) =
            (Self { words, weights: vec![0.0; size] }, fastrand::Rng::with_seed(seed));
        let (mut squares, mut counts) = (vec![INITIAL_SQUARES; size], vec![0.0; size]);
        for &word in lessons.iter().flat_map(|lesson| lesson.words) {
            words.words[word as usize].iter().for_each(|&(feature, _)| counts[feature] += 1.0);
        }
        for _ in 0..(STEPS / lessons.len().max(1)).clamp(8, 30) {
            random.shuffle(&mut lessons);
            for lesson in &lessons {
                for (&word, slope) in lesson.words.iter().zip(lesson.slopes(&model.chances(lesson))) {
                    for (index, &(feature, value)) in words.words[word as usize].iter().enumerate() {
                        let decay = if index == 0 { 0.0 } else { DECAY / (counts[feature] * value) };
                        let slope = slope + decay * model.weights[feature];
                        squares[feature] += slope * slope;
                        model.weights[feature] -= RATE * slope / squares[feature].sqrt();
                    }
                }
            }
        }
        model
    }

    fn chances(&self, lesson: &Bag) -> Vec<f64> {
        let logit = |&word: &u32| {
            let features = self.words.words[word as usize].iter();
            PRIOR + features.map(|&(feature, value)| value * self.weights[feature]).sum::<f64>()
        };
        lesson.words.iter().map(logit).map(|logit| crate::decode::sigmoid(logit.clamp(-25.0, 25.0))).collect()
    }

    /// For each token, the probability that it is evidence, given all that `lesson` says.
    pub(super) fn posteriors(&self, lesson: &Bag) -> Vec<f64> {
        lesson.posteriors(&self.chances(lesson))
    }
}

impl Bag<'_> {
    fn posteriors(&self, chances: &[f64]) -> Vec<f64> {
        let unknown = chances.iter().zip(&self.truths).filter(|(_, truth)| truth.is_none());
        let any = if self.has_some {
            -unknown.map(|(chance, _)| (-chance).ln_1p()).sum::<f64>().exp_m1()
        } else {
            1.0
        };
        chances
            .iter()
            .zip(&self.truths)
            .map(|(chance, truth)| truth.map_or(chance / any, f64::from))
            .collect()
    }

    /// The gradient of its negative log-likelihood, by each token's logit.
    fn slopes(&self, chances: &[f64]) -> Vec<f64> {
        chances.iter().zip(self.posteriors(chances)).map(|(chance, posterior)| chance - posterior).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::sigmoid;

    /// By a sum over every set of tokens.
    fn loss(lesson: &Bag, logits: &[f64]) -> f64 {
        let fits = |set: &u32| {
            let truths =
                lesson.truths.iter().enumerate().map(|(token, truth)| (set >> token & 1 == 1, truth));
            truths.clone().all(|(is_in, truth)| truth.is_none_or(|truth| truth == is_in))
                && (!lesson.has_some || truths.into_iter().any(|(is_in, truth)| is_in && truth.is_none()))
        };
        let chance = |set: u32| {
            let each = logits
                .iter()
                .enumerate()
                .map(|(token, &own)| sigmoid(if set >> token & 1 == 1 { own } else { -own }));
            each.product::<f64>()
        };
        -(0..1 << logits.len()).filter(fits).map(chance).sum::<f64>().ln()
    }

    #[test]
    fn the_gradient_equals_finite_differences_of_the_enumerated_loss() {
        let logits = [0.3, -2.0, 1.1, -0.7, -4.0];
        for has_some in [false, true] {
            let lesson =
                Bag { words: &[], truths: vec![None, Some(false), None, Some(true), None], has_some };
            for (token, slope) in lesson.slopes(&logits.map(sigmoid)).into_iter().enumerate() {
                let [above, below] = [1e-5, -1e-5].map(|step| {
                    let mut moved = logits;
                    moved[token] += step;
                    loss(&lesson, &moved)
                });
                assert!(((above - below) / 2e-5 - slope).abs() < 1e-7, "token {token}");
            }
        }
    }
}
