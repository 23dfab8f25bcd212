//! The JSON that Hugging Face, doccano, Prodigy and Label Studio import.

use serde_json::{Map, Value, json};

use super::losses::{Losses, Marked};
use super::rounded;
use crate::carry::{self, Carry};
use crate::read::MODEL_VERSION;
use crate::{Offsets, Record};

/// The record's own members, then `members`. Own members whose names are `reserved` or taken are carried.
fn assemble(record: &Record, members: Value, reserved: &[&str], mut carry: Carry) -> Map<String, Value> {
    let Value::Object(members) = members else { return Map::new() };
    let is_taken = |key: &str| {
        members
            .keys()
            .map(String::as_str)
            .chain(reserved.iter().copied())
            .any(|name| name.eq_ignore_ascii_case(key))
    };
    let mut object;
    (carry.extra, object) = record.extra.clone().into_iter().partition(|(key, _)| is_taken(key));
    object.extend(members);
    // As a string, so that tools which infer one schema for all records see one type.
    object.extend(carry.to_value().map(|json| (carry::KEY.into(), json.to_string().into())));
    object
}

/// The label in a format with one layer: prefixed with its own layer if there are several.
fn label(mark: &Marked, carry: &Carry) -> String {
    match &carry.layers {
        Some(layers) if layers.len() > 1 => format!("{}:{}", mark.layer, mark.span.label),
        _ => mark.span.label.to_string(),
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
    for (layer, class) in &record.labels {
        if members.get(layer.as_str()).is_none() {
            members[layer.as_str()] = class.as_str().into();
        }
    }
    let carry = Carry {
        breaks: record.breaks.clone(),
        labels: record.labels.clone(),
        new_document: record.starts_document,
        ..Carry::default()
    };
    assemble(record, members, &["text", "offsets", "sentences"], carry)
}

pub(super) fn doccano(losses: Losses) -> Map<String, Value> {
    let (text, marks, mut carry) = losses.marked();
    let spans: Vec<Value> =
        marks.iter().map(|mark| json!([mark.chars.start, mark.chars.end, label(mark, &carry)])).collect();
    let mut members = json!({"text": text.content, "label": spans});
    if let Some(class) = carry.labels.shift_remove("cats") {
        members["cats"] = json!([class]);
    }
    assemble(
        losses.record,
        members,
        &["labels", "entities", "annotations", "cats", "spans", "tokens", "answer", "accept", "_input_hash"],
        carry,
    )
}

pub(super) fn prodigy(losses: Losses) -> Map<String, Value> {
    let (record, (text, marks, mut carry)) = (losses.record, losses.marked());
    (carry.offsets, carry.breaks) = (None, record.breaks.clone());
    let token = |(id, chars): (usize, &std::ops::Range<usize>)| {
        let has_space = text.offsets.get(id + 1).is_some_and(|next| next.start > chars.end);
        json!({"text": record.tokens[id], "start": chars.start, "end": chars.end, "id": id, "ws": has_space})
    };
    // Prodigy refuses spans that cut tokens.
    let span = |mark: &Marked| {
        let (first, last) = (mark.span.tokens.start, mark.span.tokens.end - 1);
        let mut span = json!({"start": text.offsets[first].start, "end": text.offsets[last].end, "token_start": first, "token_end": last, "label": label(mark, &carry)});
        mark.span.confidence.into_iter().for_each(|confidence| span["score"] = rounded(confidence).into());
        span
    };
    let (tokens, spans): (Value, Value) =
        (text.offsets.iter().enumerate().map(token).collect(), marks.iter().map(span).collect());
    assemble(
        record,
        json!({"text": text.content, "tokens": tokens, "spans": spans}),
        &["label", "accept", "answer", "_view_id"],
        carry,
    )
}

/// A task whose labels are a prediction for annotators to check, or else an annotation.
pub(super) fn label_studio(losses: Losses, is_predicted: bool) -> Value {
    let (mut record, (text, marks, mut carry)) = (losses.record.clone(), losses.marked());
    let positions = Offsets::new(&text.content);
    let mut results = Vec::new();
    for (index, Marked { layer, span, chars }) in marks.iter().enumerate() {
        let value = json!({"start": chars.start, "end": chars.end, "text": positions.get(chars), "labels": [span.label]});
        results.push(json!({"id": format!("r{}", index + 1), "from_name": layer, "to_name": "text", "type": "labels", "value": value}));
        span.confidence
            .into_iter()
            .for_each(|confidence| results[index]["score"] = rounded(confidence).into());
    }
    for (layer, class) in std::mem::take(&mut carry.labels) {
        let mut choice =
            json!({"from_name": layer, "to_name": "text", "type": "choices", "value": {"choices": [class]}});
        let confidence =
            record.class_prediction(&layer).and_then(|class_prediction| class_prediction.confidence);
        confidence.into_iter().for_each(|confidence| choice["score"] = rounded(confidence).into());
        results.push(choice);
    }
    // A task names the layers of its spans, but not one without any.
    if marks.is_empty() && carry.layers.is_none() {
        carry.layers = Some(vec![crate::read::DEFAULT_LAYER.into()]);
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
    task.insert("data".into(), assemble(&record, json!({key: text.content}), &[], carry).into());
    if is_predicted {
        // The least certain answer's, so that sorting by score puts the doubtful tasks first.
        let classes =
            record.class_predictions.values().flat_map(|class_prediction| &class_prediction.confidence);
        let tokens = record.layers.values().flat_map(|layer| &layer.confidence);
        let least = tokens.chain(classes).copied().fold(1.0, f32::min);
        task.insert(
            "predictions".into(),
            json!([{"model_version": MODEL_VERSION, "score": rounded(least), "result": results}]),
        );
    } else if !record.labels.is_empty() || record.layers.values().any(|layer| !layer.is_unknown()) {
        task.insert("annotations".into(), json!([{"result": results}]));
    }
    task.into()
}
