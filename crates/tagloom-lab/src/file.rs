//! Writes a result's file.

use std::io::Write;
use std::path::Path;

use tagloom::Result;
use tagloom_corpus::{AtomicFile, Place};

/// Replaces `path` atomically, so that a killed process never leaves half a file.
pub fn write_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let mut file = AtomicFile::create(path)?;
        file.write_all(bytes.as_ref())?;
        file.commit()
    };
    write().map_err(|error| Place::file(path.display()).cannot_write(error).into())
}
