//! Decides which networks a training has and how each is trained, and joins them into a stage.

use std::ops::Range;
use std::sync::Arc;

use tagloom_crf::Crf;

use super::checkpoint::Checkpoints;
use super::descent::{Descent, derived_seed};
use super::inherited::{copy_frozen_weights, copy_parent_weights, parent_network};
use super::learner::{EarlyStopping, NetworkLearner, lengths};
use super::objective::Objective;
use super::schedule::{MAX_NORM, Schedule, tagger_lr_scale};
use super::setup::NetworkSetup;
use crate::encoders::neural::{BatchSize, Network, Networks, by_length};
use crate::encoders::sparse::Weights;
use crate::encoders::{Encoder, NetworkShare};
use crate::labels::neutral_crf;
use crate::labels::{Head, by_layer};
use crate::model::{Stage, weighted_sum};
use crate::settings::{TrainingMethod, Tune};
use crate::train::data::{Example, Instance, Split};
use crate::train::fit::context::FitContext;
use crate::train::fit::epochs::fit;
use crate::train::margins::TEMPERATURE;
use crate::{Coupling, Result};

/// Where training ends if the dev loss never stops falling.
const MAX_EPOCHS: usize = 200;
/// A batch of long sequences has fewer than `--batch` says, so that its memory is bounded.
const MAX_BATCH_TOKENS: usize = 16_384;

/// How the networks of one training are fitted, for any split.
pub(crate) struct NetworkPlan<'a> {
    setup: &'a NetworkSetup<'a>,
    /// The sentences whose loss decides when to stop. Only the papers' training has any.
    dev: &'a [Example<'a>],
    checkpoints: Option<Checkpoints<'a>>,
}

/// The epochs for a corpus of this many tokens; `tune` is `None` for a BiLSTM. A small corpus needs more of them, to get
/// enough steps.
fn default_epochs(tune: Option<Tune>, tokens: usize) -> usize {
    let (at_10_000_tokens, fewest) = match tune {
        None => (22.0, 8.0),
        Some(Tune::Frozen) => (14.0, 5.0),
        Some(Tune::Top | Tune::Adapters | Tune::Full) => (8.0, 3.0),
    };
    (at_10_000_tokens * (10_000.0 / tokens.max(1) as f64).powf(0.3)).clamp(fewest, 50.0).round() as usize
}

