//! doccano's exports, and others that list spans beside a text, such as Label Studio's JSON-MIN.

use serde_json::Value;

use super::object::Object;
use crate::carried::Carried;
use crate::read::Context;
use crate::read::char_spans::{self, CharSpan};
use crate::{Record, Result, Span, Word};

const SPAN_KEYS: [&str; 4] = ["label", "labels", "entities", "annotations"];

/// Whether this member is a list of spans or of classes.
pub(super) fn holds_labels(key: &str, value: &Value) -> bool {
    let is_min_export = value[0]["labels"].is_array() && !value[0]["start"].is_null();
    is_min_export
        || (value.is_array()
            && SPAN_KEYS.iter().chain(&["cats"]).any(|known| known.eq_ignore_ascii_case(key)))
}

pub(super) fn read(mut object: Object, context: &Context) -> Result<Record> {
    let text = object.string("text")?.map_or_else(|| object.string("data"), |text| Ok(Some(text)))?;
    let carried = Carried::take(&mut object.members, &object.place)?;
    let mut record = char_spans::new_record(
        text.ok_or_else(|| object.missing("`text`"))?,
        &carried,
        &object.place,
        context,
    )?;
    let mut tool = context.tool_metadata();
    if let Some(annotator) = object.get("annotator") {
        tool.annotator = object.as_label("annotator", annotator)?;
    }

    let keys: Vec<String> = object
        .members
        .iter()
        .filter(|(key, value)| holds_labels(key, value))
        .map(|(key, _)| key.clone())
        .collect();
    let mut raw_spans: Option<Vec<CharSpan>> = None;
    for key in keys {
        let items = object.list(&key)?.unwrap_or_default();
        if key.eq_ignore_ascii_case("cats") || items.first().is_some_and(Value::is_string) {
            let classes: Result<Vec<Word>> = items.iter().map(|class| object.as_label(&key, class)).collect();
            super::set_class(&mut record, &key.to_lowercase(), classes?, context);
        } else {
            let raw_spans = raw_spans.get_or_insert_default();
            items.into_iter().try_for_each(|item| add_spans(&object, &key, item, raw_spans, context))?;
        }
    }
    match raw_spans {
        Some(raw_spans) => char_spans::set_from_single_layer(&mut record, raw_spans, &carried, context)?,
        None if record.labels.is_empty() => tool.set_aside = Some(super::UNANNOTATED),
        None => {}
    }
    if object.get("relations").is_some_and(|relations| !relations[0].is_null()) {
        object.take("relations");
        context.notes.add(&object.place, super::RELATIONS);
    }
    record.extra = object.members;
    record.origin.tool = Some(tool);
    carried.restore(&mut record);
    Ok(record)
}

/// Reads one `item` of a list of spans: `[start, end, label]` or an object, which may have several labels.
fn add_spans(
    object: &Object,
    key: &str,
    item: Value,
    raw_spans: &mut Vec<CharSpan>,
    context: &Context,
) -> Result<()> {
    let (chars, labels, text) = match item {
        Value::Array(triple) if triple.len() == 3 => (
            object.as_position(key, &triple[0])?..object.as_position(key, &triple[1])?,
            vec![triple[2].clone()],
            None,
        ),
        Value::Object(_) => {
            let mut span = object.as_object(key, item)?;
            let chars = span.range("start_offset", "end_offset")?.or(span.range("start", "end")?);
            let labels = span.list("labels")?.or_else(|| span.take("label").map(|label| vec![label]));
            let chars = chars.ok_or_else(|| span.missing("a span's `start_offset`"))?;
            (chars, labels.ok_or_else(|| span.missing("a span's `label`"))?, span.string("text")?)
        }
        other => return Err(object.mistyped(key, &other, "a span [start, end, label]")),
    };
    for label in labels {
        let label =
            context.options.label_of(char_spans::DEFAULT_LAYER, &object.as_label(key, &label)?, || {
                object.place.clone()
            })?;
        raw_spans.push(CharSpan {
            span: Span::of_chars(chars.clone(), &label.unwrap_or_default()),
            text: text.clone(),
            line: object.place.line,
        });
    }
    Ok(())
}
