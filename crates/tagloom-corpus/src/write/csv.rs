//! CSV for spreadsheets: a token a row.

use std::borrow::Cow;
use std::io::{self, Write};

use super::columns::Table;
use super::{Losses, rounded};
use crate::carry::{self, Carry};
use crate::read::{CONFIDENCE_SUFFIX, LABEL_PREFIX, is_formula};

/// `cell` behind an apostrophe if a spreadsheet would run it.
pub fn guard_formula(cell: Cow<str>) -> String {
    if is_formula(&cell) { format!("'{cell}") } else { cell.into() }
}

/// Writes the rows of the record with this `number`, from 1.
pub(super) fn write(
    out: &mut impl Write,
    table: &Table,
    losses: Losses,
    number: usize,
    with_header: bool,
    with_confidence: bool,
) -> io::Result<()> {
    let (record, tags) = (losses.record, table.tags(losses));
    let confident = if with_confidence { table.layers.as_slice() } else { &[] };
    let judged = &table.predicted_classes;
    let mut rows = ::csv::WriterBuilder::new().from_writer(Vec::new());
    if with_header {
        // Excel takes a file without the mark for the local code page.
        out.write_all("\u{feff}".as_bytes())?;
        let names = ["sentence", "id", "token"]
            .map(Cow::from)
            .into_iter()
            .chain(table.layers.iter().map(|layer| layer.as_str().into()))
            .chain(confident.iter().map(|layer| format!("{layer}{CONFIDENCE_SUFFIX}").into()))
            .chain(table.sentence_layers.iter().map(|layer| format!("{LABEL_PREFIX}{layer}").into()))
            .chain(judged.iter().map(|layer| format!("{LABEL_PREFIX}{layer}{CONFIDENCE_SUFFIX}").into()))
            .chain([carry::KEY.into()]);
        rows.write_record(names.map(guard_formula))?;
    }
    let id = record.id().unwrap_or_default();
    let mut carry = Carry {
        text: record.text.as_ref().map(|text| text.content.clone()),
        breaks: record.breaks.clone(),
        labels: record.labels.clone(),
        extra: record.extra.clone(),
        new_document: record.starts_document,
        ..Carry::default()
    };
    carry.extra.retain(|key, value| key != "id" || !value.is_string() || id.trim().is_empty());
    carry.labels.retain(|layer, _| !table.sentence_layers.iter().any(|own| crate::same_name(own, layer)));
    let mut carry = carry.to_value().map(|json| json.to_string());

    for (index, sentence) in record.sentences().enumerate() {
        let name =
            if record.breaks.is_empty() { number.to_string() } else { format!("{number}_{}", index + 1) };
        for token in sentence {
            let confidence = |layer: &crate::Word| {
                record.layer(layer)?.confidence.get(token).map(|&confidence| rounded(confidence).to_string())
            };
            let cells = [name.as_str(), &id, &record.tokens[token]]
                .map(Cow::from)
                .into_iter()
                .chain(tags.iter().map(|tags| tags[token].as_deref().unwrap_or("_").into()))
                .chain(confident.iter().map(|layer| confidence(layer).unwrap_or_default().into()))
                .chain(
                    table
                        .sentence_layers
                        .iter()
                        .map(|layer| record.label(layer).map_or("_", |class| class).into()),
                )
                .chain(judged.iter().map(|layer| {
                    let confidence = record
                        .class_prediction(layer)
                        .and_then(|class_prediction| class_prediction.confidence);
                    confidence.map(|confidence| rounded(confidence).to_string()).unwrap_or_default().into()
                }))
                .chain([carry.take().unwrap_or_default().into()]);
            rows.write_record(cells.map(guard_formula))?;
        }
    }
    out.write_all(&rows.into_inner().map_err(|error| error.into_error())?)
}
