//! The checksum of all files that a run reads, by which a run depends on their content and not on their paths.

use std::collections::HashMap;
use std::path::PathBuf;

use tagloom::{Result, Settings};
use tagloom_corpus::checksum;
use xxhash_rust::xxh3::Xxh3;

use super::data::Data;

/// Remembers each file's checksum, since many runs read the same files.
#[derive(Default)]
pub(super) struct Checksums(HashMap<PathBuf, u64>);

impl Checksums {
    /// One checksum for the files of `data` and of `settings`.
    pub(super) fn of(&mut self, data: &Data, settings: &Settings) -> Result<String> {
        let settings_files = settings.files().cloned().chain(settings.encoder_folders()).collect();
        let mut hasher = Xxh3::new();
        for paths in [&data.train, &data.dev, &data.test, &settings_files] {
            // With each list's length, moving a file from train to dev changes the hash.
            hasher.update(&(paths.len() as u64).to_le_bytes());
            for path in paths {
                if !self.0.contains_key(path) {
                    self.0.insert(path.clone(), checksum(path)?);
                }
                hasher.update(&self.0[path].to_le_bytes());
            }
        }
        Ok(format!("{:016x}", hasher.digest()))
    }
}
