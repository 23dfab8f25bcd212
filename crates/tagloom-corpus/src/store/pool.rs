//! The texts that wait for an annotator. Each is known by [`Record::identity`].

use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use rusqlite::{Statement, Transaction, params};
use serde::Serialize;
use tempfile::SpooledTempFile;

use super::{SHARED, Store, file_failure, stored_form};
use crate::{Place, Record, Result, Schema};

/// Whether the text of the row `pool` still waits in project `?1`, where `?2` is the shared one.
const IS_WAITING: &str = "NOT EXISTS (SELECT 1 FROM skips WHERE project IN (?1, ?2) AND text = pool.text)
    AND NOT EXISTS (SELECT 1 FROM annotations WHERE project IN (?1, ?2) AND text = pool.text AND records IS NOT NULL)";

/// Texts on their way into a pool.
///
/// The pool's index is ordered by hash, so texts that go in as they come touch all of its pages again and again.
/// Instead they wait in a temporary file, and go in by the order of their hashes, which writes each page once.
pub struct PoolImport {
    spool: BufWriter<SpooledTempFile>,
    keys: Vec<Key>,
    size: u64,
    place: Place,
}

/// A text's hash, where its record is in the spool, and its place among the texts of its import.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    hash: u64,
    start: u64,
    length: u32,
    position: u32,
}

impl PoolImport {
    /// For the store in `folder`, whose disk has the room that a temporary one may lack.
    pub fn new(folder: &Path) -> Self {
        const IN_MEMORY: usize = 4 << 20;
        let spool = BufWriter::with_capacity(1 << 16, tempfile::spooled_tempfile_in(IN_MEMORY, folder));
        Self { spool, keys: Vec::new(), size: 0, place: Place::file(folder.display()) }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// `schema` has seen `record`.
    pub fn add(&mut self, record: &Record, schema: &Schema) -> Result<()> {
        let json = stored_form(record, schema).to_string();
        self.spool.write_all(json.as_bytes()).map_err(|error| file_failure(&self.place, &error))?;
        self.keys.push(Key {
            hash: record.text_hash(),
            start: self.size,
            length: json.len() as u32,
            position: 0,
        });
        self.size += json.len() as u64;
        Ok(())
    }
}

/// What became of the different texts of an import.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Pooled {
    /// Those that are new, and now wait.
    pub added: usize,
    /// Those that were waiting, annotated or skipped already.
    pub waiting: usize,
    pub annotated: usize,
    pub skipped: usize,
    /// The rows that were written. An annotated text may be new to the pool.
    #[serde(skip)]
    pub inserted: usize,
}

/// An import whose texts are all in its spool, in the order in which they go in.
pub(super) struct SortedImport {
    spool: SpooledTempFile,
    keys: Vec<Key>,
}

impl SortedImport {
    /// `progress` is told how many texts it has dealt with, and how many there are.
    pub(super) fn insert(
        mut self,
        transaction: &Transaction,
        project: &str,
        change: Option<i64>,
        progress: impl Fn(usize, usize),
    ) -> rusqlite::Result<Pooled> {
        let mut add = transaction.prepare_cached("INSERT OR IGNORE INTO pool VALUES (?, ?, ?, ?, ?)")?;
        // Each lookup costs as much as the insert, so those that cannot find anything are left out.
        let lookup = |rows: &str| -> rusqlite::Result<_> {
            let has_any = transaction.prepare(&format!("SELECT 1 FROM {rows}"))?.exists([project, SHARED])?;
            has_any.then(|| transaction.prepare(&format!("SELECT 1 FROM {rows} AND text = ?3"))).transpose()
        };
        let mut annotated = lookup("annotations WHERE project IN (?1, ?2) AND records IS NOT NULL")?;
        let mut skipped = lookup("skips WHERE project IN (?1, ?2)")?;
        let mut shared = lookup("pool WHERE project = ?2 AND ?1 != ?2")?;
        let first: i64 =
            transaction.query_row("SELECT coalesce(max(rowid), 0) FROM pool", [], |row| row.get(0))?;
        let mut pooled = Pooled::default();
        for (done, &Key { hash, start, length, position }) in (1..).zip(&self.keys) {
            let mut json = String::with_capacity(length as usize + 1);
            let read = (self.spool.seek(SeekFrom::Start(start)))
                .and_then(|_| (&mut self.spool).take(length.into()).read_to_string(&mut json));
            read.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
            let text = format!("{hash:016x}");
            let inserted = add.execute(params![project, text, json, change, first + i64::from(position)])?;
            let has = |rows: &mut Option<Statement>| {
                rows.as_mut().map_or(Ok(false), |rows| rows.exists([project, SHARED, &text]))
            };
            pooled.inserted += inserted;
            *if has(&mut annotated)? {
                &mut pooled.annotated
            } else if has(&mut skipped)? {
                &mut pooled.skipped
            } else if inserted == 0 || has(&mut shared)? {
                &mut pooled.waiting
            } else {
                &mut pooled.added
            } += 1;
            progress(done, self.keys.len());
        }
        Ok(pooled)
    }
}

impl Store {
    pub(super) fn prepare_import(&mut self, import: PoolImport) -> Result<SortedImport> {
        let PoolImport { spool, mut keys, place, .. } = import;
        let spool = spool.into_inner().map_err(|error| file_failure(&place, error.error()))?;
        keys.sort_unstable();
        keys.dedup_by_key(|key| key.hash);
        // Without gaps, one import's positions end where the next one's start.
        let mut in_order = Vec::from_iter(keys.iter_mut());
        in_order.sort_unstable_by_key(|key| key.start);
        (1..).zip(in_order).for_each(|(position, key)| key.position = position);
        self.pool_sizes.clear();
        Ok(SortedImport { spool, keys })
    }

