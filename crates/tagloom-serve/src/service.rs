//! What all routes share: the base model, the store, and the projects.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::http::StatusCode;
use tagloom::Settings;
use tagloom::internal::Model;
use tagloom_corpus::store::{Changes, Entry, SHARED, Store};
use tagloom_corpus::{Merge, Place, ReadOptions, checksum};

use crate::http::{Failure, Result};
use crate::inventory::Inventory;
use crate::lock;
use crate::projects::Projects;
use crate::served::ServedModel;
use crate::sources::Sources;

/// Projects are limited because each keeps a model in memory.
const MAX_PROJECTS: usize = 1000;

/// The store's folder of model files.
const MODELS: &str = "models";

/// The arguments of `tagloom serve`.
pub struct Options {
    pub model: Option<PathBuf>,
    pub store: Option<PathBuf>,
    pub settings: Settings,
    /// How several annotators of one text become one.
    pub merge: Merge,
}

/// The state of a running server.
pub struct Service {
    /// The MODEL of the command line. Every thorough training starts from it, so errors never build up.
    pub(crate) base: Option<Arc<ServedModel>>,
    pub(crate) settings: Settings,
    pub(crate) merge: Merge,
    /// A hash of each file that the settings name, so that an edited gazetteer makes the saved models stale.
    pub(crate) file_checksums: Vec<u64>,
    pub(crate) sources: Sources,
    pub(crate) projects: Projects,
    /// Held while a model file is written, so that a quick model never replaces a thorough one.
    pub(crate) saving: Mutex<()>,
    storage: Option<Storage>,
}

struct Storage {
    store: Mutex<Store>,
    folder: PathBuf,
    /// Keeps a second server out, which would not learn of this one's changes.
    _lock: File,
}

impl Storage {
    fn open(folder: &Path) -> tagloom_corpus::Result<Self> {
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
        if !Store::is_in(folder) {
            crate::log(&format!("Starting a new store in {}.", folder.display()));
        }
        Ok(Self { store: Store::open(folder)?.into(), folder: folder.into(), _lock: file })
    }
}

impl Service {
    pub fn open(Options { model, store, settings, merge }: Options) -> tagloom::Result<Self> {
        let base = model.as_deref().map(ServedModel::load).transpose()?.map(Arc::new);
        settings.check(base.as_ref().and_then(|base| base.model.as_ref()))?;
        let named = settings.files().cloned().chain(settings.encoder_folders());
        Ok(Self {
            base,
            file_checksums: named.map(|path| checksum(&path)).collect::<tagloom_corpus::Result<_>>()?,
            settings,
            merge,
            sources: Sources::default(),
            saving: Mutex::default(),
            projects: Projects::default(),
            storage: store.as_deref().map(Storage::open).transpose()?,
        })
    }

    /// Whether it has a store. Without one, it only tags.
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

    /// The store, for a change to `project`, which is created if it is new.
    pub(crate) fn store_of(&self, project: &str) -> Result<MutexGuard<'_, Store>> {
        let store = self.store()?;
        if self.projects.read(project, |_| ()).is_none() && self.projects.names().len() >= MAX_PROJECTS {
            return Err(Failure::bad_request(
                format!("the store has reached its limit of {MAX_PROJECTS} projects"),
                "start another store",
            ));
        }
        self.projects.update(project, |_| ());
        Ok(store)
    }

    /// Creates `project` if it is new. Fails without a store, or if there are too many projects.
    pub(crate) fn register(&self, project: &str) -> Result<()> {
        self.store_of(project).map(drop)
    }

    /// The store's folder.
    pub(crate) fn folder(&self) -> &Path {
        self.storage.as_ref().map_or(Path::new(""), |storage| &storage.folder)
    }

    /// Where the project's last thorough model is kept.
    pub(crate) fn model_path(&self, project: &str) -> PathBuf {
        self.folder().join(MODELS).join(format!("{project}.model"))
    }

    /// The project's model. Until it has one, that of the shared project stands in, or else the first model.
    pub(crate) fn model(&self, project: &str) -> Option<Arc<ServedModel>> {
        let model_of = |name| self.projects.read(name, |project| project.served.clone()).flatten();
        model_of(project).or_else(|| model_of(SHARED)).or_else(|| self.first_model().cloned())
    }

    /// What answers before there are any annotations: the sources, or else the base model.
    pub(crate) fn first_model(&self) -> Option<&Arc<ServedModel>> {
        self.sources.starter.as_ref().or(self.base.as_ref())
    }

    pub(crate) fn base_model(&self) -> Option<&Model> {
        self.base.as_ref()?.model.as_ref()
    }

    pub(crate) fn base_version(&self) -> Option<&str> {
        self.base.as_ref().map(|base| base.version.as_str())
    }

    /// How to read annotations.
    pub(crate) fn read_options(&self) -> ReadOptions {
        ReadOptions {
            needs_all: true,
            merge: self.merge,
            ..self.base.as_ref().map(|base| base.options.clone()).unwrap_or_default()
        }
    }

    /// The layers of the first model and of all annotations that the project learns from.
    pub(crate) fn inventory(&self, project: &str) -> Inventory {
        let mut inventory = self.first_model().map(|first| first.layers.clone()).unwrap_or_default();
        for name in [SHARED, project] {
            self.projects.read(name, |project| inventory.merge(&project.inventory));
        }
        inventory
    }

    /// Stores `entries` and schedules a retraining. When this returns, they are on disk.
    pub(crate) fn annotate(&self, project: &str, entries: Vec<Entry>) -> Result<Changes> {
        self.annotate_with(project, |_| Ok(entries))
    }

    /// As [`Self::annotate`], for entries that depend on what the store has. It stays locked in between.
    pub(crate) fn annotate_with(
        &self,
        project: &str,
        entries: impl FnOnce(&Store) -> Result<Vec<Entry>>,
    ) -> Result<Changes> {
        // The lock is held from the check to the write, so that two first annotations cannot give one layer two kinds.
        let mut store = self.store_of(project)?;
        let mut entries = entries(&store)?;
        let schema =
            self.inventory(project).conform(entries.iter_mut().flat_map(|entry| &mut entry.records))?;
        let changes = store.put(project, &entries, &schema)?;
        if changes.added + changes.replaced > 0 {
            let mut seen = Inventory::default();
            for Entry { records, origin, .. } in &entries {
                for record in records {
                    seen.observe(record, &schema, *origin);
                }
            }
            self.projects.mark_changed(project);
            self.projects.update(project, |project| project.inventory.merge(&seen));
        }
        Ok(changes)
    }

    pub(crate) fn delete(&self, project: &str, ids: &[String]) -> Result<()> {
        self.store_of(project)?.delete(project, ids)?;
        self.projects.mark_changed(project);
        Ok(())
    }

    /// Notes what cannot be served of a tool's configuration, for the log and `/v1/status`.
    pub(crate) fn report_unserved(&self, project: &str, reasons: &[String]) {
        // `None` if the project does not exist yet.
        let is_unchanged = self.projects.read(project, |project| project.unserved == reasons);
        if is_unchanged.unwrap_or(reasons.is_empty()) {
            return;
        }
        for reason in reasons {
            crate::log(&format!("warning: project {project}: {reason}"));
        }
        if is_unchanged.is_some() || self.projects.names().len() < MAX_PROJECTS {
            self.projects.update(project, |project| project.unserved = reasons.into());
        }
    }
}
