//! The texts that wait for an annotator. Each is known by [`Record::identity`].

use rusqlite::params;
use serde_json::Value;

use super::{SHARED, Store, stored_form};
use crate::{Record, Result, Schema};

/// Whether the text of the row `pool` still waits in project `?1`, where `?2` is the shared one.
const WAITS: &str = "NOT EXISTS (SELECT 1 FROM skips WHERE project IN (?1, ?2) AND text = pool.text)
    AND NOT EXISTS (SELECT 1 FROM annotations WHERE project IN (?1, ?2) AND text = pool.text AND records IS NOT NULL)";

impl Store {
    /// Returns how many of `records` are new. `schema` has seen them.
    pub fn add_to_pool(&mut self, project: &str, records: &[Record], schema: &Schema) -> Result<usize> {
        self.pool_sizes.clear();
        self.change(|transaction| {
            let mut add = transaction.prepare_cached("INSERT OR IGNORE INTO pool VALUES (?, ?, ?)")?;
            records
                .iter()
                .map(|own| add.execute([project, &own.identity(), &stored_form(own, schema).to_string()]))
                .sum()
        })
    }

    pub fn skip(&mut self, project: &str, text: &str) -> Result<()> {
        self.change(|own| own.execute("INSERT OR IGNORE INTO skips VALUES (?, ?)", [project, text]).map(drop))
    }

    pub fn is_waiting(&self, project: &str, text: &str) -> Result<bool> {
        let query =
            format!("SELECT EXISTS (SELECT 1 FROM pool WHERE project IN (?1, ?2) AND text = ?3 AND {WAITS})");
        Ok(self.column(&query, [project, SHARED, text])?[0])
    }

    /// At most `count` waiting records of the project's own and as many shared ones, whose hashes follow `start` in a ring.
    pub fn waiting(&self, project: &str, start: u64, count: usize) -> Result<Vec<Value>> {
        let (start, mut found) = (format!("{start:016x}"), Vec::new());
        for owner in [project, SHARED].into_iter().skip(usize::from(project == SHARED)) {
            let end = found.len() + count;
            for side in [">=", "<"] {
                let query = format!(
                    "SELECT record FROM pool WHERE project = ?3 AND text {side} ?4 AND {WAITS} ORDER BY text LIMIT ?5"
                );
                found.extend(
                    self.values(&query, params![project, SHARED, owner, start, (end - found.len()) as i64])?,
                );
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
