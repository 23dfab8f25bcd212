//! Changes to a whole project. Each is one transaction, and is logged so that it can be undone.

use std::collections::HashSet;

use rusqlite::{OptionalExtension, Transaction, params};
use serde::Serialize;
use serde_json::Value;

use super::pool::{PoolImport, Pooled};
use super::rows::{INHERITED, unix_time};
use super::snapshot::parse;
use super::{SHARED, Store, history, stored_form, write_memo};
use crate::{Record, Result, Schema};

/// New records for the annotation `id`, which keeps its annotator. If there is none, it is added as an import.
pub struct Rewrite {
    id: String,
    task: String,
    text: String,
    /// `None` deletes it.
    json: Option<String>,
}

impl Rewrite {
    /// Without `records`, the annotation is deleted. `schema` must have seen them.
    pub fn new(id: String, task: String, records: &[Record], schema: &Schema) -> Self {
        let values = Value::from_iter(records.iter().map(|record| stored_form(record, schema)));
        let text = records.first().map(Record::identity).unwrap_or_default();
        Self { id, task, text, json: (!records.is_empty()).then(|| values.to_string()) }
    }
}

/// All that one change writes.
#[derive(Default)]
pub struct NewChange<'a> {
    pub annotator: &'a str,
    pub action: Value,
    pub rewrites: Vec<Rewrite>,
    pub texts: Option<PoolImport>,
    pub words: Option<Value>,
    /// The name and the new value of a memo.
    pub memo: Option<(&'a str, Value)>,
}

/// A change as the log has it.
#[derive(Debug, Clone, Serialize)]
pub struct LoggedChange {
    pub number: i64,
    pub annotator: String,
    /// In milliseconds since 1970.
    pub time: Option<i64>,
    pub action: Value,
    pub annotations: u32,
    pub texts: u32,
    pub undone: bool,
}

/// What came of a [`NewChange`].
#[derive(Debug, Default)]
pub struct Applied {
    /// `None` if there was nothing to change, and so nothing was logged.
    pub number: Option<i64>,
    pub annotations: usize,
    pub pooled: Pooled,
}

/// What came of undoing a change.
#[derive(Debug, Default, Serialize)]
pub struct Undone {
    pub restored: usize,
    /// The annotations that stay, since somebody has edited them or erased their history.
    pub kept: usize,
}

fn hash(json: Option<&str>) -> i64 {
    json.map_or(0, |json| xxhash_rust::xxh3::xxh3_64(json.as_bytes()).cast_signed())
}

