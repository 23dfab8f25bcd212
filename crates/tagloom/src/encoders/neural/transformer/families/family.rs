//! What a family of transformers must say about itself.

use std::ops::Range;

use serde_json::Value;
use tagloom_nn::{Architecture, Sublayer};

/// Transformers that the `transformers` library configures and saves in the same way.
///
/// All families so far share one forward pass, [`tagloom_nn::Transformer`]. If a new one differs there, say by relative
/// positions, it gets a member of [`Architecture`] or a method here, with a default that describes the others. Their
/// files then stay as they are.
pub(crate) trait Family: Sync {
    /// What messages call its members.
    fn names(&self) -> &'static [&'static str];

    /// The values of `model_type` in `config.json` that stand for it.
    fn model_types(&self) -> &'static [&'static str];

    /// Whether it is also the family of a `config.json` without a `model_type`.
    fn is_default(&self) -> bool {
        false
    }

    fn has_model_type(&self, model_type: Option<&str>) -> bool {
        model_type.map_or(self.is_default(), |model_type| self.model_types().contains(&model_type))
    }

    /// Reads `config.json`, and refuses any setting that the forward pass would ignore. The caller checks that the sizes
    /// are in range.
    fn read_config(&self, json: &Value) -> Result<Dimensions, ConfigError>;

    /// What the names of the encoder's tensors start with, if it was saved with a task's head on top. The names below
    /// are without it.
    fn tensor_prefix(&self) -> &'static str;

    fn embedding_tensors(&self) -> EmbeddingTensors;

    /// The PyTorch modules whose outputs, side by side, are those of `sublayer`. Each has a `weight` and a `bias`.
    fn modules(&self, sublayer: Sublayer) -> Vec<String>;
}

/// What `config.json` says of an encoder.
#[derive(Debug, Clone)]
pub(crate) struct Dimensions {
    pub(crate) architecture: Architecture,
    /// The rows of the position embeddings that are used. The first is that of a window's first subword.
    pub(crate) positions: Range<usize>,
}

/// The names of the tables whose rows are summed into a subword's embedding.
pub(crate) struct EmbeddingTensors {
    pub(crate) subwords: &'static str,
    pub(crate) positions: &'static str,
    /// The table that tells the two sentences of a pair apart, if there is one. Only its first row is used.
    pub(crate) token_types: Option<&'static str>,
}

/// Why a `config.json` cannot be used.
#[derive(Debug)]
pub(crate) enum ConfigError {
    Malformed(String),
    /// As in "the `what` `name` is not supported".
    Unsupported {
        what: &'static str,
        name: String,
    },
}

impl From<serde_json::Error> for ConfigError {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}
