//! The rows of the table `annotations`, and which of them have changed.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::OptionalExtension;
use serde_json::Value;

use super::snapshot::parse;
use super::{Origin, SHARED, Store, failure, json_cell};
use crate::{Place, Record, Result, StoredReader};

/// What a `source` starts with in a project's copy of a shared annotation, which a change to the whole project made.
pub(super) const INHERITED: &str = "shared:";

/// The columns that [`StoredAnnotation::of_row`] reads.
pub(super) const COLUMNS: &str = "number, project, id, source, annotator, ground_truth, time, records";

/// Of the annotations of one text, each layer is taken from those with the highest rank: the project's own before the
/// shared ones, and then an annotator's before an imported one.
pub type Rank = (bool, bool);

/// One annotation, with its records not yet parsed.
#[derive(Debug, Clone)]
pub struct StoredAnnotation {
    pub number: i64,
    pub project: String,
    pub id: String,
    pub origin: Origin,
    /// Whether it is the project's changed copy of a shared annotation, and so counts as shared.
    pub is_inherited: bool,
    pub annotator: String,
    pub is_ground_truth: bool,
    /// A Julian day, or a small number if its time is not known.
    pub time: f64,
    /// Its records, as a JSON array. `None` if it was deleted.
    pub json: Option<String>,
}

impl StoredAnnotation {
    pub(super) fn of_row(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        let source: String = row.get(3)?;
        let is_deleted = row.get_ref(7)? == rusqlite::types::ValueRef::Null;
        Ok(Self {
            number: row.get(0)?,
            project: row.get(1)?,
            id: row.get(2)?,
            origin: Origin::named(&source),
            is_inherited: source.starts_with(INHERITED),
            annotator: row.get(4)?,
            is_ground_truth: row.get(5)?,
            time: row.get(6)?,
            json: (!is_deleted).then(|| json_cell(row, 7)).transpose()?,
        })
    }

    pub fn is_shared(&self) -> bool {
        self.project == SHARED || self.is_inherited
    }

    pub fn rank(&self) -> Rank {
        (!self.is_shared(), self.origin != Origin::Import)
    }

    /// Its time in milliseconds since 1970, if that is known.
    pub fn unix_time(&self) -> Option<i64> {
        unix_time(self.time)
    }

    /// Each of its records, or why that is damaged.
    pub fn records(&self, reader: &StoredReader, place: &Place) -> Vec<Result<Record>> {
        match parse::<Vec<Value>>(self.json.as_deref().unwrap_or("[]"), place) {
            Ok(values) => values.into_iter().map(|value| reader.read(value, place.clone())).collect(),
            Err(error) => vec![Err(error)],
        }
    }
}

pub(super) fn unix_time(julian_day: f64) -> Option<i64> {
    const JULIAN_1970: f64 = 2_440_587.5;
    (julian_day >= JULIAN_1970).then(|| ((julian_day - JULIAN_1970) * 86_400_000.0).round() as i64)
}

/// The numbers of the annotations that were written since they were last asked for. SQLite itself reports them, so no
/// way of writing can be forgotten.
#[derive(Clone, Default)]
pub(super) struct Written(Arc<Mutex<BTreeSet<i64>>>);

impl Written {
    fn with<T>(&self, work: impl FnOnce(&mut BTreeSet<i64>) -> T) -> T {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Store {
    /// From now on, [`Store::visit_written`] sees every write. At first, all annotations count as written.
    pub(super) fn watch_writes(&mut self) -> Result<()> {
        let all: Vec<i64> = self.column("SELECT number FROM annotations", [])?;
        self.written.with(|numbers| numbers.extend(all));
        let written = self.written.clone();
        let note = move |_, _: &str, table: &str, number| {
            if table == "annotations" {
                written.with(|numbers| numbers.insert(number));
            }
        };
        self.connection.update_hook(Some(note)).map_err(|error| failure(&self.place, &error))
    }

    /// Shows `visit` the number of each annotation that may have changed since the last call, with its row if it has one.
    pub fn visit_written(&self, mut visit: impl FnMut(i64, Option<StoredAnnotation>)) -> Result<()> {
        if self.written.with(|numbers| numbers.is_empty()) {
            return Ok(());
        }
        // Within one transaction, SQLite locks the file once and not for each row.
        let _reading = self.connection.unchecked_transaction();
        while let Some(number) = self.written.with(|numbers| numbers.first().copied()) {
            visit(number, self.row(number)?);
            self.written.with(|numbers| numbers.remove(&number));
        }
        Ok(())
    }

    pub fn row(&self, number: i64) -> Result<Option<StoredAnnotation>> {
        let query = format!("SELECT {COLUMNS} FROM annotations WHERE number = ?");
        self.query_with(|connection| {
            connection.prepare_cached(&query)?.query_row([number], StoredAnnotation::of_row).optional()
        })
    }
}
