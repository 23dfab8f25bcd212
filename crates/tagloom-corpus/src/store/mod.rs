//! The annotation store: a folder with an SQLite file. `tagloom serve` writes it, and any reader takes it for a corpus.

mod annotations;
mod changes;
mod history;
mod pool;
mod rows;
mod salvage;
mod snapshot;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use annotations::{Changes, Entry, Origin, When, stored_form};
pub use changes::{Applied, LoggedChange, NewChange, Rewrite, Undone};
pub use pool::{PoolImport, Pooled};
pub use rows::{Rank, StoredAnnotation};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row, Transaction, TransactionBehavior};
use serde_json::Value;
pub use snapshot::{Snapshot, StoredRecord, counting};

use crate::{Error, ErrorKind, Notes, Place, ReadOptions, Record, Result, list, quote};

/// The project whose annotations and pool every other one has too.
pub const SHARED: &str = "shared";

const FILE: &str = "annotations.sqlite";
/// "tglm", which tells a store from another program's database.
const APPLICATION_ID: i32 = 0x7467_6c6d;
/// Each takes the schema from one version to the next.
const MIGRATIONS: [&str; 2] =
    [include_str!("schema.sql"), concat!(include_str!("history.sql"), include_str!("changes.sql"))];
const NO_ROOM_FIX: &str = "make room on its disk, and send the change again";
const DAMAGED_FIX: &str =
    "restore the store from a copy, or rescue what is left of it with `tagloom convert`";

/// An open store. The `.sql` files beside this one describe its tables.
pub struct Store {
    connection: Connection,
    place: Place,
    /// Counting a large pool takes too long for every request.
    pool_sizes: HashMap<String, usize>,
    written: rows::Written,
}

/// The id of a Label Studio annotation or task, whether it comes by a webhook or in an export.
pub fn label_studio_key(project: u64, id: u64) -> String {
    format!("label-studio:{project}:{id}")
}

/// A project's name as a store spells it. It also names a file and a part of addresses.
pub fn project_name(name: &str) -> Result<String> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
    if (1..=64).contains(&name.len()) && name.chars().all(is_plain) {
        return Ok(name.to_ascii_lowercase());
    }
    Err(Place::default().error(
        format!("{} cannot name a project", quote(name)),
        "use up to 64 ASCII letters, digits, - and _",
    ))
}

fn file_of(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(FILE) } else { path.into() }
}

pub(crate) fn is_store(path: &Path) -> bool {
    let file = file_of(path);
    file.extension().is_some_and(|extension| extension == "sqlite") && file.is_file()
}

/// The records of the project that `options` name, or of the only one.
pub(crate) fn read(path: &Path, options: &ReadOptions, notes: &Notes) -> Result<Vec<Record>> {
    // A reader upgrades nothing, since an earlier server may be using the store. All versions have the same annotations.
    let read = Store::connect(path).and_then(|(store, _)| records(&store, options, notes));
    match read {
        Err(error) if error.fix == DAMAGED_FIX => {
            match Store::salvaged(&file_of(path), &error.place, notes) {
                Ok(Some(store)) => records(&store, options, notes),
                _ => Err(Error { fix: "restore the store from a copy".into(), ..error }),
            }
        }
        read => read,
    }
}

fn records(store: &Store, options: &ReadOptions, notes: &Notes) -> Result<Vec<Record>> {
    let projects: Vec<String> = store.column("SELECT DISTINCT project FROM annotations", [])?;
    let not_shared = Vec::from_iter(projects.iter().filter(|name| *name != SHARED).cloned());
    let refuse = |cause: String| {
        Err(store.place.error(cause, format!("choose one of {} with --project", list(&projects))))
    };
    let project = match (options.project.as_deref().map(project_name).transpose()?, &not_shared[..]) {
        (Some(name), _) if store.projects()?.contains(&name) => name,
        (Some(name), _) => return refuse(format!("the store has no project {}", quote(&name))),
        (None, []) => SHARED.into(),
        (None, [only]) => only.clone(),
        (None, _) => return refuse("the store has several projects".into()),
    };
    Ok(store.snapshot(&project)?.records(options, notes).into_iter().map(|(_, record)| record).collect())
}

