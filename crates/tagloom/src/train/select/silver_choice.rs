//! Keeps the students of silver labels only where held-out gold does not speak against them.

use indexmap::IndexMap;
use tagloom_corpus::Counts;
use tagloom_crf::Coupling;

use super::assessment::Assessment;
use super::held_out::HeldOutSet;
use super::trainer::Trainer;
use crate::Result;
use crate::labels::{by_layer, sentence_layer_of};
use crate::model::{SilverGain, Stage};
use crate::train::data::Dataset;
use crate::train::fit::FoldModels;

/// Sources that teach anything at all mostly help, so the gold alone must lead by this many standard errors, on at least
/// this many labels.
const MARGIN: f64 = 1.5;
const FEWEST_LABELS: usize = 20;

/// Puts `students` in the place of the `models` of the gold alone, for the heads that the sources have `taught` and do
/// not harm. Returns what that gained in each layer that has held-out labels, and whether any student was kept.
pub(super) fn choose(
    trainer: Trainer,
    data: &Dataset,
    held_out: &HeldOutSet,
    models: &mut FoldModels,
    students: Option<FoldModels>,
    taught: &[bool],
) -> Result<(IndexMap<String, SilverGain>, bool)> {
    let Trainer { job, heads, .. } = trainer;
    let assess = |models: &FoldModels| -> Result<Vec<Assessment>> {
        let predictions = trainer.predict_by_split(models, &held_out.examples)?;
        let of_head = |head: usize| Assessment::new(&heads[head], &held_out.trials(head, &predictions, head));
        Ok((0..heads.len()).map(of_head).collect())
    };
    let before = assess(models)?;
    let mut is_kept = vec![false; heads.len()];
    if let Some(students) = students {
        let after = assess(&students)?;
        let self_trains = !job.config.unlabelled.is_empty();
        let is_harmed = |head: usize| {
            before[head].support() >= FEWEST_LABELS
                && !data.has_open_types(&heads[head])
                && before[head].beats_by(MARGIN, &after[head])
        };
        let gains = |head: usize| (taught[head] || self_trains) && !is_harmed(head);
        // A class and its evidence are decoded together, so they come from one model.
        let gains_with_ties = |head: usize| match sentence_layer_of(heads, head) {
            Some(layer) => layer.evidence_heads.clone().chain([layer.head]).any(gains),
            None => gains(head),
        };
        is_kept = (0..heads.len()).map(gains_with_ties).collect();
        if !are_separable(&students.all) && is_kept.contains(&true) {
            is_kept.fill(true);
        }
        for (stage, student) in models.iter_mut().zip([students.all].into_iter().chain(students.without_fold))
        {
            take_heads(stage, student, &is_kept);
        }
    }
    let after = assess(models)?;

    let mut gains = IndexMap::new();
    let mut first = 0;
    for layer_heads in by_layer(heads) {
        let shown = first..first + if layer_heads[0].is_class() { 1 } else { layer_heads.len() };
        first += layer_heads.len();
        let total = |of: &[Assessment]| of[shown.clone()].iter().map(Assessment::total).sum::<Counts>();
        let has_source = job.sources.iter().any(|source| source.is_labelled_in(&layer_heads[0].layer));
        if has_source && total(&before).gold > 0 {
            let used = shown.clone().any(|head| taught[head] && is_kept[head]);
            let gain = SilverGain { gold_alone: total(&before).f1(), with_sources: total(&after).f1(), used };
            gains.insert(layer_heads[0].layer.to_string(), gain);
        }
    }
    Ok((gains, is_kept.contains(&true)))
}

/// Whether each head of `stage` has weights of its own and no others.
fn are_separable(stage: &Stage) -> bool {
    stage.encoder.neural.is_none() && stage.crf.coupling() == Coupling::Independent
}

/// Gives `stage` the heads of `student` that `are_taken`. Unless they are separable, that must be all or none.
fn take_heads(stage: &mut Stage, student: Stage, are_taken: &[bool]) {
    if !are_taken.contains(&false) {
        *stage = student;
        return;
    }
    for (head, weights) in student.encoder.sparse.into_iter().enumerate().filter(|(head, _)| are_taken[*head])
    {
        stage.encoder.sparse[head] = weights;
        stage.crf.set_transitions(head, student.crf.transitions()[head].scores().to_vec());
    }
}
