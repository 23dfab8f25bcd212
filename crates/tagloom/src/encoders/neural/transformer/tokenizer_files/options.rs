//! What an encoder says of its tokenizer.

use serde_json::{Value, json};
use tagloom_corpus::quote;

/// The classes whose steps are written in Python, so that no `tokenizer.json` describes them. Most first cut the text into
/// words with another library.
const PYTHON_CLASSES: [&str; 8] =
    ["Bartpho", "BertJapanese", "Bertweet", "Flaubert", "Phobert", "RoCBert", "RoFormer", "XLM"];

/// An encoder's `tokenizer_config.json`, with its `config.json`.
pub(super) struct Options {
    pub(super) own: Value,
    pub(super) model: Value,
}

impl Options {
    /// Its class, without `Tokenizer` or `TokenizerFast`. The library goes by the type of model where none is named.
    pub(super) fn class(&self) -> &str {
        let named = [&self.own, &self.model].into_iter().find_map(|json| json["tokenizer_class"].as_str());
        match (named, self.model["model_type"].as_str()) {
            (Some(class), _) => class.trim_end_matches("Fast").trim_end_matches("Tokenizer"),
            (None, Some("roberta")) => "Roberta",
            (None, Some("xlm-roberta")) => "XLMRoberta",
            (None, Some("camembert")) => "Camembert",
            (None, Some("deberta-v2")) => "DebertaV2",
            (None, Some("mpnet")) => "MPNet",
            (None, _) => "Bert",
        }
    }

    pub(super) fn switch(&self, name: &str, default: bool) -> bool {
        self.own[name].as_bool().unwrap_or(default)
    }

    /// A special token is a string, or a table with one.
    pub(super) fn token<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        self.own[name].as_str().or(self.own[name]["content"].as_str()).unwrap_or(default)
    }

    /// Why its tokenizer cannot be reproduced from `file`, if that is so.
    pub(super) fn obstacle(&self, file: &str) -> Option<String> {
        let class = self.class();
        let is_described = match file {
            "tokenizer.json" => !PYTHON_CLASSES.contains(&class),
            "vocab.txt" => {
                ["Bert", "ConvBert", "DistilBert", "Electra", "MPNet", "MobileBert"].contains(&class)
            }
            "vocab.json" => ["Bart", "Longformer", "Roberta"].contains(&class),
            _ => ["Camembert", "DebertaV2", "XLMRoberta"].contains(&class),
        };
        if [&self.own, &self.model].iter().any(|json| !json["auto_map"]["AutoTokenizer"].is_null()) {
            Some("it is code in the encoder's repository".into())
        } else if !is_described {
            Some(format!(
                "it is a {}, which its {file} does not describe",
                quote(&format!("{class}Tokenizer"))
            ))
        } else {
            let skips_words = file == "vocab.txt" && !self.switch("do_basic_tokenize", true);
            skips_words.then(|| "it has `do_basic_tokenize` switched off".into())
        }
    }
}

/// The step that puts a text between two special tokens. `id_of` gives their ids.
pub(super) fn between(options: &Options, [open, close]: [&str; 2], id_of: impl Fn(&str) -> Value) -> Value {
    let special = |token: &str| json!([token, id_of(token)]);
    json!({"type": "BertProcessing", "cls": special(options.token("cls_token", open)), "sep": special(options.token("sep_token", close))})
}
