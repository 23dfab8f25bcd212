//! doccano's exports, and others that list spans beside a text, such as Label Studio's JSON-MIN.

use serde_json::Value;

use super::object::Object;
use crate::carry::Carry;
use crate::read::Context;
use crate::read::marks::{self, Mark};
use crate::{Record, Result, Span, Word};

const SPAN_KEYS: [&str; 4] = ["label", "labels", "entities", "annotations"];

pub(super) fn holds_labels(key: &str, value: &Value) -> bool {
    let is_min_export = value[0]["labels"].is_array() && !value[0]["start"].is_null();
    is_min_export
        || (value.is_array()
            && SPAN_KEYS.iter().chain(&["cats"]).any(|known| known.eq_ignore_ascii_case(key)))
}

pub(super) fn read(mut object: Object, context: &Context) -> Result<Record> {
    let text = object.string("text")?.map_or_else(|| object.string("data"), |text| Ok(Some(text)))?;
    let carry = Carry::take(&mut object.members, &object.place)?;
    let mut record =
        marks::record_of(text.ok_or_else(|| object.missing("`text`"))?, &carry, &object.place, context)?;
    let mut vote = context.tool_metadata();
    if let Some(annotator) = object.get("annotator") {
        vote.annotator = object.as_label("annotator", annotator)?;
    }

    let keys: Vec<String> = object
        .members
        .iter()
        .filter(|(key, value)| holds_labels(key, value))
        .map(|(key, _)| key.clone())
        .collect();
    let mut marks: Option<Vec<Mark>> = None;
    for key in keys {
        let items = object.list(&key)?.unwrap_or_default();
        if key.eq_ignore_ascii_case("cats") || items.first().is_some_and(Value::is_string) {
            let classes: Result<Vec<Word>> = items.iter().map(|class| object.as_label(&key, class)).collect();
            super::set_class(&mut record, &key.to_lowercase(), classes?, context);
        } else {
            let marks = marks.get_or_insert_default();
            items.into_iter().try_for_each(|item| add_marks(&object, &key, item, marks, context))?;
        }
    }
    match marks {
        Some(marks) => marks::set_nameless(&mut record, marks, &carry, context)?,
        None if record.labels.is_empty() => vote.set_aside = Some(super::UNANNOTATED),
        None => {}
    }
    if object.get("relations").is_some_and(|relations| !relations[0].is_null()) {
        object.take("relations");
        context.notes.add(&object.place, super::RELATIONS);
    }
    record.extra = object.members;
    record.origin.tool = Some(vote);
    carry.restore(&mut record);
    Ok(record)
}

fn add_marks(
    object: &Object,
    key: &str,
    item: Value,
    marks: &mut Vec<Mark>,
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
        let label = context
            .options
            .named(marks::DEFAULT_LAYER, &object.as_label(key, &label)?, || object.place.clone())?;
        marks.push(Mark {
            span: Span::of_chars(chars.clone(), &label.unwrap_or_default()),
            text: text.clone(),
            line: object.place.line,
        });
    }
    Ok(())
}
