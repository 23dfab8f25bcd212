//! Gathers an encoder's files from a folder, from the hub or from a model file.

use std::fs;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde_json::{Value, json};
use tagloom_corpus::{Place, read_text};

use super::archive::Archive;
use super::config::EncoderConfig;
use super::hub::Repository;
use crate::{Error, Result};

const HOW_TO_CONVERT: &str = "load it in Python with the transformers library, call save_pretrained(\"folder\") on the \
                              AutoModel and on the AutoTokenizer, and give --encoder that folder";

/// All that an encoder is made from.
pub(super) struct Sources {
    pub(super) config: EncoderConfig,
    /// The text that `config` was read from.
    pub(super) config_json: Bytes,
    pub(super) tokenizer_json: Bytes,
    pub(super) weights: Archive,
    pub(super) place: Place,
}

/// An encoder's files as a model file holds them.
pub(super) struct Bundle {
    pub(super) config_json: Bytes,
    pub(super) tokenizer_json: Bytes,
    /// A safetensors file of only the tensors that are used.
    pub(super) weights: Bytes,
}

fn read(path: PathBuf) -> Result<Bytes> {
    Ok(fs::read(&path).map_err(|error| Place::file(path.display()).cannot_read(error))?.into())
}

impl Sources {
    pub(super) fn in_folder(folder: &Path) -> Result<Self> {
        Self::gather(Place::file(folder.display()), |file| {
            Ok(Some(folder.join(file)).filter(|path| path.is_file()))
        })
    }

    pub(super) fn on_hub(name: &str, commit: &str) -> Result<Self> {
        let repository = Repository::new(name);
        Self::gather(Place::file(name), |file| repository.fetch(commit, file))
    }

    pub(super) fn in_bundle(bundle: &Bundle, place: Place) -> Result<Self> {
        let config = EncoderConfig::parse(&bundle.config_json, &place)?;
        Ok(Self {
            weights: Archive::from_bytes(
                bundle.weights.clone(),
                config.family.tensor_prefix(),
                place.clone(),
            )?,
            config,
            config_json: bundle.config_json.clone(),
            tokenizer_json: bundle.tokenizer_json.clone(),
            place,
        })
    }

    /// `find` gives the path of the file with a name, or `None` if the encoder has no such file.
    fn gather(place: Place, find: impl Fn(&str) -> Result<Option<PathBuf>>) -> Result<Self> {
        let lacks =
            |what: &str, fix: &str| Error::from(place.error(format!("this encoder has no {what}"), fix));
        let no_config = || lacks("config.json", "name the folder that save_pretrained wrote");
        let config_json = read(find("config.json")?.ok_or_else(no_config)?)?;
        // This comes first, so that an unsupported architecture is refused before its weights are downloaded.
        let config = EncoderConfig::parse(&config_json, &place)?;
        let tokenizer_json = match find("tokenizer.json")? {
            Some(path) => read(path)?,
            None => {
                let vocabulary =
                    find("vocab.txt")?.ok_or_else(|| lacks("tokenizer.json or vocab.txt", HOW_TO_CONVERT))?;
                let options = find("tokenizer_config.json")?.map(read).transpose()?.unwrap_or_default();
                word_piece_tokenizer(
                    &read_text(&vocabulary)?,
                    &serde_json::from_slice(&options).unwrap_or_default(),
                )
            }
        };
        let weights = find("model.safetensors")?.ok_or_else(|| lacks("model.safetensors", HOW_TO_CONVERT))?;
        let weights = Archive::open(&weights, config.family.tensor_prefix())?;
        Ok(Self { config, config_json, tokenizer_json, weights, place })
    }
}

/// The `tokenizer.json` of an older encoder that has only a WordPiece `vocab.txt`, with the `options` of its
/// `tokenizer_config.json`.
fn word_piece_tokenizer(vocabulary: &str, options: &Value) -> Bytes {
    let ids: serde_json::Map<String, Value> =
        vocabulary.lines().enumerate().map(|(id, subword)| (subword.into(), id.into())).collect();
    let special = |token: &str| json!([token, ids.get(token)]);
    let tokenizer = json!({
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": true,
            "handle_chinese_chars": options["tokenize_chinese_chars"].as_bool().unwrap_or(true),
            "strip_accents": options["strip_accents"].as_bool(),
            "lowercase": options["do_lower_case"].as_bool().unwrap_or(true),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": special("[CLS]"), "sep": special("[SEP]")},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": ids,
        },
    });
    tokenizer.to_string().into()
}
