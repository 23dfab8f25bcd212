//! Decides which networks a training has and how each is trained, and joins them into a component.

use std::ops::Range;
use std::sync::Arc;

use tagloom_crf::{Allowed, Crf};
use tagloom_nn::{ADAPTER, PRETRAINED, Parameters};

use super::checkpoint::Checkpoints;
use super::descent::{Descent, Schedule, derived_seed};
use super::objective::{MATRICES, Objective};
use super::setup::NetworkSetup;
use super::training::{NetworkTraining, lengths};
use crate::encoders::neural::{BatchSize, Network, Networks, by_length};
use crate::encoders::sparse::Weights;
use crate::encoders::{Encoder, NetworkShare};
use crate::labels::{Head, by_layer};
use crate::model::{Stage, weighted_sum};
use crate::settings::{Config, TrainingMethod, Tune};
use crate::train::data::Example;
use crate::train::data::Instance;
use crate::train::data::Split;
use crate::train::fit::context::FitContext;
use crate::train::fit::epochs::fit;
use crate::train::margins::TEMPERATURE;
use crate::{Coupling, Result};

/// Where training ends if the dev loss never stops falling.
const MOST_EPOCHS: usize = 200;
/// A student that trains for longer only learns its teacher's mistakes better, so its epochs are divided by this.
const STUDENT_SHORTENING: usize = 3;
/// A batch of long sequences has fewer than `--batch` says, so that its memory is bounded.
const MOST_BATCH_TOKENS: usize = 16_384;

pub(crate) struct NetworkPlan<'a> {
    setup: &'a NetworkSetup<'a>,
    /// The sentences whose loss decides when to stop.
    dev: &'a [Example<'a>],
    coupling: Coupling,
    checkpoints: Option<Checkpoints<'a>>,
}

/// The epochs for a corpus of this many tokens: a small one needs more passes for as many steps.
fn usual_epochs(tune: Option<Tune>, tokens: usize) -> usize {
    let (usual, fewest) = match tune {
        None => (22.0, 8.0),
        Some(Tune::Frozen) => (14.0, 5.0),
        Some(_) => (8.0, 3.0),
    };
    (usual * (10_000.0 / tokens.max(1) as f64).powf(0.3)).clamp(fewest, 50.0).round() as usize
}

/// What the rate of the weights with a name is multiplied by. What each batch touches little of must learn faster
/// than the layers, and what is new faster than what is pretrained.
fn rate_factor(tune: Option<Tune>, training: TrainingMethod) -> fn(&str) -> f32 {
    fn on_encoder(name: &str) -> f32 {
        match name {
            MATRICES | "clues" => 20.0,
            _ if name.starts_with(ADAPTER) => 6.0,
            _ => 1.0,
        }
    }
    match (tune, training) {
        (None, TrainingMethod::Paper) => |_| 1.0,
        (None, TrainingMethod::Margin) => |name| match name {
            MATRICES => 5.0,
            "words" => 10.0,
            // Stacked `tanh` layers saturate at the full rate.
            _ if name.starts_with("classifier") || name.starts_with("predict") => 0.25,
            _ => 1.0,
        },
        (Some(Tune::Full), _) => {
            |name| if name.starts_with(PRETRAINED) { 1.0 } else { 6.0 * on_encoder(name) }
        }
        (Some(_), _) => on_encoder,
    }
}

