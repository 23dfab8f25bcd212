//! A store's folder, which one server at a time may use.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tagloom_corpus::Place;
use tagloom_corpus::store::Store;

use crate::catalog::Catalog;

/// The store's folder of model files.
pub(crate) const MODELS: &str = "models";

/// Its folder of files that matter only while the server runs.
pub(crate) const SCRATCH: &str = ".scratch";

pub(crate) struct Storage {
    pub(crate) store: Mutex<Store>,
    /// Locked only by whoever holds the `store`.
    pub(crate) catalog: Mutex<Catalog>,
    pub(crate) folder: PathBuf,
    /// Keeps a second server out, which would not learn of this one's changes.
    _lock: File,
}

impl Storage {
    pub(crate) fn open(folder: &Path) -> tagloom_corpus::Result<Self> {
        let place = Place::file(folder.display());
        let models = folder.join(MODELS);
        let unusable = |error| {
            place.error(
                format!("cannot be a store: {error}"),
                "name a folder that may be written to, or a new one",
            )
        };
        fs::create_dir_all(&models).map_err(unusable)?;
        let file = File::create(folder.join(".lock")).map_err(unusable)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                place.error("another server is using this store", "stop that one, or name another folder")
            }
            TryLockError::Error(error) => unusable(error),
        })?;
        // A server that was killed while it saved a model has left a hidden temporary file.
        for entry in fs::read_dir(&models).map_err(unusable)?.flatten() {
            if entry
                .file_name()
                .to_str()
                .is_some_and(|name| name.starts_with('.') && name.contains(".model."))
            {
                let _ = fs::remove_file(entry.path());
            }
        }
        let _ = fs::remove_dir_all(folder.join(SCRATCH));
        fs::create_dir_all(folder.join(SCRATCH)).map_err(unusable)?;
        if !Store::is_in(folder) {
            crate::log(&format!("Starting a new store in {}.", folder.display()));
        }
        Ok(Self {
            store: Store::open(folder)?.into(),
            catalog: Mutex::default(),
            folder: folder.into(),
            _lock: file,
        })
    }
}
