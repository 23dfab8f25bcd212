//! RoBERTa: Liu et al. (2019). It is BERT with an offset on its positions. XLM-R and CamemBERT differ from it only in
//! their tokenizers.

use serde::Deserialize;
use serde_json::Value;
use tagloom_nn::Sublayer;

use super::bert::Bert;
use super::family::{ConfigError, Dimensions, Family};

pub(super) struct Roberta;

impl Family for Roberta {
    fn names(&self) -> &'static [&'static str] {
        &["RoBERTa", "XLM-R"]
    }

    fn model_types(&self) -> &'static [&'static str] {
        &["roberta", "xlm-roberta", "camembert"]
    }

    fn read_config(&self, json: &Value) -> Result<Dimensions, ConfigError> {
        let mut dimensions = Bert.read_config(json)?;
        // Positions are counted from just after the id of the padding token.
        let padding_id = Option::<usize>::deserialize(&json["pad_token_id"])?.unwrap_or(1);
        dimensions.positions.start = padding_id.saturating_add(1);
        Ok(dimensions)
    }

    fn tensor_prefix(&self) -> &'static str {
        "roberta."
    }

    fn modules(&self, sublayer: Sublayer) -> Vec<String> {
        Bert.modules(sublayer)
    }
}
