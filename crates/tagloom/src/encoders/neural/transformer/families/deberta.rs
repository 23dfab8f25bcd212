//! DeBERTa-v2 and v3: He et al. (2021). They are BERT with embeddings of distances, which each layer projects with its own
//! weights for queries and keys. The largest of v2 also have a convolution beside the first layer.

use serde::Deserialize;
use serde_json::Value;
use tagloom_nn::{Positions, Sublayer};

use super::bert::Bert;
use super::family::{ConfigError, Dimensions, Family, activation, require_setting, unsupported_setting};

pub(super) struct Deberta;

/// What its `config.json` has beside BERT's.
#[derive(Deserialize)]
struct DebertaConfig {
    /// -1 stands for none, here and in the next.
    position_buckets: Option<isize>,
    max_relative_positions: Option<isize>,
    position_biased_input: Option<bool>,
    type_vocab_size: Option<usize>,
    layer_norm_eps: Option<f32>,
    conv_kernel_size: Option<usize>,
    conv_act: Option<String>,
}

/// Whether attention has both terms of a distance. They may be a list, or one string with `|` between them.
fn has_both_terms(terms: &Value) -> bool {
    let mut terms = match terms {
        Value::Array(terms) => Vec::from_iter(terms.iter().filter_map(Value::as_str)),
        _ => Vec::from_iter(terms.as_str().unwrap_or_default().split('|').map(str::trim)),
    };
    terms.sort_unstable();
    terms == ["c2p", "p2c"]
}

impl Family for Deberta {
    fn names(&self) -> &'static [&'static str] {
        &["DeBERTa-v2", "DeBERTa-v3"]
    }

    fn model_types(&self) -> &'static [&'static str] {
        &["deberta-v2"]
    }

    fn read_config(&self, json: &Value) -> Result<Dimensions, ConfigError> {
        let config = DebertaConfig::deserialize(json)?;
        let mut dimensions = Bert.read_config(json)?;
        let Dimensions { architecture, positions, tables } = &mut dimensions;
        let positive = |number: Option<isize>| number.filter(|&number| number > 0).map(isize::unsigned_abs);
        let buckets = positive(config.position_buckets);
        // Every published model has these, though the library's defaults are otherwise.
        let demands = [
            ("relative_attention", json["relative_attention"] == true),
            ("share_att_key", json["share_att_key"] == true),
            ("norm_rel_ebd", json["norm_rel_ebd"] == "layer_norm"),
            ("pos_att_type", has_both_terms(&json["pos_att_type"])),
            ("position_buckets", buckets.is_some()),
            ("conv_kernel_size", matches!(config.conv_kernel_size, None | Some(0 | 3))),
        ];
        if let Some((name, _)) = demands.into_iter().find(|(_, is_met)| !is_met) {
            return Err(unsupported_setting(json, name));
        }
        require_setting(json, "conv_groups", 1)?;
        require_setting(json, "embedding_size", architecture.width)?;
        require_setting(json, "attention_head_size", architecture.width / architecture.heads.max(1))?;

        let max_distance = positive(config.max_relative_positions).unwrap_or(positions.end);
        architecture.variant.positions =
            Positions::Disentangled { buckets: buckets.unwrap_or_default(), max_distance };
        architecture.epsilon = config.layer_norm_eps.unwrap_or(1e-7);
        if config.conv_kernel_size == Some(3) {
            architecture.variant.convolution =
                Some(activation(config.conv_act.as_deref().unwrap_or("tanh"))?);
        }
        tables.positions.take_if(|_| config.position_biased_input == Some(false));
        tables.token_types.take_if(|_| config.type_vocab_size.unwrap_or(0) == 0);
        Ok(dimensions)
    }

    fn tensor_prefix(&self) -> &'static str {
        "deberta."
    }

    fn modules(&self, sublayer: Sublayer) -> Vec<String> {
        let name = match sublayer {
            Sublayer::DistanceTable => "rel_embeddings",
            Sublayer::DistanceNorm => "LayerNorm",
            Sublayer::Convolution => "conv.conv",
            Sublayer::ConvolutionNorm => "conv.LayerNorm",
            Sublayer::Qkv(_) => {
                return Bert.modules(sublayer).into_iter().map(|name| name + "_proj").collect();
            }
            _ => return Bert.modules(sublayer),
        };
        vec![format!("encoder.{name}")]
    }
}
