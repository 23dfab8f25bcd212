//! What a family of transformers must say about itself.

use std::ops::Range;

use serde_json::Value;
use tagloom_nn::{Activation, Architecture, Sublayer};

/// Transformers that the `transformers` library configures and saves in the same way.
///
/// All families share one forward pass, [`tagloom_nn::Transformer`]. Where one differs there from BERT, its
/// [`tagloom_nn::Variant`] says so.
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

    /// Whether its linear layers and norms have a `bias` beside their `weight`.
    fn has_biases(&self) -> bool {
        true
    }

    /// The PyTorch modules whose outputs, side by side, are those of `sublayer`; none if the family lacks it.
    fn modules(&self, sublayer: Sublayer) -> Vec<String>;
}

/// What `config.json` says of an encoder.
#[derive(Debug, Clone)]
pub(crate) struct Dimensions {
    pub(crate) architecture: Architecture,
    /// The rows of the position embeddings that are used. The first is that of a window's first subword.
    pub(crate) positions: Range<usize>,
    pub(crate) tables: EmbeddingTensors,
}

/// The names of the tables whose rows are summed into a subword's embedding.
#[derive(Debug, Clone)]
pub(crate) struct EmbeddingTensors {
    pub(crate) subwords: &'static str,
    pub(crate) positions: Option<&'static str>,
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

/// The activation that the `transformers` library has under this name.
pub(super) fn activation(name: &str) -> Result<Activation, ConfigError> {
    match name {
        "gelu" | "gelu_python" => Ok(Activation::Gelu),
        "gelu_new" | "gelu_fast" | "gelu_accurate" | "gelu_pytorch_tanh" | "gelu_python_tanh" => {
            Ok(Activation::GeluTanh)
        }
        "relu" => Ok(Activation::Relu),
        "silu" | "swish" => Ok(Activation::Silu),
        "tanh" => Ok(Activation::Tanh),
        _ => Err(ConfigError::Unsupported { what: "activation", name: name.into() }),
    }
}

pub(super) fn unsupported_setting(json: &Value, name: &str) -> ConfigError {
    ConfigError::Unsupported { what: "setting", name: format!("{name}: {}", json[name]) }
}

/// Fails unless the member `name` is absent, or has the library's `default`.
pub(super) fn require_setting(
    json: &Value,
    name: &str,
    default: impl Into<Value>,
) -> Result<(), ConfigError> {
    if json[name].is_null() || json[name] == default.into() {
        Ok(())
    } else {
        Err(unsupported_setting(json, name))
    }
}

impl From<serde_json::Error> for ConfigError {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}
