//! The texts that wait for an annotator. Each is known by [`Record::identity`].

use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use rusqlite::params;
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
    /// Each text's hash, and the start and the length of its record in the spool.
    keys: Vec<(u64, u64, usize)>,
    size: u64,
    place: Place,
}

impl PoolImport {
    /// For the store in `folder`, whose disk has the room that a temporary one may lack.
    pub fn new(folder: &Path) -> Self {
        const IN_MEMORY: usize = 4 << 20;
        let spool = BufWriter::with_capacity(1 << 16, tempfile::spooled_tempfile_in(IN_MEMORY, folder));
        Self { spool, keys: Vec::new(), size: 0, place: Place::file(folder.display()) }
    }

    /// `schema` has seen `record`.
    pub fn add(&mut self, record: &Record, schema: &Schema) -> Result<()> {
        let json = stored_form(record, schema).to_string();
        self.spool.write_all(json.as_bytes()).map_err(|error| file_failure(&self.place, &error))?;
        self.keys.push((record.text_hash(), self.size, json.len()));
        self.size += json.len() as u64;
        Ok(())
    }
}

impl Store {
    /// Adds all of `import` or nothing, and returns how many of its texts are new. `progress` is told how many it has
    /// dealt with, and how many there are.
    pub fn add_to_pool(
        &mut self,
        project: &str,
        import: PoolImport,
        progress: impl Fn(usize, usize),
    ) -> Result<usize> {
        let PoolImport { spool, mut keys, place, .. } = import;
        let mut spool = spool.into_inner().map_err(|error| file_failure(&place, error.error()))?;
        keys.sort_unstable();
        keys.dedup_by_key(|(hash, ..)| *hash);
        self.pool_sizes.clear();
        self.in_transaction(|transaction| {
            let mut add = transaction.prepare_cached("INSERT OR IGNORE INTO pool VALUES (?, ?, ?)")?;
            let mut added = 0;
            for (done, &(hash, start, length)) in (1..).zip(&keys) {
                let mut json = String::with_capacity(length + 1);
                let read = spool
                    .seek(SeekFrom::Start(start))
                    .and_then(|_| (&mut spool).take(length as u64).read_to_string(&mut json));
                read.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
                added += add.execute([project, &format!("{hash:016x}"), &json])?;
                progress(done, keys.len());
            }
            Ok(added)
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
