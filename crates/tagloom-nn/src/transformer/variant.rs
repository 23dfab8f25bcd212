//! The ways in which an encoder's layers may differ from BERT's.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub activation: Activation,
    pub positions: Positions,
    /// Whether each sublayer normalises its input, and not its sum with that input.
    pub is_pre_norm: bool,
    /// Whether the feed-forward network has a second half, by which its activations are multiplied.
    pub is_gated: bool,
    /// The width of the embeddings, if they are projected to that of the hidden states.
    pub embedding_width: Option<usize>,
    /// That of a convolution over three embeddings, if one is added to the first layer's output.
    pub convolution: Option<Activation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    Gelu,
    /// GELU, approximated with `tanh`.
    GeluTanh,
    Relu,
    Silu,
    Tanh,
}

/// What attention knows of where two subwords are.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Positions {
    /// Only what their embeddings say.
    Absolute,
    /// Each head has a bias for each of [`BIAS_BUCKETS`] ranges of distances, as in MPNet.
    Biased,
    /// Queries and keys also meet an embedding of their distance, as in DeBERTa. There are so many `buckets` of distances
    /// on each side: half are exact, and the rest grow logarithmically up to `max_distance`.
    Disentangled { buckets: usize, max_distance: usize },
    /// Queries and keys are rotated by their positions, as in ModernBERT.
    Rotary {
        /// A bit for each layer that sees the whole window. The others see only `reach` subwords to each side.
        global_layers: u64,
        reach: usize,
        /// The base of the wavelengths, in global layers and in the others.
        bases: [f32; 2],
    },
}

pub(super) const BIAS_BUCKETS: usize = 32;

impl Default for Variant {
    fn default() -> Self {
        Self::BERT
    }
}

impl Variant {
    pub const BERT: Self = Self {
        activation: Activation::Gelu,
        positions: Positions::Absolute,
        is_pre_norm: false,
        is_gated: false,
        embedding_width: None,
        convolution: None,
    };

    pub(super) fn is_bert(&self) -> bool {
        *self == Self::BERT
    }
}
