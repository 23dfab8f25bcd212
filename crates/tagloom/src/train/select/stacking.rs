//! Stacked generalisation: a second stage for a head, which reads what the first predicted for the other heads.

use super::assessment::Assessment;
use super::first_stage::FirstStage;
use super::held_out::HeldOutSet;
use super::informants::{informants, sample_states};
use super::new_types::bias_new_types;
use super::trainer::{Predictions, Trainer};
use crate::Result;
use crate::encoders::spans::SpanClassifier;
use crate::model::{CouplingTrial, Stage};
use crate::settings::Coupling;
use crate::train::data::{Dataset, Split};
use crate::train::fit::{FoldModels, fit_stacked};

/// How many examples' marginals are in memory at once.
const BATCH: usize = 4096;

/// What a model has after its first stage.
pub(crate) struct ChosenStages {
    pub(crate) stacked: Vec<Stage>,
    /// For each head.
    pub(crate) span_classifiers: Vec<Option<SpanClassifier>>,
    /// For each head, what was tried.
    pub(crate) trials: Vec<Vec<CouplingTrial>>,
    /// Whether training was stopped before all candidates were fitted.
    pub(crate) is_interrupted: bool,
}

pub(crate) struct Choice {
    pub(super) stages: ChosenStages,
    pub(super) scored_folds: usize,
    /// The first stage, of all the data and without each fold.
    pub(super) first: FoldModels,
    /// For the held-out sentences, each head's marginals by the stage that was chosen for it.
    pub(super) predictions: Predictions,
    /// For each head, how good those are.
    pub(super) assessments: Vec<Assessment>,
}

/// The candidates for each head that the plan stacks; none if training has been stopped.
pub(crate) fn fit_stacked_stages(
    trainer: Trainer,
    data: &mut Dataset,
    first: &FirstStage,
) -> Result<Vec<FoldModels>> {
    if data.plan.stacked_heads.is_empty() || trainer.job.monitor.is_stopped() {
        return Ok(Vec::new());
    }
    let states = add_stacked_features(trainer, data, first)?;
    let with_informants = |&head: &usize| {
        let inherited = trainer.job.parent.and_then(|parent| parent.stacked_stage(head));
        (head, informants(head, &states, inherited.map_or(&[], |stage| &stage.encoder.informants)))
    };
    let heads = Vec::from_iter(data.plan.stacked_heads.iter().map(with_informants));
    let context = trainer.context(data).shortened_to(data.plan.stacked_epochs);
    fit_stacked(context, &heads, &first.models, first.scored_folds)
}

/// Gives every example the features of a first stage that has not seen it. A stacked stage then learns from
/// predictions that are as often wrong as those that it will get in tagging. Returns a sample of each head's predicted states.
fn add_stacked_features(trainer: Trainer, data: &mut Dataset, first: &FirstStage) -> Result<Vec<Vec<usize>>> {
    let mut states = None;
    for (batch, folds) in data.train.chunks_mut(BATCH).zip(data.plan.cv_folds().chunks(BATCH)) {
        let with_splits = Vec::from_iter(batch.iter().zip(folds.iter().copied().map(Split::Without)));
        let predictions = trainer.predict_by_split(&first.models, &with_splits)?;
        states.get_or_insert_with(|| sample_states(&predictions, trainer.heads.len()));
        for (example, marginals) in batch.iter_mut().zip(predictions) {
            example.prepared.stacked_features =
                data.featuriser.learn_stacked_features(&example.record.tokens, trainer.heads, &marginals);
        }
    }
    // Where there is a dev set, it is the held-out set, and so is predicted already.
    for (example, marginals) in data.dev.iter_mut().flat_map(|dev| &mut dev.examples).zip(&first.predictions)
    {
        example.prepared.stacked_features =
            data.featuriser.stacked_features(&example.record.tokens, trainer.heads, marginals, |_| true);
    }
    Ok(states.unwrap_or_default())
}

/// Keeps each of the `stacked` candidates that was asked for, is inherited, or clearly beats the first stage.
pub(crate) fn choose_stages(
    trainer: Trainer,
    data: &Dataset,
    first: FirstStage,
    stacked: Vec<FoldModels>,
) -> Result<Choice> {
    let Trainer { job, heads, .. } = trainer;
    let is_interrupted = job.monitor.is_stopped();
    let FirstStage { models, scored_folds, mut predictions, .. } = first;
    let held_out = HeldOutSet::new(trainer, data, scored_folds);
    let assess = |head: usize, predictions: &Predictions, layer: usize| {
        Assessment::new(&heads[head], &held_out.trials(head, predictions, layer))
    };

    let mut assessments = Vec::from_iter((0..heads.len()).map(|head| assess(head, &predictions, head)));
    let coupling =
        if job.config.coupling.tries_stacking() { Coupling::MultiHead } else { job.config.coupling };
    let of_first =
        |assessment: &Assessment| vec![CouplingTrial { coupling, f1: assessment.f1(), chosen: true }];
    let mut trials = Vec::from_iter(assessments.iter().map(of_first));

    let mut kept = Vec::new();
    for mut candidate in stacked.into_iter().filter(|_| !is_interrupted) {
        let head = candidate.all.heads()[0];
        bias_new_types(trainer, &data.train, &held_out, &mut candidate)?;
        let of_candidate = trainer.predict_by_split(&candidate, &held_out.examples)?;
        let assessment = assess(head, &of_candidate, 0);
        let chosen = job.config.coupling == Coupling::Stacked
            || head < job.parent_heads().len()
            || assessment.clearly_beats(&assessments[head]);
        trials[head][0].chosen = !chosen;
        trials[head].push(CouplingTrial { coupling: Coupling::Stacked, f1: assessment.f1(), chosen });
        if chosen {
            assessments[head] = assessment;
            for (of_all_heads, mut of_head) in predictions.iter_mut().zip(of_candidate) {
                of_all_heads[head] = of_head.remove(0);
            }
            kept.push(candidate.all);
        }
    }
    let stages =
        ChosenStages { stacked: kept, span_classifiers: vec![None; heads.len()], trials, is_interrupted };
    Ok(Choice { stages, scored_folds, first: models, predictions, assessments })
}
