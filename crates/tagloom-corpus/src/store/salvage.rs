//! Rescues the annotations of a store whose file is damaged.

use std::path::Path;

use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, OpenFlags, params_from_iter};

use super::{MIGRATIONS, Store, failure, json_cell};
use crate::{Notes, Place, Result};

/// After this many numbers in a row that cannot be read, the rest of the file is taken to be gone.
const MOST_MISSES: usize = 100_000;

/// Copies the annotations from number `next` on, and leaves `next` after the last that it could read.
fn copy_from(damaged: &Connection, copy: &Connection, next: &mut i64) -> rusqlite::Result<()> {
    let mut select = damaged.prepare_cached("SELECT * FROM annotations WHERE number >= ? ORDER BY number")?;
    let mut insert = copy.prepare_cached("INSERT INTO annotations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    let mut rows = select.query([*next])?;
    while let Some(row) = rows.next()? {
        let cell = |column| {
            Ok(match row.get_ref(column)? {
                ValueRef::Text(_) | ValueRef::Blob(_) => Value::Text(json_cell(row, column)?),
                ValueRef::Integer(number) => Value::Integer(number),
                ValueRef::Real(number) => Value::Real(number),
                ValueRef::Null => Value::Null,
            })
        };
        insert.execute(params_from_iter((0..10).map(cell).collect::<rusqlite::Result<Vec<_>>>()?))?;
        *next = row.get::<_, i64>(0)?.max(*next).saturating_add(1);
    }
    Ok(())
}

impl Store {
    /// A store in memory with every annotation of `file` that can still be read; `None` if there is none.
    pub(super) fn salvaged(file: &Path, place: &Place, notes: &Notes) -> Result<Option<Self>> {
        let open = || {
            let damaged = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            // This has SQLite read a file that is shorter than its header says.
            damaged.execute_batch("PRAGMA writable_schema = ON; PRAGMA trusted_schema = OFF")?;
            let copy = Connection::open_in_memory()?;
            copy.execute_batch(&MIGRATIONS.concat()).map(|()| (damaged, copy))
        };
        let (damaged, copy) = open().map_err(|error| failure(place, &error))?;
        let mut next = 0;
        let mut misses = 0;
        while misses < MOST_MISSES {
            let from = next;
            if copy_from(&damaged, &copy, &mut next).is_ok() {
                break;
            }
            misses = if next > from { 1 } else { misses + 1 };
            next = next.saturating_add(1);
        }
        let store = Self::of(copy, place.clone());
        let count = store.column::<u32>("SELECT count(*) FROM annotations WHERE records IS NOT NULL", [])?[0];
        if count > 0 {
            notes.add(place, &format!("the store's file is damaged, and only {count} annotations can be read; import them into a new store, or restore this one from a copy"));
        }
        Ok((count > 0).then_some(store))
    }
}
