//! Gives every encoder a `tokenizer.json`: its own, or one that does what the `transformers` library does with its older files.

mod options;
mod sentencepiece;

use std::path::Path;

use bytes::Bytes;
use options::{Options, between};
use serde_json::{Map, Value, json};
use tagloom_corpus::{Place, printable, read_text};

use super::files::{Files, read};
use crate::{Error, Result};

const FILES: [&str; 6] =
    ["tokenizer.json", "vocab.txt", "vocab.json", "spm.model", "sentencepiece.bpe.model", "spiece.model"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// A tokenizer that cannot be reproduced is refused.
    NewModel,
    /// It is whatever the model was trained with.
    TrainedModel,
}

fn cannot_reproduce(place: &Place, why: &str) -> Error {
    let cause = format!("the encoder's tokenizer cannot be reproduced: {why}");
    place
        .error(
            cause,
            "choose an encoder whose tokenizer.json describes its tokenizer, such as `multilingual`",
        )
        .into()
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let malformed = |error: serde_json::Error| {
        Place::file(path.display())
            .error(format!("this file is malformed: {}", printable(&error.to_string())), "fetch it again")
    };
    Ok(serde_json::from_str(&read_text(path)?).map_err(malformed)?)
}

pub(super) fn tokenizer_json(files: &Files, config_json: &[u8], purpose: Purpose) -> Result<Bytes> {
    let fix = "load its AutoTokenizer in Python, and call save_pretrained on that and on its AutoModel";
    let (name, path) = files
        .first_of(&FILES)?
        .ok_or_else(|| files.lacks("tokenizer.json, vocab.txt, vocab.json or SentencePiece model", fix))?;
    let is_whole = name == "tokenizer.json";
    if is_whole && purpose == Purpose::TrainedModel {
        return read(&path);
    }
    // A cache that has all that a whole tokenizer needs should serve without a network too.
    let own =
        files.find("tokenizer_config.json").or_else(|error| if is_whole { Ok(None) } else { Err(error) })?;
    let own = own.map(|path| read_json(&path)).transpose()?.unwrap_or_default();
    let options = Options { own, model: serde_json::from_slice(config_json).unwrap_or_default() };
    if let Some(why) = options.obstacle(name).filter(|_| purpose == Purpose::NewModel) {
        return Err(cannot_reproduce(&files.place(), &why));
    }
    let tokenizer = match name {
        "tokenizer.json" => return read(&path),
        "vocab.txt" => word_piece(&read_text(&path)?, &options),
        "vocab.json" => {
            byte_level_bpe(read_json(&path)?, &read_text(&files.require("merges.txt")?)?, &options)
        }
        _ => sentencepiece::unigram(&read(&path)?, &options)
            .map_err(|why| cannot_reproduce(&Place::file(path.display()), why))?,
    };
    Ok(tokenizer.to_string().into())
}

fn word_piece(vocabulary: &str, options: &Options) -> Value {
    let ids = Map::from_iter(vocabulary.lines().enumerate().map(|(id, subword)| (subword.into(), id.into())));
    let edges = if options.class() == "MPNet" { ["<s>", "</s>"] } else { ["[CLS]", "[SEP]"] };
    json!({
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": true,
            "handle_chinese_chars": options.switch("tokenize_chinese_chars", true),
            "strip_accents": options.own["strip_accents"].as_bool(),
            "lowercase": options.switch("do_lower_case", true),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": between(options, edges, |token| json!(ids.get(token))),
        "model": {
            "type": "WordPiece",
            "unk_token": options.token("unk_token", "[UNK]"),
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": ids,
        },
    })
}

fn byte_level_bpe(ids: Map<String, Value>, merges: &str, options: &Options) -> Value {
    let merges =
        Vec::from_iter(merges.lines().filter(|line| !line.is_empty() && !line.starts_with("#version")));
    json!({
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": options.switch("add_prefix_space", false), "trim_offsets": true},
        "post_processor": between(options, ["<s>", "</s>"], |token| json!(ids.get(token))),
        "model": {"type": "BPE", "vocab": ids, "merges": merges},
    })
}
