//! Fits a sparse model to each source, and has it predict the sentences that it has not seen.
//!
//! Such a model knows how the source labels a word elsewhere, and words like it. It reads no gold label, so the
//! teachers of all folds can share it.

use rayon::prelude::*;
use tagloom_crf::{Allowed, Coupling};

use crate::Result;
use crate::decode::Marginals;
use crate::labels::fingerprint;
use crate::train::data::{Dataset, Example, Instance, Split};
use crate::train::fit::{FitContext, SparseTask, fit_sparse, predict};
use crate::train::job::Job;

const FOLDS: usize = 5;
const EPOCHS: usize = 3;

/// Gives every training example and all silver text the prediction of each source's model.
pub(crate) fn fit_source_models(job: &Job, data: &mut Dataset) -> Result<()> {
    if job.sources.is_empty() {
        return Ok(());
    }
    let examples = Vec::from_iter(data.train.iter().chain(&data.unlabelled));
    // Copies of a sentence are in one fold.
    let folds =
        Vec::from_iter(examples.iter().map(|example| fingerprint(&example.record.tokens) as usize % FOLDS));
    let context = FitContext {
        heads: &data.sources.heads,
        train: &[],
        joined: &[],
        folds: &[],
        pseudo_labelled: &[],
        warm_start: None,
        features: data.featuriser.vocabulary.len(),
        sparse_epochs: EPOCHS,
        epoch_divisor: 1,
        seed: job.config.seed,
        monitor: job.monitor,
    };
    let heads_of = |source: usize| {
        Vec::from_iter((0..context.heads.len()).filter(|&head| data.sources.labels[source][head].is_some()))
    };
    let sources = Vec::from_iter(
        (0..job.sources.len()).map(heads_of).enumerate().filter(|(_, heads)| !heads.is_empty()),
    );
    let given = |source: usize| {
        let of_example = |example: &&Example| {
            Vec::from_iter(example.testimonies[source].iter().map(|testimony| testimony.given.clone()))
        };
        Vec::from_iter(examples.iter().map(of_example))
    };
    let tokens: usize = examples.iter().map(|example| example.tokens()).sum();
    job.monitor.plan(
        sources.iter().map(|(_, heads)| heads.len() * (FOLDS - 1) * context.sparse_epochs * tokens).sum(),
    );

    let mut predictions = Vec::new();
    for (source, heads) in &sources {
        let given = given(*source);
        let of_fold =
            |fold: usize| predict_fold(context, heads, &examples, &given, |index| folds[index] == fold);
        predictions.push((0..FOLDS).into_par_iter().map(of_fold).collect::<Result<Vec<_>>>()?);
    }
    // These models are not the one that was asked for, so there is nothing to keep of them.
    job.monitor.check_trained(true)?;

    let mut examples = Vec::from_iter(data.train.iter_mut().chain(&mut data.unlabelled));
    for ((source, heads), by_fold) in sources.into_iter().zip(predictions) {
        for (index, by_head) in by_fold.into_iter().flatten() {
            for (&head, marginals) in heads.iter().zip(by_head) {
                examples[index].testimonies[source][head].predicted = Some(marginals);
            }
        }
    }
    Ok(())
}

/// The index of each of the `examples` that `is_held_out`, with its marginals for these `heads` under a model of the labels
/// that were `given` to the others. Empty if they were given none.
fn predict_fold(
    context: FitContext,
    heads: &[usize],
    examples: &[&Example],
    given: &[Vec<Allowed>],
    is_held_out: impl Fn(usize) -> bool,
) -> Result<Vec<(usize, Vec<Marginals>)>> {
    let (held_out, others): (Vec<usize>, Vec<usize>) =
        (0..examples.len()).partition(|&index| is_held_out(index));
    let instances = Vec::from_iter(
        others.into_iter().map(|index| Instance { example: examples[index], targets: &given[index] }),
    );
    if instances.iter().flat_map(|instance| instance.targets).all(Allowed::is_unconstrained) {
        return Ok(Vec::new());
    }
    let task = SparseTask {
        heads: heads.into(),
        coupling: Coupling::Independent,
        informants: &[],
        start: None,
        split: Split::All,
    };
    let stage = fit_sparse(context, task, instances)?;
    let marginals =
        predict(&stage, context.heads, &Vec::from_iter(held_out.iter().map(|&index| examples[index])))?;
    Ok(held_out.into_iter().zip(marginals).collect())
}
