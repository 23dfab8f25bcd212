//! Trains the first pass: once, or with unlabelled text as teachers and then as their students.

use super::data::Example;
use super::network_plan::NetworkPlan;
use super::passes::{Pass, Runs};
use super::selection::Selection;
use super::self_training;
use crate::settings::Tune;
use crate::{Coupling, Result};

impl Selection<'_> {
    /// Also tells the monitor of the work of both passes.
    ///
    /// With `unlabelled` sentences, each run that is scored has a teacher, whose student takes its place. No
    /// student then learns from a teacher who saw its held-out sentences.
    pub(super) fn first_pass(
        &self,
        features: usize,
        mut unlabelled: Vec<Example>,
        folds: usize,
        scored_folds: usize,
    ) -> Result<Pass> {
        let (runs, coupling) = (self.runs(features), self.coupling.of_crf());
        let plan = |setup| {
            NetworkPlan::new(setup, Runs { taught: &unlabelled, ..runs }, self.dev.as_deref(), self.coupling)
        };
        let plan = self.network.as_ref().map(plan).transpose()?;
        let announce = |runs: Runs, folds: usize, stacked: usize| {
            for run in 0..=folds {
                let is_sparse = plan.as_ref().is_none_or(|plan| plan.needs_sparse(run, scored_folds));
                let heads =
                    usize::from(is_sparse) * self.heads.len() + usize::from(run <= scored_folds) * stacked;
                self.monitor.plan(runs.epochs.saturating_mul(runs.tokens(run) * heads));
                plan.iter()
                    .filter(|_| run <= scored_folds)
                    .for_each(|plan| self.monitor.plan(plan.work(runs, run)));
            }
        };
        let train = |runs: Runs, coupling, folds| match &plan {
            Some(plan) => runs.first_pass_with(plan, coupling, folds, scored_folds),
            None => runs.first_pass(coupling, folds),
        };
        announce(runs, folds, self.stacked.len());
        if unlabelled.is_empty() {
            return train(runs, coupling, folds);
        }
        let epochs = self.epochs.min(self_training::SPARSE_EPOCHS);
        announce(Runs { taught: &unlabelled, epochs, ..runs }, scored_folds, 0);
        // A joint teacher's layers agree with each other, which its student learns. On a frozen encoder it is cheap.
        let is_frozen = self.network.as_ref().is_some_and(|setup| setup.tune() == Some(Tune::Frozen));
        let has_joint_teachers = is_frozen
            && self.coupling == Coupling::Auto
            && self.heads.len() > 1
            && self.inheritance.is_none();
        if has_joint_teachers {
            announce(runs, scored_folds, 0);
        }
        let mut pass = train(runs, coupling, folds)?;
        let joint = (has_joint_teachers && !self.monitor.is_stopped())
            .then(|| train(runs, tagloom_crf::Coupling::Joint, scored_folds))
            .transpose()?;
        if !self.monitor.is_stopped() {
            self_training::teach(runs, joint.as_deref().unwrap_or(&pass[..=scored_folds]), &mut unlabelled)?;
            let students = train(Runs { taught: &unlabelled, epochs, ..runs }, coupling, scored_folds)?;
            if !self.monitor.is_stopped() {
                pass.splice(..=scored_folds, students);
            }
        }
        Ok(pass)
    }
}
