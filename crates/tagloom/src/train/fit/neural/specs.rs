//! The sizes of the network that a config asks for.

use tagloom_nn::{Adapters, Architecture, BiLstm, LinearHead, Tuning};

use crate::encoders::neural::{
    BiLstmInputs, ClassifierBinding, Gains, NetworkInputs, NetworkSpec, Readout, TransformerInputs,
    TransformerSpec,
};
use crate::labels::{Head, by_layer};
use crate::settings::{Characters, Config, TrainingMethod, Tune};

/// Units in each direction of the LSTM that reads a word's characters.
const CHAR_HIDDEN: usize = 48;
/// The same in Rei and Søgaard's model, and the width that its states are projected to.
const WIDE_CHAR_HIDDEN: usize = 100;
const WIDE_PROJECTION: usize = 50;
/// Units in each direction of a language model of characters that is not pretrained.
const CHAR_LM_HIDDEN: usize = 128;
/// Only the last layers have adapters. Those below are computed once for all sets, and need no gradient.
const ADAPTED_LAYERS: usize = 4;
/// An adapter's bottleneck is this many times narrower than the encoder.
const ADAPTER_REDUCTION: usize = 8;

/// Whether related states have outputs in common, and related transitions weights. The papers' models have none.
pub(super) fn shares_weights(config: &Config) -> bool {
    config.training == TrainingMethod::Margin
}

pub(super) fn readout(config: &Config, gains: Option<Gains>) -> Readout {
    Readout { shares_weights: shares_weights(config), gains }
}

/// What `tune` trains of an encoder, with so many `sets` of any adapters.
pub(super) fn tuning(tune: Tune, architecture: Architecture, sets: usize) -> Tuning {
    match tune {
        Tune::Frozen => Tuning::Frozen,
        Tune::Top => Tuning::Top(architecture.layers.div_ceil(2)),
        Tune::Full => Tuning::Full,
        Tune::Adapters => Tuning::Adapters(Adapters {
            sets,
            layers: ADAPTED_LAYERS.min(architecture.layers),
            width: architecture.width.div_ceil(ADAPTER_REDUCTION),
        }),
    }
}

/// The network for `heads`, with a classifier for each of `bindings`. If it will start from the weights of a `parent`
/// network, it has the gains that those were trained for.
pub(super) fn network_spec(
    config: &Config,
    inputs: &NetworkInputs,
    heads: &[Head],
    bindings: &[ClassifierBinding],
    parent: Option<&NetworkSpec>,
) -> NetworkSpec {
    match inputs {
        NetworkInputs::BiLstm(inputs) => NetworkSpec::BiLstm(bilstm(config, inputs, heads, bindings)),
        NetworkInputs::Transformer(inputs) => {
            let gains = parent.and_then(NetworkSpec::gains).unwrap_or(Gains::new(inputs.encoders.width()));
            let linear_head = linear_head(config, inputs, heads, bindings, gains);
            NetworkSpec::Transformer(TransformerSpec {
                encoders: inputs.encoders.clone(),
                linear_head,
                gains,
            })
        }
    }
}

fn bilstm(config: &Config, inputs: &BiLstmInputs, heads: &[Head], bindings: &[ClassifierBinding]) -> BiLstm {
    let sizes = inputs.sizes();
    let (char_hidden, projection) = match config.characters {
        Characters::Wide => (WIDE_CHAR_HIDDEN, Some(WIDE_PROJECTION)),
        Characters::Lstm | Characters::Both => (CHAR_HIDDEN, None),
        Characters::None | Characters::Lm => (0, None),
    };
    // A pretrained language model is part of the fixed input, and takes the place of a trained one.
    let trains_char_lm =
        matches!(config.characters, Characters::Lm | Characters::Both) && !inputs.has_char_lm();
    BiLstm {
        fixed: sizes.fixed,
        words: sizes.words,
        embedding: config.embedding,
        side_features: sizes.side_features,
        characters: sizes.characters,
        char_hidden,
        projection,
        language_model: if trains_char_lm { CHAR_LM_HIDDEN } else { 0 },
        hidden: config.hidden,
        depth: config.depth.unwrap_or(1),
        outputs: readout(config, None).count(heads),
        classifiers: ClassifierBinding::classifiers(bindings, false),
    }
}

fn linear_head(
    config: &Config,
    inputs: &TransformerInputs,
    heads: &[Head],
    bindings: &[ClassifierBinding],
    gains: Gains,
) -> LinearHead {
    // Each layer of labels has a set of adapters to itself. Without adapters, all heads are in one set.
    let has_adapters = config.tune == Tune::Adapters;
    let sets = if has_adapters { by_layer(heads).collect() } else { vec![heads] };
    let set_of =
        |binding: &ClassifierBinding| if has_adapters { by_layer(&heads[..binding.head]).count() } else { 0 };
    let architecture = inputs.encoders.first().architecture();
    LinearHead {
        features: inputs.encoders.width(),
        side_features: inputs.side_feature_count(),
        outputs: sets.iter().map(|heads| readout(config, Some(gains)).count(heads)).collect(),
        tuning: tuning(config.tune, architecture, sets.len()),
        architecture,
        classifiers: bindings
            .iter()
            .map(set_of)
            .zip(ClassifierBinding::classifiers(bindings, true))
            .collect(),
    }
}
