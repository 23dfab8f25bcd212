//! An encoder's `config.json`: finds its family, has the family read it, and checks the sizes.

use std::ops::Range;

use serde_json::Value;
use tagloom_corpus::{Place, printable, quote};
use tagloom_nn::{Architecture, Positions};

use super::families::{self, ConfigError, Dimensions, EmbeddingTensors, Family};
use crate::Result;

const MAX_WIDTH: usize = 16_384;
const MAX_LAYERS: usize = 64;
/// A window needs room for one subword between its two special tokens.
const MIN_POSITIONS: usize = 3;

pub(super) struct EncoderConfig {
    pub(super) family: &'static dyn Family,
    /// With all the layers that were pretrained.
    pub(super) architecture: Architecture,
    /// The rows of the position embeddings that are used.
    pub(super) positions: Range<usize>,
    pub(super) tables: EmbeddingTensors,
}

/// Whether a transformer of these sizes can be built.
pub(super) fn is_sound(architecture: Architecture) -> bool {
    let Architecture { width, heads, ffn_width, layers, epsilon, variant } = architecture;
    let has_sound_positions = || match variant.positions {
        Positions::Absolute | Positions::Biased => true,
        Positions::Disentangled { buckets, max_distance } => {
            (4..=MAX_WIDTH).contains(&buckets) && max_distance > buckets / 2 + 1
        }
        Positions::Rotary { bases, .. } => {
            (width / heads).is_multiple_of(2) && bases.iter().all(|base| (1.0..1e12).contains(base))
        }
    };
    [width, heads, ffn_width, architecture.embedding_width()]
        .iter()
        .all(|size| (1..=MAX_WIDTH).contains(size))
        && width % heads == 0
        && (1..=MAX_LAYERS).contains(&layers)
        && epsilon > 0.0
        && epsilon < 1.0
        && has_sound_positions()
}

impl EncoderConfig {
    /// Reads the `text` of the `config.json` of the encoder at `place`.
    pub(super) fn parse(text: &[u8], place: &Place) -> Result<Self> {
        Self::read(text).map_err(|error| {
            let cause = match error {
                ConfigError::Malformed(why) => format!("its config.json is malformed: {}", printable(&why)),
                ConfigError::Unsupported { what, name } => {
                    format!("the {what} {} is not supported", quote(&name))
                }
            };
            let names = families::supported_names();
            place
                .error(cause, format!("choose a {names} model, such as `small`, `base` or `multilingual`"))
                .into()
        })
    }

    fn read(text: &[u8]) -> std::result::Result<Self, ConfigError> {
        let json: Value = serde_json::from_slice(text)?;
        let model_type = json["model_type"].as_str();
        let family = families::find(model_type).ok_or_else(|| ConfigError::Unsupported {
            what: "architecture",
            name: model_type.unwrap_or_default().into(),
        })?;
        let Dimensions { architecture, positions, tables } = family.read_config(&json)?;
        if !is_sound(architecture) || positions.len() < MIN_POSITIONS {
            return Err(ConfigError::Malformed("its sizes are out of range".into()));
        }
        Ok(Self { family, architecture, positions, tables })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A small configuration in BERT's words, with `member` set to `value`.
    fn parse_with(member: &str, value: Value) -> Result<EncoderConfig> {
        let mut json = json!({
            "hidden_size": 8,
            "num_attention_heads": 2,
            "intermediate_size": 16,
            "num_hidden_layers": 1,
            "max_position_embeddings": 10,
        });
        json[member] = value;
        EncoderConfig::parse(json.to_string().as_bytes(), &Place::default())
    }

    #[test]
    fn the_model_type_decides_where_positions_start() {
        for (model_type, positions) in
            [(Value::Null, 0..10), (json!("bert"), 0..10), (json!("camembert"), 2..10)]
        {
            assert_eq!(parse_with("model_type", model_type).unwrap().positions, positions);
        }
    }

    #[test]
    fn a_refusal_gives_its_cause_and_names_every_family() {
        for (member, value, cause) in [
            ("model_type", json!("gpt2"), "the architecture `gpt2` is not supported"),
            ("hidden_act", json!("mish"), "the activation `mish` is not supported"),
            ("position_embedding_type", json!("relative_key"), "the kind of positions `relative_key`"),
            ("is_decoder", json!(true), "the setting `is_decoder: true`"),
            ("num_attention_heads", json!(3), "out of range"),
            ("max_position_embeddings", json!(2), "out of range"),
            ("hidden_size", json!("wide"), "malformed"),
        ] {
            let message = parse_with(member, value).err().unwrap().to_string();
            assert!(message.contains(cause), "{message}");
            let mut names = families::FAMILIES.iter().flat_map(|family| family.names());
            assert!(names.all(|name| message.contains(name)), "{message}");
        }
    }
}
