//! Tells tagloom's own earlier output from a file that somebody's work is in.
//!
//! A column file of predictions looks just like one of gold labels, and the same file is gold once an annotator has
//! corrected it. So a writer stamps each file with a hash of its content, in an extended attribute.

use std::path::Path;

use crate::checksum;

const ATTRIBUTE: &str = "user.tagloom.output";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stamp {
    /// As `convert` wrote it.
    Labels,
    /// As `tag` or `suggest` wrote it.
    Predictions,
    /// It was stamped, and has changed since.
    Edited,
}

impl Stamp {
    fn value(self, hash: u64) -> Vec<u8> {
        format!("{self:?} {hash:016x}").into()
    }

    /// Not every file system keeps a stamp, and the output is good without one.
    pub(super) fn put_on(self, path: &Path) {
        if let Ok(hash) = checksum(path) {
            let _ = xattr::set(path, ATTRIBUTE, &self.value(hash));
        }
    }

    pub(super) fn of(path: &Path) -> Option<Self> {
        let value = xattr::get(path, ATTRIBUTE).ok()??;
        let hash = checksum(path).ok()?;
        let unchanged =
            [Self::Labels, Self::Predictions].into_iter().find(|stamp| stamp.value(hash) == value);
        Some(unchanged.unwrap_or(Self::Edited))
    }

    pub(super) fn is_kept_in(folder: &Path) -> bool {
        tempfile::NamedTempFile::with_prefix_in(".tagloom", folder)
            .is_ok_and(|file| xattr::set(file.path(), ATTRIBUTE, b"").is_ok())
    }
}
