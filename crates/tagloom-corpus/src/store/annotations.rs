//! Adding, replacing and deleting annotations.

use rusqlite::{OptionalExtension, Transaction, params};
use serde::Serialize;
use serde_json::{Value, json};

use super::rows::INHERITED;
use super::{SHARED, Store, history, json_cell, snapshot};
use crate::{Notes, ReadOptions, Record, Result, Schema, Span, to_json};

/// Where an annotation came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Import,
    Api,
    LabelStudio,
    Inception,
    /// A decision between the versions of a text.
    Review,
}

impl Origin {
    pub fn name(self) -> &'static str {
        ["import", "api", "label-studio", "inception", "review"][self as usize]
    }

    pub(super) fn named(name: &str) -> Self {
        let name = name.trim_start_matches(INHERITED);
        [Self::Import, Self::LabelStudio, Self::Inception, Self::Review]
            .into_iter()
            .find(|origin| origin.name() == name)
            .unwrap_or(Self::Api)
    }
}

/// When an entry was made. Webhooks may arrive out of order, and an earlier entry must not replace a later one.
#[derive(Debug, Clone)]
pub enum When {
    /// Later than any that is stored.
    Now,
    /// At an ISO 8601 time. An entry without a time is earlier than all that have one, and is ordered among the others
    /// by the number.
    At(Option<String>, u8),
}

/// One annotation, which replaces an earlier one with its id.
#[derive(Debug, Clone)]
pub struct Entry {
    pub id: String,
    pub origin: Origin,
    /// The annotations of a task can be deleted together.
    pub task: String,
    pub annotator: String,
    pub is_ground_truth: bool,
    pub when: When,
    pub records: Vec<Record>,
    /// The id of another annotation, which is deleted with the same write.
    pub supersedes: Option<String>,
}

impl Entry {
    pub fn new(id: String, origin: Origin, records: Vec<Record>) -> Self {
        Self {
            id,
            origin,
            records,
            task: String::new(),
            annotator: String::new(),
            is_ground_truth: false,
            when: When::Now,
            supersedes: None,
        }
    }
}

/// How many entries were new, replaced an annotation, or changed nothing.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Changes {
    pub added: usize,
    pub replaced: usize,
    pub unchanged: usize,
}

/// `record` as JSON Lines. Raw text stays raw and its spans count characters, so that each model splits it in its own way.
pub fn stored_form(record: &Record, schema: &Schema) -> Value {
    let mut json = to_json(record, schema);
    let is_whole = record.layers.values().all(|layer| layer.spans.is_some() && !layer.tags.contains(&None));
    let Some((text, members)) =
        record.text.as_ref().filter(|text| text.split_by.is_some() && is_whole).zip(json.as_object_mut())
    else {
        return json;
    };
    members.retain(|key, _| !["tokens", "offsets", "tags", "sentences", "spans"].contains(&key.as_str()));
    let in_chars = |span: &Span| {
        let chars = span
            .chars
            .clone()
            .unwrap_or(text.offsets[span.tokens.start].start..text.offsets[span.tokens.end - 1].end);
        let mut json = json!({"start_char": chars.start, "end_char": chars.end, "label": span.label});
        if let Some(link) = span.link {
            json["link"] = link.into();
        }
        json
    };
    for (name, layer) in &record.layers {
        json["spans"][name.as_str()] = layer.spans.iter().flatten().map(in_chars).collect();
    }
    json
}

/// What a store already has under an entry's id.
struct Stored {
    /// A Julian day.
    time: f64,
    is_deleted: bool,
    /// Whether it has the entry's records, annotator and ground truth.
    is_same: bool,
}

/// Stores one entry, unless a later delivery of its id is there already, and counts the outcome in `changes`.
fn put_entry(
    transaction: &Transaction,
    project: &str,
    entry: &Entry,
    schema: &Schema,
    changes: &mut Changes,
) -> rusqlite::Result<()> {
    const TIME: &str = "SELECT coalesce(julianday(?), ?)";
    const FIND: &str = "SELECT time, records IS NULL, records IS ? AND annotator = ? AND ground_truth = ?
        FROM annotations WHERE project = ? AND id = ?";
    const WRITE: &str = "INSERT INTO annotations VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE
        SET source = ?3, task = ?4, annotator = ?5, ground_truth = ?6, time = max(time, ?7), text = ?8, records = ?9";

    let Entry { id, origin, task, annotator, is_ground_truth, when, records, supersedes } = entry;
    if let Some(other) = supersedes.as_ref().filter(|other| *other != id) {
        delete_entry(transaction, project, other)?;
    }
    let values = Vec::from_iter(records.iter().map(|record| stored_form(record, schema)));
    let json = json!(values).to_string();
    let (timestamp, rank) = match when {
        When::Now => (Some("now"), 0),
        When::At(timestamp, rank) => (timestamp.as_deref(), *rank),
    };
    let time: f64 =
        transaction.prepare_cached(TIME)?.query_row(params![timestamp, rank], |row| row.get(0))?;
    let stored = (transaction.prepare_cached(FIND)?)
        .query_row(params![json, annotator, is_ground_truth, project, id], |row| {
            Ok(Stored { time: row.get(0)?, is_deleted: row.get(1)?, is_same: row.get(2)? })
        })
        .optional()?;

    let is_dated = matches!(when, When::At(..));
    let (count, is_written) = match &stored {
        Some(stored) if is_dated && (time < stored.time || (stored.is_deleted && time == stored.time)) => {
            (&mut changes.unchanged, false)
        }
        // A later time must be kept, or a version from between the two could still replace it.
        Some(stored) if stored.is_same => (&mut changes.unchanged, is_dated && time > stored.time),
        Some(stored) if !stored.is_deleted => (&mut changes.replaced, true),
        _ => (&mut changes.added, true),
    };
    *count += 1;
    if is_written {
        if stored.is_some() {
            history::keep(transaction, project, id, &values)?;
        }
        let text = records.first().map(Record::identity).unwrap_or_default();
        let row = params![project, id, origin.name(), task, annotator, is_ground_truth, time, text, json];
        transaction.prepare_cached(WRITE)?.execute(row)?;
    }
    Ok(())
}

