//! Learning from silver labels: teachers weigh the sources by the gold, and a student learns their answers.
//!
//! Each split has teachers of its own, who have not seen the fold that it leaves out, so held-out scores stay honest.

use rayon::prelude::*;
use tagloom_crf::Allowed;

use super::assessment::Trial;
use super::self_training::{set_targets, surest};
use super::trainer::{Predictions, Trainer};
use crate::Result;
use crate::train::data::{Dataset, Example, Split};
use crate::train::fit::FoldModels;
use crate::train::silver::{Case, Panel, Ruling};
use crate::train::supervise::narrow_by_ties;

/// With fewer held-out labels than this, their loss is mostly luck, and a source that seems to have this skill is used anyway.
const FEW_LABELS: usize = 50;
const PROMISING_SKILL: f64 = 0.25;
/// The share by which sources must lower the loss of the held-out gold. Useless ones change it a little by chance.
const LEAST_GAIN: f64 = 0.06;

/// What [`teach`] found.
pub(super) struct Lesson {
    /// For each head, whether the sources have anything to teach it.
    pub(super) taught: Vec<bool>,
    /// False if there is nothing for a student to learn, so that the text was not labelled.
    pub(super) has_targets: bool,
}

/// Gives each of `text` its targets, for all the data and for the first so many `folds`. `of_gold` are the models of
/// the gold alone.
pub(super) fn teach(
    trainer: Trainer,
    data: &Dataset,
    of_gold: &FoldModels,
    folds: usize,
    text: &mut [Example],
) -> Result<Lesson> {
    let Trainer { job, heads, .. } = trainer;
    let gold = Gold::new(trainer, data, of_gold)?;
    let panels = Vec::from_iter((0..heads.len()).map(|head| Panel::new(job, heads, head, data, text)));
    let of_head = |(head, panel)| gold.rulings(head, Option::as_ref(panel)?, job.config.seed);
    let rulings: Vec<Option<Vec<Ruling>>> = panels.par_iter().enumerate().map(of_head).collect();

    let taught = Vec::from_iter(rulings.iter().map(Option::is_some));
    if text.is_empty() || !(taught.contains(&true) || data.unlabelled_size.is_some()) {
        return Ok(Lesson { taught, has_targets: false });
    }

    // The other heads learn by self-training if that was asked for, or if they would otherwise drift with the weights
    // that they share.
    let self_trains = data.unlabelled_size.is_some() || job.config.trains_shared_weights();
    set_targets(trainer, of_gold, folds, text, |split, example, predicted| {
        let of_head = |head: usize| match &rulings[head] {
            Some(rulings) => {
                rulings[split.index()].targets((example, gold.knows(head).then(|| &predicted[head])))
            }
            None if self_trains && gold.knows(head) => Ok(surest(&heads[head], &predicted[head])),
            None => Ok(Allowed::default()),
        };
        let mut targets = (0..heads.len()).map(of_head).collect::<Result<Vec<_>>>()?;
        narrow_by_ties(heads, &example.record, &mut targets);
        Ok(targets)
    })?;
    Ok(Lesson { taught, has_targets: true })
}

/// The gold examples, each with what a model of the gold predicts that has not seen it.
struct Gold<'a> {
    trainer: Trainer<'a>,
    examples: Vec<(&'a Example<'a>, Split)>,
    predictions: Predictions,
    data: &'a Dataset<'a>,
    /// For each head, whether the models of the gold have learnt anything of it.
    is_known: Vec<bool>,
}

impl<'a> Gold<'a> {
    fn new(trainer: Trainer<'a>, data: &'a Dataset, of_gold: &FoldModels) -> Result<Self> {
        let with_splits = data.train.iter().zip(data.plan.cv_folds().iter().copied().map(Split::Without));
        // A parent predicts the sentences that it has seen too well to show how far it can be trusted.
        let examples = Vec::from_iter(with_splits.filter(|(example, _)| !example.is_seen_by_parent));
        let is_known = |head: usize| {
            head < trainer.job.parent_heads().len()
                || data.train.iter().any(|example| !example.targets(Split::All)[head].is_unconstrained())
        };
        Ok(Self {
            trainer,
            predictions: trainer.predict_by_split(of_gold, &examples)?,
            examples,
            data,
            is_known: (0..trainer.heads.len()).map(is_known).collect(),
        })
    }

    fn knows(&self, head: usize) -> bool {
        self.is_known[head]
    }

    /// Those that have labels for `head`, and whose split passes `test`.
    fn cases(&self, head: usize, test: impl Fn(Split) -> bool) -> Vec<Case<'_>> {
        let labelled = (self.examples.iter().zip(&self.predictions))
            .filter(|((example, split), _)| test(*split) && !example.gold[head].is_unconstrained());
        labelled.map(|(&(example, _), predicted)| (example, Some(&predicted[head]))).collect()
    }

    /// A ruling for each split; `None` if the gold shows that the sources say nothing that its own model does not know.
    /// It cannot show that of a layer or of span types that it was not annotated for.
    fn rulings<'p>(&self, head: usize, panel: &'p Panel, seed: u64) -> Option<Vec<Ruling<'p>>> {
        let rule = |split: Split, hears_sources: bool| {
            panel.rule(&self.cases(head, |held_out_by| held_out_by != split), hears_sources, seed)
        };
        let splits = Vec::from_iter(Split::with_folds(self.data.plan.cv_fold_count()));
        let rulings: Vec<Ruling> = splits.par_iter().map(|&split| rule(split, true)).collect();
        let losses_in = |&split: &Split| {
            let held_out = self.cases(head, |held_out_by| held_out_by == split);
            let loss = |ruling: &Ruling| held_out.iter().map(|&case| ruling.loss(case)).sum::<f64>();
            (loss(&rulings[split.index()]), loss(&rule(split, false)))
        };
        let (with, without): (Vec<f64>, Vec<f64>) = splits[1..].par_iter().map(losses_in).unzip();
        let helps = with.iter().sum::<f64>() < (1.0 - LEAST_GAIN) * without.iter().sum::<f64>();
        let is_promising =
            self.labels(head) < FEW_LABELS && panel.skills(&self.cases(head, |_| true)).1 >= PROMISING_SKILL;
        let is_needed = !self.knows(head) || self.data.has_open_types(&self.trainer.heads[head]);
        (helps || is_promising || is_needed).then_some(rulings)
    }

    /// How many spans, tags or classes they have for `head`.
    fn labels(&self, head: usize) -> usize {
        let of_example = |((example, _), predicted): (&(&Example, Split), &Vec<_>)| {
            let trial = Trial { marginals: &predicted[head], gold: &example.gold[head] };
            trial.counts(&self.trainer.heads[head], 1.0).gold
        };
        self.examples.iter().zip(&self.predictions).map(of_example).sum()
    }
}
