//! Weighs the two opinions of a sentence's class: that of its evidence, and that of the class's own scores.
//!
//! One word makes a hedge, so there the evidence knows best. A review's words pull both ways, and their sum is the
//! better guide. Held-out sentences decide, by their classes alone.

use serde::{Deserialize, Serialize};

/// Neither opinion counts as surer than this.
const LEAST_PROBABILITY: f64 = 1e-6;
/// How hard each weight is drawn to its default.
const PRIOR: f64 = 4.0;

/// For each class, the log of its probability by the evidence and by its own scores, and whether it is not neutral.
/// `None` is a class that cannot be.
pub(crate) struct ClassTerms(Vec<Option<[f64; 3]>>);

impl ClassTerms {
    pub(super) fn new(
        evidence: &[f64],
        own: &[f64],
        neutral: Option<usize>,
        is_open: impl Fn(usize) -> bool,
    ) -> Self {
        let has_witness = (0..own.len()).any(|class| is_open(class) && evidence[class] > 0.0);
        let of_class = |class: usize| {
            let [by_evidence, by_own] = [evidence, own].map(|all| all[class].max(LEAST_PROBABILITY).ln());
            let terms = [by_evidence, by_own, f64::from(Some(class) != neutral)];
            (is_open(class) && (evidence[class] > 0.0 || !has_witness)).then_some(terms)
        };
        Self((0..own.len()).map(of_class).collect())
    }
}

/// A weight for each of the three terms of [`ClassTerms`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClassWeights([f64; 3]);

impl Default for ClassWeights {
    fn default() -> Self {
        Self([0.5, 0.4, 0.0])
    }
}

impl ClassWeights {
    pub(crate) fn is_sound(self) -> bool {
        self.0.iter().all(|weight| weight.abs() < 1e4)
    }

    /// The probability of each class.
    pub(super) fn apply(self, opinions: &ClassTerms) -> Vec<f64> {
        let score =
            |terms: [f64; 3]| terms.iter().zip(self.0).map(|(term, weight)| term * weight).sum::<f64>();
        let best = opinions.0.iter().flatten().copied().map(score).fold(f64::NEG_INFINITY, f64::max);
        let weights =
            Vec::from_iter(opinions.0.iter().map(|own| own.map_or(0.0, |own| (score(own) - best).exp())));
        let total: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / total).collect()
    }

    /// The likeliest weights, given each sentence's right class. Newton's method, on one weight at a time.
    pub(crate) fn fit(answers: &[(ClassTerms, usize)]) -> Self {
        let mut fitted = Self::default();
        for term in (0..3).cycle().take(90) {
            let (mut slope, mut curvature) = (PRIOR * (fitted.0[term] - Self::default().0[term]), PRIOR);
            for (opinions, class) in answers {
                let Some(right) = opinions.0[*class] else { continue };
                let (mut mean, mut square) = (0.0, 0.0);
                for (terms, probability) in opinions.0.iter().zip(fitted.apply(opinions)) {
                    let value = terms.map_or(0.0, |terms| terms[term]);
                    (mean, square) = (mean + probability * value, square + probability * value * value);
                }
                (slope, curvature) = (slope + mean - right[term], curvature + square - mean * mean);
            }
            let least = if term < 2 { 0.0 } else { f64::NEG_INFINITY };
            fitted.0[term] = (fitted.0[term] - (slope / curvature).clamp(-0.3, 0.3)).max(least);
        }
        fitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fitting_recovers_the_weights_that_made_the_answers() {
        let (truth, mut random) = (ClassWeights([1.2, 0.2, -0.5]), fastrand::Rng::with_seed(1));
        let answer = |_| {
            let [evidence, own] = [(); 2].map(|()| random.f64()).map(|chance| [chance, 1.0 - chance]);
            let opinions = ClassTerms::new(&evidence, &own, Some(0), |_| true);
            let class = usize::from(random.f64() > truth.apply(&opinions)[0]);
            (opinions, class)
        };
        let fitted = ClassWeights::fit(&Vec::from_iter((0..8000).map(answer)));
        assert!(fitted.0.iter().zip(truth.0).all(|(a, b)| (a - b).abs() < 0.08), "{fitted:?}");
    }
}