fn delete_entry(transaction: &Transaction, project: &str, id: &str) -> rusqlite::Result<()> {
    const DELETE: &str =
        "INSERT INTO annotations (project, id, source, time) VALUES (?, ?, 'api', julianday('now'))
        ON CONFLICT DO UPDATE SET time = max(time, excluded.time), records = NULL WHERE records IS NOT NULL";
    history::keep(transaction, project, id, &[])?;
    transaction.prepare_cached(DELETE)?.execute([project, id]).map(drop)
}

impl Store {
    /// Stores all `entries` or none. `schema` must have seen their records.
    pub fn put(&mut self, project: &str, entries: &[Entry], schema: &Schema) -> Result<Changes> {
        self.in_transaction(|transaction| {
            let mut changes = Changes::default();
            for entry in entries {
                put_entry(transaction, project, entry, schema, &mut changes)?;
            }
            Ok(changes)
        })
    }

    /// Deletes annotations, or hides shared ones from this project. The row stays without its records, so that a late
    /// delivery cannot bring one back.
    pub fn delete(&mut self, project: &str, ids: &[String]) -> Result<()> {
        self.in_transaction(|transaction| {
            ids.iter().try_for_each(|id| delete_entry(transaction, project, id))
        })
    }

    /// Whether the project has this annotation, of its own or shared.
    pub fn has(&self, project: &str, id: &str) -> Result<bool> {
        let query = "SELECT records IS NOT NULL FROM annotations WHERE project IN (?1, ?2) AND id = ?3 ORDER BY project = ?2";
        Ok(self.column(query, [project, SHARED, id])?.first() == Some(&true))
    }

    /// The records of the annotation `id`, which is the project's own or else a shared one; none if it is damaged.
    pub fn get(&self, project: &str, id: &str, options: &ReadOptions) -> Result<Vec<Record>> {
        let query = "SELECT records FROM annotations WHERE project IN (?1, ?2) AND id = ?3 ORDER BY project = ?2 LIMIT 1";
        self.readable_records(query, [project, SHARED, id], options)
    }

    /// The records of the project's own and shared annotations that start with the text of `record`.
    pub fn with_text_of(&self, project: &str, record: &Record, options: &ReadOptions) -> Result<Vec<Record>> {
        let query =
            "SELECT records FROM annotations WHERE project IN (?, ?) AND text = ? AND records IS NOT NULL";
        self.readable_records(query, [project, SHARED, &record.identity()], options)
    }

    fn readable_records(&self, query: &str, values: [&str; 3], options: &ReadOptions) -> Result<Vec<Record>> {
        let read = |json: &String| {
            snapshot::read(snapshot::parse(json, &self.place)?, &self.place, options, &Notes::default())
        };
        Ok(self.json_column(query, values)?.iter().flat_map(read).flatten().collect())
    }

    /// The ids of a task's annotations, the shared ones too.
    pub fn ids_of_task(&self, project: &str, task: &str) -> Result<Vec<String>> {
        self.column(
            "SELECT id FROM annotations WHERE project IN (?, ?) AND task = ?",
            [project, SHARED, task],
        )
    }

    /// At most `count` of the project's own annotations, in the order of their arrival, from after number `after`.
    pub fn page(&self, project: &str, after: i64, count: u32) -> Result<Vec<Value>> {
        let query = "SELECT json_object('number', number, 'id', id, 'source', replace(source, 'shared:', ''), 'annotator', annotator), records
                     FROM annotations WHERE +project = ? AND number > ? AND records IS NOT NULL ORDER BY number LIMIT ?";
        self.list_with_records(query, params![project, after, count])
    }

    /// The objects in the first column of `query`, each with the records of the second. Damaged ones are null.
    pub(super) fn list_with_records(&self, query: &str, values: impl rusqlite::Params) -> Result<Vec<Value>> {
        let rows: Vec<(String, String)> = self.query_with(|connection| {
            connection
                .prepare_cached(query)?
                .query_map(values, |row| Ok((row.get(0)?, json_cell(row, 1)?)))?
                .collect()
        })?;
        let listed = |(object, records): (String, String)| {
            let mut object: Value = snapshot::parse(&object, &self.place)?;
            object["sentences"] = serde_json::from_str(&records).unwrap_or_default();
            Ok(object)
        };
        rows.into_iter().map(listed).collect()
    }

    pub(super) fn json_column(&self, query: &str, values: impl rusqlite::Params) -> Result<Vec<String>> {
        self.query_with(|connection| {
            connection.prepare_cached(query)?.query_map(values, |row| json_cell(row, 0))?.collect()
        })
    }
}
