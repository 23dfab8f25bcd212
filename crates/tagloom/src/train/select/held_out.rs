//! The sentences that candidates are judged on: the dev set, or else folds of the training data.

use std::sync::LazyLock;

use tagloom_corpus::Corpus;
use tagloom_crf::{Allowed, Coupling};

use super::assessment::Trial;
use super::trainer::{Predictions, Trainer};
use crate::labels::{Head, sentence_layer_of};
use crate::model::HeldOutMethod;
use crate::train::data::{Coverage, Dataset, Example, Split};

/// Cross-validation stops adding folds once it has held out this many tokens.
const ENOUGH_TOKENS: usize = 20_000;
/// The same with sentence layers, which have only one label for many tokens.
const ENOUGH_FOR_CLASSES: usize = 60_000;
/// The same for networks, whose folds cost far more.
const ENOUGH_FOR_NETWORKS: usize = 5_000;

static UNKNOWN: LazyLock<Allowed> = LazyLock::new(Allowed::default);

pub(super) struct HeldOutSet<'a> {
    /// Each with the split whose model has not seen it.
    pub(super) examples: Vec<(&'a Example<'a>, Split)>,
    pub(super) method: HeldOutMethod,
    /// The corpus that the examples come from.
    pub(super) corpus: &'a Corpus,
    pub(super) coverage: &'a Coverage,
    /// For each head, whether nothing that the parent model has learnt reaches it. Such a head can be judged on the
    /// parent's own sentences too.
    is_independent: Vec<bool>,
}

impl<'a> HeldOutSet<'a> {
    /// The dev set, or else the first so many `folds`.
    pub(super) fn new(trainer: Trainer<'a>, data: &'a Dataset, folds: usize) -> Self {
        let is_independent = independent_heads(trainer, data);
        if let Some(dev) = &data.dev {
            let examples = dev.examples.iter().map(|example| (example, Split::All)).collect();
            let (corpus, coverage) = (dev.corpus, &dev.coverage);
            return Self { examples, method: HeldOutMethod::Dev, corpus, coverage, is_independent };
        }
        let is_new_to_some_head =
            |example: &Example| !example.is_seen_by_parent || is_independent.contains(&true);
        let examples = (data.train.iter().zip(data.plan.cv_folds()))
            .filter(|&(example, &fold)| fold < folds && is_new_to_some_head(example))
            .map(|(example, &fold)| (example, Split::Without(fold)))
            .collect();
        let (corpus, coverage) = (trainer.job.corpus, &data.coverage);
        Self { examples, method: HeldOutMethod::CrossValidation, corpus, coverage, is_independent }
    }

    /// How many folds give enough sentences to score on; none if there is a dev set.
    pub(super) fn folds_to_score(trainer: Trainer, data: &Dataset) -> usize {
        let all = data.plan.cv_fold_count();
        let tokens = |folds: usize| -> usize {
            HeldOutSet::new(trainer, data, folds).examples.iter().map(|(example, _)| example.tokens()).sum()
        };
        if data.dev.is_some() || trainer.job.skip_cv || tokens(all) == 0 {
            return 0;
        }
        let enough = match trainer.networks {
            Some(_) => ENOUGH_FOR_NETWORKS,
            None if trainer.heads.iter().any(Head::is_class) => ENOUGH_FOR_CLASSES,
            None => ENOUGH_TOKENS,
        };
        (1..all).find(|&folds| tokens(folds) >= enough && !trainer.job.audits).unwrap_or(all)
    }

    /// Whether `example` is new to `head`, once its fold is held out.
    pub(super) fn is_new(&self, example: &Example, head: usize) -> bool {
        !example.is_seen_by_parent || self.is_independent[head]
    }

    /// For each example, the labels that `head` may be judged by.
    pub(super) fn gold(&self, head: usize) -> impl Iterator<Item = &'a Allowed> {
        let of_example = move |&(example, _): &(&'a Example, Split)| {
            if self.is_new(example, head) { &example.gold[head] } else { &*UNKNOWN }
        };
        self.examples.iter().map(of_example)
    }

    /// Each example's gold labels for `head`, with what is predicted for them by this `layer` of a stage.
    pub(super) fn trials<'p>(
        &'p self,
        head: usize,
        predictions: &'p Predictions,
        layer: usize,
    ) -> Vec<Trial<'p>> {
        self.gold(head)
            .zip(predictions)
            .map(|(gold, predicted)| Trial { marginals: &predicted[layer], gold })
            .collect()
    }
}

/// For each head, whether it is new and shares no weights and no predictions with another, and neither does any head
/// that a tie binds it to.
fn independent_heads(trainer: Trainer, data: &Dataset) -> Vec<bool> {
    let Trainer { job, heads, .. } = trainer;
    let are_separate =
        !job.config.trains_shared_weights() && job.config.coupling.of_crf() == Coupling::Independent;
    let stands_alone = |head: usize| {
        are_separate && head >= job.parent_heads().len() && !data.plan.stacked_heads.contains(&head)
    };
    let is_independent = |head: usize| match sentence_layer_of(heads, head) {
        Some(layer) => layer.evidence_heads.clone().chain([layer.head]).all(stands_alone),
        None => stands_alone(head),
    };
    (0..heads.len()).map(is_independent).collect()
}
