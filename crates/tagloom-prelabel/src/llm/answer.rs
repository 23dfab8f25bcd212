//! A model's answer for one text, and how it is got out of a reply.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Deserializer, Value};
use tagloom_corpus::{Word, clean, same_name};

use crate::{Kind, Layer};

/// What is said of each layer. Its JSON is what the model is asked for, and what the journal keeps.
pub(super) type Answer = IndexMap<Word, Given>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Given {
    /// Spans, or tagged words, in the order of the text.
    Mentions(Vec<Mention>),
    Class(Word),
}

/// Models cannot count characters, so they quote the text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Mention {
    pub(super) text: String,
    pub(super) label: Word,
}

/// The label of `layer` that a model means by `given`.
pub(super) fn known_label<'a>(layer: &'a Layer, given: &str) -> Option<&'a Word> {
    let given = clean(given);
    let exact = layer.labels.get_key_value(&given).map(|(label, _)| label);
    exact.or_else(|| layer.labels.keys().find(|label| same_name(label, &given)))
}

/// The answer in a chat completion, or else the cause of there being none, with the words that show it.
pub(super) fn parse(completion: &Value, layers: &[Layer]) -> Result<Answer, (&'static str, String)> {
    let choice = &completion["choices"][0];
    let content = match &choice["message"]["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    let refusal = choice["message"]["refusal"].as_str().unwrap_or_default();
    match choice["finish_reason"].as_str() {
        _ if !refusal.is_empty() => Err(("the model refused", refusal.into())),
        Some("content_filter") => Err(("the server's content filter withheld the reply", String::new())),
        Some("length") => Err(("the reply was cut off at the model's limit of tokens", content)),
        _ if content.trim().is_empty() => Err(("the reply is empty", String::new())),
        _ => find(&content, layers).ok_or(("the reply is not the JSON that was asked for", content)),
    }
}

/// A server that ignores the schema may put thoughts, prose or a code fence around the JSON.
fn find(content: &str, layers: &[Layer]) -> Option<Answer> {
    let content = match content.trim_start().starts_with('{') {
        true => content,
        false => content.split_once("</think>").map_or(content, |(_, rest)| rest),
    };
    let first_value = |json: &str| Deserializer::from_str(json).into_iter::<Value>().next()?.ok();
    let fenced = content.split_once("```").map(|(_, rest)| rest.trim_start_matches(char::is_alphabetic));
    let from_brace = content.find('{').map(|start| &content[start..]);
    let candidates = [fenced.filter(|_| from_brace != Some(content.trim_start())), Some(content), from_brace];
    candidates.into_iter().flatten().find_map(|json| of_value(&first_value(json)?, layers))
}

/// `None` unless every layer is answered, since a layer that is missing is not one without spans.
fn of_value(value: &Value, layers: &[Layer]) -> Option<Answer> {
    let answer_layer = |layer: &Layer| {
        let given = match value {
            Value::Array(_) if layers.len() == 1 => value,
            _ => value.as_object()?.iter().find(|(name, _)| same_name(name, &layer.name))?.1,
        };
        let given = match layer.kind {
            Kind::Classes => Given::Class(known_label(layer, given.as_str()?)?.clone()),
            Kind::Spans | Kind::Tags => Given::Mentions(Vec::deserialize(given).ok()?),
        };
        Some((layer.name.clone(), given))
    };
    layers.iter().map(answer_layer).collect()
}
