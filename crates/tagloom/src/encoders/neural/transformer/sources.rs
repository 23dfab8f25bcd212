//! Gathers an encoder's files from a folder or from the hub.

use std::fs;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde_json::{Value, json};
use tagloom_corpus::{Place, read_text};

use super::archive::Archive;
use super::config::Config;
use super::hub::Repository;
use crate::{Error, Result};

const CONVERT: &str = "load it in Python with the transformers library, call save_pretrained(\"folder\") on the \
                       AutoModel and on the AutoTokenizer, and give --encoder that folder";

/// All that an encoder is made from.
pub(super) struct Sources {
    /// The text of `config.json` and of `tokenizer.json`.
    pub(super) config: Bytes,
    pub(super) tokenizer: Bytes,
    pub(super) weights: Archive,
    pub(super) place: Place,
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

    fn gather(place: Place, find: impl Fn(&str) -> Result<Option<PathBuf>>) -> Result<Self> {
        let lacks =
            |what: &str, fix: &str| Error::from(place.error(format!("this encoder has no {what}"), fix));
        let read = |path: PathBuf| {
            fs::read(&path)
                .map(Bytes::from)
                .map_err(|error| Error::from(Place::file(path.display()).cannot_read(error)))
        };
        let no_config = || lacks("config.json", "name the folder that save_pretrained wrote");
        let config = read(find("config.json")?.ok_or_else(no_config)?)?;
        // An unsupported architecture is refused before its weights are downloaded.
        Config::parse(&config, &place)?;
        let tokenizer = match find("tokenizer.json")? {
            Some(path) => read(path)?,
            None => {
                let vocabulary =
                    find("vocab.txt")?.ok_or_else(|| lacks("tokenizer.json or vocab.txt", CONVERT))?;
                let options = find("tokenizer_config.json")?.map(read).transpose()?.unwrap_or_default();
                word_pieces(&read_text(&vocabulary)?, &serde_json::from_slice(&options).unwrap_or_default())
            }
        };
        let weights =
            Archive::open(&find("model.safetensors")?.ok_or_else(|| lacks("model.safetensors", CONVERT))?)?;
        Ok(Self { config, tokenizer, weights, place })
    }
}

/// The `tokenizer.json` that stands for BERT's `vocab.txt`, with the `options` of its `tokenizer_config.json`.
fn word_pieces(vocabulary: &str, options: &Value) -> Bytes {
    let numbers: serde_json::Map<String, Value> =
        vocabulary.lines().enumerate().map(|(number, piece)| (piece.into(), number.into())).collect();
    let mark = |name: &str| json!([name, numbers.get(name)]);
    let tokenizer = json!({
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": true,
            "handle_chinese_chars": options["tokenize_chinese_chars"].as_bool().unwrap_or(true),
            "strip_accents": options["strip_accents"].as_bool(),
            "lowercase": options["do_lower_case"].as_bool().unwrap_or(true),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": mark("[CLS]"), "sep": mark("[SEP]")},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": numbers,
        },
    });
    tokenizer.to_string().into()
}
