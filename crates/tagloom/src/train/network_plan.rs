//! Decides which networks a training has and how each is trained, and joins them into a component.

use std::ops::Range;
use std::sync::Arc;

use tagloom_crf::{Allowed, Crf};
use tagloom_nn::Parameters;

use super::checkpoint::Checkpoints;
use super::data::Example;
use super::descent::{Descent, Schedule, derived_seed};
use super::fit::fit;
use super::margins::TEMPERATURE;
use super::network::{NetworkTraining, WORK_PER_TOKEN, lengths};
use super::network_setup::NetworkSetup;
use super::objective::{MATRICES, Objective};
use super::passes::Runs;
use crate::model::{Component, Head, by_layer, mean_crf};
use crate::neural::{BatchSize, Network, Networks, by_length};
use crate::settings::{Recipe, Training};
use crate::sparse::Weights;
use crate::{Coupling, Result};

/// Where training ends if the dev loss never stops falling.
const MOST_EPOCHS: usize = 200;
/// A batch of long sequences has fewer than `--batch` says, so that its memory is bounded.
const MOST_BATCH_TOKENS: usize = 16_384;

pub(super) struct NetworkPlan<'a> {
    setup: &'a NetworkSetup<'a>,
    /// The sentences whose loss decides when to stop.
    dev: &'a [Example<'a>],
    is_single: bool,
    epochs: usize,
    checkpoints: Option<Checkpoints<'a>>,
}

/// The epochs for a corpus of this many tokens: a small one needs more passes for as many steps.
fn usual_epochs(tokens: usize) -> usize {
    (22.0 * (10_000.0 / tokens.max(1) as f64).powf(0.3)).clamp(8.0, 50.0).round() as usize
}

/// Under `tuned` training, what each batch touches little of must learn faster than the layers.
fn rate_factor(name: &str) -> f32 {
    match name {
        MATRICES => 5.0,
        "words" => 10.0,
        _ => 1.0,
    }
}

