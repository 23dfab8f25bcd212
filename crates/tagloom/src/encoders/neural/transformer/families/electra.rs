//! ELECTRA: Clark et al. (2020). It is BERT, but its embeddings may be narrower than its hidden states.

use serde::Deserialize;
use serde_json::Value;
use tagloom_nn::Sublayer;

use super::bert::Bert;
use super::family::{ConfigError, Dimensions, Family};

pub(super) struct Electra;

impl Family for Electra {
    fn names(&self) -> &'static [&'static str] {
        &["ELECTRA"]
    }

    fn model_types(&self) -> &'static [&'static str] {
        &["electra"]
    }

    fn read_config(&self, json: &Value) -> Result<Dimensions, ConfigError> {
        let mut dimensions = Bert.read_config(json)?;
        let width = Option::<usize>::deserialize(&json["embedding_size"])?.unwrap_or(128);
        dimensions.architecture.variant.embedding_width =
            (width != dimensions.architecture.width).then_some(width);
        Ok(dimensions)
    }

    fn tensor_prefix(&self) -> &'static str {
        "electra."
    }

    fn modules(&self, sublayer: Sublayer) -> Vec<String> {
        match sublayer {
            Sublayer::EmbeddingProjection => vec!["embeddings_project".into()],
            _ => Bert.modules(sublayer),
        }
    }
}