impl<'a> NetworkPlan<'a> {
    pub(crate) fn new(setup: &'a NetworkSetup, context: FitContext, dev: &'a [Example<'a>]) -> Result<Self> {
        let dev = if setup.config.training == TrainingMethod::Paper { dev } else { &[] };
        let open = |folder| Checkpoints::open(folder, setup.fingerprint(context, dev)?, setup.config.resume);
        let checkpoints = setup.checkpoints.map(open).transpose()?;
        Ok(Self { setup, dev, checkpoints })
    }

    /// The sparse model's share of a stage.
    pub(crate) fn blend(&self) -> f64 {
        self.setup.config.blend
    }

    /// The heads of each network: those of one layer under the `single` coupling, and otherwise all.
    pub(crate) fn groups(&self, heads: &[Head]) -> Vec<Range<usize>> {
        let sizes = match self.setup.config.coupling {
            Coupling::Single => by_layer(heads).map(<[Head]>::len).collect(),
            _ => vec![heads.len()],
        };
        let mut end = 0;
        let next_range = |size: usize| {
            end += size;
            end - size..end
        };
        sizes.into_iter().map(next_range).collect()
    }

    /// The work of the networks of one `split`, in the monitor's units.
    pub(crate) fn work(&self, context: FitContext, split: Split) -> usize {
        let epoch = self.groups(context.heads).len() * context.tokens(split) * self.setup.work_per_token();
        self.epochs(context, !self.dev.is_empty()).saturating_mul(epoch)
    }

    /// Tunes the encoder of a `frozen` stage on all the sentences, starting from its weights. Its sparse share stays.
    pub(crate) fn tune(&self, context: FitContext<'a>, frozen: Stage) -> Result<Stage> {
        let members = frozen.encoder.networks().map_or(&[][..], |networks| &networks.members);
        let coupling = frozen.crf.coupling();
        let start = weighted_sum(&[(&frozen.crf, self.temperature().into())]);
        let tune = |(heads, network): (Range<usize>, &Network)| {
            let crf = match members {
                [_] => start.clone(),
                _ => Crf::new(coupling, start.transitions()[heads.clone()].to_vec(), Vec::new()),
            };
            self.train(context, Split::All, heads, coupling, Some((network, &crf)))
        };
        let trained = self.groups(context.heads).into_iter().zip(members).map(tune).collect::<Result<_>>()?;
        Ok(self.joined(trained, Some(&frozen.crf), frozen.encoder.sparse))
    }

    /// Trains the network for `heads` on the sentences of `split`, from the weights of any `frozen` one.
    pub(crate) fn train(
        &self,
        context: FitContext<'a>,
        split: Split,
        heads: Range<usize>,
        coupling: tagloom_crf::Coupling,
        frozen: Option<(&Network, &Crf)>,
    ) -> Result<(Network, Crf)> {
        let NetworkSetup { config, inputs, .. } = self.setup;
        let parent = context.warm_start.and_then(|warm_start| parent_network(warm_start, heads.start));
        let parent = parent.map(|network| &network.spec);
        let crf = match (frozen, context.warm_start) {
            (Some((_, crf)), _) => crf.clone(),
            (None, Some(warm_start)) => warm_start.crf(heads.clone(), self.temperature()),
            (None, None) => neutral_crf(coupling, &Vec::from_iter(&context.heads[heads.clone()])),
        };
        let objective = Objective::new(
            config,
            inputs,
            context.heads,
            heads.clone(),
            crf,
            parent,
            context.instances(split),
        )
        .with_frozen(context.frozen(heads.clone()));
        let instances =
            Vec::from_iter(context.instances(split).filter(|instance| objective.has_labels(instance, &[])));
        let early_stopping = self.early_stopping(&objective, heads.clone());

        let epochs = self.epochs(context, early_stopping.is_some());
        let batch_size = self.batch_size(context);
        let steps_per_epoch = by_length(&lengths(&instances), batch_size, None).len() as u64;
        let schedule = self.schedule(context, epochs, steps_per_epoch);

        let name = self.network_name(context, split, heads.start, coupling);
        let mut learner = NetworkLearner {
            descent: self.start_descent(
                context,
                &objective,
                heads,
                schedule,
                &name,
                frozen.map(|(network, _)| network),
            )?,
            loss_scale: steps_per_epoch as f64 / instances.len().max(1) as f64,
            work_per_token: self.setup.work_per_token(),
            objective,
            instances,
            batch_size,
            early_stopping,
        };
        let is_finished = fit(&mut learner, epochs, context.monitor)?;
        let (parameters, epochs) = learner.descent.finish(is_finished, context.monitor)?;
        learner.objective.finish(&parameters, epochs)
    }

    /// `None` if no dev sentence has a label for these `heads`.
    fn early_stopping(&self, objective: &Objective, heads: Range<usize>) -> Option<EarlyStopping<'a>> {
        // Auxiliary layers have no say in when to stop, unless the network has no others.
        let is_aux = &self.setup.is_aux[heads];
        let ignored = if is_aux.contains(&false) { is_aux } else { &[] };
        let instances = self.dev.iter().map(|example| Instance::of_split(example, Split::All));
        let dev = Vec::from_iter(instances.filter(|instance| objective.has_labels(instance, ignored)));
        (!dev.is_empty()).then_some(EarlyStopping { dev, ignored })
    }

    /// The most epochs that a network trains for. It goes by the size of all the data, so that a fold's network is like
    /// the final one.
    fn epochs(&self, context: FitContext, stops_early: bool) -> usize {
        let config = &self.setup.config;
        match config.epochs {
            Some(epochs) => epochs,
            None if stops_early => MAX_EPOCHS,
            None => {
                (default_epochs(config.tuning(), context.tokens(Split::All)) / context.epoch_divisor).max(2)
            }
        }
    }

    /// By default, the tokens of a batch grow with the square root of those of the corpus.
    fn batch_size(&self, context: FitContext) -> BatchSize {
        let tokens = context.tokens(Split::All) as f64;
        match self.setup.config.batch {
            Some(sequences) => BatchSize { sequences, items: MAX_BATCH_TOKENS },
            None => BatchSize::items((2.0 * tokens.sqrt()).clamp(64.0, 1024.0) as usize),
        }
    }

