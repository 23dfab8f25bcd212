//! What the steps of model selection share.

use crate::Result;
use crate::decode::Marginals;
use crate::labels::Head;
use crate::model::Stage;
use crate::train::data::{Dataset, Example, Split};
use crate::train::fit::{FitContext, FoldModels, NetworkSetup, predict};
use crate::train::job::Job;
use crate::train::warm_start::WarmStart;

/// All that is fixed before the first weight is fitted, but for the examples, which stacking still adds features to.
#[derive(Clone, Copy)]
pub(crate) struct Trainer<'a> {
    pub(crate) job: &'a Job<'a>,
    pub(crate) heads: &'a [Head],
    pub(crate) networks: Option<&'a NetworkSetup<'a>>,
    pub(crate) warm_start: Option<&'a WarmStart<'a>>,
}

/// For each of some examples, the marginals of each head of a stage.
pub(super) type Predictions = Vec<Vec<Marginals>>;

/// Those of `examples` that come with `split`, and their indices.
pub(super) fn of_split<'a>(
    examples: &[(&'a Example<'a>, Split)],
    split: Split,
) -> (Vec<usize>, Vec<&'a Example<'a>>) {
    let with_indices = examples.iter().enumerate();
    with_indices
        .filter_map(|(index, &(example, wanted))| (wanted == split).then_some((index, example)))
        .unzip()
}

impl<'a> Trainer<'a> {
    /// For fitting on the labelled examples of `data`.
    pub(super) fn context(self, data: &'a Dataset) -> FitContext<'a> {
        let context = FitContext {
            heads: self.heads,
            train: &data.train,
            joined: &data.joined,
            folds: data.plan.cv_folds(),
            pseudo_labelled: &[],
            warm_start: self.warm_start,
            features: data.featuriser.vocabulary.len(),
            sparse_epochs: data.plan.sparse_epochs,
            epoch_divisor: 1,
            seed: self.job.config.seed,
            monitor: self.job.monitor,
        };
        if self.job.is_silver && self.job.config.epochs.is_none() { context.for_student() } else { context }
    }

    /// What `stage` predicts for `examples`, without a look at their labels.
    pub(super) fn predict(self, stage: &Stage, examples: &[&Example]) -> Result<Predictions> {
        predict(stage, self.heads, examples)
    }

    /// What `models` predict for each of `examples`, by the model of the split that comes with it.
    pub(super) fn predict_by_split(
        self,
        models: &FoldModels,
        examples: &[(&Example, Split)],
    ) -> Result<Predictions> {
        let mut predictions = vec![Vec::new(); examples.len()];
        for split in Split::with_folds(models.without_fold.len()) {
            let (indices, of_split) = of_split(examples, split);
            for (index, marginals) in indices.into_iter().zip(self.predict(models.get(split), &of_split)?) {
                predictions[index] = marginals;
            }
        }
        Ok(predictions)
    }
}
