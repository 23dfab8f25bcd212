//! Experiments, and reports on models.
//!
//! **Internal to tagloom**: this crate's interface may change in any release. The files that it reads and
//! writes are public, and `docs/experiments.md` describes them.

mod draw;
pub mod experiment;
pub mod held_out;
pub mod report;

use std::io::Write;
use std::path::Path;

use tagloom::Result;
use tagloom_corpus::{AtomicFile, Place};

/// An error whose place, if it has one, the caller adds.
fn error(cause: impl Into<String>, fix: impl Into<String>) -> tagloom::Error {
    Place::default().error(cause, fix).into()
}

/// Whether a setting says anything: it is neither null nor an empty list or table.
pub fn is_set(value: &serde_json::Value) -> bool {
    !["null", "[]", "{}"].contains(&value.to_string().as_str())
}

/// Replaces `path` atomically.
pub fn write_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let mut file = AtomicFile::create(path)?;
        file.write_all(bytes.as_ref())?;
        file.commit()
    };
    write().map_err(|error| Place::file(path.display()).cannot_read(error).into())
}
