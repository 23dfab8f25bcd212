//! Fits the first stage: once, or with unlabelled text as teachers and then as their students.

use super::held_out::HeldOutSet;
use super::new_types::bias_new_types;
use super::self_training::pseudo_label;
use super::trainer::{Predictions, Trainer};
use crate::Result;
use crate::settings::{Coupling, Tune};
use crate::train::data::{Dataset, Example, Split};
use crate::train::fit::{FirstStageTask, FitContext, FoldModels, NetworkPlan};

/// A sparse student that trains for longer only learns its teacher's mistakes better.
const STUDENT_EPOCHS: usize = 3;

pub(crate) struct FirstStage {
    pub(super) models: FoldModels,
    /// How many folds are held out for scoring. See [`HeldOutSet::new`].
    pub(super) scored_folds: usize,
    /// For the held-out sentences.
    pub(super) predictions: Predictions,
}

/// Uses up the unlabelled examples of `data`. Tells the monitor of the work of the stacked stages too, so that progress
/// does not fall back when those start.
pub(crate) fn fit_first_stage(trainer: Trainer, data: &mut Dataset) -> Result<FirstStage> {
    let mut unlabelled = std::mem::take(&mut data.unlabelled);
    let monitor = trainer.job.monitor;
    let context = trainer.context(data);
    let scored_folds = HeldOutSet::folds_to_score(trainer, data);
    let stacked_heads = data.plan.stacked_heads.len();

    let plan = |setup| {
        NetworkPlan::new(setup, FitContext { pseudo_labelled: &unlabelled, ..context }, data.dev_examples())
    };
    let networks = trainer.networks.map(plan).transpose()?;
    let task = FirstStageTask {
        coupling: trainer.job.config.coupling.of_crf(),
        // A stacked stage needs a prediction for every training example, and scoring needs only enough of them.
        folds: if stacked_heads > 0 { data.plan.cv_fold_count() } else { scored_folds },
        networks: networks.as_ref(),
        network_folds: scored_folds,
    };
    monitor.plan(task.work(context));
    for split in Split::with_folds(scored_folds) {
        monitor.plan(context.sparse_epochs.saturating_mul(context.tokens(split) * stacked_heads));
    }
    let mut models = match unlabelled.is_empty() {
        true => task.fit(context)?,
        false => self_train(trainer, task, context, &mut unlabelled)?,
    };
    drop(unlabelled);

    // The folds of a training that was stopped are not as good as its model, so they must not score it.
    let scored_folds = if monitor.is_stopped() { 0 } else { scored_folds };
    let held_out = HeldOutSet::new(trainer, data, scored_folds);
    bias_new_types(trainer, &data.train, &held_out, &mut models)?;
    let predictions = trainer.predict_by_split(&models, &held_out.examples)?;
    Ok(FirstStage { models, scored_folds, predictions })
}

/// Each split that is scored has a teacher, whose student takes its place. No student then learns from a teacher who
/// saw its held-out sentences. If training is stopped before the students are done, the teachers stay.
fn self_train(
    trainer: Trainer,
    task: FirstStageTask,
    context: FitContext,
    unlabelled: &mut [Example],
) -> Result<FoldModels> {
    let monitor = context.monitor;
    let scored_folds = task.network_folds;
    let student_task = FirstStageTask { folds: scored_folds, ..task };
    let student_context = FitContext { sparse_epochs: context.sparse_epochs.min(STUDENT_EPOCHS), ..context };
    monitor.plan(student_task.work(FitContext { pseudo_labelled: unlabelled, ..student_context }));
    let joint_task = has_joint_teachers(trainer)
        .then_some(FirstStageTask { coupling: tagloom_crf::Coupling::Joint, ..student_task });
    monitor.plan(joint_task.map_or(0, |task| task.work(context)));

    let mut models = task.fit(context)?;
    let joint = joint_task.filter(|_| !monitor.is_stopped()).map(|task| task.fit(context)).transpose()?;
    if monitor.is_stopped() {
        return Ok(models);
    }
    pseudo_label(trainer, joint.as_ref().unwrap_or(&models), scored_folds, unlabelled)?;
    let students = student_task.fit(FitContext { pseudo_labelled: unlabelled, ..student_context })?;
    if !monitor.is_stopped() {
        models.all = students.all;
        models.without_fold.splice(..scored_folds, students.without_fold);
    }
    Ok(models)
}

/// The layers of a `joint` teacher agree with each other, and its student learns that. Only on a frozen encoder is
/// such a teacher cheap enough to be worth it.
fn has_joint_teachers(trainer: Trainer) -> bool {
    let config = &trainer.job.config;
    config.tuning() == Some(Tune::Frozen)
        && config.coupling == Coupling::Auto
        && trainer.heads.len() > 1
        && trainer.warm_start.is_none()
}
