//! Gathers what an encoder is made from, out of its files or out of a model file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde::Deserialize;
use tagloom_corpus::{Place, printable};

use super::config::EncoderConfig;
use super::files::{Files, read};
use super::tokenizer_files::{self, Purpose};
use super::weights::{Format, Weights};
use crate::Result;
use crate::settings::is_plain;

/// In the order in which the `transformers` library prefers them.
const WEIGHT_FILES: [&str; 4] = [
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
];

/// All that an encoder is made from.
pub(super) struct Sources {
    pub(super) config: EncoderConfig,
    /// The text that `config` was read from.
    pub(super) config_json: Bytes,
    pub(super) tokenizer_json: Bytes,
    pub(super) weights: Weights,
    pub(super) place: Place,
}

/// An encoder's files as a model file holds them.
pub(super) struct Bundle {
    pub(super) config_json: Bytes,
    pub(super) tokenizer_json: Bytes,
    /// A safetensors file of only the tensors that are used.
    pub(super) weights: Bytes,
}

impl Sources {
    pub(super) fn in_bundle(bundle: &Bundle, place: Place) -> Result<Self> {
        let config = EncoderConfig::parse(&bundle.config_json, &place)?;
        let prefix = config.family.tensor_prefix();
        Ok(Self {
            weights: Weights::from_bytes(bundle.weights.clone(), Format::Safetensors, prefix, place.clone())?,
            config,
            config_json: bundle.config_json.clone(),
            tokenizer_json: bundle.tokenizer_json.clone(),
            place,
        })
    }

    /// The weights come last, so that an encoder which cannot be used is refused before they are downloaded.
    pub(super) fn in_files(files: &Files, purpose: Purpose) -> Result<Self> {
        let place = files.place();
        let no_config = || files.lacks("config.json", "name the folder that save_pretrained wrote");
        let config_json = read(&files.find("config.json")?.ok_or_else(no_config)?)?;
        let config = EncoderConfig::parse(&config_json, &place)?;
        let tokenizer_json = tokenizer_files::tokenizer_json(files, &config_json, purpose)?;
        let no_weights = || {
            files.lacks("model.safetensors or pytorch_model.bin", "save it with save_pretrained in PyTorch")
        };
        let (name, path) = files.first_of(&WEIGHT_FILES)?.ok_or_else(no_weights)?;
        let paths = if name.ends_with(".index.json") { shards(files, &path)? } else { vec![path] };
        let format = if name.contains(".safetensors") { Format::Safetensors } else { Format::Torch };
        let weights = Weights::open(&paths, format, config.family.tensor_prefix())?;
        Ok(Self { config, config_json, tokenizer_json, weights, place })
    }
}

/// The files that the `index` of sharded weights lists.
fn shards(files: &Files, index: &Path) -> Result<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }

    let malformed = |why: &str| {
        Place::file(index.display())
            .error(format!("this index of shards is malformed: {}", printable(why)), "fetch it again")
    };
    let Index { weight_map } =
        serde_json::from_slice(&read(index)?).map_err(|error| malformed(&error.to_string()))?;
    let names = BTreeSet::from_iter(weight_map.values());
    if names.is_empty() || !names.iter().all(|name| is_plain(name, 1)) {
        return Err(malformed("it must name files in its own folder").into());
    }
    names.into_iter().map(|name| files.require(name)).collect()
}
