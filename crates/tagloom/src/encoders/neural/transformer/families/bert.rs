//! BERT: Devlin et al. (2019).

use serde::Deserialize;
use serde_json::Value;
use tagloom_nn::{Architecture, Sublayer, Variant};

use super::family::{ConfigError, Dimensions, EmbeddingTensors, Family, activation, require_setting};

pub(super) struct Bert;

/// What matters of its `config.json`. A member that is absent gets the default of the `transformers` library.
#[derive(Deserialize)]
struct BertConfig {
    hidden_size: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    hidden_act: Option<String>,
    layer_norm_eps: Option<f32>,
    position_embedding_type: Option<String>,
}

impl Family for Bert {
    fn names(&self) -> &'static [&'static str] {
        &["BERT"]
    }

    fn model_types(&self) -> &'static [&'static str] {
        &["bert"]
    }

    /// The first BERT models were published before there was a `model_type`.
    fn is_default(&self) -> bool {
        true
    }

    fn read_config(&self, json: &Value) -> Result<Dimensions, ConfigError> {
        let config = BertConfig::deserialize(json)?;
        if let Some(name) = config.position_embedding_type.filter(|name| name != "absolute") {
            return Err(ConfigError::Unsupported { what: "kind of positions", name });
        }
        require_setting(json, "is_decoder", false)?;
        let architecture = Architecture {
            width: config.hidden_size,
            heads: config.num_attention_heads,
            ffn_width: config.intermediate_size,
            layers: config.num_hidden_layers,
            epsilon: config.layer_norm_eps.unwrap_or(1e-12),
            variant: Variant {
                activation: activation(config.hidden_act.as_deref().unwrap_or("gelu"))?,
                ..Variant::BERT
            },
        };
        let tables = EmbeddingTensors {
            subwords: "embeddings.word_embeddings.weight",
            positions: Some("embeddings.position_embeddings.weight"),
            token_types: Some("embeddings.token_type_embeddings.weight"),
        };
        Ok(Dimensions { architecture, positions: 0..config.max_position_embeddings, tables })
    }

    fn tensor_prefix(&self) -> &'static str {
        "bert."
    }

    fn modules(&self, sublayer: Sublayer) -> Vec<String> {
        let (layer, names): (usize, &[&str]) = match sublayer {
            Sublayer::EmbeddingNorm => return vec!["embeddings.LayerNorm".into()],
            Sublayer::Qkv(layer) => {
                (layer, &["attention.self.query", "attention.self.key", "attention.self.value"])
            }
            Sublayer::AttentionOutput(layer) => (layer, &["attention.output.dense"]),
            Sublayer::AttentionNorm(layer) => (layer, &["attention.output.LayerNorm"]),
            Sublayer::FfnUp(layer) => (layer, &["intermediate.dense"]),
            Sublayer::FfnDown(layer) => (layer, &["output.dense"]),
            Sublayer::OutputNorm(layer) => (layer, &["output.LayerNorm"]),
            _ => return Vec::new(),
        };
        names.iter().map(|name| format!("encoder.layer.{layer}.{name}")).collect()
    }
}
