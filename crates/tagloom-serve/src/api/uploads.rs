//! A file as the body of a request, with the command line's flags for reading as its parameters.

use std::sync::Arc;

use axum::response::Response;
use tagloom_corpus::{Empty, Format, Notes, OffsetUnit, ReadOptions, Unit, Word, clean, printable, quote};

use super::{parse_choice, reply_with_warnings};
use crate::Service;
use crate::changes::Upload;
use crate::http::{Call, Failure, Result};

const MAX_NAME: usize = 255;
/// The second row has the flags for reading.
#[rustfmt::skip]
const PARAMETERS: [&str; 17] = [
    "kind", "name", "annotator", "layer", "label", "ignore_case",
    "from", "text", "spans", "columns", "misc", "offsets", "unit", "empty", "encoding", "label_names", "skip_bad",
];
const FLAGS: [(&str, bool); 2] = [("true", true), ("false", false)];

#[derive(Clone, Copy)]
enum Kind {
    Texts,
    Annotations,
    Words,
}

fn names(list: Option<String>) -> Vec<Word> {
    list.iter().flat_map(|list| list.split(',')).map(clean).filter(|name| !name.is_empty()).collect()
}

/// Parses `LAYER=A,B`. A tag's place is its number, so none may be left out.
fn parse_label_names(text: &str) -> Result<(Word, Vec<Word>)> {
    let parsed =
        text.split_once('=').map(|(layer, tags)| (clean(layer), Vec::from_iter(tags.split(',').map(clean))));
    parsed.filter(|(layer, tags)| !layer.is_empty() && !tags.iter().any(Word::is_empty)).ok_or_else(|| {
        let fix = "give a layer and each of its tags, as in ner=O,B-PER,I-PER";
        Failure::bad_request(format!("`label_names` is {}", quote(text)), fix)
    })
}

fn read_options(reading: [Option<String>; 11]) -> Result<ReadOptions> {
    let [from, text, spans, columns, misc, offsets, unit, empty, encoding, label_names, skip_bad] = reading;
    let formats = Vec::from_iter(
        Format::all().filter(|format| format.is_readable()).map(|format| (format.name(), format)),
    );
    let mut options = ReadOptions {
        format: parse_choice("from", from, &formats)?,
        text: text.as_deref().map(clean),
        spans: names(spans),
        columns: names(columns),
        misc: names(misc),
        offsets: parse_choice("offsets", offsets, &OffsetUnit::ALL.map(|unit| (unit.name(), unit)))?,
        unit: parse_choice("unit", unit, &Unit::ALL.map(|unit| (unit.name(), unit)))?,
        empty: parse_choice("empty", empty, &[("negative", Empty::Negative), ("unknown", Empty::Unknown)])?,
        label_names: label_names.as_deref().map(parse_label_names).into_iter().collect::<Result<_>>()?,
        skips_bad: parse_choice("skip_bad", skip_bad, &FLAGS)? == Some(true),
        ..ReadOptions::default()
    };
    encoding.iter().try_for_each(|name| options.set_encoding(name))?;
    Ok(options)
}

/// `POST /v1/uploads`
pub(crate) fn upload(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let [kind, name, annotator, layer, label, ignore_case, reading @ ..] = call.query(PARAMETERS)?;
    let kinds = [("texts", Kind::Texts), ("annotations", Kind::Annotations), ("words", Kind::Words)];
    let (Some(kind), Some(name)) = (
        parse_choice("kind", kind, &kinds)?,
        name.filter(|name| (1..=MAX_NAME).contains(&name.chars().count())),
    ) else {
        let cause = format!("an upload needs a `kind`, and a `name` of at most {MAX_NAME} characters");
        return Err(Failure::bad_request(cause, "as in /v1/uploads?kind=texts&name=letters.txt"));
    };
    let options = read_options(reading)?;
    let ignore_case = parse_choice("ignore_case", ignore_case, &FLAGS)? == Some(true);

    let notes = Notes::default();
    let annotator = annotator.as_deref().unwrap_or_default();
    let upload = Upload {
        project: call.project(),
        annotator,
        name: &printable(&name),
        contents: call.body(),
        options,
        notes: &notes,
    };
    let answer = match kind {
        Kind::Texts => service.upload_texts(&upload)?,
        Kind::Annotations => service.upload_annotations(&upload)?,
        Kind::Words => service.upload_words(&upload, layer.as_deref(), label.as_deref(), ignore_case)?,
    };
    reply_with_warnings(answer, &notes)
}