    /// Adds all of `import` or nothing. `progress` is told how many texts it has dealt with, and how many there are.
    pub fn add_to_pool(
        &mut self,
        project: &str,
        import: PoolImport,
        progress: impl Fn(usize, usize),
    ) -> Result<Pooled> {
        let import = self.prepare_import(import)?;
        self.in_transaction(|transaction| import.insert(transaction, project, None, progress))
    }

    /// The JSON of a text of the project's pool, or else of the shared one.
    pub fn pooled(&self, project: &str, text: &str) -> Result<Option<String>> {
        let query =
            "SELECT record FROM pool WHERE project IN (?1, ?2) AND text = ?3 ORDER BY project = ?2 LIMIT 1";
        Ok(self.json_column(query, [project, SHARED, text])?.pop())
    }

    /// Shows `visit` the hash and the JSON of the next `count` texts that `owner` itself has in its pool, by their hashes
    /// from `after`. Returns the last hash, if there was any text.
    pub fn visit_pool(
        &self,
        owner: &str,
        after: &str,
        count: u32,
        mut visit: impl FnMut(&str, &[u8]),
    ) -> Result<Option<String>> {
        let query = "SELECT text, record FROM pool WHERE project = ? AND text > ? ORDER BY text LIMIT ?";
        self.query_with(|connection| {
            let mut select = connection.prepare_cached(query)?;
            let mut rows = select.query(params![owner, after, count])?;
            let mut last = None;
            while let Some(row) = rows.next()? {
                visit(last.insert(row.get::<_, String>(0)?), row.get_ref(1)?.as_bytes().unwrap_or_default());
            }
            Ok(last)
        })
    }

    /// The hashes of the texts of the project's pool and the shared one, in the order in which they came.
    pub fn pool_in_order(&self, project: &str) -> Result<Vec<String>> {
        let query = "SELECT text FROM pool WHERE project IN (?, ?) GROUP BY text ORDER BY min(coalesce(position, rowid))";
        self.column(query, [project, SHARED])
    }

    /// The hashes of the texts that are not to be offered again.
    pub fn skipped(&self, project: &str) -> Result<Vec<String>> {
        self.column("SELECT text FROM skips WHERE project IN (?, ?)", [project, SHARED])
    }

    pub fn is_skipped(&self, project: &str, text: &str) -> Result<bool> {
        let query = "SELECT EXISTS (SELECT 1 FROM skips WHERE project IN (?, ?) AND text = ?)";
        Ok(self.column(query, [project, SHARED, text])?[0])
    }

    /// Takes back the project's own skip of a text.
    pub fn unskip(&mut self, project: &str, text: &str) -> Result<()> {
        self.in_transaction(|transaction| {
            transaction.execute("DELETE FROM skips WHERE project = ? AND text = ?", [project, text]).map(drop)
        })
    }

    /// Marks texts, given by their hashes, as not to be offered again. Returns how many were not skipped before.
    pub fn skip(&mut self, project: &str, texts: &[String]) -> Result<usize> {
        self.in_transaction(|transaction| {
            let mut skip = transaction.prepare_cached("INSERT OR IGNORE INTO skips VALUES (?, ?)")?;
            texts.iter().map(|text| skip.execute([project, text])).sum()
        })
    }

    pub fn is_waiting(&self, project: &str, text: &str) -> Result<bool> {
        let query = format!(
            "SELECT EXISTS (SELECT 1 FROM pool WHERE project IN (?1, ?2) AND text = ?3 AND {IS_WAITING})"
        );
        Ok(self.column(&query, [project, SHARED, text])?[0])
    }

    /// The JSON of up to `count` waiting records from the project's pool, and as many from the shared one. They are
    /// taken in the order of their hashes from `start`, wrapping round at the end.
    pub fn waiting(&self, project: &str, start: u64, count: usize) -> Result<Vec<String>> {
        let start = format!("{start:016x}");
        let mut found = Vec::new();
        for owner in [project, SHARED].into_iter().skip(usize::from(project == SHARED)) {
            let end = found.len() + count;
            for side in [">=", "<"] {
                let query = format!(
                    "SELECT record FROM pool WHERE project = ?3 AND text {side} ?4 AND {IS_WAITING} ORDER BY text LIMIT ?5"
                );
                found.extend(self.json_column(
                    &query,
                    params![project, SHARED, owner, start, (end - found.len()) as i64],
                )?);
            }
        }
        Ok(found)
    }

    /// How many texts the project's pool has, and how many of them wait.
    pub fn pool_counts(&mut self, project: &str) -> Result<[usize; 2]> {
        let count = |store: &Self, query| Ok(store.column::<u32>(query, [project, SHARED])?[0] as usize);
        let size = match self.pool_sizes.get(project) {
            Some(&size) => size,
            None => count(self, "SELECT count(DISTINCT text) FROM pool WHERE project IN (?, ?)")?,
        };
        if self.pool_sizes.len() < 1024 {
            self.pool_sizes.insert(project.into(), size);
        }
        let done = "SELECT count(*) FROM (
                SELECT text FROM skips WHERE project IN (?1, ?2)
                UNION SELECT text FROM annotations WHERE project IN (?1, ?2) AND records IS NOT NULL
            ) AS done WHERE EXISTS (SELECT 1 FROM pool WHERE project IN (?1, ?2) AND text = done.text)";
        Ok([size, size.saturating_sub(count(self, done)?)])
    }
}
