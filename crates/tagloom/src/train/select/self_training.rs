//! Learning from unlabelled text: a model's surest answers there become the targets of its student.

use rayon::prelude::*;
use tagloom_crf::{Allowed, Bioes};

use super::trainer::Trainer;
use crate::Result;
use crate::decode::{Calibration, Marginals};
use crate::encoders::first_error;
use crate::labels::Head;
use crate::train::data::{Example, Split, Targets};
use crate::train::fit::FoldModels;

/// The least probability at which a teacher's tag becomes a target, and that for the tokens of a span.
const SURE: f64 = 0.8;
const SURE_IN_SPAN: f64 = 0.5;
/// How many examples' marginals are in memory at once.
const BATCH: usize = 4096;

/// Gives each of `unlabelled` the surest answers of the `teachers` of all the data and of the first so many `folds`.
pub(super) fn pseudo_label(
    trainer: Trainer,
    teachers: &FoldModels,
    folds: usize,
    unlabelled: &mut [Example],
) -> Result<()> {
    set_targets(trainer, teachers, folds, unlabelled, |_, _, predicted| {
        Ok(trainer.heads.iter().zip(predicted).map(|(head, marginals)| surest(head, marginals)).collect())
    })
}

/// Gives each of `examples` its targets for all the data and for the first so many `folds`. `targets_of` makes them from a
/// split, the example, and what the one of `teachers` for that split predicts for each head.
pub(super) fn set_targets(
    trainer: Trainer,
    teachers: &FoldModels,
    folds: usize,
    examples: &mut [Example],
    targets_of: impl Fn(Split, &Example, &[Marginals]) -> Result<Vec<Allowed>> + Sync,
) -> Result<()> {
    for batch in examples.chunks_mut(BATCH) {
        let mut by_example = vec![Vec::new(); batch.len()];
        for split in Split::with_folds(folds) {
            let predictions = trainer.predict(teachers.get(split), &Vec::from_iter(&*batch))?;
            let predicted = batch.par_iter().zip(&predictions);
            let targets =
                first_error(predicted.map(|(example, predicted)| targets_of(split, example, predicted)))?;
            by_example.iter_mut().zip(targets).for_each(|(by_split, targets)| by_split.push(targets));
        }
        for (example, by_split) in batch.iter_mut().zip(by_example) {
            example.targets = Targets::PerSplit(by_split);
        }
    }
    Ok(())
}

/// The states that `marginals` are sure enough of. The other tokens are left unknown.
pub(super) fn surest(head: &Head, marginals: &Marginals) -> Allowed {
    let mut allowed = Allowed::default();
    for (state, probability) in marginals.decode(head, Calibration::default().threshold) {
        let least = if head.is_span() && state != Bioes::OUTSIDE { SURE_IN_SPAN } else { SURE };
        allowed.push((probability >= least).then_some(state));
    }
    allowed
}
