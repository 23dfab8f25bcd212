//! Decides how far the words inside long spans are trusted.
//!
//! A hedge's scope is set by its edges, and holds any words at all. A model that scores those words in full
//! memorises them and never learns the edges. A topic's span, though, is known by just those words. The
//! labels alone do not show which kind a layer is, so a short trial does.

use rayon::prelude::*;
use tagloom_crf::Coupling;

use super::assessment::{Assessment, Trial};
use super::trainer::Trainer;
use crate::Result;
use crate::labels::Head;
use crate::train::data::{Dataset, Example, Instance, Split, size_of};
use crate::train::fit::{FitContext, SparseTask, fit_sparse};
use crate::train::job::Job;

/// Spans that are shorter on average have too little inside to matter.
const LONG: f32 = 3.0;
/// The trial takes sentences up to about this many tokens.
const TRIAL_TOKENS: usize = 30_000;
const TRIAL_EPOCHS: usize = 8;

/// Sets the [`Head::inside_weight`] of each new head that has long spans and does better with a lower one.
pub(crate) fn discount_long_spans(job: &Job, heads: &mut [Head], data: &Dataset) -> Result<()> {
    if !data.plan.needs_features || job.skip_cv || data.plan.folds.is_empty() {
        return Ok(());
    }
    for head in (job.parent_heads().len()..heads.len()).filter(|_| !job.monitor.is_stopped()) {
        let Some(discount) = discount(&heads[head], head, &data.train) else { continue };
        let f1 = |&inside_weight: &f32| {
            let mut heads = heads.to_vec();
            heads[head].inside_weight = inside_weight;
            two_fold_f1(Trainer { job, heads: &heads, networks: None, warm_start: None }, data, head)
        };
        let f1s = [discount, 1.0].par_iter().map(f1).collect::<Result<Vec<_>>>()?;
        if f1s[0] > f1s[1] {
            heads[head].inside_weight = discount;
        }
    }
    Ok(())
}

/// The weight to try for `head`, which has this `index`, if its spans are long.
fn discount(head: &Head, index: usize, train: &[Example]) -> Option<f32> {
    let states = head.spans().filter(|_| !head.is_bio)?;
    let (mut tokens, mut spans) = (0_usize, 0_usize);
    for example in train {
        let gold_states = (0..example.tokens()).filter_map(|token| example.gold[index].at(token).first());
        for (role, _) in gold_states.filter_map(|&state| states.parts(state as usize)) {
            tokens += 1;
            spans += usize::from(role.starts());
        }
    }
    let mean_length = tokens as f32 / spans.max(1) as f32;
    (mean_length >= LONG).then(|| (2.0 / mean_length).powi(2))
}

/// The F1 of a sparse model of `head` alone, in a quick cross-validation on the even and the odd folds.
fn two_fold_f1(trainer: Trainer, data: &Dataset, head: usize) -> Result<Option<f64>> {
    let stride = size_of(&data.train).tokens.div_ceil(TRIAL_TOKENS);
    let [even, odd] = [0, 1].map(|parity| {
        let half = data.train.iter().zip(&data.plan.folds).filter(|(_, fold)| *fold % 2 == parity);
        Vec::from_iter(half.map(|(example, _)| example).step_by(stride))
    });
    let monitor = trainer.job.monitor.for_trial();
    let context = FitContext { sparse_epochs: TRIAL_EPOCHS, monitor: &monitor, ..trainer.context(data) };
    let mut predictions = Vec::new();
    for (held_out, train) in [(&even, &odd), (&odd, &even)] {
        let task = SparseTask {
            heads: vec![head],
            coupling: Coupling::Independent,
            informants: &[],
            start: None,
            split: Split::All,
        };
        let stage = fit_sparse(context, task, train.iter().copied().map(Instance::gold).collect())?;
        predictions.extend(trainer.predict(&stage, held_out)?);
    }
    let trials = (even.iter().chain(&odd).zip(&predictions))
        .map(|(example, predicted)| Trial { marginals: &predicted[0], gold: &example.gold[head] });
    Ok(Assessment::new(&trainer.heads[head], &Vec::from_iter(trials)).f1())
}
