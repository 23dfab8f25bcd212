//! The sizes and sublayers of a transformer, and which weights each way of tuning it trains.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Init, ParamSpec};

/// The sizes of a BERT-like encoder.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Architecture {
    /// The width of a hidden state.
    pub width: usize,
    pub heads: usize,
    /// The width inside each feed-forward sublayer.
    #[serde(rename = "inner")]
    pub ffn_width: usize,
    /// The layers that are used, which may be only the first of those that were pretrained.
    pub layers: usize,
    /// What layer normalisation adds to the variance.
    pub epsilon: f32,
}

/// A set of pretrained weights, with the number of its layer. They are listed in the order in which they are
/// applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sublayer {
    EmbeddingNorm,
    /// The projections to queries, keys and values, side by side.
    Qkv(usize),
    /// The projection of the attention heads' outputs.
    AttentionOutput(usize),
    AttentionNorm(usize),
    /// The first half of the feed-forward network, before GELU.
    FfnUp(usize),
    /// Its second half.
    FfnDown(usize),
    OutputNorm(usize),
}

/// The names of the trainable copies of pretrained weights start with this.
pub const PRETRAINED: &str = "pretrained.";
/// The names of the adapters' weights start with this.
pub const ADAPTER: &str = "adapter.";

impl Sublayer {
    /// The name under which models store its trainable copy.
    pub(super) fn name(self) -> String {
        let (kind, layer) = match self {
            Self::EmbeddingNorm => ("embedding-norm", 0),
            Self::Qkv(layer) => ("attend", layer),
            Self::AttentionOutput(layer) => ("attended", layer),
            Self::AttentionNorm(layer) => ("attention-norm", layer),
            Self::FfnUp(layer) => ("widen", layer),
            Self::FfnDown(layer) => ("narrow", layer),
            Self::OutputNorm(layer) => ("output-norm", layer),
        };
        format!("{PRETRAINED}{layer}.{kind}")
    }

    pub(super) fn is_norm(self) -> bool {
        matches!(self, Self::EmbeddingNorm | Self::AttentionNorm(_) | Self::OutputNorm(_))
    }
}

/// A bottleneck after each of the last layers, as Pfeiffer et al. (2021) place it in *AdapterFusion*.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adapters {
    /// How many sets there are. Each has hidden states of its own.
    pub sets: usize,
    /// How many of the last layers have an adapter.
    pub layers: usize,
    /// The width of the bottleneck.
    pub width: usize,
}

/// Which of the encoder's weights are trained.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tuning {
    Frozen,
    Adapters(Adapters),
    Full,
}

impl Architecture {
    /// Each sublayer, with its `[inputs, outputs]`. A layer norm counts as one input, since it has one gain
    /// for each output.
    pub(super) fn sublayers(self) -> impl Iterator<Item = (Sublayer, [usize; 2])> {
        let Self { width, ffn_width, layers, .. } = self;
        let of_layer = move |layer| {
            [
                (Sublayer::Qkv(layer), [width, 3 * width]),
                (Sublayer::AttentionOutput(layer), [width, width]),
                (Sublayer::AttentionNorm(layer), [1, width]),
                (Sublayer::FfnUp(layer), [width, ffn_width]),
                (Sublayer::FfnDown(layer), [ffn_width, width]),
                (Sublayer::OutputNorm(layer), [1, width]),
            ]
        };
        [(Sublayer::EmbeddingNorm, [1, width])].into_iter().chain((0..layers).flat_map(of_layer))
    }

    /// The layers that have an adapter.
    pub(super) fn adapted_layers(self, adapters: Adapters) -> Range<usize> {
        self.layers.saturating_sub(adapters.layers)..self.layers
    }

    /// What `tuning` trains. An adapter's up-projection starts at zero, so that it changes nothing at first.
    /// The copies of pretrained weights get their values from
    /// [`Transformer::load_pretrained`](super::Transformer::load_pretrained).
    pub(crate) fn param_specs(self, tuning: Tuning) -> Vec<ParamSpec> {
        let zeros = |name, [inputs, outputs]: [usize; 2]| ParamSpec {
            name,
            shape: [inputs + 1, outputs],
            init: Init::Zero,
        };
        match tuning {
            Tuning::Frozen => Vec::new(),
            Tuning::Full => self.sublayers().map(|(sublayer, shape)| zeros(sublayer.name(), shape)).collect(),
            Tuning::Adapters(adapters) => {
                let of_place = |(set, layer)| {
                    let [down, up] = adapter_names(set, layer);
                    [
                        ParamSpec::linear(&down, self.width, adapters.width),
                        zeros(up, [adapters.width, self.width]),
                    ]
                };
                let places = |set| self.adapted_layers(adapters).map(move |layer| (set, layer));
                (0..adapters.sets).flat_map(places).flat_map(of_place).collect()
            }
        }
    }
}

/// The names of an adapter's down-projection and up-projection.
pub(super) fn adapter_names(set: usize, layer: usize) -> [String; 2] {
    ["down", "up"].map(|projection| format!("{ADAPTER}{set}.{layer}.{projection}"))
}