impl Store {
    /// Whether `folder` has a store, sound or not.
    pub fn is_in(folder: &Path) -> bool {
        folder.join(FILE).symlink_metadata().is_ok()
    }

    /// Opens the store in `folder` and upgrades it, or starts one there.
    pub fn open(folder: &Path) -> Result<Self> {
        if !Self::is_in(folder) {
            Self::create(folder)?;
        }
        let (mut store, version) = Self::connect(folder)?;
        store.check()?;
        store.upgrade(version)?;
        store.watch_writes()?;
        Ok(store)
    }

    /// Fails if any page is damaged. Writing to such a file could lose new annotations, and old ones with them.
    fn check(&self) -> Result<()> {
        if self.column::<String>("PRAGMA quick_check(1)", [])? == ["ok"] {
            return Ok(());
        }
        Err(self.place.error("the store's file is damaged", DAMAGED_FIX))
    }

    /// Makes an empty store. The file gets its name only once it has its tables, so a file without tables is always
    /// damaged and never just new.
    fn create(folder: &Path) -> Result<()> {
        let place = Place::file(folder.display());
        let staging = tempfile::TempDir::with_prefix_in(".tagloom", folder)
            .map_err(|error| file_failure(&place, &error))?;
        let file = staging.path().join(FILE);
        Self::of(Connection::open(&file).map_err(|error| failure(&place, &error))?, place.clone())
            .upgrade(0)?;
        std::fs::rename(file, folder.join(FILE)).map_err(|error| file_failure(&place, &error))
    }

    fn of(connection: Connection, place: Place) -> Self {
        Self { connection, place, pool_sizes: HashMap::new(), written: rows::Written::default() }
    }

    /// The store, and the version of its schema.
    fn connect(path: &Path) -> Result<(Self, usize)> {
        let place = Place::file(path.display());
        // Even a reader may have to undo a write that a kill cut short. SQLite itself falls back to reading only.
        let connection = Connection::open_with_flags(file_of(path), OpenFlags::SQLITE_OPEN_READ_WRITE);
        let store = Self::of(connection.map_err(|error| failure(&place, &error))?, place);
        // A rollback journal keeps the store one file that can be copied. EXTRA also syncs the journal's removal. The
        // cache, of 64 MB, holds the indices of a large import, which would otherwise be written many times over.
        let (application, version, tables): (i32, u32, u32) = store.query_with(|connection| {
            connection.busy_timeout(Duration::from_secs(10))?;
            connection.execute_batch(
                "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA trusted_schema = OFF;
                 PRAGMA secure_delete = ON; PRAGMA cache_size = -64000",
            )?;
            let query = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
            connection.query_row(query, [], |row| row.try_into())
        })?;
        let (cause, fix) = match version as usize {
            _ if tables == 0 => (
                format!("the store is damaged: its {FILE} is empty, so its annotations are gone"),
                "restore that file from a copy, or remove it to start again with nothing",
            ),
            _ if application != APPLICATION_ID => (
                "this SQLite file is not a tagloom store".into(),
                "name the folder that was given to serve --store",
            ),
            later if later > MIGRATIONS.len() => {
                (format!("this store has version {later}, from a later tagloom"), "upgrade tagloom")
            }
            version => return Ok((store, version)),
        };
        Err(store.place.error(cause, fix))
    }

    /// Runs the migrations that follow `version`.
    fn upgrade(&mut self, version: usize) -> Result<()> {
        if version == MIGRATIONS.len() {
            return Ok(());
        }
        let stamp =
            format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {}", MIGRATIONS.len());
        self.in_transaction(|transaction| {
            transaction.execute_batch(&(MIGRATIONS[version..].concat() + &stamp))
        })
    }

