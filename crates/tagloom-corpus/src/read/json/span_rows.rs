//! Tables with a row for each span, which repeat the text in each.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::object::{Object, integer, member};
use super::span_lists::{LABELS, LINE, OFFSETS};
use crate::read::names::{is_text_name, same_column};
use crate::{Offsets, ReadOptions, Result, Word};

type Row = Map<String, Value>;

/// Which columns have what.
pub(in crate::read) struct SpanRows {
    text: String,
    /// What the text is called in a record: as `--text` says, or else `text`.
    text_member: String,
    offsets: [String; 2],
    /// What the offsets are called in a span, so that their names still say what they count.
    offset_names: [&'static str; 2],
    label: String,
    /// The span's own text.
    copy: Option<String>,
}

fn is_filled(cell: &Value) -> bool {
    !cell.is_null() && cell.as_str().is_none_or(|cell| !cell.trim().is_empty())
}

/// Whether `test` holds for at least `percent` in a hundred of the rows for which it has an answer, and for some.
fn mostly(rows: &[&Row], percent: usize, test: impl Fn(&Row) -> Option<bool>) -> bool {
    let answers = Vec::from_iter(rows.iter().filter_map(|row| test(row)));
    let passing = answers.iter().filter(|passes| **passes).count();
    passing > 0 && 100 * passing >= percent * answers.len()
}

fn offsets_of(row: &Row, [start, end]: [&String; 2]) -> Option<std::ops::Range<usize>> {
    let offset = |key: &String| usize::try_from(integer(row.get(key)?)?).ok();
    Some(offset(start)?..offset(end)?)
}

/// Whether the offsets lie in the text, and are not just its own position in something longer. Unless the columns are
/// `named` as offsets are, they must also select whole words.
fn lie_in(rows: &[&Row], offsets: [&String; 2], text: &String, is_named: bool) -> bool {
    let with_text = |row: &Row, test: &dyn Fn(std::ops::Range<usize>, &str) -> bool| {
        Some(test(offsets_of(row, offsets)?, row.get(text)?.as_str().filter(|text| !text.is_empty())?))
    };
    let is_inside =
        |span: std::ops::Range<usize>, text: &str| span.start <= span.end && span.end <= text.len();
    let is_part = |span: std::ops::Range<usize>, text: &str| span.len() != text.chars().count();
    let is_words = |span: std::ops::Range<usize>, text: &str| {
        let letters = Vec::from_iter(text.chars().map(char::is_alphanumeric));
        let is_letter =
            |position: Option<usize>| position.and_then(|position| letters.get(position)) == Some(&true);
        !span.is_empty()
            && is_letter(Some(span.start))
            && !is_letter(span.start.checked_sub(1))
            && !is_letter(Some(span.end))
            && span.end <= letters.len()
    };
    mostly(rows, 50, |row| with_text(row, &is_inside))
        && mostly(rows, 10, |row| with_text(row, &is_part))
        && (is_named || mostly(rows, 90, |row| with_text(row, &is_words)))
}

impl SpanRows {
    /// The columns of the first `rows` of a file, if those are spans with their texts.
    pub(in crate::read) fn find(rows: &[&Row], options: &ReadOptions) -> Option<Self> {
        const MOST_COLUMNS: usize = 32;
        let rows = &rows[..rows.len().min(200)];
        let first = rows.iter().max_by_key(|row| row.values().filter(|cell| is_filled(cell)).count())?;
        if first.values().any(|cell| cell.is_array() || cell.is_object()) {
            return None;
        }
        let keys = Vec::from_iter(first.keys().take(MOST_COLUMNS));
        let find = |name: &str| keys.iter().copied().find(|key| same_column(key, name));
        let is_number = |key: &String| integer(&first[key]).is_some();
        let named = OFFSETS
            .iter()
            .find_map(|&(start, end, _)| Some(([find(start)?, find(end)?], [start, end], true)));
        let adjacent = keys.windows(2).map(|pair| ([pair[0], pair[1]], ["start", "end"], false));
        let pairs = named.into_iter().chain(adjacent.filter(|_| named.is_none()));

        let mut texts =
            Vec::from_iter(keys.iter().copied().filter(|key| first[*key].is_string() && !is_number(key)));
        let is_named = |key: &String| options.text.as_ref().is_some_and(|name| same_column(key, name));
        let length =
            |key: &String| rows.iter().filter_map(|row| row.get(key)?.as_str()).map(str::len).sum::<usize>();
        texts.sort_by_key(|key| std::cmp::Reverse((is_named(key), is_text_name(key), length(key))));
        let (offsets, offset_names, text) = pairs
            .filter(|(pair, ..)| pair.iter().all(|key| is_number(key)))
            .find_map(|(offsets, names, is_named)| {
                Some((
                    offsets,
                    names,
                    *texts.iter().take(3).find(|text| lie_in(rows, offsets, text, is_named))?,
                ))
            })?;

        let is_copy = |key: &&String| {
            mostly(rows, 50, |row| {
                let (text, cell) = (row.get(text)?.as_str()?, row.get(*key)?.as_str()?);
                Some(
                    Offsets::new(text)
                        .get(&offsets_of(row, offsets)?)
                        .is_some_and(|span| span.trim() == cell.trim()),
                )
            })
        };
        texts.retain(|key| *key != text);
        let copy = texts.iter().copied().find(is_copy);
        texts.retain(|key| Some(*key) != copy);
        let names = options.spans.iter().map(Word::as_str).chain(LABELS).chain(["ner"]);
        let distinct = |key: &&String| {
            rows.iter().filter_map(|row| row.get(*key)?.as_str()).collect::<HashSet<_>>().len()
        };
        let by_name = names.filter_map(find).find(|key| Some(*key) != copy && *key != text);
        // Without a familiar name, the labels are in the only column that is left, or in the one with the fewest values.
        let is_label = |key: &&String| !crate::comments::is_metadata(key) && *key != "layer";
        let label = by_name.or_else(|| texts.iter().copied().filter(is_label).min_by_key(distinct))?;
        Some(Self {
            text: text.clone(),
            text_member: options.text.as_deref().filter(|_| is_named(text)).unwrap_or("text").into(),
            offsets: offsets.map(String::clone),
            offset_names,
            label: label.clone(),
            copy: copy.cloned(),
        })
    }

