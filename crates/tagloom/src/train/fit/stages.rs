//! Fits a stage once for each split of the data, on all threads.

use rayon::prelude::*;
use tagloom_crf::Coupling;

use super::context::FitContext;
use super::neural::NetworkPlan;
use super::sparse::{SparseTask, fit_sparse};
use crate::Result;
use crate::model::Stage;
use crate::train::data::Split;

/// One stage as it is fitted on all the examples, and without each of the first few folds.
pub(crate) struct FoldModels {
    pub(crate) all: Stage,
    pub(crate) without_fold: Vec<Stage>,
}

impl FoldModels {
    /// `stages` are in the order of [`Split::with_folds`].
    fn new(mut stages: Vec<Stage>) -> Self {
        Self { all: stages.remove(0), without_fold: stages }
    }

    pub(crate) fn get(&self, split: Split) -> &Stage {
        match split {
            Split::All => &self.all,
            Split::Without(fold) => &self.without_fold[fold],
        }
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Stage> {
        std::iter::once(&mut self.all).chain(&mut self.without_fold)
    }
}

/// How to fit a stage of all heads.
#[derive(Clone, Copy)]
pub(crate) struct FirstStageTask<'a> {
    pub(crate) coupling: Coupling,
    /// How many folds get a model that has not seen them.
    pub(crate) folds: usize,
    pub(crate) networks: Option<&'a NetworkPlan<'a>>,
    /// Only this many of the folds get networks. The others just give a stacked stage its features, for which the far
    /// cheaper sparse models will do.
    pub(crate) network_folds: usize,
}

impl<'a> FirstStageTask<'a> {
    fn networks_of(self, split: Split) -> Option<&'a NetworkPlan<'a>> {
        self.networks.filter(|_| split.index() <= self.network_folds)
    }

    fn has_sparse_weights(self, split: Split) -> bool {
        self.networks_of(split).is_none_or(|plan| plan.blend() > 0.0)
    }

    /// What [`FirstStageTask::fit`] will count for in the monitor's units.
    pub(crate) fn work(self, context: FitContext) -> usize {
        let of_split = |split: Split| {
            let sparse_heads = if self.has_sparse_weights(split) { context.heads.len() } else { 0 };
            let tokens: usize = context.sparse_instances(split).map(|instance| instance.tokens()).sum();
            let of_sparse = context.sparse_epochs.saturating_mul(tokens * sparse_heads);
            of_sparse.saturating_add(self.networks_of(split).map_or(0, |plan| plan.work(context, split)))
        };
        Split::with_folds(self.folds).map(of_split).fold(0, usize::saturating_add)
    }

    pub(crate) fn fit(self, context: FitContext<'a>) -> Result<FoldModels> {
        let sparse_share = self.networks.map_or(1.0, |plan| plan.blend() as f32);
        let start = context.warm_start.map(|warm_start| warm_start.first_start(sparse_share));
        let fit_weights = |split: Split| {
            let task = SparseTask {
                heads: (0..context.heads.len()).collect(),
                coupling: self.coupling,
                informants: &[],
                start: start.as_ref(),
                split,
            };
            self.has_sparse_weights(split)
                .then(|| fit_sparse(context, task, context.sparse_instances(split).collect()))
                .transpose()
        };
        let mut sparse = in_order(Split::with_folds(self.folds), fit_weights)?.into_iter();

        let mut stages = Vec::new();
        if let Some(plan) = self.networks {
            let groups = plan.groups(context.heads);
            let tasks = Split::with_folds(self.network_folds)
                .flat_map(|split| groups.iter().map(move |heads| (split, heads.clone())));
            let mut networks =
                in_order(tasks, |(split, heads)| plan.train(context, split, heads, self.coupling, None))?
                    .into_iter();
            for sparse in sparse.by_ref().take(self.network_folds + 1) {
                stages.push(plan.stage(
                    context.heads,
                    networks.by_ref().take(groups.len()).collect(),
                    sparse,
                ));
            }
        }
        stages.extend(sparse.flatten());
        Ok(FoldModels::new(stages))
    }
}

/// A stacked stage for each of `heads`, which comes with those that it reads, on all examples and without each of the first so many `folds`. Each is averaged
/// with the `first` stage of its split.
pub(crate) fn fit_stacked(
    context: FitContext,
    heads: &[(usize, Vec<usize>)],
    first: &FoldModels,
    folds: usize,
) -> Result<Vec<FoldModels>> {
    let tasks = heads.iter().flat_map(|head| Split::with_folds(folds).map(move |split| (head, split)));
    let fit = |(&(head, ref informants), split): (&(usize, Vec<usize>), Split)| {
        let start = context.warm_start.and_then(|warm_start| warm_start.stacked_start(head));
        let task = SparseTask {
            heads: vec![head],
            coupling: Coupling::Independent,
            informants,
            start: start.as_ref(),
            split,
        };
        Ok(fit_sparse(context, task, context.instances(split).collect())?.averaged_with(first.get(split)))
    };
    let mut stages = in_order(tasks, fit)?.into_iter();
    Ok(heads.iter().map(|_| FoldModels::new(stages.by_ref().take(folds + 1).collect())).collect())
}

/// Runs `tasks` on all threads. They start in order, so that the model of all the data, which comes first, is the
/// furthest along if training is stopped.
fn in_order<Task: Send, T: Send>(
    tasks: impl Iterator<Item = Task> + Send,
    run: impl Fn(Task) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut done: Vec<(usize, Result<T>)> =
        tasks.enumerate().par_bridge().map(|(index, task)| (index, run(task))).collect();
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
