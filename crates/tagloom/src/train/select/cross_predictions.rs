//! What models that have not seen them predict for the training examples.

use super::calibrate::calibrate;
use super::first_stage::FirstStage;
use super::held_out::HeldOutSet;
use super::stacking::choose_stages;
use super::trainer::Trainer;
use crate::Result;
use crate::decode::{Calibration, Marginals};
use crate::train::data::{Dataset, Example};

pub(crate) struct CrossPrediction<'a> {
    pub(crate) example: &'a Example<'a>,
    /// For each head.
    pub(crate) marginals: Vec<Marginals>,
}

/// One for each example that was held out from the `first` stage, and each head's calibration on those.
pub(crate) fn cross_predictions<'a>(
    trainer: Trainer<'a>,
    data: &'a Dataset,
    first: FirstStage,
) -> Result<(Vec<CrossPrediction<'a>>, Vec<Calibration>)> {
    let held_out = HeldOutSet::new(trainer, data, first.scored_folds);
    let paired = held_out.examples.into_iter().zip(first.predictions.clone());
    let predictions =
        paired.map(|((example, _), marginals)| CrossPrediction { example, marginals }).collect();
    let calibrated = calibrate(trainer, data, choose_stages(trainer, data, first, Vec::new())?)?;
    Ok((predictions, calibrated.calibrations))
}
