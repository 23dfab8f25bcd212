//! What held-out sentences say of one head: where to cut its spans, how far to trust it, and whether it beats another.

mod comparison;
mod curves;
mod threshold;
mod trial;

pub(super) use curves::curves;
use tagloom_corpus::Counts;
pub(super) use threshold::{MAX_THRESHOLD, best_threshold, maximise_expected_f1};
pub(super) use trial::Trial;

use crate::decode::{Calibration, Platt};
use crate::labels::Head;

/// One candidate for a head, calibrated and scored on held-out sentences.
pub(super) struct Assessment {
    pub(super) calibration: Calibration,
    /// For each sentence.
    counts: Vec<Counts>,
}

impl Assessment {
    /// At the threshold that suits `trials` best.
    pub(super) fn new(head: &Head, trials: &[Trial]) -> Self {
        Self::at(threshold::for_head(head, trials), head, trials)
    }

    pub(super) fn at(threshold: f64, head: &Head, trials: &[Trial]) -> Self {
        let mut calibration = Calibration { threshold, ..Calibration::default() };
        if let Some(bioes) = head.spans() {
            let outcomes = trials.iter().flat_map(|trial| trial.span_outcomes(bioes, threshold, |_| true));
            calibration.spans = Platt::fit(&Vec::from_iter(outcomes));
        }
        let outcomes = trials.iter().flat_map(|trial| trial.token_outcomes(head, threshold));
        calibration.tokens = Platt::fit(&Vec::from_iter(outcomes));
        Self { calibration, counts: trials.iter().map(|trial| trial.counts(head, threshold)).collect() }
    }

    pub(super) fn total(&self) -> Counts {
        self.counts.iter().copied().sum()
    }

    /// How many gold labels the held-out sentences have.
    pub(super) fn support(&self) -> usize {
        self.total().gold
    }

    /// `None` if the held-out sentences have no label of this head.
    pub(super) fn f1(&self) -> Option<f64> {
        (self.support() > 0).then(|| self.total().f1())
    }

    /// Whether its F1 is above that of `other`, on the same sentences, by more than half a standard error.
    pub(super) fn clearly_beats(&self, other: &Self) -> bool {
        comparison::clearly_beats(&self.counts, &other.counts)
    }

    /// The same, by more than so many `standard_errors`.
    pub(super) fn beats_by(&self, standard_errors: f64, other: &Self) -> bool {
        comparison::beats_by(standard_errors, &self.counts, &other.counts)
    }
}