    /// A record for each text of the `rows`, with a list of spans for each layer. The layer is that of the column
    /// `layer`, or else is named after the column of labels. Returns the names of the layers too.
    ///
    /// A column that differs between the rows of any one text is a member of the spans, and any other of the record.
    pub(super) fn gather(&self, rows: Vec<Result<Object>>) -> (Vec<Result<Object>>, Vec<Word>) {
        let mut faults = Vec::new();
        let mut groups: IndexMap<(Value, Value), Vec<Object>> = IndexMap::new();
        let mut last = 0;
        for row in rows {
            let Ok(row) = row.map_err(|error| faults.push(Err(error))) else { continue };
            // A spreadsheet may have a text only in the first of its rows.
            if groups.is_empty() || row.members.get(&self.text).is_some_and(is_filled) {
                let of_row = |key| member(&row.members, key).cloned().unwrap_or_default();
                let entry = groups.entry((of_row(&self.text), of_row("annotator")));
                last = entry.index();
                entry.or_default();
            }
            groups[last].push(row);
        }
        let mut varying: HashSet<String> = HashSet::new();
        for rows in groups.values() {
            let differs =
                |(key, cell): &(&String, &Value)| is_filled(cell) && rows[0].members.get(*key) != Some(cell);
            varying.extend(
                rows[1..].iter().flat_map(|row| &row.members).filter(differs).map(|(key, _)| key.clone()),
            );
        }
        let mut layers = Vec::new();
        let mut records =
            Vec::from_iter(groups.into_values().map(|rows| self.record(rows, &varying, &mut layers)));
        for record in &mut records {
            for layer in &layers {
                record.members.entry(layer.as_str()).or_insert(Value::Array(Vec::new()));
            }
        }
        faults.extend(records.into_iter().map(Ok));
        (faults, layers)
    }

    fn record(&self, rows: Vec<Object>, varying: &HashSet<String>, layers: &mut Vec<Word>) -> Object {
        let mut record = Object { members: Map::new(), place: rows[0].place.clone() };
        let mut lists: IndexMap<Word, Vec<Value>> = IndexMap::new();
        for mut row in rows {
            let mut take = |key: &str| row.take(key).filter(is_filled).unwrap_or_default();
            let text = take(&self.text);
            let layer = take("layer");
            let mut span = Map::from_iter([
                (self.offset_names[0].into(), take(&self.offsets[0])),
                (self.offset_names[1].into(), take(&self.offsets[1])),
                ("label".into(), take(&self.label)),
                ("text".into(), self.copy.as_deref().map(take).unwrap_or_default()),
            ]);
            record.members.entry(&self.text_member).or_insert(text);
            // A row with a text alone says that it has no spans.
            let is_span = span.values().any(|cell| !cell.is_null());
            for (key, cell) in row.members.into_iter().filter(|(_, cell)| is_filled(cell)) {
                if varying.contains(&key) { span.entry(key) } else { record.members.entry(key) }
                    .or_insert(cell);
            }
            span.insert(LINE.into(), row.place.line.into());
            if is_span {
                lists
                    .entry(crate::clean(layer.as_str().unwrap_or(&self.label)))
                    .or_default()
                    .push(span.into());
            }
        }
        for (layer, spans) in lists {
            if !layers.contains(&layer) && layers.len() <= crate::limits::LAYERS {
                layers.push(layer.clone());
            }
            record.members.insert(layer.into(), spans.into());
        }
        record
    }
}
