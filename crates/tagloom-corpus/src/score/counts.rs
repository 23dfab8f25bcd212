//! The counts that precision, recall and F-scores are made of.

use serde_json::{Value, json};

/// Spans, tags or classes: how many the gold has, how many were predicted, and how many are in both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub gold: usize,
    pub predicted: usize,
    pub correct: usize,
}

/// 0 if there is no whole.
pub(super) fn ratio(part: usize, whole: usize) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

impl Counts {
    pub fn precision(self) -> f64 {
        ratio(self.correct, self.predicted)
    }

    pub fn recall(self) -> f64 {
        ratio(self.correct, self.gold)
    }

    pub fn f1(self) -> f64 {
        ratio(2 * self.correct, self.gold + self.predicted)
    }

    /// F0.5, in which precision counts for more than recall.
    pub fn f05(self) -> f64 {
        ratio(5 * self.correct, self.gold + 4 * self.predicted)
    }

    /// The counts of one yes-or-no decision.
    pub fn of(is_gold: bool, is_predicted: bool) -> Self {
        Self {
            gold: is_gold.into(),
            predicted: is_predicted.into(),
            correct: (is_gold && is_predicted).into(),
        }
    }

    pub(super) fn to_json(self) -> Value {
        json!({
            "precision": self.precision(),
            "recall": self.recall(),
            "f1": self.f1(),
            "f05": self.f05(),
            "support": self.gold,
            "predicted": self.predicted,
            "correct": self.correct,
        })
    }
}

impl std::ops::Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            gold: self.gold + other.gold,
            predicted: self.predicted + other.predicted,
            correct: self.correct + other.correct,
        }
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |total, counts| total + counts)
    }
}
