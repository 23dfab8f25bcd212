//! The routes under `/v1`, and what several of them need.

pub(crate) mod annotations;
pub(crate) mod changes;
pub(crate) mod downloads;
pub(crate) mod layers;
pub(crate) mod overview;
pub(crate) mod pool;
pub(crate) mod review;
pub(crate) mod status;
pub(crate) mod tag;
pub(crate) mod texts;
pub(crate) mod uploads;

use std::ops::{Range, RangeInclusive};

use axum::http::StatusCode;
use axum::response::Response;
use serde::Serialize;
use serde_json::{Value, json};
use tagloom_corpus::{Notes, ReadOptions, Record, Schema, Word, list, quote, read_values, to_json};

use crate::http::{Call, Failure, Result, reply};
use crate::served::ServedModel;

/// What an error shows as an example of a body.
const EXAMPLE: &str = r#"{"sentences": ["Oda sailed to Velm."]}"#;
const MAX_SENTENCES: usize = 50_000;

fn ok(answer: impl Serialize) -> Result<Response> {
    Ok(reply(StatusCode::OK, &json!(answer)))
}

fn reply_with_warnings(mut json: Value, notes: &Notes) -> Result<Response> {
    let warnings = notes.take();
    if !warnings.is_empty() {
        json["warnings"] = warnings.into();
    }
    Ok(reply(StatusCode::OK, &json))
}

fn over_limit(what: &str, limit: usize) -> Failure {
    Failure::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the request has more {what} than the limit of {limit}"),
        "send it in several parts",
    )
}

fn read_sentences(sentences: Vec<Value>, options: &ReadOptions, notes: &Notes) -> Result<Vec<Record>> {
    if sentences.len() > MAX_SENTENCES {
        return Err(over_limit("sentences", MAX_SENTENCES));
    }
    let records = read_values(sentences, "sentences", options, notes)?.into_iter();
    Ok(records
        .map(|record| record.into_gold(options))
        .inspect(|record| record.note_widened_spans(notes))
        .collect())
}

fn as_json(records: &[Record], served: Option<&ServedModel>) -> Result<Vec<Value>> {
    let mut schema = Schema::of(records)?;
    if let Some(served) = served {
        served.declare(&mut schema);
    }
    Ok(records.iter().map(|record| to_json(record, &schema)).collect())
}

/// Parses the parameter `name`, which is `default` if it is absent.
fn parse_number(name: &str, text: Option<String>, default: u32, range: RangeInclusive<u32>) -> Result<u32> {
    let Some(text) = text else { return Ok(default) };
    text.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
        Failure::bad_request(
            format!("`{name}` is {}", quote(&text)),
            format!("give a whole number from {} to {}", range.start(), range.end()),
        )
    })
}

/// Parses the parameter `name`, whose `text` must be the name of one of the `choices`.
fn parse_choice<T: Copy>(name: &str, text: Option<String>, choices: &[(&str, T)]) -> Result<Option<T>> {
    let Some(text) = text else { return Ok(None) };
    let chosen = choices.iter().find(|(choice, _)| choice.eq_ignore_ascii_case(text.trim()));
    chosen.map(|(_, value)| Some(*value)).ok_or_else(|| {
        let fix = format!("give one of {}", list(choices.iter().map(|(choice, _)| choice)));
        Failure::bad_request(format!("`{name}` is {}", quote(&text)), fix)
    })
}

/// The places in a list that the parameters `skip` and `n` ask for.
fn parse_page(skip: Option<String>, count: Option<String>) -> Result<Range<usize>> {
    let skip = parse_number("skip", skip, 0, 0..=u32::MAX)? as usize;
    Ok(skip..skip + parse_number("n", count, 25, 1..=200)? as usize)
}

fn number_in_path(call: &Call) -> Result<i64> {
    call.no_query()?;
    parse_number("number", Some(call.id.clone()), 0, 1..=u32::MAX).map(i64::from)
}

/// The layers that a posted sentence names, even if it gives them no labels.
fn named_layers(sentence: &Value) -> Vec<Word> {
    let members = ["tags", "spans", "labels"].into_iter().filter_map(|member| sentence[member].as_object());
    members.flat_map(|layers| layers.keys().map(Word::from)).collect()
}
