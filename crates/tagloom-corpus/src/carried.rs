//! What a format has no place for, kept in one JSON object named `tagloom` so that it survives a round trip.

use std::ops::Range;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::read::DEFAULT_LAYER;
use crate::{Classes, OffsetUnit, Place, Record, Result, Word};

/// The name of the member, column or comment.
pub(crate) const KEY: &str = "tagloom";

/// The contents of the `tagloom` member, column, comment or file. Its fields' names are part of the file formats.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Carried {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) text: Option<String>,
    /// The code points of the tokens, in formats that only have text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) offsets: Option<Vec<(usize, usize)>>,
    /// What the spans' offsets count, where the text leaves room for doubt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unit: Option<OffsetUnit>,
    /// The first token of each sentence but the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) breaks: Vec<usize>,
    /// The names of the span layers, in formats that have one nameless layer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) layers: Option<Vec<Word>>,
    /// The layer of each of Label Studio's controls that has another name.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) controls: IndexMap<Word, Word>,
    /// The code points whose label is unknown, by layer.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) unknown: IndexMap<Word, Vec<(usize, usize)>>,
    /// Classes that the format has no place for, by sentence layer.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) labels: IndexMap<Word, Classes>,
    /// Members that the format has no place for, or whose names it uses for something else.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub(crate) extra: Map<String, Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) new_document: bool,
}

impl Carried {
    pub(crate) fn parse(json: &str, place: &Place) -> Result<Self> {
        Self::or_damaged(serde_json::from_str(json), place)
    }

    /// The span layers of a record in a format that has one nameless layer.
    pub(crate) fn span_layers(&self) -> Vec<Word> {
        self.layers.clone().unwrap_or_else(|| vec![DEFAULT_LAYER.into()])
    }

    /// Takes the carried object out of a record's members.
    pub(crate) fn take(members: &mut Map<String, Value>, place: &Place) -> Result<Self> {
        match members.shift_remove(KEY) {
            None | Some(Value::Null) => Ok(Self::default()),
            Some(Value::String(json)) => Self::parse(&json, place),
            Some(value) => Self::or_damaged(serde_json::from_value(value), place),
        }
    }

    fn or_damaged(parsed: serde_json::Result<Self>, place: &Place) -> Result<Self> {
        parsed.map_err(|error| {
            place.error(format!("the `{KEY}` entry is damaged: {error}"), "restore or delete it")
        })
    }

    /// The object as JSON, if it holds anything.
    pub(crate) fn to_value(&self) -> Option<Value> {
        (*self != Self::default()).then(|| serde_json::to_value(self).ok()).flatten()
    }

    pub(crate) fn token_offsets(&self) -> Option<Vec<Range<usize>>> {
        Some(self.offsets.as_ref()?.iter().map(|&(start, end)| start..end).collect())
    }

    /// Puts back what was carried, into a record that has its tokens and layers.
    pub(crate) fn restore(self, record: &mut Record) {
        if let Some(text) = self.text {
            record.attach_text(text);
        }
        for (layer, ranges) in &self.unknown {
            // Ranges in a damaged file may overlap. Starting each where the last ended keeps the time linear.
            let mut done = 0;
            for &(start, end) in ranges {
                record.forget(layer, &(start.max(done)..end));
                done = done.max(end);
            }
        }
        // Some formats show a class as a plain member as well. That copy is dropped.
        record.extra.retain(|key, value| {
            self.labels.get(key.as_str()).is_none_or(|classes| *value != json!(classes))
        });
        record.labels.extend(self.labels);
        record.extra.extend(self.extra);
        record.starts_document |= self.new_document;
    }

    /// Sets the carried sentence breaks, unless they do not fit the tokens. Call it before spans are set, because a
    /// span removes the breaks that it crosses.
    pub(crate) fn restore_breaks(&self, record: &mut Record) {
        if self.breaks.is_sorted_by(|a, b| a < b)
            && self.breaks.iter().all(|token| (1..record.tokens.len()).contains(token))
        {
            record.breaks.clone_from(&self.breaks);
        }
    }
}
