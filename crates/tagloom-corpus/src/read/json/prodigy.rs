//! Prodigy's records.

use serde_json::Value;

use super::object::Object;
use crate::carried::Carried;
use crate::read::Context;
use crate::read::char_spans::{self, CharSpan};
use crate::{Record, Result, Span, Word};

pub(super) fn is_answer(value: &Value) -> bool {
    value
        .as_str()
        .is_some_and(|answer| ["accept", "reject", "ignore"].contains(&answer.trim().to_lowercase().as_str()))
}

pub(super) fn read(mut object: Object, context: &Context) -> Result<Record> {
    let text = object.string("text")?.ok_or_else(|| object.missing("`text`"))?;
    let mut carried = Carried::take(&mut object.members, &object.place)?;
    // `token_start` counts the tokens of white space too, which spaCy has and tagloom does not.
    let mut all_tokens = Vec::new();
    if let Some(tokens) = object.list("tokens")? {
        let mut offsets = Vec::new();
        for token in tokens {
            let token = object.as_object("tokens", token)?;
            let chars = token.range("start", "end")?.ok_or_else(|| token.missing("a token's `start`"))?;
            if !token.get("text").and_then(Value::as_str).is_some_and(|text| text.trim_ascii().is_empty()) {
                offsets.push((chars.start, chars.end));
            }
            all_tokens.push(chars);
        }
        carried.offsets = Some(offsets);
    }
    let mut record = char_spans::new_record(text, &carried, &object.place, context)?;

    let mut tool = context.tool_metadata();
    if let Some(annotator) = object.get("_annotator_id").or(object.get("_session_id")) {
        tool.annotator = object.as_label("_annotator_id", annotator)?;
    }
    let spans = object.list("spans")?;
    let choices = object.list("accept")?;
    tool.set_aside = match object.take("answer") {
        Some(answer) if !is_answer(&answer) => {
            return Err(object.mistyped("answer", &answer, "accept, reject or ignore"));
        }
        Some(answer) if object.as_label("answer", &answer)?.eq_ignore_ascii_case("accept") => None,
        Some(_) => Some("a rejected or ignored record is left out"),
        None => (spans.is_none() && choices.is_none()).then_some(super::UNANNOTATED),
    };
    let class = object.take("label").map(|class| vec![class]).or(choices);
    if spans.is_some() || class.is_none() {
        let parse = |span| parse_span(object.as_object("spans", span)?, &all_tokens);
        let raw_spans = spans.into_iter().flatten().map(parse).collect::<Result<_>>()?;
        char_spans::set_from_single_layer(&mut record, raw_spans, &carried, context)?;
    }
    let classes: Result<Vec<Word>> =
        class.iter().flatten().map(|class| object.as_label("accept", class)).collect();
    super::set_class(&mut record, "label", classes?, context);

    // In the yes-or-no interface an annotator judges the spans shown, and says nothing of the rest.
    if object.get("_view_id").is_some_and(|view| view == "ner") {
        for annotation in record.layers.values_mut() {
            for tag in &mut annotation.tags {
                tag.take_if(|tag| tag == crate::scheme::OUTSIDE);
            }
        }
    }
    record.extra = object.members;
    record.origin.tool = Some(tool);
    carried.restore(&mut record);
    Ok(record)
}

/// A span by its characters, or else by its `tokens`.
fn parse_span(mut span: Object, tokens: &[std::ops::Range<usize>]) -> Result<CharSpan> {
    let label = span.as_label("label", span.get("label").ok_or_else(|| span.missing("a span's `label`"))?)?;
    // `token_end` is inclusive.
    let by_tokens = span
        .range("token_start", "token_end")?
        .and_then(|ends| Some(tokens.get(ends.start)?.start..tokens.get(ends.end)?.end));
    let chars = span.range("start", "end")?.or(by_tokens).ok_or_else(|| span.missing("a span's `start`"))?;
    Ok(CharSpan { span: Span::of_chars(chars, &label), text: span.string("text")?, line: span.place.line })
}
