//! What annotations held before they were replaced or deleted, so that it can be brought back.

use std::collections::HashSet;

use rusqlite::{OptionalExtension, Transaction, params};
use serde_json::Value;

use super::{Entry, Origin, Store, json_cell, snapshot};
use crate::{Notes, ReadOptions, Result};

/// Copies a row into the history, with the given records or else with all.
const KEEP: &str = "INSERT INTO history
    SELECT NULL, project, id, source, task, annotator, ground_truth, julianday('now'), text, coalesce(?, records), ?
    FROM annotations WHERE project = ? AND id = ?";

/// The columns of a listed version.
const LISTED: &str = "json_object('number', number, 'id', id, 'source', replace(source, 'shared:', ''), 'annotator', annotator,
    'replaced_at', strftime('%Y-%m-%dT%H:%M:%fZ', time)), records";

/// Copies into the history the records that the annotation `id` has and its `next` version lacks. Call it before that
/// version is written.
pub(super) fn keep(
    transaction: &Transaction,
    project: &str,
    id: &str,
    next: &[Value],
) -> rusqlite::Result<()> {
    let query = "SELECT records FROM annotations WHERE project = ? AND id = ? AND records IS NOT NULL";
    let stored =
        transaction.prepare_cached(query)?.query_row([project, id], |row| json_cell(row, 0)).optional()?;
    let Some(stored) = stored else { return Ok(()) };
    let (lost, is_whole) = match serde_json::from_str::<Vec<Value>>(&stored) {
        Ok(records) => {
            let next: HashSet<&Value> = next.iter().collect();
            let lost = Vec::from_iter(records.iter().filter(|record| !next.contains(record)));
            if lost.is_empty() {
                return Ok(());
            }
            (serde_json::json!(lost).to_string(), lost.len() == records.len())
        }
        // Someone may yet mend a damaged one by hand.
        Err(_) => (stored, true),
    };
    transaction.prepare_cached(KEEP)?.execute(params![lost, is_whole, project, id]).map(drop)
}

/// Copies all of the annotation `id` into the history, and returns its number there.
pub(super) fn keep_whole(transaction: &Transaction, project: &str, id: &str) -> rusqlite::Result<i64> {
    transaction.prepare_cached(KEEP)?.insert(params![None::<String>, true, project, id])
}

/// `now`, with each of the `earlier` records in place of the one that has its text.
fn restore_records(mut now: Vec<Value>, earlier: Vec<Value>) -> Vec<Value> {
    for record in earlier {
        let has_its_text =
            |other: &&mut Value| ["text", "tokens"].iter().all(|member| other[member] == record[member]);
        match now.iter_mut().find(has_its_text) {
            Some(later) => *later = record,
            None => now.push(record),
        }
    }
    now
}

impl Store {
    /// At most `count` earlier versions, of one annotation or of all, the oldest first, from after number `after`.
    pub fn history(&self, project: &str, id: Option<&str>, after: i64, count: u32) -> Result<Vec<Value>> {
        let query = format!(
            "SELECT {LISTED} FROM history WHERE +project = ?1 AND number > ?2 AND (?3 IS NULL OR id = ?3) ORDER BY number LIMIT ?4"
        );
        self.list_with_records(&query, params![project, after, id, count])
    }

    /// The last `count` earlier versions that start with this `text` or have one of the `ids`, the newest first.
    pub fn history_of_text(&self, project: &str, text: &str, ids: &[&str], count: u32) -> Result<Vec<Value>> {
        let query = format!(
            "SELECT {LISTED} FROM history WHERE number IN (
                SELECT number FROM history WHERE project = ?1 AND text = ?2
                UNION SELECT number FROM history WHERE project = ?1 AND id IN (SELECT value FROM json_each(?3))
            ) ORDER BY number DESC LIMIT ?4"
        );
        self.list_with_records(&query, params![project, text, serde_json::json!(ids).to_string(), count])
    }

    /// The annotation as it is once the version with this `number` is brought back; `None` if there is no such version.
    pub fn earlier(&self, project: &str, number: i64, options: &ReadOptions) -> Result<Option<Entry>> {
        let query = "SELECT id, source, task, annotator, ground_truth, records,
                         coalesce((SELECT records FROM annotations WHERE project = ?1 AND id = history.id AND NOT is_whole), '[]')
                     FROM history WHERE project = ?1 AND number = ?2";
        let row: Option<(String, String, String, String, bool, String, String)> =
            self.query_with(|connection| {
                connection.query_row(query, params![project, number], |row| row.try_into()).optional()
            })?;
        let Some((id, source, task, annotator, is_ground_truth, earlier, now)) = row else { return Ok(None) };
        let values =
            restore_records(snapshot::parse(&now, &self.place)?, snapshot::parse(&earlier, &self.place)?);
        let records = snapshot::read(values, &self.place, options, &Notes::default())?;
        Ok(Some(Entry {
            task,
            annotator,
            is_ground_truth,
            ..Entry::new(id, Origin::named(&source), records)
        }))
    }

    /// Erases one earlier version for good, and returns whether it was there.
    pub fn forget(&mut self, project: &str, number: i64) -> Result<bool> {
        self.in_transaction(|transaction| {
            Ok(transaction
                .execute("DELETE FROM history WHERE project = ? AND number = ?", params![project, number])?
                > 0)
        })
    }
}
