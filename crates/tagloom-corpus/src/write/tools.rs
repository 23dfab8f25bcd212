//! The JSON that Hugging Face, doccano, Prodigy and Label Studio import.

use serde_json::{Map, Value, json};

use super::losses::{Losses, TextSpan};
use super::{Controls, rounded};
use crate::carried::{self, Carried};
use crate::read::MODEL_VERSION;
use crate::{Offsets, Record, Span, Word};

/// An object with the members that pass through `record`, then the format's `members`, then what is carried. A member
/// of the record is carried instead if its name is `reserved` or among `members`.
fn assemble(record: &Record, members: Value, reserved: &[&str], mut carried: Carried) -> Map<String, Value> {
    let Value::Object(members) = members else { return Map::new() };
    let is_taken = |key: &str| {
        members
            .keys()
            .map(String::as_str)
            .chain(reserved.iter().copied())
            .any(|name| name.eq_ignore_ascii_case(key))
    };
    let mut object;
    (carried.extra, object) = record.extra.clone().into_iter().partition(|(key, _)| is_taken(key));
    object.extend(members);
    // As a string, so that tools which infer one schema for all records see one type.
    object.extend(carried.to_value().map(|json| (carried::KEY.into(), json.to_string().into())));
    object
}

fn set_score(object: &mut Value, confidence: Option<f32>) {
    if let Some(confidence) = confidence {
        object["score"] = rounded(confidence).into();
    }
}

/// Adds the members that pass through `span` to the `object` that stands for it.
fn add_members(object: &mut Value, span: &Span) {
    for (key, value) in span.extra.iter().flat_map(|extra| extra.iter()) {
        if object.get(key).is_none() {
            object[key] = value.clone();
        }
    }
}

/// The label in a format with one layer: prefixed with its own layer if there are several.
fn label(text_span: &TextSpan, carried: &Carried) -> String {
    match &carried.layers {
        Some(layers) if layers.len() > 1 => format!("{}:{}", text_span.layer, text_span.span.label),
        _ => text_span.span.label.to_string(),
    }
}

pub(super) fn hugging_face(losses: Losses) -> Map<String, Value> {
    let record = losses.record;
    let mut members = json!({"tokens": record.tokens});
    for (layer, _) in losses.schema.layers() {
        members[layer.as_str()] = json!(losses.tags(layer));
    }
    if let Some(text) = &record.text {
        members["text"] = text.content.as_str().into();
    }
    for (layer, classes) in &record.labels {
        if members.get(layer.as_str()).is_none() {
            members[layer.as_str()] = json!(classes);
        }
    }
    let carried = Carried {
        breaks: record.breaks.clone(),
        labels: record.labels.clone(),
        new_document: record.starts_document,
        ..Carried::default()
    };
    assemble(record, members, &["text", "offsets", "sentences"], carried)
}

pub(super) fn doccano(losses: Losses) -> Map<String, Value> {
    let (text, text_spans, mut carried) = losses.as_text_spans();
    let spans: Vec<Value> = text_spans
        .iter()
        .map(|text_span| json!([text_span.chars.start, text_span.chars.end, label(text_span, &carried)]))
        .collect();
    let mut members = json!({"text": text.content, "label": spans});
    if let Some(classes) = carried.labels.get("cats") {
        members["cats"] = json!(classes.chosen());
        carried.labels.retain(|layer, classes| layer != "cats" || classes.is_partial());
    }
    assemble(
        losses.record,
        members,
        &["labels", "entities", "annotations", "cats", "spans", "tokens", "answer", "accept", "_input_hash"],
        carried,
    )
}

