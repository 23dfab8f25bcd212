//! Turns a CRF's probabilities into confidence, and into decisions.

use serde::{Deserialize, Serialize};

use super::ClassWeights;

/// Platt scaling: `confidence = sigmoid(slope · logit(probability) + offset)`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Platt {
    slope: f64,
    offset: f64,
}

pub(crate) fn logit(probability: f64) -> f64 {
    let probability = probability.clamp(1e-5, 1.0 - 1e-5);
    (probability / (1.0 - probability)).ln()
}

pub(crate) fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

impl Platt {
    pub(crate) const IDENTITY: Self = Self { slope: 1.0, offset: 0.0 };

    /// Fits answers, each a probability and whether it was right. A prior keeps a few from moving it far.
    pub(crate) fn fit(answers: &[(f64, bool)]) -> Self {
        const SLOPE_PRIOR: f64 = 8.0;
        const OFFSET_PRIOR: f64 = 2.0;
        let answers: Vec<(f64, f64)> =
            answers.iter().map(|&(p, is_right)| (logit(p), f64::from(is_right))).collect();
        let mut fitted = Self::IDENTITY;
        for _ in 0..50 {
            let (mut by_slope, mut by_offset) =
                (SLOPE_PRIOR * (fitted.slope - 1.0), OFFSET_PRIOR * fitted.offset);
            let (mut xx, mut x1, mut ones) = (SLOPE_PRIOR, 0.0, OFFSET_PRIOR);
            for &(x, truth) in &answers {
                let p = sigmoid(fitted.slope * x + fitted.offset);
                by_slope += (p - truth) * x;
                by_offset += p - truth;
                let curvature = p * (1.0 - p);
                (xx, x1, ones) = (xx + curvature * x * x, x1 + curvature * x, ones + curvature);
            }
            // Newton's step, shortened so that it cannot overshoot far.
            let determinant = xx * ones - x1 * x1;
            let step = [
                (ones * by_slope - x1 * by_offset) / determinant,
                (xx * by_offset - x1 * by_slope) / determinant,
            ];
            let length = step[0].hypot(step[1]);
            let scale = (0.3 / length).min(1.0);
            fitted = Self {
                slope: (fitted.slope - scale * step[0]).max(0.05),
                offset: fitted.offset - scale * step[1],
            };
            if length < 1e-6 {
                break;
            }
        }
        fitted
    }

    pub(crate) fn apply(self, probability: f64) -> f64 {
        sigmoid(self.slope * logit(probability) + self.offset)
    }

    /// The probability that is given this `confidence`.
    pub(crate) fn inverse(self, confidence: f64) -> f64 {
        sigmoid((logit(confidence) - self.offset) / self.slope)
    }
}

/// How one head's beliefs become answers.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Calibration {
    /// A span is kept if its probability, before scaling, is above this.
    pub(crate) threshold: f64,
    pub(crate) spans: Platt,
    pub(crate) tokens: Platt,
    /// For a sentence layer whose classes have evidence in the CRF.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "balance")]
    pub(crate) class_weights: Option<ClassWeights>,
}

impl Default for Calibration {
    /// For a model without held-out sentences.
    fn default() -> Self {
        Self { threshold: 0.25, spans: Platt::IDENTITY, tokens: Platt::IDENTITY, class_weights: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fitting_recovers_the_scaling_that_made_the_answers() {
        let (truth, mut random) = (Platt { slope: 0.6, offset: -0.8 }, fastrand::Rng::with_seed(3));
        let answer = |_| {
            let probability = sigmoid(12.0 * random.f64() - 4.0);
            (probability, random.f64() < truth.apply(probability))
        };
        let fitted = Platt::fit(&(0..20_000).map(answer).collect::<Vec<_>>());
        assert!((fitted.slope - 0.6).abs() < 0.03 && (fitted.offset + 0.8).abs() < 0.08, "{fitted:?}");
    }

    #[test]
    fn a_few_answers_move_it_little() {
        assert_eq!(Platt::fit(&[]), Platt::IDENTITY);
        let fitted = Platt::fit(&[(0.7, true), (0.8, true)]);
        assert!((fitted.apply(0.7) - 0.7).abs() < 0.1, "{fitted:?}");
    }
}
