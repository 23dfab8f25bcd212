//! DistilBERT: Sanh et al. (2019). It is BERT without token types, and with other names for most things.

use serde_json::Value;
use tagloom_nn::Sublayer;

use super::bert::Bert;
use super::family::{ConfigError, Dimensions, Family};

/// Members of its `config.json`, each with BERT's name for the same thing.
const CONFIG_NAMES: [(&str, &str); 5] = [
    ("dim", "hidden_size"),
    ("n_heads", "num_attention_heads"),
    ("hidden_dim", "intermediate_size"),
    ("n_layers", "num_hidden_layers"),
    ("activation", "hidden_act"),
];

pub(super) struct DistilBert;

impl Family for DistilBert {
    fn names(&self) -> &'static [&'static str] {
        &["DistilBERT"]
    }

    fn model_types(&self) -> &'static [&'static str] {
        &["distilbert"]
    }

    fn read_config(&self, json: &Value) -> Result<Dimensions, ConfigError> {
        let mut as_bert = json.clone();
        for (name, bert_name) in CONFIG_NAMES {
            if let Some(value) = json.get(name) {
                as_bert[bert_name] = value.clone();
            }
        }
        let mut dimensions = Bert.read_config(&as_bert)?;
        dimensions.tables.token_types = None;
        Ok(dimensions)
    }

    fn tensor_prefix(&self) -> &'static str {
        "distilbert."
    }

    fn modules(&self, sublayer: Sublayer) -> Vec<String> {
        let (layer, names): (usize, &[&str]) = match sublayer {
            Sublayer::EmbeddingNorm => return vec!["embeddings.LayerNorm".into()],
            Sublayer::Qkv(layer) => (layer, &["attention.q_lin", "attention.k_lin", "attention.v_lin"]),
            Sublayer::AttentionOutput(layer) => (layer, &["attention.out_lin"]),
            Sublayer::AttentionNorm(layer) => (layer, &["sa_layer_norm"]),
            Sublayer::FfnUp(layer) => (layer, &["ffn.lin1"]),
            Sublayer::FfnDown(layer) => (layer, &["ffn.lin2"]),
            Sublayer::OutputNorm(layer) => (layer, &["output_layer_norm"]),
            _ => return Vec::new(),
        };
        names.iter().map(|name| format!("transformer.layer.{layer}.{name}")).collect()
    }
}
