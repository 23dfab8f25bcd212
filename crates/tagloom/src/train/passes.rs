//! Trains the first pass, the second, and their folds.

use indexmap::IndexMap;
use rayon::prelude::*;
use tagloom_crf::Coupling;

use super::Monitor;
use super::data::Example;
use super::fit::fit;
use super::held::Held;
use super::inheritance::{Inheritance, Start};
use super::lesson::Lesson;
use super::network_plan::NetworkPlan;
use super::self_training::repeats;
use super::sparse::SparseTraining;
use crate::Result;
use crate::model::{Belief, Component, Head, Input};
use crate::neural::Reading;

/// The sentences and settings that every run of one training shares.
#[derive(Clone, Copy)]
pub(super) struct Runs<'a> {
    pub(super) heads: &'a [Head],
    pub(super) train: &'a [Example<'a>],
    /// The fold of each training sentence; empty without folds.
    pub(super) folds: &'a [usize],
    /// Unlabelled sentences, each with what every run is taught of it.
    pub(super) taught: &'a [Example<'a>],
    pub(super) inheritance: Option<Inheritance<'a>>,
    pub(super) features: usize,
    /// Those of a sparse model.
    pub(super) epochs: usize,
    pub(super) seed: u64,
    pub(super) monitor: &'a Monitor,
}

/// A component trained on all sentences, then one without each of the first few folds.
pub(super) type Pass = Vec<Component>;

impl<'a> Runs<'a> {
    /// The sentences of run `run` of a [`Pass`].
    pub(super) fn examples(self, run: usize) -> impl Iterator<Item = Lesson<'a>> {
        let [labelled, unlabelled] =
            [self.train, self.taught].map(|own| own.iter().map(Example::tokens).sum());
        let own =
            self.train.iter().enumerate().filter(move |(index, _)| run == 0 || self.folds[*index] + 1 != run);
        let own =
            std::iter::repeat_n(own.map(|(_, example)| example), repeats(labelled, unlabelled)).flatten();
        own.chain(self.taught).map(move |example| Lesson::of_run(example, run))
    }

    /// What training must leave as it is, of these heads.
    pub(super) fn held(self, heads: impl Iterator<Item = usize>) -> Held {
        self.inheritance.map(|own| own.held.of(heads)).unwrap_or_default()
    }

    /// The tokens in an epoch of run `run`.
    pub(super) fn tokens(self, run: usize) -> usize {
        self.examples(run).map(|lesson| lesson.tokens()).sum()
    }

    /// A sparse model of every head.
    pub(super) fn first_pass(self, coupling: Coupling, folds: usize) -> Result<Pass> {
        let start = self.inheritance.map(|own| own.first_start(1.0));
        in_order((0..=folds).collect(), |run| self.whole(run, coupling, start.as_ref()))
    }

    /// As [`Runs::first_pass`], with networks for the whole and for the first `network_folds`. The other folds
    /// only teach a second pass, for which the far cheaper sparse models will do.
    pub(super) fn first_pass_with(
        self,
        plan: &NetworkPlan,
        coupling: Coupling,
        folds: usize,
        network_folds: usize,
    ) -> Result<Pass> {
        let start = self.inheritance.map(|own| own.first_start(plan.blend() as f32));
        let sparse = |run| {
            plan.needs_sparse(run, network_folds)
                .then(|| self.whole(run, coupling, start.as_ref()))
                .transpose()
        };
        let mut sparse = in_order((0..=folds).collect(), sparse)?.into_iter();
        let groups = plan.groups(self.heads);
        let jobs = (0..=network_folds).flat_map(|run| groups.iter().map(move |heads| (run, heads.clone())));
        let mut trained =
            in_order(jobs.collect(), |(run, heads)| plan.train(self, run, heads, coupling))?.into_iter();
        let whole =
            |sparse| plan.component(self.heads, trained.by_ref().take(groups.len()).collect(), sparse);
        let mut pass: Pass = sparse.by_ref().take(network_folds + 1).map(whole).collect();
        pass.extend(sparse.flatten());
        Ok(pass)
    }

    fn whole(self, run: usize, coupling: Coupling, start: Option<&Start>) -> Result<Component> {
        self.fit(self.examples(run).collect(), run, (0..self.heads.len()).collect(), coupling, None, start)
    }

    /// A second pass for each of `heads`, averaged with the `first`.
    pub(super) fn second_pass(self, heads: &[usize], first: &Pass, folds: usize) -> Result<Vec<Pass>> {
        let jobs = heads.iter().flat_map(|&head| (0..=folds).map(move |run| (head, run))).collect();
        let fit = |(head, run)| {
            let start = self.inheritance.and_then(|own| own.second_start(head));
            Ok(self
                .fit(
                    self.examples(run).collect(),
                    run,
                    vec![head],
                    Coupling::Independent,
                    Some(head),
                    start.as_ref(),
                )?
                .averaged_with(&first[run]))
        };
        let mut components = in_order(jobs, fit)?.into_iter();
        Ok(heads.iter().map(|_| components.by_ref().take(folds + 1).collect()).collect())
    }

    /// Trains `heads` on `examples`, with the random numbers of `run`. A second pass does not read its `own` first.
    pub(super) fn fit(
        self,
        examples: Vec<Lesson>,
        run: usize,
        heads: Vec<usize>,
        coupling: Coupling,
        own: Option<usize>,
        start: Option<&Start>,
    ) -> Result<Component> {
        let seed = self.seed.wrapping_add((run as u64 * 2 + u64::from(own.is_some())) << 32);
        let mut training = SparseTraining::new(self, examples, heads, coupling, own, start, seed);
        fit(&mut training, self.epochs, self.monitor)?;
        Ok(training.finish())
    }

    /// For each of `examples`, the beliefs of the component that `component_for` its index gives.
    pub(super) fn believe<'c>(
        self,
        examples: &[&Example],
        component_for: impl Fn(usize) -> &'c Component,
    ) -> Result<Vec<Vec<Belief>>> {
        let mut groups: IndexMap<*const Component, Vec<usize>> = IndexMap::new();
        (0..examples.len()).for_each(|index| groups.entry(component_for(index)).or_default().push(index));
        let mut beliefs = vec![Vec::new(); examples.len()];
        for indices in groups.into_values() {
            let component = component_for(indices[0]);
            let believe = |position: usize, network: &[Vec<f32>]| {
                let example = examples[indices[position]];
                component
                    .believe(Input { network, ..example.input() }, self.heads)
                    .map_err(|_| example.ill_formed())
            };
            let own = match component.networks() {
                None => (0..indices.len()).into_par_iter().map(|position| believe(position, &[])).collect(),
                Some(networks) => {
                    let readings: Vec<&Reading> =
                        indices.iter().map(|&index| &examples[index].reading).collect();
                    networks.with_scores(&readings, believe)
                }
            };
            indices.iter().zip(own?).for_each(|(&index, own)| beliefs[index] = own);
        }
        Ok(beliefs)
    }
}

/// Runs `jobs` on all threads, starting them in order, so that the first is done first if they are stopped.
fn in_order<J: Send, T: Send>(jobs: Vec<J>, run: impl Fn(J) -> Result<T> + Sync) -> Result<Vec<T>> {
    let mut done: Vec<(usize, Result<T>)> =
        jobs.into_iter().enumerate().par_bridge().map(|(index, job)| (index, run(job))).collect();
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
