//! Predictions as a table with a row for each text: the columns that it came with, and then two for each layer.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::{Losses, guard_formula, rounded};
use crate::class_sets::CELL_SEPARATOR;
use crate::read::{CONFIDENCE_SUFFIX, LABEL_PREFIX, is_class_name};
use crate::{Annotation, Classes, Columns, Format, Offsets, Record, Schema, Word, quote, same_name};

/// The columns of the table, which are fixed by its first record.
pub(super) struct TextRows {
    separator: u8,
    /// The names of the columns that the first record came with.
    given: Vec<Word>,
    added: Vec<(Word, Answer)>,
}

/// What a column that is added holds.
enum Answer {
    /// A tag layer's list of tags needs them beside it.
    Tokens,
    Labels(Word),
    Confidence(Word),
}

impl TextRows {
    /// `None` unless the `first` record is the row of a table of texts, or is raw text that was only given classes.
    pub(super) fn new(
        first: &Record,
        schema: &Schema,
        format: Format,
        input: Option<&Columns>,
    ) -> Option<Self> {
        let is_classed_text = first.text.as_ref().is_some_and(|text| text.split_by.is_some())
            && schema.layers().next().is_none()
            && format == Format::Csv;
        if first.origin.row.is_none() && !is_classed_text {
            return None;
        }
        let separator = input.and_then(|input| input.separator).filter(|&separator| separator != b'\t');
        let separator = if format == Format::Csv { separator.unwrap_or(b',') } else { b'\t' };
        let mut given = Vec::from_iter(given_cells(first).into_iter().map(|(name, _)| name));

        let token_layers = Vec::from_iter(schema.layers().map(|(name, _)| name));
        let mut added = Vec::new();
        if token_layers.iter().any(|layer| !schema.is_span(layer)) {
            added.push(("tokens".into(), Answer::Tokens));
        }
        let has_column = |name: &str| given.iter().any(|column| same_name(column, name));
        let is_predicted =
            |layer: &&Word| first.class_prediction(layer).is_some() || first.classes(layer).is_none();
        // With the prefix, a column is read as classes whatever else the table has, and wins over one without.
        let column_of = |layer: &Word| {
            let is_users = has_column(layer) && !has_column(&format!("{layer}{CONFIDENCE_SUFFIX}"));
            match is_users || !(token_layers.is_empty() || is_class_name(layer)) {
                true => Word::from(LABEL_PREFIX) + layer,
                false => layer.clone(),
            }
        };
        let of_classes =
            schema.sentence_layers.iter().filter(is_predicted).map(|layer| (column_of(layer), layer));
        for (column, layer) in of_classes.chain(token_layers.iter().map(|&layer| (layer.clone(), layer))) {
            added.push((column.clone(), Answer::Labels(layer.clone())));
            added.push((column + CONFIDENCE_SUFFIX, Answer::Confidence(layer.clone())));
        }
        // Earlier predictions give way to these.
        given.retain(|column| !added.iter().any(|(name, _)| same_name(name, column)));
        Some(Self { separator, given, added })
    }

    pub(super) fn write(&self, out: &mut impl Write, losses: Losses, with_header: bool) -> io::Result<()> {
        let mut rows = ::csv::WriterBuilder::new().delimiter(self.separator).from_writer(Vec::new());
        if with_header {
            // Without a byte order mark, Excel reads the file in the local code page.
            out.write_all(if self.separator == b'\t' { "" } else { "\u{feff}" }.as_bytes())?;
            let names = self.given.iter().chain(self.added.iter().map(|(name, _)| name));
            rows.write_record(names.map(|name| guarded(name.to_string())))?;
        }
        let mut cells = given_cells(losses.record);
        let mut take = |column: &Word| {
            let index = cells.iter().position(|(name, _)| same_name(name, column))?;
            Some(cells.remove(index).1)
        };
        let given = Vec::from_iter(self.given.iter().map(|column| take(column).unwrap_or_default()));
        let added = self.added.iter().map(|(_, answer)| answer.cell(losses));
        rows.write_record(given.into_iter().chain(added).map(guarded))?;

        for (late, _) in
            cells.iter().filter(|(late, _)| !self.added.iter().any(|(name, _)| same_name(name, late)))
        {
            losses.note(
                &format!("{}, which the first record lacked", quote(late)),
                "it is left out",
                String::new,
            );
        }
        out.write_all(&rows.into_inner().map_err(|error| error.into_error())?)
    }
}

