//! Prodigy's records.

use serde_json::Value;

use super::object::Object;
use crate::carry::Carry;
use crate::read::Context;
use crate::read::marks::{self, Mark};
use crate::{Record, Result, Span, Word};

pub(super) fn is_answer(value: &Value) -> bool {
    value
        .as_str()
        .is_some_and(|answer| ["accept", "reject", "ignore"].contains(&answer.trim().to_lowercase().as_str()))
}

pub(super) fn read(mut object: Object, context: &Context) -> Result<Record> {
    let text = object.string("text")?.ok_or_else(|| object.missing("`text`"))?;
    let mut carry = Carry::take(&mut object.members, &object.place)?;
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
        carry.offsets = Some(offsets);
    }
    let mut record = marks::record_of(text, &carry, &object.place, context)?;

    let mut vote = context.tool_metadata();
    if let Some(annotator) = object.get("_annotator_id").or(object.get("_session_id")) {
        vote.annotator = object.as_label("_annotator_id", annotator)?;
    }
    let (spans, choices) = (object.list("spans")?, object.list("accept")?);
    vote.set_aside = match object.take("answer") {
        Some(answer) if !is_answer(&answer) => {
            return Err(object.mistyped("answer", &answer, "accept, reject or ignore"));
        }
        Some(answer) if object.as_label("answer", &answer)?.eq_ignore_ascii_case("accept") => None,
        Some(_) => Some("a rejected or ignored record is left out"),
        None => (spans.is_none() && choices.is_none()).then_some(super::UNANNOTATED),
    };
    let class = object.take("label").map(|class| vec![class]).or(choices);
    if spans.is_some() || class.is_none() {
        let mark = |span| mark(object.as_object("spans", span)?, &all_tokens);
        let marks = spans.into_iter().flatten().map(mark).collect::<Result<_>>()?;
        marks::set_nameless(&mut record, marks, &carry, context)?;
    }
    let classes: Result<Vec<Word>> =
        class.iter().flatten().map(|class| object.as_label("accept", class)).collect();
    super::set_class(&mut record, "label", classes?, context);

    // In the yes-or-no interface an annotator judges the spans shown, and says nothing of the rest.
    if object.get("_view_id").is_some_and(|view| view == "ner") {
        for annotation in record.layers.values_mut() {
            annotation.tags.iter_mut().for_each(|tag| drop(tag.take_if(|tag| tag == crate::scheme::OUTSIDE)));
        }
    }
    record.extra = object.members;
    record.origin.tool = Some(vote);
    carry.restore(&mut record);
    Ok(record)
}

fn mark(mut span: Object, tokens: &[std::ops::Range<usize>]) -> Result<Mark> {
    let label = span.as_label("label", span.get("label").ok_or_else(|| span.missing("a span's `label`"))?)?;
    // `token_end` is inclusive.
    let by_tokens = span
        .range("token_start", "token_end")?
        .and_then(|ends| Some(tokens.get(ends.start)?.start..tokens.get(ends.end)?.end));
    let chars = span.range("start", "end")?.or(by_tokens).ok_or_else(|| span.missing("a span's `start`"))?;
    Ok(Mark { span: Span::of_chars(chars, &label), text: span.string("text")?, line: span.place.line })
}
