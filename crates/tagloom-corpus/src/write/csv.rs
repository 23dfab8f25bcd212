//! CSV for spreadsheets: a token a row.

use std::borrow::Cow;
use std::io::{self, Write};

use super::columns::TableColumns;
use super::{Losses, rounded};
use crate::carried::{self, Carried};
use crate::read::{CONFIDENCE_SUFFIX, LABEL_PREFIX, is_formula};
use crate::{Record, Word};

/// `cell` behind an apostrophe if a spreadsheet would run it.
pub fn guard_formula(cell: Cow<str>) -> String {
    if is_formula(&cell) { format!("'{cell}") } else { cell.into() }
}

fn header(table: &TableColumns, confidence_layers: &[Word]) -> Vec<String> {
    let names = ["sentence", "id", "token"]
        .map(Cow::from)
        .into_iter()
        .chain(table.layers.iter().map(|layer| layer.as_str().into()))
        .chain(confidence_layers.iter().map(|layer| format!("{layer}{CONFIDENCE_SUFFIX}").into()))
        .chain(table.sentence_layers.iter().map(|layer| format!("{LABEL_PREFIX}{layer}").into()))
        .chain(
            table
                .predicted_classes
                .iter()
                .map(|layer| format!("{LABEL_PREFIX}{layer}{CONFIDENCE_SUFFIX}").into()),
        )
        .chain([carried::KEY.into()]);
    names.map(guard_formula).collect()
}

/// All of `record` that no column holds.
fn carried(record: &Record, table: &TableColumns, id: &str) -> Carried {
    let mut carried = Carried {
        text: record.text.as_ref().map(|text| text.content.clone()),
        breaks: record.breaks.clone(),
        labels: record.labels.clone(),
        extra: record.extra.clone(),
        new_document: record.starts_document,
        ..Carried::default()
    };
    carried.extra.retain(|key, value| key != "id" || !value.is_string() || id.trim().is_empty());
    carried
        .labels
        .retain(|layer, _| !table.sentence_layers.iter().any(|column| crate::same_name(column, layer)));
    carried
}

/// Writes the rows of the record with this `number`, from 1.
pub(super) fn write(
    out: &mut impl Write,
    table: &TableColumns,
    losses: Losses,
    number: usize,
    with_header: bool,
    with_confidence: bool,
) -> io::Result<()> {
    let record = losses.record;
    let tags = table.tags(losses);
    let confidence_layers = if with_confidence { table.layers.as_slice() } else { &[] };
    let predicted_classes = &table.predicted_classes;
    let mut rows = ::csv::WriterBuilder::new().from_writer(Vec::new());
    if with_header {
        // Without a byte order mark, Excel reads the file in the local code page.
        out.write_all("\u{feff}".as_bytes())?;
        rows.write_record(header(table, confidence_layers))?;
    }
    let id = record.id().unwrap_or_default();
    // Only the first row of the record has it.
    let mut carried = carried(record, table, &id).to_value().map(|json| json.to_string());

    for (index, sentence) in record.sentences().enumerate() {
        let name =
            if record.breaks.is_empty() { number.to_string() } else { format!("{number}_{}", index + 1) };
        for token in sentence {
            let confidence = |layer: &Word| {
                record.layer(layer)?.confidence.get(token).map(|&confidence| rounded(confidence).to_string())
            };
            let cells = [name.as_str(), &id, &record.tokens[token]]
                .map(Cow::from)
                .into_iter()
                .chain(tags.iter().map(|tags| tags[token].as_deref().unwrap_or("_").into()))
                .chain(confidence_layers.iter().map(|layer| confidence(layer).unwrap_or_default().into()))
                .chain(table.sentence_layers.iter().map(|layer| {
                    record.classes(layer).map_or("_".into(), |classes| classes.to_text().to_string().into())
                }))
                .chain(predicted_classes.iter().map(|layer| {
                    let confidence =
                        record.class_prediction(layer).and_then(|prediction| prediction.confidence);
                    confidence.map(|confidence| rounded(confidence).to_string()).unwrap_or_default().into()
                }))
                .chain([carried.take().unwrap_or_default().into()]);
            rows.write_record(cells.map(guard_formula))?;
        }
    }
    out.write_all(&rows.into_inner().map_err(|error| error.into_error())?)
}