    /// The rate warms up for an epoch. Then it stays in the papers' training, and otherwise falls to zero.
    fn schedule(&self, context: FitContext, epochs: usize, steps_per_epoch: u64) -> Schedule {
        let config = &self.setup.config;
        let falls = config.training == TrainingMethod::Margin;
        let (decay, max_norm) =
            if config.follows_rei_and_sogaard() { (0.9, f32::INFINITY) } else { (1.0, MAX_NORM) };
        Schedule {
            decay,
            max_norm,
            peak_rate: config.learning_rate as f32
                * context.warm_start.map_or(1.0, |warm_start| warm_start.lr_scale()),
            // A single epoch must not all be spent on warming up.
            warm_up: if falls && epochs == 1 { steps_per_epoch / 4 } else { steps_per_epoch },
            end: falls.then_some(steps_per_epoch.saturating_mul(epochs as u64)),
            patience: config.patience.filter(|_| config.epochs.is_none()).unwrap_or(usize::MAX),
            lr_scale: tagger_lr_scale(config.tuning(), config.training, self.setup.before_tuning.is_some()),
        }
    }

    /// Tells a network from all others of its training. It names the network's checkpoint, and its seed is derived from
    /// it, so a change here changes every model.
    fn network_name(
        &self,
        context: FitContext,
        split: Split,
        first_head: usize,
        coupling: tagloom_crf::Coupling,
    ) -> String {
        let role = match context.pseudo_labelled {
            [] if coupling == self.setup.config.coupling.of_crf() => "",
            [] => "teacher-",
            _ => "student-",
        };
        format!("{role}fold{}-head{first_head}", split.index())
    }

    /// Starts from new weights, from those of the parent or of the `frozen` network, or from the network's checkpoint.
    fn start_descent(
        &self,
        context: FitContext,
        objective: &Objective,
        heads: Range<usize>,
        schedule: Schedule,
        name: &str,
        frozen: Option<&Network>,
    ) -> Result<Descent> {
        let seed = derived_seed(context.seed, name, 0);
        let parameters = objective.initial_parameters(seed)?;
        if let Some(warm_start) = context.warm_start {
            copy_parent_weights(warm_start, heads, &parameters)?;
        }
        if let Some(network) = frozen {
            copy_frozen_weights(network, &parameters)?;
        }
        let checkpoint = self.checkpoints.as_ref().map(|checkpoints| checkpoints.file(name));
        Ok(Descent::new(parameters, schedule, seed, checkpoint)?.with_frozen(objective.frozen_matrices()))
    }

    /// What the trained scores are divided by in the model.
    fn temperature(&self) -> f32 {
        if self.setup.config.training == TrainingMethod::Margin { TEMPERATURE } else { 1.0 }
    }

    /// Joins the networks of one split into a stage, blended with that split's `sparse` stage.
    pub(crate) fn stage(&self, heads: &[Head], trained: Vec<(Network, Crf)>, sparse: Option<Stage>) -> Stage {
        let Some(Stage { encoder: Encoder { sparse: mut weights, .. }, crf }) = sparse else {
            return self.joined(trained, None, heads.iter().map(Weights::zeros).collect());
        };
        weights.iter_mut().for_each(|of_head| of_head.scale(self.blend() as f32));
        self.joined(trained, Some(&crf), weights)
    }

    /// The stage of the `trained` networks, and of sparse `weights` that have been scaled to their share. `sparse_crf`
    /// has not.
    fn joined(&self, trained: Vec<(Network, Crf)>, sparse_crf: Option<&Crf>, weights: Vec<Weights>) -> Stage {
        let (members, crfs): (Vec<Network>, Vec<Crf>) = trained.into_iter().unzip();
        let network_crf = match &crfs[..] {
            [whole] => whole.clone(),
            _ => Crf::new(
                crfs[0].coupling(),
                crfs.iter().flat_map(Crf::transitions).cloned().collect(),
                Vec::new(),
            ),
        };
        let blend = self.blend();
        let share = (1.0 - blend) / f64::from(self.temperature());
        let crf = match sparse_crf.filter(|_| blend > 0.0) {
            Some(sparse_crf) => weighted_sum(&[(&network_crf, share), (sparse_crf, blend)]),
            None => weighted_sum(&[(&network_crf, share)]),
        };
        let networks = Arc::new(Networks { inputs: self.setup.inputs.clone(), members });
        let neural = Some(NetworkShare { networks, share });
        Stage {
            encoder: Encoder {
                heads: (0..weights.len()).collect(),
                informants: Vec::new(),
                sparse: weights,
                neural,
            },
            crf,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_larger_corpus_gets_fewer_epochs_within_bounds() {
        let sizes = [0, 1000, 10_000, 100_000, 10_000_000];
        assert_eq!(sizes.map(|tokens| default_epochs(None, tokens)), [50, 44, 22, 11, 8]);
        assert_eq!(sizes.map(|tokens| default_epochs(Some(Tune::Full), tokens)), [50, 16, 8, 4, 3]);
    }
}