/// The records of a row: `None` if there is no such row, and `Some(None)` if it was deleted.
fn stored_json(
    transaction: &Transaction,
    project: &str,
    id: &str,
) -> rusqlite::Result<Option<Option<String>>> {
    let mut find =
        transaction.prepare_cached("SELECT records FROM annotations WHERE project = ? AND id = ?")?;
    let cell = |row: &rusqlite::Row| {
        Ok(row.get_ref(0)?.as_bytes().ok().map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
    };
    find.query_row([project, id], cell).optional()
}

/// Writes one annotation, and returns the column `earlier` of the table `changed`; `None` if it is the same as before.
fn write(
    transaction: &Transaction,
    project: &str,
    rewrite: &Rewrite,
) -> rusqlite::Result<Option<Option<i64>>> {
    const REPLACE: &str = "UPDATE annotations SET text = ?3, records = ?4 WHERE project = ?1 AND id = ?2";
    const INHERIT: &str = "INSERT INTO annotations
        SELECT NULL, ?1, id, ?5 || source, task, annotator, ground_truth, time, ?3, ?4 FROM annotations WHERE project = ?6 AND id = ?2";
    const IMPORT: &str = "INSERT INTO annotations VALUES (NULL, ?1, ?2, 'import', ?5, '', 0, 0, ?3, ?4)
        ON CONFLICT DO UPDATE SET source = 'import', task = ?5, text = ?3, records = ?4";

    let Rewrite { id, task, text, json } = rewrite;
    let own = stored_json(transaction, project, id)?;
    let shared = if own.is_none() { stored_json(transaction, SHARED, id)?.flatten() } else { None };
    if own.as_ref().unwrap_or(&shared) == json {
        return Ok(None);
    }
    let earlier = match own {
        Some(Some(_)) => {
            let number = history::keep_whole(transaction, project, id)?;
            transaction.prepare_cached(REPLACE)?.execute(params![project, id, text, json])?;
            Some(number)
        }
        None if shared.is_some() => {
            transaction
                .prepare_cached(INHERIT)?
                .execute(params![project, id, text, json, INHERITED, SHARED])?;
            None
        }
        _ => {
            transaction.prepare_cached(IMPORT)?.execute(params![project, id, text, json, task])?;
            own.map(|_| 0)
        }
    };
    Ok(Some(earlier))
}

/// Gives an annotation what it had before a change. Returns false if that has been erased from the history.
fn restore(
    transaction: &Transaction,
    project: &str,
    id: &str,
    earlier: Option<i64>,
) -> rusqlite::Result<bool> {
    const REMOVE: &str = "DELETE FROM annotations WHERE project = ? AND id = ?";
    const DELETE: &str = "UPDATE annotations SET records = NULL WHERE project = ? AND id = ?";
    const RESTORE: &str = "UPDATE annotations SET text = history.text, records = history.records FROM history
        WHERE annotations.project = ? AND annotations.id = ? AND history.number = ?";

    let written = match earlier {
        None => transaction.prepare_cached(REMOVE)?.execute([project, id])?,
        Some(0) => transaction.prepare_cached(DELETE)?.execute([project, id])?,
        Some(number) => {
            let written = transaction.prepare_cached(RESTORE)?.execute(params![project, id, number])?;
            transaction.prepare_cached("DELETE FROM history WHERE number = ?")?.execute([number])?;
            written
        }
    };
    Ok(written > 0)
}

impl Store {
    /// Writes all of `change` or nothing.
    pub fn apply(&mut self, project: &str, change: NewChange) -> Result<Applied> {
        const LOG: &str = "INSERT INTO changes (project, annotator, time, action, words) VALUES (?, ?, julianday('now'), ?, ?)";

        let NewChange { annotator, action, rewrites, texts, words, memo } = change;
        let texts = texts.map(|texts| self.prepare_import(texts)).transpose()?;
        self.in_transaction(|transaction| {
            let words = words.map(|words| words.to_string());
            transaction.execute(LOG, params![project, annotator, action.to_string(), words])?;
            let number = transaction.last_insert_rowid();
            let mut applied = Applied::default();
            for rewrite in &rewrites {
                let Some(earlier) = write(transaction, project, rewrite)? else { continue };
                let later = hash(rewrite.json.as_deref());
                // An upload may have one id twice. The first `earlier` is the one to go back to.
                let note = "INSERT INTO changed VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET later = excluded.later";
                transaction.prepare_cached(note)?.execute(params![number, rewrite.id, earlier, later])?;
                applied.annotations += 1;
            }
            if let Some(texts) = texts {
                applied.pooled = texts.insert(transaction, project, Some(number), |_, _| ())?;
            }
            if let Some((name, value)) = &memo {
                write_memo(transaction, project, name, value)?;
            }
            if applied.annotations + applied.pooled.inserted == 0 && words.is_none() && memo.is_none() {
                transaction.execute("DELETE FROM changes WHERE number = ?", [number])?;
                return Ok(applied);
            }
            let counts = params![applied.annotations as i64, applied.pooled.inserted as i64, number];
            transaction.execute("UPDATE changes SET annotations = ?, texts = ? WHERE number = ?", counts)?;
            Ok(Applied { number: Some(number), ..applied })
        })
    }

    /// Undoes all of a change or nothing. An annotation that it cannot restore gets its rewrite among the `fallbacks`,
    /// as does one that is newer than the change.
    pub fn undo(
        &mut self,
        project: &str,
        number: i64,
        fallbacks: &[Rewrite],
        (memo, value): (&str, Value),
    ) -> Result<Undone> {
        self.pool_sizes.clear();
        self.in_transaction(|transaction| {
            let mut select =
                transaction.prepare("SELECT id, earlier, later FROM changed WHERE change = ?")?;
            let changed: Vec<(String, Option<i64>, i64)> =
                select.query_map([number], |row| row.try_into())?.collect::<rusqlite::Result<_>>()?;
            let mut restored = HashSet::new();
            for (id, earlier, later) in &changed {
                let now = stored_json(transaction, project, id)?;
                if now.is_some_and(|json| hash(json.as_deref()) == *later)
                    && restore(transaction, project, id, *earlier)?
                {
                    restored.insert(id);
                }
            }
            for rewrite in fallbacks {
                if restored.insert(&rewrite.id) {
                    write(transaction, project, rewrite)?;
                }
            }
            transaction.execute("DELETE FROM changed WHERE change = ?", [number])?;
            let has_texts = "SELECT texts > 0 FROM changes WHERE number = ?";
            if transaction.query_row(has_texts, [number], |row| row.get(0))? {
                transaction.execute("DELETE FROM pool WHERE change = ?", [number])?;
            }
            transaction
                .execute("UPDATE changes SET is_undone = 1, words = NULL WHERE number = ?", [number])?;
            write_memo(transaction, project, memo, &value)?;
            let kept = changed.iter().filter(|(id, ..)| !restored.contains(id)).count();
            Ok(Undone { restored: restored.len(), kept })
        })
    }

    /// The project's changes, the oldest first.
    pub fn changes(&self, project: &str) -> Result<Vec<LoggedChange>> {
        let query = "SELECT number, annotator, time, action, annotations, texts, is_undone FROM changes WHERE project = ? ORDER BY number";
        let rows: Vec<(i64, String, f64, String, u32, u32, bool)> = self.query_with(|connection| {
            connection.prepare_cached(query)?.query_map([project], |row| row.try_into())?.collect()
        })?;
        let logged = rows.into_iter().map(|(number, annotator, time, action, annotations, texts, undone)| {
            let action = parse(&action, &self.place)?;
            Ok(LoggedChange { number, annotator, time: unix_time(time), action, annotations, texts, undone })
        });
        logged.collect()
    }

    /// The word list of a change that is not undone.
    pub fn words<T: serde::de::DeserializeOwned>(&self, number: i64) -> Result<T> {
        let words = self.json_column("SELECT words FROM changes WHERE number = ?", [number])?;
        parse(&words.concat(), &self.place)
    }

    /// The last change that wrote any of the same annotations as this one, later, and is not undone.
    pub fn built_on(&self, project: &str, number: i64) -> Result<Option<i64>> {
        let query =
            "SELECT number FROM changes WHERE project = ?1 AND number > ?2 AND NOT is_undone AND EXISTS (
                SELECT 1 FROM changed AS later JOIN changed AS this ON this.change = ?2 AND this.id = later.id
                WHERE later.change = changes.number
            ) ORDER BY number DESC LIMIT 1";
        Ok(self.column(query, params![project, number])?.pop())
    }
}
