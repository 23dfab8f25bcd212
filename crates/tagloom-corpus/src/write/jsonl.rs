//! tagloom's JSON Lines.

use std::ops::Range;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use super::rounded;
use crate::carried::{self, Carried};
use crate::{Annotation, ClassPrediction, Classes, Offsets, Record, Schema, Word};

/// `record` as one line of JSON Lines holds it. `schema` must have seen it.
pub fn to_json(record: &Record, schema: &Schema) -> Value {
    serde_json::to_value(JsonRecord { record, schema }).unwrap_or_default()
}

/// [`to_json`] as text.
pub fn to_json_text(record: &Record, schema: &Schema) -> String {
    serde_json::to_string(&JsonRecord { record, schema }).unwrap_or_default()
}

/// Serialises a record without first building its JSON tree.
pub(super) struct JsonRecord<'a> {
    pub(super) record: &'a Record,
    pub(super) schema: &'a Schema,
}

#[derive(serde::Serialize)]
struct JsonSpan<'a> {
    start: usize,
    end: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    start_char: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    end_char: Option<usize>,
    text: std::borrow::Cow<'a, str>,
    label: Word,
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<f64>,
    #[serde(flatten)]
    extra: Option<Box<serde_json::Map<String, Value>>>,
}

/// An object with a value for each layer, written as it is made.
struct ByLayer<'a, T>(Vec<(&'a Word, T)>);

impl<T: Serialize> Serialize for ByLayer<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(layer, value)| (layer, value)))
    }
}

/// A layer's value in a member such as `confidence`, whose shape depends on the kind of layer.
#[derive(serde::Serialize)]
#[serde(untagged)]
enum LayerValue<T, S> {
    Tokens(T),
    Sentence(S),
}

/// A score to four significant digits, so that small ones keep their order. It is rounded down, so that one just below
/// 0.5 does not come back as evidence.
fn significant(score: f32) -> f64 {
    let scale = 10_f64.powi(3 - f64::from(score).max(1e-9).log10().floor() as i32);
    (f64::from(score) * scale).floor() / scale
}