impl<'a> NetworkPlan<'a> {
    pub(super) fn new(
        setup: &'a NetworkSetup,
        runs: Runs,
        dev: Option<&'a [Example<'a>]>,
        coupling: Coupling,
    ) -> Result<Self> {
        let (settings, dev) =
            (setup.settings, dev.filter(|_| setup.recipe.training == Training::Paper).unwrap_or_default());
        let epochs =
            settings.epochs.unwrap_or(if dev.is_empty() { usual_epochs(setup.tokens) } else { MOST_EPOCHS });
        let open = |folder| Checkpoints::open(folder, setup.fingerprint(runs, dev)?, settings.resume);
        let checkpoints = settings.checkpoints.as_deref().map(open).transpose()?;
        Ok(Self { setup, dev, is_single: coupling == Coupling::Single, epochs, checkpoints })
    }

    /// Whether `run` has a sparse model, if those up to `network_folds` have networks.
    pub(super) fn needs_sparse(&self, run: usize, network_folds: usize) -> bool {
        self.setup.recipe.blend > 0.0 || run > network_folds
    }

    /// The heads of each network.
    pub(super) fn groups(&self, heads: &[Head]) -> Vec<Range<usize>> {
        let sizes =
            if self.is_single { by_layer(heads).map(<[Head]>::len).collect() } else { vec![heads.len()] };
        sizes.into_iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end)).collect()
    }

    /// The work of one run's networks, in the monitor's units.
    pub(super) fn work(&self, heads: &[Head], tokens: usize) -> usize {
        self.epochs.saturating_mul(self.groups(heads).len() * tokens * WORK_PER_TOKEN)
    }

    /// Trains the network for `heads` on the sentences of `run`.
    pub(super) fn train(
        &self,
        runs: Runs<'a>,
        run: usize,
        heads: Range<usize>,
        coupling: tagloom_crf::Coupling,
    ) -> Result<(Network, Crf)> {
        let NetworkSetup { recipe, settings, lexicon, is_aux, tokens, .. } = self.setup;
        let objective = Objective::new(recipe, lexicon, &runs.heads[heads.clone()], heads.start, coupling);
        // A network that has only auxiliary layers must stop by them.
        let is_aux = Some(&is_aux[heads.clone()]).filter(|own| own.contains(&false)).unwrap_or_default();
        let has_labels = |example: &Example, hidden: &[bool]| {
            let counts =
                |(head, allowed): (usize, &Allowed)| !allowed.is_free() && hidden.get(head) != Some(&true);
            objective.allowed(example).iter().enumerate().any(counts)
        };
        let examples: Vec<&Example> = runs.examples(run).filter(|example| has_labels(example, &[])).collect();
        let dev: Vec<&Example> = self.dev.iter().filter(|example| has_labels(example, is_aux)).collect();
        let epochs =
            settings.epochs.unwrap_or(if dev.is_empty() { usual_epochs(*tokens) } else { self.epochs });

        let batch_size = match recipe.batch {
            Some(sequences) => BatchSize { sequences, items: MOST_BATCH_TOKENS },
            None => BatchSize::items((2.0 * (*tokens as f64).sqrt()).clamp(64.0, 1024.0) as usize),
        };
        let (steps, is_tuned) = (
            by_length(&lengths(&examples), batch_size, None).len() as u64,
            recipe.training == Training::Tuned,
        );
        let schedule = Schedule {
            rate: recipe.learning_rate as f32,
            // A single epoch has no room to spend all of it on warming up.
            warm_up: if is_tuned && epochs == 1 { steps / 4 } else { steps },
            end: is_tuned.then_some(steps.saturating_mul(epochs as u64)),
            patience: recipe.patience.filter(|_| settings.epochs.is_none()).unwrap_or(usize::MAX),
            factor: if is_tuned { rate_factor } else { |_| 1.0 },
        };
        let name = format!("fold{run}-head{}", heads.start);
        let seed = derived_seed(runs.seed, &name, 0);
        let checkpoint = self.checkpoints.as_ref().map(|checkpoints| checkpoints.file(&name));
        let descent = Descent::new(Parameters::new(&objective.parts(), seed)?, schedule, seed, checkpoint)?;
        let loss_scale = steps as f64 / examples.len().max(1) as f64;
        let mut training =
            NetworkTraining { objective, examples, batch_size, loss_scale, dev, is_aux, seed, descent };
        let is_finished = fit(&mut training, epochs, runs.monitor)?;
        let (parameters, epochs) = training.descent.finish(is_finished, runs.monitor)?;
        training.objective.finish(&parameters, epochs)
    }

    /// The networks of one run as a component, blended with its `sparse` one.
    pub(super) fn component(
        &self,
        heads: &[Head],
        trained: Vec<(Network, Crf)>,
        sparse: Option<Component>,
    ) -> Component {
        let (members, crfs): (Vec<Network>, Vec<Crf>) = trained.into_iter().unzip();
        let crf = match &crfs[..] {
            [whole] => whole.clone(),
            _ => Crf::new(
                crfs[0].coupling(),
                crfs.iter().flat_map(Crf::transitions).cloned().collect(),
                Vec::new(),
            ),
        };
        let Recipe { blend, training, .. } = self.setup.recipe;
        let share = (1.0 - blend) / if training == Training::Tuned { f64::from(TEMPERATURE) } else { 1.0 };
        let terms: Vec<_> =
            [(&crf, share)].into_iter().chain(sparse.iter().map(|own| (&own.crf, blend))).collect();
        let crf = mean_crf(&terms);
        let mut weights = sparse.map_or_else(|| heads.iter().map(Weights::none).collect(), |own| own.weights);
        weights.iter_mut().for_each(|weights| weights.scale(blend as f32));
        let networks = Arc::new(Networks { lexicon: self.setup.lexicon.clone(), members });
        Component { heads: (0..heads.len()).collect(), weights, networks: Some((networks, share)), crf }
    }
}
