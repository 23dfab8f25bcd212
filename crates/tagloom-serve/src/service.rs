//! What all routes share: the first model, the store, and the projects.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::http::StatusCode;
use tagloom::Settings;
use tagloom_corpus::store::{Changes, Entry, SHARED, Store};
use tagloom_corpus::{Place, ReadOptions, checksum};

use crate::http::{Failure, Result};
use crate::inventory::Inventory;
use crate::lock;
use crate::projects::Projects;
use crate::served::Served;

/// Each has a model in memory.
const MOST_PROJECTS: usize = 1000;

const MODELS: &str = "models";

/// The arguments of `tagloom serve`.
pub struct Options {
    pub model: Option<PathBuf>,
    pub store: Option<PathBuf>,
    pub settings: Settings,
}

pub struct Service {
    /// MODEL. Every thorough training goes on from it, so errors never build up.
    pub(crate) base: Option<Arc<Served>>,
    pub(crate) settings: Settings,
    /// A hash of each file that the settings name, so that an edited gazetteer makes the saved models stale.
    pub(crate) named_files: Vec<u64>,
    pub(crate) projects: Projects,
    /// Held while a model file is written, so that a quick model never replaces a thorough one.
    pub(crate) saving: Mutex<()>,
    storage: Option<Storage>,
}

struct Storage {
    store: Mutex<Store>,
    folder: PathBuf,
    /// A second server would not learn of this one's changes.
    _lock: File,
}

impl Storage {
    fn open(folder: &Path) -> tagloom_corpus::Result<Self> {
        let (place, models) = (Place::file(folder.display()), folder.join(MODELS));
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
        // A kill leaves the model that was being written under a hidden name.
        for entry in fs::read_dir(&models).map_err(unusable)?.flatten() {
            if entry
                .file_name()
                .to_str()
                .is_some_and(|name| name.starts_with('.') && name.contains(".model."))
            {
                let _ = fs::remove_file(entry.path());
            }
        }
        if !Store::is_in(folder) {
            crate::log(&format!("Starting a new store in {}.", folder.display()));
        }
        Ok(Self { store: Store::open(folder)?.into(), folder: folder.into(), _lock: file })
    }
}

impl Service {
    pub fn open(Options { model, store, settings }: Options) -> tagloom::Result<Self> {
        let base = model.as_deref().map(Served::load).transpose()?.map(Arc::new);
        settings.check(base.as_ref().map(|base| &base.model))?;
        let named = settings.files().cloned().chain(settings.encoder_folders());
        Ok(Self {
            base,
            named_files: named.map(|path| checksum(&path)).collect::<tagloom_corpus::Result<_>>()?,
            settings,
            saving: Mutex::default(),
            projects: Projects::default(),
            storage: store.as_deref().map(Storage::open).transpose()?,
        })
    }

    pub(crate) fn learns(&self) -> bool {
        self.storage.is_some()
    }

    pub(crate) fn store(&self) -> Result<MutexGuard<'_, Store>> {
        let refusal = || {
            Failure::new(
                StatusCode::CONFLICT,
                "this server only tags, since it has no store",
                "start it with --store FOLDER",
            )
        };
        self.storage.as_ref().map(|storage| lock(&storage.store)).ok_or_else(refusal)
    }

    /// The store, for a change to `project`.
    pub(crate) fn store_of(&self, project: &str) -> Result<MutexGuard<'_, Store>> {
        let store = self.store()?;
        if self.projects.read(project, |_| ()).is_none() && self.projects.names().len() >= MOST_PROJECTS {
            return Err(Failure::bad(
                format!("the store has reached its limit of {MOST_PROJECTS} projects"),
                "start another store",
            ));
        }
        self.projects.update(project, |_| ());
        Ok(store)
    }

    /// That of the store.
    pub(crate) fn folder(&self) -> &Path {
        self.storage.as_ref().map_or(Path::new(""), |storage| &storage.folder)
    }

    /// Where the project's last thorough model is kept.
    pub(crate) fn model_path(&self, project: &str) -> PathBuf {
        self.folder().join(MODELS).join(format!("{project}.model"))
    }

    /// Its own, or until it has one the shared project's, or MODEL.
    pub(crate) fn model(&self, project: &str) -> Option<Arc<Served>> {
        let of = |name| self.projects.read(name, |own| own.served.clone()).flatten();
        of(project).or_else(|| of(SHARED)).or_else(|| self.base.clone())
    }

    /// How to read annotations.
    pub(crate) fn reading(&self) -> ReadOptions {
        ReadOptions {
            needs_all: true,
            ..self.base.as_ref().map(|base| base.options.clone()).unwrap_or_default()
        }
    }

    /// The layers of MODEL and of all annotations that the project learns from.
    pub(crate) fn inventory(&self, project: &str) -> Inventory {
        let mut inventory = self.base.as_ref().map(|base| base.layers.clone()).unwrap_or_default();
        for name in [SHARED, project] {
            self.projects.read(name, |own| inventory.merge(&own.inventory));
        }
        inventory
    }

    /// When this returns, `entries` are on disk.
    pub(crate) fn annotate(&self, project: &str, entries: Vec<Entry>) -> Result<Changes> {
        self.annotate_with(project, |_| Ok(entries))
    }

    /// The same for entries that depend on what the store has.
    pub(crate) fn annotate_with(
        &self,
        project: &str,
        entries: impl FnOnce(&Store) -> Result<Vec<Entry>>,
    ) -> Result<Changes> {
        // Held from the check on, so that two first annotations cannot give one layer two kinds.
        let mut store = self.store_of(project)?;
        let mut entries = entries(&store)?;
        let schema =
            self.inventory(project).conform(entries.iter_mut().flat_map(|entry| &mut entry.records))?;
        let changes = store.put(project, &entries, &schema)?;
        if changes.added + changes.replaced > 0 {
            let mut seen = Inventory::default();
            for Entry { records, origin, .. } in &entries {
                records.iter().for_each(|record| seen.observe(record, &schema, *origin));
            }
            self.projects.touch(project);
            self.projects.update(project, |own| own.inventory.merge(&seen));
        }
        Ok(changes)
    }

    pub(crate) fn delete(&self, project: &str, ids: &[String]) -> Result<()> {
        self.store_of(project)?.delete(project, ids)?;
        self.projects.touch(project);
        Ok(())
    }

    /// Notes what cannot be served of a tool's configuration, for the log and `/v1/status`.
    pub(crate) fn report_unserved(&self, project: &str, reasons: &[String]) {
        let is_known = self.projects.read(project, |own| own.unserved == reasons);
        if is_known.unwrap_or(reasons.is_empty()) {
            return;
        }
        reasons.iter().for_each(|reason| crate::log(&format!("warning: project {project}: {reason}")));
        if is_known.is_some() || self.projects.names().len() < MOST_PROJECTS {
            self.projects.update(project, |own| own.unserved = reasons.into());
        }
    }
}