pub(super) fn prodigy(losses: Losses) -> Map<String, Value> {
    let record = losses.record;
    let (text, text_spans, mut carried) = losses.as_text_spans();
    // Prodigy has a place for tokens, but none for sentences.
    carried.offsets = None;
    carried.breaks = record.breaks.clone();
    let token = |(id, chars): (usize, &std::ops::Range<usize>)| {
        let has_space = text.offsets.get(id + 1).is_some_and(|next| next.start > chars.end);
        json!({"text": record.tokens[id], "start": chars.start, "end": chars.end, "id": id, "ws": has_space})
    };
    // Prodigy refuses spans that cut tokens.
    let span = |text_span: &TextSpan| {
        let first = text_span.span.tokens.start;
        let last = text_span.span.tokens.end - 1;
        let mut span = json!({
            "start": text.offsets[first].start,
            "end": text.offsets[last].end,
            "token_start": first,
            "token_end": last,
            "label": label(text_span, &carried),
        });
        set_score(&mut span, text_span.span.confidence);
        add_members(&mut span, &text_span.span);
        span
    };
    let tokens: Value = text.offsets.iter().enumerate().map(token).collect();
    let spans: Value = text_spans.iter().map(span).collect();
    assemble(
        record,
        json!({"text": text.content, "tokens": tokens, "spans": spans}),
        &["label", "accept", "answer", "_view_id"],
        carried,
    )
}

/// A task whose labels are a prediction for annotators to check, or else an annotation.
pub(super) fn label_studio(losses: Losses, controls: &Controls, is_predicted: bool) -> Value {
    let mut record = losses.record.clone();
    let (text, text_spans, mut carried) = losses.as_text_spans();
    let positions = Offsets::new(&text.content);
    let span_layers = carried.span_layers();
    let mut control_of = |layer: &Word| {
        let control = controls.of(layer).clone();
        carried.controls.extend((control != layer).then(|| (control.clone(), layer.clone())));
        control
    };
    let mut results = Vec::new();
    for (index, TextSpan { layer, span, chars }) in text_spans.iter().enumerate() {
        let mut value = json!({"start": chars.start, "end": chars.end, "text": positions.get(chars), "labels": [span.label]});
        add_members(&mut value, span);
        results.push(json!({
            "id": format!("r{}", index + 1),
            "from_name": control_of(layer),
            "to_name": "text",
            "type": "labels",
            "value": value,
        }));
        set_score(&mut results[index], span.confidence);
    }
    // A task cannot say that a class is unknown, so such a set is carried.
    for (layer, classes) in carried.labels.extract_if(.., |_, classes| !classes.is_partial()) {
        let mut choice = json!({"from_name": control_of(&layer), "to_name": "text", "type": "choices", "value": {"choices": classes.chosen()}});
        let confidence = record.class_prediction(&layer).and_then(|prediction| prediction.confidence);
        set_score(&mut choice, confidence);
        results.push(choice);
    }
    // A task names the layers of its spans, but not one without any. Annotators may yet add spans to that.
    span_layers.iter().for_each(|layer| drop(control_of(layer)));
    if text_spans.is_empty() {
        carried.layers = Some(span_layers);
    }
    let key = record
        .extra
        .shift_remove("text_key")
        .and_then(|key| key.as_str().map(String::from))
        .unwrap_or("text".into());
    let mut task = Map::new();
    for (member, fits) in [("id", Value::is_u64 as fn(&Value) -> bool), ("meta", Value::is_object)] {
        if record.extra.get(member).is_some_and(fits) {
            task.extend(record.extra.shift_remove_entry(member));
        }
    }
    task.insert("data".into(), assemble(&record, json!({key: text.content}), &[], carried).into());
    if is_predicted {
        // The score is that of the least certain answer, so that sorting by score puts the doubtful tasks first.
        let classes = record.class_predictions.values().flat_map(|prediction| &prediction.confidence);
        let tokens = record.layers.values().flat_map(|layer| &layer.confidence);
        let least = tokens.chain(classes).copied().fold(1.0, f32::min);
        task.insert(
            "predictions".into(),
            json!([{"model_version": MODEL_VERSION, "score": rounded(least), "result": results}]),
        );
    } else if record.is_labelled() {
        task.insert("annotations".into(), json!([{"result": results}]));
    }
    task.into()
}
