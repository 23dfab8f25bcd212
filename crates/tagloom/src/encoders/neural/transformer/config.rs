//! An encoder's `config.json`, and the names that its architecture gives its weights.

use serde::Deserialize;
use tagloom_corpus::{Place, printable, quote};
use tagloom_nn::{Architecture, Sublayer};

use crate::Result;

const SUPPORTED: &str =
    "choose a BERT, DistilBERT, RoBERTa or XLM-R model, such as `small`, `base` or `multilingual`";
const MAX_WIDTH: usize = 16_384;
const MAX_LAYERS: usize = 64;

/// DistilBERT has other names for the same things. The defaults are those of the `transformers` library.
#[derive(Deserialize)]
struct Fields {
    #[serde(alias = "dim")]
    hidden_size: usize,
    #[serde(alias = "n_heads")]
    num_attention_heads: usize,
    #[serde(alias = "hidden_dim")]
    intermediate_size: usize,
    #[serde(alias = "n_layers")]
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    #[serde(alias = "activation")]
    hidden_act: Option<String>,
    layer_norm_eps: Option<f32>,
    pad_token_id: Option<usize>,
    position_embedding_type: Option<String>,
    is_decoder: Option<bool>,
}

#[derive(Debug, Clone)]
pub(super) struct Config {
    pub(super) architecture: Architecture,
    /// The rows of the table of positions that are used.
    pub(super) positions: std::ops::Range<usize>,
    pub(super) is_distilled: bool,
}

pub(super) fn is_sound(architecture: Architecture) -> bool {
    let Architecture { width, heads, ffn_width: inner, layers, epsilon } = architecture;
    [width, heads, inner].iter().all(|size| (1..=MAX_WIDTH).contains(size))
        && width % heads == 0
        && (1..=MAX_LAYERS).contains(&layers)
        && epsilon > 0.0
        && epsilon < 1.0
}

impl Config {
    pub(super) fn parse(text: &[u8], place: &Place) -> Result<Self> {
        let malformed =
            |why: &str| place.error(format!("its config.json is malformed: {}", printable(why)), SUPPORTED);
        let unsupported = |what: &str, name: &str| {
            Err(place.error(format!("the {what} {} is not supported", quote(name)), SUPPORTED).into())
        };
        let json: serde_json::Value =
            serde_json::from_slice(text).map_err(|error| malformed(&error.to_string()))?;
        // The first BERT models name no type.
        let kind = json["model_type"].as_str().unwrap_or("bert");
        let skips_positions = match kind {
            "bert" | "distilbert" => false,
            "roberta" | "xlm-roberta" | "camembert" => true,
            other => return unsupported("architecture", other),
        };
        let fields = Fields::deserialize(&json).map_err(|error| malformed(&error.to_string()))?;
        if let Some(other) = fields.hidden_act.filter(|name| name != "gelu") {
            return unsupported("activation", &other);
        }
        if let Some(other) = fields.position_embedding_type.filter(|name| name != "absolute") {
            return unsupported("kind of positions", &other);
        }
        if fields.is_decoder == Some(true) {
            return unsupported("setting", "is_decoder");
        }
        let architecture = Architecture {
            width: fields.hidden_size,
            heads: fields.num_attention_heads,
            ffn_width: fields.intermediate_size,
            layers: fields.num_hidden_layers,
            epsilon: fields.layer_norm_eps.unwrap_or(1e-12),
        };
        let first = if skips_positions { fields.pad_token_id.unwrap_or(1).saturating_add(1) } else { 0 };
        let positions = first..fields.max_position_embeddings;
        if !is_sound(architecture) || positions.len() < 3 {
            return Err(malformed("its sizes are out of range").into());
        }
        Ok(Self { architecture, positions, is_distilled: kind == "distilbert" })
    }

    /// The PyTorch modules whose outputs, side by side, are those of `sublayer`.
    pub(super) fn modules(&self, sublayer: Sublayer) -> Vec<String> {
        let (layer, names): (_, [&[&str]; 2]) = match sublayer {
            Sublayer::EmbeddingNorm => return vec!["embeddings.LayerNorm".into()],
            Sublayer::Qkv(layer) => (
                layer,
                [
                    &["attention.self.query", "attention.self.key", "attention.self.value"],
                    &["attention.q_lin", "attention.k_lin", "attention.v_lin"],
                ],
            ),
            Sublayer::AttentionOutput(layer) => {
                (layer, [&["attention.output.dense"], &["attention.out_lin"]])
            }
            Sublayer::AttentionNorm(layer) => (layer, [&["attention.output.LayerNorm"], &["sa_layer_norm"]]),
            Sublayer::FfnUp(layer) => (layer, [&["intermediate.dense"], &["ffn.lin1"]]),
            Sublayer::FfnDown(layer) => (layer, [&["output.dense"], &["ffn.lin2"]]),
            Sublayer::OutputNorm(layer) => (layer, [&["output.LayerNorm"], &["output_layer_norm"]]),
        };
        let stack = if self.is_distilled { "transformer" } else { "encoder" };
        names[usize::from(self.is_distilled)]
            .iter()
            .map(|name| format!("{stack}.layer.{layer}.{name}"))
            .collect()
    }
}
