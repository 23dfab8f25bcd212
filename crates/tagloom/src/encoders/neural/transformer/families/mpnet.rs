//! MPNet: Song et al. (2020). It is RoBERTa without token types, and with a bias on attention for each distance.

use serde_json::Value;
use tagloom_nn::{Positions, Sublayer};

use super::bert::Bert;
use super::family::{ConfigError, Dimensions, Family, require_setting};

/// The `transformers` library counts positions from here, whatever the id of padding is.
const FIRST_POSITION: usize = 2;

pub(super) struct MpNet;

impl Family for MpNet {
    fn names(&self) -> &'static [&'static str] {
        &["MPNet"]
    }

    fn model_types(&self) -> &'static [&'static str] {
        &["mpnet"]
    }

    fn read_config(&self, json: &Value) -> Result<Dimensions, ConfigError> {
        require_setting(json, "relative_attention_num_buckets", 32)?;
        let mut dimensions = Bert.read_config(json)?;
        dimensions.architecture.variant.positions = Positions::Biased;
        dimensions.positions.start = FIRST_POSITION;
        dimensions.tables.token_types = None;
        Ok(dimensions)
    }

    fn tensor_prefix(&self) -> &'static str {
        "mpnet."
    }

    fn modules(&self, sublayer: Sublayer) -> Vec<String> {
        let (layer, names): (usize, &[&str]) = match sublayer {
            Sublayer::DistanceTable => return vec!["encoder.relative_attention_bias".into()],
            Sublayer::Qkv(layer) => (layer, &["attn.q", "attn.k", "attn.v"]),
            Sublayer::AttentionOutput(layer) => (layer, &["attn.o"]),
            Sublayer::AttentionNorm(layer) => (layer, &["LayerNorm"]),
            _ => return Bert.modules(sublayer),
        };
        names.iter().map(|name| format!("encoder.layer.{layer}.attention.{name}")).collect()
    }
}