/// A negative number is no formula, and behind an apostrophe it would no longer be a number.
fn guarded(cell: String) -> String {
    let is_digit = |mark: char| mark.is_ascii_digit() || mark == '.' || mark == ',';
    match cell.strip_prefix('-') {
        Some(digits) if !digits.is_empty() && digits.chars().all(is_digit) => cell,
        _ => guard_formula(cell.into()),
    }
}

/// The named cells of the row that `record` was read from, or else its members and its text.
fn given_cells(record: &Record) -> Vec<(Word, String)> {
    if let Some(row) = &record.origin.row {
        return row.names.iter().cloned().zip(row.cells.iter().map(Word::to_string)).collect();
    }
    let as_text = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    };
    let members = record.extra.iter().map(|(name, value)| (name.into(), as_text(value)));
    let unpredicted = record.labels.iter().filter(|(layer, _)| record.class_prediction(layer).is_none());
    let classes = unpredicted.map(|(layer, classes)| (layer.clone(), class_cell(classes)));
    members.chain([("text".into(), record.text_or_joined().content.clone())]).chain(classes).collect()
}

/// `billing;damage`, unless that would not be read back as it is.
fn class_cell(classes: &Classes) -> String {
    match classes.is_partial() || classes.chosen().iter().any(|class| class.contains(CELL_SEPARATOR)) {
        true => classes.to_text().into(),
        false => classes.chosen().join(CELL_SEPARATOR),
    }
}

impl Answer {
    fn cell(&self, losses: Losses) -> String {
        let record = losses.record;
        match self {
            Self::Tokens => json!(record.tokens).to_string(),
            Self::Labels(layer) => match record.layer(layer) {
                Some(annotation) if losses.schema.is_span(layer) => spans_cell(losses, annotation),
                Some(annotation) => json!(annotation.tags).to_string(),
                None if losses.schema.kind(layer).is_some() => String::new(),
                None => record.classes(layer).map_or("_".into(), class_cell),
            },
            Self::Confidence(layer) => {
                let texts =
                    confidences(record, layer).into_iter().map(|confidence| rounded(confidence).to_string());
                Vec::from_iter(texts).join(CELL_SEPARATOR)
            }
        }
    }
}

/// That of each class, or of there being none. For a token layer, that of its least sure token.
fn confidences(record: &Record, layer: &str) -> Vec<f32> {
    match record.class_prediction(layer) {
        Some(prediction) if prediction.by_class.is_empty() => Vec::from_iter(prediction.confidence),
        Some(prediction) => prediction.by_class.values().copied().collect(),
        None => Vec::from_iter(
            record.layer(layer).and_then(|layer| layer.confidence.iter().copied().reduce(f32::min)),
        ),
    }
}

fn spans_cell(losses: Losses, annotation: &Annotation) -> String {
    let record = losses.record;
    if annotation.tags.contains(&None) {
        losses.note("unknown labels in a row of text", "its cell of spans is left empty", String::new);
        return String::new();
    }
    let text = record.text_or_joined();
    let positions = Offsets::new(&text.content);
    let of_span = |span: &crate::Span| {
        let chars = text.offsets[span.tokens.start].start..text.offsets[span.tokens.end - 1].end;
        json!({
            "text": positions.get(&chars),
            "label": span.label,
            "start": chars.start,
            "end": chars.end,
            "confidence": span.confidence.map(rounded),
        })
    };
    Value::from_iter(record.spans(annotation).iter().map(of_span)).to_string()
}