    /// Runs a query, and turns SQLite's error into one that says what to do.
    fn query_with<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&self.connection).map_err(|error| failure(&self.place, &error))
    }

    /// The first column of every row that `query` gives.
    fn column<T: rusqlite::types::FromSql>(
        &self,
        query: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<T>> {
        self.query_with(|connection| {
            connection.prepare_cached(query)?.query_map(values, |row| row.get(0))?.collect()
        })
    }

    /// When this returns, either all of `work` is on disk or none.
    fn in_transaction<T>(&mut self, work: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T> {
        let done = self.connection.transaction_with_behavior(TransactionBehavior::Immediate).and_then(
            |transaction| {
                let done = work(&transaction)?;
                transaction.commit().map(|()| done)
            },
        );
        done.map_err(|error| failure(&self.place, &error))
    }

    pub fn projects(&self) -> Result<Vec<String>> {
        let tables = ["annotations", "pool", "skips", "memos"]
            .map(|table| format!("SELECT DISTINCT project FROM {table}"));
        self.column(&tables.join(" UNION "), [])
    }

    /// A value that the server has saved for a project under `name`, or null.
    pub fn memo(&self, project: &str, name: &str) -> Result<Value> {
        let query = "SELECT value FROM memos WHERE project = ? AND name = ?";
        let text: Option<String> = self.query_with(|connection| {
            connection.query_row(query, [project, name], |row| row.get(0)).optional()
        })?;
        Ok(text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default())
    }

    /// Saves a [`Store::memo`], and returns whether that changed it.
    pub fn set_memo(&mut self, project: &str, name: &str, value: &Value) -> Result<bool> {
        if self.memo(project, name)? == *value {
            return Ok(false);
        }
        self.in_transaction(|transaction| write_memo(transaction, project, name, value).map(|()| true))
    }
}

fn write_memo(transaction: &Transaction, project: &str, name: &str, value: &Value) -> rusqlite::Result<()> {
    transaction.execute("REPLACE INTO memos VALUES (?, ?, ?)", [project, name, &value.to_string()]).map(drop)
}

fn failure(place: &Place, error: &rusqlite::Error) -> Error {
    let is_mistyped =
        matches!(error, rusqlite::Error::InvalidColumnType(..) | rusqlite::Error::Utf8Error(..));
    let fix = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => NO_ROOM_FIX,
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => DAMAGED_FIX,
        None if is_mistyped => DAMAGED_FIX,
        Some(ErrorCode::DatabaseBusy) => "close the other program that has it open",
        _ => "check that its folder may be written to, and that its disk has room",
    };
    let kind = if fix == NO_ROOM_FIX { ErrorKind::NoRoom } else { ErrorKind::Internal };
    place.error(format!("the store failed: {error}"), fix).of_kind(kind)
}

/// As [`failure`], for a file beside the database.
fn file_failure(place: &Place, error: &io::Error) -> Error {
    let is_full = matches!(
        error.kind(),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge
    );
    let (fix, kind) = match is_full {
        true => (NO_ROOM_FIX, ErrorKind::NoRoom),
        false => ("check that its folder may be written to", ErrorKind::Internal),
    };
    place.error(format!("the store failed: {error}"), fix).of_kind(kind)
}

/// The JSON text in a cell. If damage has left bytes that are not UTF-8, the text gets a first character that no JSON
/// parser accepts, so that it is treated as a damaged record and not as a failed query.
fn json_cell(row: &Row, column: usize) -> rusqlite::Result<String> {
    let bytes = row.get_ref(column)?.as_bytes().unwrap_or_default();
    Ok(String::from_utf8(bytes.into())
        .unwrap_or_else(|_| format!("\u{fffd}{}", String::from_utf8_lossy(bytes))))
}