impl<'a> NetworkPlan<'a> {
    pub(crate) fn new(setup: &'a NetworkSetup, runs: FitContext, dev: &'a [Example<'a>]) -> Result<Self> {
        let dev = if setup.config.training == TrainingMethod::Paper { dev } else { &[] };
        let open = |folder| Checkpoints::open(folder, setup.fingerprint(runs, dev)?, setup.config.resume);
        let checkpoints = setup.checkpoints.map(open).transpose()?;
        Ok(Self { setup, dev, coupling: setup.config.coupling, checkpoints })
    }

    pub(crate) fn blend(&self) -> f64 {
        self.setup.config.blend
    }

    /// Folds train for as many as the whole does.
    fn epochs(&self, runs: FitContext, stops_on_dev: bool) -> usize {
        let shortening = if runs.pseudo_labelled.is_empty() { 1 } else { STUDENT_SHORTENING };
        let usual = || {
            if stops_on_dev {
                MOST_EPOCHS
            } else {
                (usual_epochs(self.setup.config.tuning(), runs.tokens(Split::All)) / shortening).max(2)
            }
        };
        self.setup.config.epochs.unwrap_or_else(usual)
    }

    /// The heads of each network.
    pub(crate) fn groups(&self, heads: &[Head]) -> Vec<Range<usize>> {
        let sizes = if self.coupling == Coupling::Single {
            by_layer(heads).map(<[Head]>::len).collect()
        } else {
            vec![heads.len()]
        };
        sizes.into_iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end)).collect()
    }

    /// The work of one run's networks, in the monitor's units.
    pub(crate) fn work(&self, runs: FitContext, run: Split) -> usize {
        let epoch = self.groups(runs.heads).len() * runs.tokens(run) * self.setup.work_per_token();
        self.epochs(runs, !self.dev.is_empty()).saturating_mul(epoch)
    }

    /// Trains the network for `heads` on the sentences of `run`.
    pub(crate) fn train(
        &self,
        runs: FitContext<'a>,
        run: Split,
        heads: Range<usize>,
        coupling: tagloom_crf::Coupling,
    ) -> Result<(Network, Crf)> {
        let NetworkSetup { config: recipe, lexicon, is_aux, .. } = self.setup;
        let objective = Objective::new(
            recipe,
            lexicon,
            &runs.heads[heads.clone()],
            heads.start,
            coupling,
            runs.instances(run),
        )
        .holding(runs.frozen(heads.clone()));
        // A network that has only auxiliary layers must stop by them.
        let is_aux = Some(&is_aux[heads.clone()]).filter(|own| own.contains(&false)).unwrap_or_default();
        let has_labels = |example: &Instance, hidden: &[bool]| {
            let counts = |(head, allowed): (usize, &Allowed)| {
                !allowed.is_unconstrained() && hidden.get(head) != Some(&true)
            };
            objective.allowed(example).iter().enumerate().any(counts)
        };
        let examples: Vec<Instance> =
            runs.instances(run).filter(|example| has_labels(example, &[])).collect();
        let dev: Vec<Instance> = self
            .dev
            .iter()
            .map(|example| Instance::of_split(example, Split::All))
            .filter(|example| has_labels(example, is_aux))
            .collect();
        let (epochs, tokens) = (self.epochs(runs, !dev.is_empty()), runs.tokens(Split::All));

        let batch_size = match recipe.batch {
            Some(sequences) => BatchSize { sequences, items: MOST_BATCH_TOKENS },
            None => BatchSize::items((2.0 * (tokens as f64).sqrt()).clamp(64.0, 1024.0) as usize),
        };
        let (steps, is_tuned) = (
            by_length(&lengths(&examples), batch_size, None).len() as u64,
            recipe.training == TrainingMethod::Margin,
        );
        let schedule = Schedule {
            rate: recipe.learning_rate as f32 * runs.warm_start.map_or(1.0, |own| own.lr_scale()),
            // A single epoch has no room to spend all of it on warming up.
            warm_up: if is_tuned && epochs == 1 { steps / 4 } else { steps },
            end: is_tuned.then_some(steps.saturating_mul(epochs as u64)),
            patience: recipe.patience.filter(|_| recipe.epochs.is_none()).unwrap_or(usize::MAX),
            factor: rate_factor(self.setup.config.tuning(), recipe.training),
        };
        let role = match runs.pseudo_labelled {
            [] if coupling == self.coupling.of_crf() => "",
            [] => "teacher-",
            _ => "student-",
        };
        let name = format!("{role}fold{}-head{}", run.index(), heads.start);
        let seed = derived_seed(runs.seed, &name, 0);
        let checkpoint = self.checkpoints.as_ref().map(|checkpoints| checkpoints.file(&name));
        let parameters = Parameters::new(&objective.parts(), seed)?;
        objective.multitask.start(&objective.parts(), &parameters)?;
        if let Some(warm_start) = runs.warm_start {
            objective.start_from(
                &warm_start.crf(heads.clone(), if is_tuned { TEMPERATURE } else { 1.0 }),
                &parameters,
            )?;
        }
        if let Some(encoders) =
            lexicon.encoders.as_ref().filter(|_| self.setup.config.tuning() == Some(Tune::Full))
        {
            encoders.members[0].start(&parameters)?;
        }
        runs.warm_start.iter().try_for_each(|own| {
            super::inherited::copy_parent_weights(own, heads.clone(), &objective.shape, &parameters)
        })?;
        let (mut descent, work_per_token) =
            (Descent::new(parameters, schedule, seed, checkpoint)?, self.setup.work_per_token());
        descent.held = objective.held_parts();
        let loss_scale = steps as f64 / examples.len().max(1) as f64;
        let mut training = NetworkTraining {
            objective,
            examples,
            batch_size,
            loss_scale,
            dev,
            is_aux,
            work_per_token,
            seed,
            descent,
        };
        let is_finished = fit(&mut training, epochs, runs.monitor)?;
        let (parameters, epochs) = training.descent.finish(is_finished, runs.monitor)?;
        training.objective.finish(&parameters, epochs)
    }

    /// The networks of one run as a component, blended with its `sparse` one.
    pub(crate) fn stage(&self, heads: &[Head], trained: Vec<(Network, Crf)>, sparse: Option<Stage>) -> Stage {
        let (members, crfs): (Vec<Network>, Vec<Crf>) = trained.into_iter().unzip();
        let crf = match &crfs[..] {
            [whole] => whole.clone(),
            _ => Crf::new(
                crfs[0].coupling(),
                crfs.iter().flat_map(Crf::transitions).cloned().collect(),
                Vec::new(),
            ),
        };
        let &Config { blend, training, .. } = self.setup.config;
        let share =
            (1.0 - blend) / if training == TrainingMethod::Margin { f64::from(TEMPERATURE) } else { 1.0 };
        let terms: Vec<_> =
            [(&crf, share)].into_iter().chain(sparse.iter().map(|own| (&own.crf, blend))).collect();
        let crf = weighted_sum(&terms);
        let mut weights =
            sparse.map_or_else(|| heads.iter().map(Weights::zeros).collect(), |own| own.encoder.sparse);
        weights.iter_mut().for_each(|weights| weights.scale(blend as f32));
        let networks = Arc::new(Networks { inputs: self.setup.lexicon.clone(), members });
        Stage {
            encoder: Encoder {
                heads: (0..heads.len()).collect(),
                sparse: weights,
                neural: Some(NetworkShare { networks, share }),
            },
            crf,
        }
    }
}