impl<'a> JsonRecord<'a> {
    /// Writes the member `key`, if any token layer or any predicted sentence layer has a value for it.
    fn by_any_layer<M: SerializeMap, T: Serialize, S: Serialize>(
        &self,
        map: &mut M,
        key: &str,
        of_tokens: impl Fn(&str, &'a Annotation) -> Option<T>,
        of_sentence: impl Fn(&str, &'a ClassPrediction) -> Option<S>,
    ) -> Result<(), M::Error> {
        let Record { layers, class_predictions, .. } = self.record;
        let tokens = layers
            .iter()
            .filter_map(|(name, layer)| Some((name, LayerValue::Tokens(of_tokens(name, layer)?))));
        let classes = class_predictions.iter().filter_map(|(name, prediction)| {
            Some((name, LayerValue::Sentence(of_sentence(name, prediction)?)))
        });
        let values: Vec<_> = tokens.chain(classes).collect();
        if values.is_empty() { Ok(()) } else { map.serialize_entry(key, &ByLayer(values)) }
    }

    /// Writes the member `key`, if any token layer has a value for it.
    fn by_layer<M: SerializeMap, T: Serialize>(
        &self,
        map: &mut M,
        key: &str,
        value: impl Fn(&str, &'a Annotation) -> Option<T>,
    ) -> Result<(), M::Error> {
        self.by_any_layer(map, key, value, |_, _| None::<()>)
    }

    /// Writes `confidence`, `evidence` and `n_best`, where the record has them.
    fn serialize_predictions<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let confidence =
            |layer: &Annotation| layer.confidence.iter().copied().map(rounded).collect::<Vec<_>>();
        self.by_any_layer(
            map,
            "confidence",
            |_, layer| (!layer.confidence.is_empty()).then(|| confidence(layer)),
            |name, prediction| match self.record.classes(name) {
                Some(Classes::Several(_)) => {
                    let by_class = prediction.by_class.iter();
                    Some(by_class.map(|(class, &confidence)| (class.as_str(), rounded(confidence))).collect())
                }
                _ => prediction.confidence.map(|confidence| json!(rounded(confidence))),
            },
        )?;
        let evidence = |_: &str, prediction: &'a ClassPrediction| {
            let scores = |scores: &[f32]| scores.iter().copied().map(significant).collect::<Vec<_>>();
            let classes: Vec<_> =
                prediction.evidence.iter().map(|(class, values)| (class, scores(values))).collect();
            (!classes.is_empty()).then_some(ByLayer(classes))
        };
        self.by_any_layer(map, "evidence", |_, _| None::<()>, evidence)?;
        let ranked = |layer: &Annotation| {
            layer
                .n_best
                .iter()
                .map(|(tags, probability)| json!({"tags": tags, "probability": probability}))
                .collect::<Vec<_>>()
        };
        let classes = |_: &str, prediction: &ClassPrediction| {
            let ranked = prediction.n_best.iter();
            let ranked =
                ranked.map(|(class, probability)| json!({"label": class, "probability": probability}));
            (!prediction.n_best.is_empty()).then(|| ranked.collect::<Vec<_>>())
        };
        self.by_any_layer(
            map,
            "n_best",
            |_, layer| (!layer.n_best.is_empty()).then(|| ranked(layer)),
            classes,
        )
    }

    fn spans(&self, annotation: &Annotation, positions: Option<&Offsets<'a>>) -> Vec<JsonSpan<'a>> {
        let record = self.record;
        let line = |span: &crate::Span| {
            let Range { start, end } = span.tokens;
            let chars = record.text.as_ref().map(|text| text.offsets[start].start..text.offsets[end - 1].end);
            let covered = positions.zip(chars.as_ref()).and_then(|(positions, chars)| positions.get(chars));
            JsonSpan {
                start,
                end,
                start_char: chars.as_ref().map(|chars| chars.start),
                end_char: chars.map(|chars| chars.end),
                text: covered.map_or_else(|| record.tokens[start..end].join(" ").into(), Into::into),
                label: span.label.clone(),
                link: span.link,
                confidence: span.confidence.map(rounded),
                extra: span.extra.clone(),
            }
        };
        record.spans(annotation).iter().map(line).collect()
    }
}

impl<'a> Serialize for JsonRecord<'a> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const RESERVED: [&str; 8] =
            ["tokens", "text", "offsets", "tags", "sentences", "spans", "labels", carried::KEY];
        let Self { record, schema } = *self;
        let pairs = |ranges: &mut dyn Iterator<Item = Range<usize>>| {
            ranges.map(|range| [range.start, range.end]).collect::<Vec<_>>()
        };
        let has_confidence = record.layers.values().any(|layer| !layer.confidence.is_empty());
        let mut carried = Carried { new_document: record.starts_document, ..Carried::default() };
        let mut map = serializer.serialize_map(None)?;
        for (key, value) in record.origin.excerpt.iter().flat_map(|excerpt| excerpt.members()) {
            map.serialize_entry(key, &value)?;
        }
        // Members pass through, unless this format uses their names.
        for (key, value) in &record.extra {
            if RESERVED.contains(&key.as_str())
                || (has_confidence && ["confidence", "n_best"].contains(&key.as_str()))
                || (!record.class_predictions.is_empty()
                    && ["confidence", "evidence", "n_best"].contains(&key.as_str()))
            {
                carried.extra.insert(key.clone(), value.clone());
            } else {
                map.serialize_entry(key, value)?;
            }
        }
        map.serialize_entry("tokens", &record.tokens)?;
        if let Some(text) = &record.text {
            map.serialize_entry("text", &text.content)?;
            map.serialize_entry("offsets", &pairs(&mut text.offsets.iter().cloned()))?;
        }
        let tags = |name: &str, layer| {
            if schema.is_span(name) { record.bio_tags(layer) } else { layer.tags.as_slice().into() }
        };
        self.by_layer(&mut map, "tags", |name, layer| Some(tags(name, layer)))?;
        map.serialize_entry("sentences", &pairs(&mut record.sentences()))?;
        let positions = record.text.as_ref().map(|text| Offsets::new(&text.content));
        let has_spans = |name: &str, layer: &Annotation| {
            schema.is_span(name) && (!layer.is_unknown() || layer.tags.is_empty())
        };
        self.by_layer(&mut map, "spans", |name, layer| {
            has_spans(name, layer).then(|| self.spans(layer, positions.as_ref()))
        })?;
        if !record.labels.is_empty() {
            map.serialize_entry("labels", &record.labels)?;
        }
        self.serialize_predictions(&mut map)?;
        if let Some(carried) = carried.to_value() {
            map.serialize_entry(carried::KEY, &carried)?;
        }
        map.end()
    }
}
