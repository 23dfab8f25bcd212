//! The counts that precision, recall and F-scores are made of.

/// Spans, tags or classes: how many the gold has, how many were predicted, and how many are in both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
        ratio(2 * self.correct, self.labels())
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

    /// The labels of the gold and of the predictions together, which an F1 is a share of.
    pub fn labels(self) -> usize {
        self.gold + self.predicted
    }

    /// The gold labels that were missed, and the predictions that are wrong.
    pub fn errors(self) -> usize {
        self.labels() - 2 * self.correct
    }

    /// How many more of its labels are correct than would be at the F1 of the `whole` that it is part of. The
    /// derivative of that F1 by the weight of this part is `2 · surplus / whole.labels()`.
    pub fn surplus(self, whole: Self) -> f64 {
        self.correct as f64 - whole.f1() * self.labels() as f64 / 2.0
    }
}

impl std::ops::Mul<usize> for Counts {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        Self { gold: self.gold * times, predicted: self.predicted * times, correct: self.correct * times }
    }
}

impl std::ops::Add for Counts {
    type Output = Self;

    #[inline]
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
