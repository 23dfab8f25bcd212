//! Fits the first stage: once, or with silver or unlabelled text as teachers and then as their students.

use indexmap::IndexMap;

use super::held_out::HeldOutSet;
use super::new_types::bias_new_types;
use super::self_training::pseudo_label;
use super::trainer::{Predictions, Trainer};
use super::{silver_choice, silver_training};
use crate::Result;
use crate::model::SilverGain;
use crate::settings::Coupling;
use crate::train::data::{Dataset, Example, Split, size_of};
use crate::train::fit::{FirstStageTask, FitContext, FoldModels, NetworkPlan};

/// A student's share of the model that self-training leaves, where that can be a mix. It learns its teacher's lean towards
/// common types along with the rest, and the teacher's share holds that in check.
const STUDENT_SHARE: f32 = 0.6;

pub(crate) struct FirstStage {
    pub(super) models: FoldModels,
    /// How many folds are held out for scoring. See [`HeldOutSet::new`].
    pub(super) scored_folds: usize,
    /// For the held-out sentences.
    pub(super) predictions: Predictions,
    /// What sources of silver labels added to each layer.
    pub(crate) silver_gains: IndexMap<String, SilverGain>,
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
    let before_tuning = trainer.networks.and_then(|setup| setup.before_tuning.as_deref());
    let setup = before_tuning.or(trainer.networks);
    let networks = setup.map(plan).transpose()?;
    let tuning = before_tuning.and(trainer.networks).map(plan).transpose()?;
    let has_sources = !trainer.job.sources.is_empty();
    let task = FirstStageTask {
        coupling: trainer.job.config.coupling.of_crf(),
        // A stacked stage needs a prediction for every training example, and scoring needs only enough of them.
        folds: if stacked_heads > 0 { data.plan.cv_fold_count() } else { scored_folds },
        networks: networks.as_ref(),
        network_folds: scored_folds,
    };
    // Sources are judged against a prediction for every gold example, which a frozen encoder can afford to make.
    let all_folds = data.plan.cv_fold_count();
    let gold_task = match has_sources {
        true if setup.is_some_and(|setup| setup.config.trains_shared_weights()) => {
            FirstStageTask { folds: all_folds, ..task }
        }
        true => FirstStageTask { folds: all_folds, network_folds: all_folds, ..task },
        false => task,
    };
    monitor.plan(gold_task.work(context));
    let stacked_epochs = context.shortened_to(data.plan.stacked_epochs).sparse_epochs;
    for split in Split::with_folds(scored_folds) {
        monitor.plan(stacked_epochs.saturating_mul(context.tokens(split) * stacked_heads));
    }
    monitor.plan(tuning.as_ref().map_or(0, |plan| plan.work(with_text(context, &unlabelled), Split::All)));
    let mut silver_gains = IndexMap::new();
    let mut models = if has_sources {
        let mut models = gold_task.fit(context)?;
        let has_students;
        (silver_gains, has_students) = learn_silver(trainer, data, task, &mut models, &mut unlabelled)?;
        unlabelled.retain(|_| has_students);
        models
    } else if unlabelled.is_empty() {
        task.fit(context)?
    } else {
        self_train(trainer, task, context, &mut unlabelled)?
    };
    if let Some(plan) = &tuning {
        monitor.check_trained(monitor.is_stopped())?;
        models.all = plan.tune(with_text(context, &unlabelled), models.all)?;
    }
    drop(unlabelled);

    // The folds of a training that was stopped are not as good as its model, so they must not score it.
    let scored_folds = if monitor.is_stopped() { 0 } else { scored_folds };
    let held_out = HeldOutSet::new(trainer, data, scored_folds);
    bias_new_types(trainer, &data.train, &held_out, &mut models)?;
    let predictions = trainer.predict_by_split(&models, &held_out.examples)?;
    Ok(FirstStage { models, scored_folds, predictions, silver_gains })
}

/// For learning from the gold and from the targets of `text`.
fn with_text<'a>(context: FitContext<'a>, text: &'a [Example]) -> FitContext<'a> {
    let context = FitContext { pseudo_labelled: text, ..context };
    // Where most of an epoch is gold, a student's few epochs would leave that half learnt.
    if size_of(context.train).tokens > size_of(text).tokens { context } else { context.for_student() }
}

/// Replaces the `models` of the gold alone with students of the silver `text`, where that helps. Returns what it gained,
/// and whether any was replaced. If training is stopped before the students are done, the models stay.
fn learn_silver(
    trainer: Trainer,
    data: &Dataset,
    task: FirstStageTask,
    models: &mut FoldModels,
    text: &mut [Example],
) -> Result<(IndexMap<String, SilverGain>, bool)> {
    let monitor = trainer.job.monitor;
    if monitor.is_stopped() {
        return Ok(Default::default());
    }
    let lesson = silver_training::teach(trainer, data, models, task.folds, text)?;
    let mut students = None;
    if lesson.has_targets {
        let context = with_text(trainer.context(data), text);
        monitor.plan(task.work(context));
        students = Some(task.fit(context)?);
    }
    if monitor.is_stopped() {
        return Ok(Default::default());
    }
    silver_choice::choose(
        trainer,
        data,
        &HeldOutSet::new(trainer, data, task.network_folds),
        models,
        students,
        &lesson.taught,
    )
}

/// Each split that is scored has a teacher, whose student joins or replaces it. No student then learns from a teacher who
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
    let student_context = context.for_student();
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
        for (teacher, student) in
            models.iter_mut().zip([students.all].into_iter().chain(students.without_fold))
        {
            *teacher = student.mixed_with(teacher, STUDENT_SHARE)?.unwrap_or(student);
        }
    }
    Ok(models)
}

/// The layers of a `joint` teacher agree with each other, and its student learns that. Only on a pretrained encoder,
/// which is frozen at this point, is such a teacher cheap enough to be worth it.
fn has_joint_teachers(trainer: Trainer) -> bool {
    let config = &trainer.job.config;
    config.tuning().is_some()
        && config.coupling == Coupling::Auto
        && trainer.heads.len() > 1
        && trainer.warm_start.is_none()
}
