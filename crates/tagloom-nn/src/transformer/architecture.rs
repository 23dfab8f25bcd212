//! The sizes and sublayers of a transformer, and which weights each way of tuning it trains.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::variant::{BIAS_BUCKETS, Positions, Variant};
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
    #[serde(default, skip_serializing_if = "Variant::is_bert")]
    pub variant: Variant,
}

/// A set of pretrained weights, with the number of its layer. They are listed in the order in which they are
/// applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sublayer {
    EmbeddingNorm,
    EmbeddingProjection,
    /// What all layers know of each bucket of distances. It has no bias.
    DistanceTable,
    DistanceNorm,
    /// The projections to queries, keys and values, side by side.
    Qkv(usize),
    /// The projection of the attention heads' outputs.
    AttentionOutput(usize),
    AttentionNorm(usize),
    /// The first half of the feed-forward network, before its activation.
    FfnUp(usize),
    /// Its second half.
    FfnDown(usize),
    OutputNorm(usize),
    /// Beside the first layer.
    Convolution,
    ConvolutionNorm,
    /// That of a pre-norm encoder.
    FinalNorm,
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
            Self::EmbeddingProjection => ("embedding-projection", 0),
            Self::DistanceTable => ("distances", 0),
            Self::DistanceNorm => ("distance-norm", 0),
            Self::Convolution => ("convolution", 0),
            Self::ConvolutionNorm => ("convolution-norm", 0),
            Self::FinalNorm => ("final-norm", 0),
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
        matches!(
            self,
            Self::EmbeddingNorm
                | Self::DistanceNorm
                | Self::AttentionNorm(_)
                | Self::OutputNorm(_)
                | Self::ConvolutionNorm
                | Self::FinalNorm
        )
    }

    /// The layer that it is part of, if it is part of just one.
    pub fn layer(self) -> Option<usize> {
        match self {
            Self::Qkv(layer)
            | Self::AttentionOutput(layer)
            | Self::AttentionNorm(layer)
            | Self::FfnUp(layer)
            | Self::FfnDown(layer)
            | Self::OutputNorm(layer) => Some(layer),
            _ => None,
        }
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
    /// All weights of so many of the last layers.
    Top(usize),
    Full,
}

impl Architecture {
    /// The width of a subword's embedding.
    pub fn embedding_width(self) -> usize {
        self.variant.embedding_width.unwrap_or(self.width)
    }

    /// Each sublayer, with its `[inputs, outputs]`. A layer norm counts as one input, since it has one gain
    /// for each output.
    pub(super) fn sublayers(self) -> impl Iterator<Item = (Sublayer, [usize; 2])> {
        let Self { width, heads, ffn_width, layers, variant, .. } = self;
        let of_layer = move |layer| {
            [
                (Sublayer::Qkv(layer), [width, 3 * width]),
                (Sublayer::AttentionOutput(layer), [width, width]),
                (Sublayer::AttentionNorm(layer), [1, width]),
                (Sublayer::FfnUp(layer), [width, ffn_width << usize::from(variant.is_gated)]),
                (Sublayer::FfnDown(layer), [ffn_width, width]),
                (Sublayer::OutputNorm(layer), [1, width]),
            ]
        };
        let mut all = vec![(Sublayer::EmbeddingNorm, [1, self.embedding_width()])];
        all.extend(variant.embedding_width.map(|inputs| (Sublayer::EmbeddingProjection, [inputs, width])));
        match variant.positions {
            Positions::Biased => all.push((Sublayer::DistanceTable, [heads, BIAS_BUCKETS])),
            Positions::Disentangled { buckets, .. } => all.extend([
                (Sublayer::DistanceTable, [width, 2 * buckets]),
                (Sublayer::DistanceNorm, [1, width]),
            ]),
            Positions::Absolute | Positions::Rotary { .. } => {}
        }
        all.extend((0..layers).flat_map(of_layer));
        if variant.convolution.is_some() {
            all.extend([
                (Sublayer::Convolution, [3 * width, width]),
                (Sublayer::ConvolutionNorm, [1, width]),
            ]);
        }
        if variant.is_pre_norm {
            all.retain(|&(sublayer, _)| sublayer != Sublayer::AttentionNorm(0));
            all.push((Sublayer::FinalNorm, [1, width]));
        }
        all.into_iter()
    }

    /// How many weights a subword passes through.
    pub fn weights_per_subword(self) -> usize {
        self.sublayers().map(|(_, [inputs, outputs])| inputs * outputs).sum()
    }

    /// So many of the last layers, or all.
    pub(super) fn last_layers(self, count: usize) -> Range<usize> {
        self.layers.saturating_sub(count)..self.layers
    }

    /// How many layers lie below all that `tuning` trains. `None` if it trains everything or nothing.
    pub fn layers_below(self, tuning: Tuning) -> Option<usize> {
        match tuning {
            Tuning::Adapters(Adapters { layers, .. }) | Tuning::Top(layers) => {
                Some(self.last_layers(layers).start)
            }
            Tuning::Frozen | Tuning::Full => None,
        }
    }

    /// Whether `tuning` trains a copy of `sublayer`.
    pub(super) fn trains(self, tuning: Tuning, sublayer: Sublayer) -> bool {
        match tuning {
            Tuning::Frozen | Tuning::Adapters(_) => false,
            Tuning::Top(layers) => {
                sublayer.layer().is_some_and(|layer| self.last_layers(layers).contains(&layer))
            }
            Tuning::Full => true,
        }
    }

    pub(super) fn trained_sublayers(self, tuning: Tuning) -> impl Iterator<Item = (Sublayer, [usize; 2])> {
        self.sublayers().filter(move |&(sublayer, _)| self.trains(tuning, sublayer))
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
            Tuning::Frozen | Tuning::Top(_) | Tuning::Full => self
                .trained_sublayers(tuning)
                .map(|(sublayer, shape)| zeros(sublayer.name(), shape))
                .collect(),
            Tuning::Adapters(adapters) => {
                let of_place = |(set, layer)| {
                    let [down, up] = adapter_names(set, layer);
                    [
                        ParamSpec::linear(&down, self.width, adapters.width),
                        zeros(up, [adapters.width, self.width]),
                    ]
                };
                let places = |set| self.last_layers(adapters.layers).map(move |layer| (set, layer));
                (0..adapters.sets).flat_map(places).flat_map(of_place).collect()
            }
        }
    }
}

/// The names of an adapter's down-projection and up-projection.
pub(super) fn adapter_names(set: usize, layer: usize) -> [String; 2] {
    ["down", "up"].map(|projection| format!("{ADAPTER}{set}.{layer}.{projection}"))
}
