//! Sets each head's threshold and confidence, from held-out sentences or from the parent model.

use std::borrow::Cow;

use indexmap::IndexMap;
use tagloom_crf::Allowed;

use super::assessment::{Assessment, curves};
use super::class_sets::calibrate_set;
use super::held_out::HeldOutSet;
use super::score::score;
use super::stacking::{Choice, ChosenStages};
use super::trainer::{Predictions, Trainer};
use crate::Result;
use crate::decode::{Calibration, ClassWeights, Curve};
use crate::labels::{SentenceLayer, by_shown_layer, sentence_layers};
use crate::model::{HeldOut, Stage};
use crate::train::data::Dataset;

/// A head keeps the calibration that it has in the parent model, unless this many of its labels are held out.
const ENOUGH_TO_RECALIBRATE: usize = 200;
/// Rei and Søgaard cut attention here, and do not tune it.
const ATTENTION_THRESHOLD: f64 = 0.5;

pub(crate) struct Calibrated {
    pub(crate) first: Stage,
    pub(crate) stages: ChosenStages,
    /// For each head.
    pub(crate) calibrations: Vec<Calibration>,
    /// `None` if no sentence was held out.
    pub(crate) held_out: Option<HeldOut>,
    /// For each layer with enough held-out labels.
    pub(crate) curves: IndexMap<String, Curve>,
}

pub(crate) fn calibrate(trainer: Trainer, data: &Dataset, choice: Choice) -> Result<Calibrated> {
    let Choice { stages, scored_folds, first, predictions, mut assessments } = choice;
    let held_out = HeldOutSet::new(trainer, data, scored_folds);
    for layers in by_shown_layer(trainer.heads) {
        match layers[0].indicator() {
            Some(_) => calibrate_set(&held_out, &layers, &predictions, &mut assessments),
            None => {
                assess_sentence_layer(trainer, &held_out, &layers[0], predictions.clone(), &mut assessments)
            }
        }
    }
    let of_head = |(head, assessment): (usize, &Assessment)| {
        inherited_calibration(trainer, &held_out, head, assessment).unwrap_or(assessment.calibration)
    };
    let calibrations = Vec::from_iter(assessments.iter().enumerate().map(of_head));
    let curves = held_out_curves(trainer, &held_out, &calibrations, &predictions);
    let held_out = score(trainer.heads, &calibrations, &held_out, predictions, trainer.job.scores_labels)?;
    Ok(Calibrated { first: first.all, stages, calibrations, held_out, curves })
}

/// The curves of the marginals that tagging will cut, which are those that the classes have revised.
fn held_out_curves(
    trainer: Trainer,
    held_out: &HeldOutSet,
    calibrations: &[Calibration],
    predictions: &Predictions,
) -> IndexMap<String, Curve> {
    let mut predictions = Cow::Borrowed(predictions);
    for layer in sentence_layers(trainer.heads) {
        let weights = calibrations[layer.head].class_weights;
        predictions
            .to_mut()
            .iter_mut()
            .for_each(|marginals| layer.decode_class(marginals, weights, &Allowed::default()));
    }
    curves(trainer.heads, calibrations, |head| held_out.trials(head, &predictions, head))
}

/// Fits the weights that decide the classes of `layer`. A class revises its evidence, so its heads are then assessed
/// again, on the marginals that tagging will cut.
fn assess_sentence_layer(
    trainer: Trainer,
    held_out: &HeldOutSet,
    layer: &SentenceLayer,
    mut predictions: Predictions,
    assessments: &mut [Assessment],
) {
    let unknown = Allowed::default();
    let answers =
        Vec::from_iter(held_out.gold(layer.head).zip(&predictions).filter_map(|(gold, marginals)| {
            Some((layer.class_terms(marginals, &unknown)?, *gold.at(0).first()? as usize))
        }));
    let of_parent = trainer.job.parent.and_then(|parent| parent.calibrations.get(layer.head)?.class_weights);
    let weights = of_parent
        .filter(|_| answers.len() < ENOUGH_TO_RECALIBRATE)
        .or_else(|| (!answers.is_empty()).then(|| ClassWeights::fit(&answers)));

    predictions.iter_mut().for_each(|marginals| layer.decode_class(marginals, weights, &unknown));
    for head in layer.evidence_heads.clone().chain([layer.head]) {
        let trials = held_out.trials(head, &predictions, head);
        assessments[head] = match layer.classifier().is_crf() {
            true => Assessment::new(&trainer.heads[head], &trials),
            false => Assessment::at(ATTENTION_THRESHOLD, &trainer.heads[head], &trials),
        };
    }
    assessments[layer.head].calibration.class_weights = weights;
}

/// The parent model's calibration of `head`, if it has one and the held-out sentences cannot do better: they have too
/// few labels, or were not annotated for all of its types.
fn inherited_calibration(
    trainer: Trainer,
    held_out: &HeldOutSet,
    head: usize,
    assessment: &Assessment,
) -> Option<Calibration> {
    let layer = &trainer.heads[head].layer;
    let parent = trainer.job.parent.filter(|parent| parent.report.is_calibrated(layer))?;
    let has_open_types = held_out.examples.iter().any(|(example, _)| {
        trainer.heads[head]
            .labels
            .iter()
            .any(|label| held_out.coverage.is_open(&example.record, layer, label))
    });
    parent
        .calibrations
        .get(head)
        .copied()
        .filter(|_| assessment.support() < ENOUGH_TO_RECALIBRATE || has_open_types)
}
