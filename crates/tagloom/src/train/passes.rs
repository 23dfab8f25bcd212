//! Trains the first pass, the second, and their folds.

use rayon::prelude::*;
use tagloom_crf::Coupling;

use super::Monitor;
use super::data::Example;
use super::fit::Fit;
use crate::Result;
use crate::model::{Belief, Component, Head};
use crate::sparse::SparseLearner;

/// The sentences and settings that every run of one training shares.
#[derive(Clone, Copy)]
pub(super) struct Runs<'a> {
    pub(super) heads: &'a [Head],
    pub(super) train: &'a [Example<'a>],
    /// The fold of each training sentence; empty without folds.
    pub(super) folds: &'a [usize],
    pub(super) features: usize,
    pub(super) epochs: usize,
    pub(super) seed: u64,
    pub(super) monitor: &'a Monitor,
}

/// A component trained on all sentences, then one without each of the first few folds.
pub(super) type Pass = Vec<Component>;

impl<'a> Runs<'a> {
    /// The sentences of run `run` of a [`Pass`].
    pub(super) fn examples(self, run: usize) -> impl Iterator<Item = &'a Example<'a>> {
        self.train
            .iter()
            .enumerate()
            .filter(move |(index, _)| run == 0 || self.folds[*index] + 1 != run)
            .map(|(_, example)| example)
    }

    pub(super) fn first_pass(self, coupling: Coupling, folds: usize) -> Result<Pass> {
        in_order((0..=folds).collect(), |run| {
            self.fit(self.examples(run).collect(), run, (0..self.heads.len()).collect(), coupling, None)
        })
    }

    /// A second pass for each of `heads`, averaged with the `first`.
    pub(super) fn second_pass(self, heads: &[usize], first: &Pass, folds: usize) -> Result<Vec<Pass>> {
        let jobs = heads.iter().flat_map(|&head| (0..=folds).map(move |run| (head, run))).collect();
        let fit = |(head, run)| {
            Ok(self
                .fit(self.examples(run).collect(), run, vec![head], Coupling::Independent, Some(head))?
                .averaged_with(&first[run]))
        };
        let mut components = in_order(jobs, fit)?.into_iter();
        Ok(heads.iter().map(|_| components.by_ref().take(folds + 1).collect()).collect())
    }

    /// Trains `heads` on `examples`, with the random numbers of `run`. A second pass does not read its `own` first.
    pub(super) fn fit(
        self,
        examples: Vec<&Example>,
        run: usize,
        heads: Vec<usize>,
        coupling: Coupling,
        own: Option<usize>,
    ) -> Result<Component> {
        let learner = SparseLearner::new(heads.iter().map(|&head| &self.heads[head]), self.features, own);
        let seed = self.seed.wrapping_add((run as u64 * 2 + u64::from(own.is_some())) << 32);
        let fit =
            Fit { all_heads: self.heads, heads, coupling, epochs: self.epochs, seed, monitor: self.monitor };
        fit.run(learner, examples)
    }

    /// For each of `examples`, the beliefs of the component that `component_for` its index gives.
    pub(super) fn believe<'c>(
        self,
        examples: &[&Example],
        component_for: impl Fn(usize) -> &'c Component + Sync,
    ) -> Result<Vec<Vec<Belief>>> {
        let believe = |(index, example): (usize, &&Example)| {
            component_for(index).believe(example.input(), self.heads).map_err(|_| example.ill_formed())
        };
        examples.par_iter().enumerate().map(believe).collect()
    }
}

/// Runs `jobs` on all threads, starting them in order, so that the first is done first if they are stopped.
fn in_order<J: Send, T: Send>(jobs: Vec<J>, run: impl Fn(J) -> Result<T> + Sync) -> Result<Vec<T>> {
    let mut done: Vec<(usize, Result<T>)> =
        jobs.into_iter().enumerate().par_bridge().map(|(index, job)| (index, run(job))).collect();
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
