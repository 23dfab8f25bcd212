//! ModernBERT: Warner et al. (2024). It is pre-norm, with rotary positions, a gated feed-forward network and no biases. Most
//! of its layers attend only to the subwords nearby.

use serde::Deserialize;
use serde_json::Value;
use tagloom_nn::{Architecture, Positions, Sublayer, Variant};

use super::family::{
    ConfigError, Dimensions, EmbeddingTensors, Family, activation, require_setting, unsupported_setting,
};

pub(super) struct ModernBert;

/// What matters of its `config.json`. A member that is absent gets the default of the `transformers` library.
#[derive(Deserialize)]
struct ModernBertConfig {
    hidden_size: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    hidden_activation: Option<String>,
    norm_eps: Option<f32>,
    local_attention: Option<usize>,
    /// From version 5 of the library on, this takes the place of the next.
    layer_types: Option<Vec<String>>,
    global_attn_every_n_layers: Option<usize>,
}

impl ModernBertConfig {
    fn is_global(&self, layer: usize) -> bool {
        match &self.layer_types {
            Some(types) => types.get(layer).is_some_and(|kind| kind == "full_attention"),
            None => layer.is_multiple_of(self.global_attn_every_n_layers.unwrap_or(3)),
        }
    }
}

/// The base of the rotations in layers of one `kind`, which before version 5 of the library had the `old_name`.
fn base(json: &Value, kind: &str, old_name: &str, default: f64) -> Result<f32, ConfigError> {
    let parameters = &json["rope_parameters"][kind];
    require_setting(parameters, "rope_type", "default")?;
    Ok(parameters["rope_theta"].as_f64().or(json[old_name].as_f64()).unwrap_or(default) as f32)
}

impl Family for ModernBert {
    fn names(&self) -> &'static [&'static str] {
        &["ModernBERT"]
    }

    fn model_types(&self) -> &'static [&'static str] {
        &["modernbert"]
    }

    fn read_config(&self, json: &Value) -> Result<Dimensions, ConfigError> {
        let config = ModernBertConfig::deserialize(json)?;
        for name in ["attention_bias", "mlp_bias", "norm_bias"] {
            require_setting(json, name, false)?;
        }
        if !json["rope_scaling"].is_null() {
            return Err(unsupported_setting(json, "rope_scaling"));
        }
        let layers = 0..config.num_hidden_layers.min(u64::BITS as usize);
        let positions = Positions::Rotary {
            global_layers: layers.map(|layer| u64::from(config.is_global(layer)) << layer).sum(),
            reach: config.local_attention.unwrap_or(128) / 2,
            bases: [
                base(json, "full_attention", "global_rope_theta", 160_000.0)?,
                base(json, "sliding_attention", "local_rope_theta", 10_000.0)?,
            ],
        };
        let activation = activation(config.hidden_activation.as_deref().unwrap_or("gelu"))?;
        Ok(Dimensions {
            architecture: Architecture {
                width: config.hidden_size,
                heads: config.num_attention_heads,
                ffn_width: config.intermediate_size,
                layers: config.num_hidden_layers,
                epsilon: config.norm_eps.unwrap_or(1e-5),
                variant: Variant {
                    activation,
                    positions,
                    is_pre_norm: true,
                    is_gated: true,
                    ..Variant::BERT
                },
            },
            positions: 0..config.max_position_embeddings,
            tables: EmbeddingTensors {
                subwords: "embeddings.tok_embeddings.weight",
                positions: None,
                token_types: None,
            },
        })
    }

    fn tensor_prefix(&self) -> &'static str {
        "model."
    }

    fn has_biases(&self) -> bool {
        false
    }

    fn modules(&self, sublayer: Sublayer) -> Vec<String> {
        let (layer, name) = match sublayer {
            Sublayer::EmbeddingNorm => return vec!["embeddings.norm".into()],
            Sublayer::FinalNorm => return vec!["final_norm".into()],
            Sublayer::AttentionNorm(layer) => (layer, "attn_norm"),
            Sublayer::Qkv(layer) => (layer, "attn.Wqkv"),
            Sublayer::AttentionOutput(layer) => (layer, "attn.Wo"),
            Sublayer::OutputNorm(layer) => (layer, "mlp_norm"),
            Sublayer::FfnUp(layer) => (layer, "mlp.Wi"),
            Sublayer::FfnDown(layer) => (layer, "mlp.Wo"),
            _ => return Vec::new(),
        };
        vec![format!("layers.{layer}.{name}")]
    }
}
