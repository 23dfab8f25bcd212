//! What is known of each project in memory, and which one to train next.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tagloom_corpus::store::SHARED;

use crate::assessment::Assessment;
use crate::guidelines::Guidelines;
use crate::inventory::Inventory;
use crate::learning::TrainedModel;
use crate::lock;
use crate::queue::Queue;
use crate::served::ServedModel;
use crate::setup::Setup;

/// A thorough training waits until the project has not changed for `PAUSE`, but no longer than `OVERDUE`.
const PAUSE: Duration = Duration::from_secs(2);
const OVERDUE: Duration = Duration::from_secs(30);

/// Every change is learnt quickly, as a correction or by a short training, so that it shows at once. A thorough training follows, with the cross-validation that
/// calibrates, chooses couplings and estimates quality. Each kind has a thread, so neither waits for the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum TrainingKind {
    Quick,
    Thorough,
}

#[derive(Default)]
pub(crate) struct Project {
    /// Goes up with every change.
    pub(crate) revision: u64,
    /// For each [`TrainingKind`], the last revision that it has dealt with.
    pub(crate) learnt: [u64; 2],
    changed_at: Option<Instant>,
    /// For each [`TrainingKind`], since when a change has been waiting for it.
    due_since: [Option<Instant>; 2],
    /// Whether it has annotations beside the shared ones.
    pub(crate) has_annotations: bool,
    pub(crate) inventory: Inventory,
    /// The latest model, which may be a quick one.
    pub(crate) served: Option<Arc<ServedModel>>,
    pub(crate) thorough: Option<Arc<TrainedModel>>,
    /// The last quick training, until a thorough one has caught up with it.
    pub(crate) quick: Option<Arc<TrainedModel>>,
    /// Why the latest training failed.
    pub(crate) error: Option<String>,
    pub(crate) warnings: Vec<String>,
    /// What cannot be served of the annotation tool's configuration.
    pub(crate) unserved: Vec<String>,
    pub(crate) queue: Queue,
    pub(crate) guidelines: Arc<Guidelines>,
    /// `None` while it adds nothing to the server's sources.
    pub(crate) setup: Option<Arc<Setup>>,
    /// The revision at which a name last changed. What was learnt before has the old one, and is not taken up.
    pub(crate) renamed_at: u64,
    pub(crate) assessment: Assessment,
}

impl Project {
    fn mark_changed(&mut self) {
        self.revision += 1;
        self.changed_at = Some(Instant::now());
        self.due_since = self.due_since.map(|since| since.or(self.changed_at));
    }

    pub(crate) fn is_behind(&self, kind: TrainingKind) -> bool {
        self.learnt[kind as usize] < self.revision
    }

    /// Since when a training of this kind has been due, if it may start now.
    fn ready_since(&self, kind: TrainingKind, is_stopping: bool) -> Option<Instant> {
        let since = self.due_since[kind as usize]?;
        let has_paused = !self.is_behind(TrainingKind::Quick) && self.changed_at?.elapsed() >= PAUSE;
        (kind == TrainingKind::Quick || is_stopping || has_paused || since.elapsed() >= OVERDUE)
            .then_some(since)
    }
}

/// All projects, by name. Their lock is only ever held for a moment.
#[derive(Default)]
pub(crate) struct Projects {
    all: Mutex<BTreeMap<String, Project>>,
    changed: Condvar,
    is_stopping: AtomicBool,
}

impl Projects {
    pub(crate) fn names(&self) -> Vec<String> {
        lock(&self.all).keys().cloned().collect()
    }

    pub(crate) fn read<T>(&self, name: &str, read: impl FnOnce(&Project) -> T) -> Option<T> {
        lock(&self.all).get(name).map(read)
    }

    pub(crate) fn update<T>(&self, name: &str, update: impl FnOnce(&mut Project) -> T) -> T {
        update(lock(&self.all).entry(name.into()).or_default())
    }

    /// Schedules the project's retraining. A change to the shared project affects all that have annotations.
    pub(crate) fn mark_changed(&self, name: &str) {
        self.mark_changed_with(name, |_| ());
    }

    /// As [`Self::mark_changed`], and makes an `update` before any training can see the new revision.
    pub(crate) fn mark_changed_with(&self, name: &str, update: impl FnOnce(&mut Project)) {
        let mut all = lock(&self.all);
        all.entry(name.into()).or_default().has_annotations = true;
        for (other_name, project) in all.iter_mut() {
            if other_name == name || (name == SHARED && project.has_annotations) {
                project.mark_changed();
            }
        }
        update(all.entry(name.into()).or_default());
        self.changed.notify_all();
    }

    /// Schedules the retraining of all projects that have annotations, since MODEL is another one.
    pub(crate) fn mark_all_changed(&self) {
        lock(&self.all)
            .values_mut()
            .filter(|project| project.has_annotations)
            .for_each(Project::mark_changed);
        self.changed.notify_all();
    }

    /// Lets thorough trainings start without waiting for a pause, since the server is about to stop.
    pub(crate) fn prepare_to_stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_learning(&self) -> bool {
        lock(&self.all).values().any(|project| project.is_behind(TrainingKind::Thorough))
    }

    /// Waits for the project that has needed this kind of training the longest, and returns its name and revision.
    pub(crate) fn next_to_train(&self, kind: TrainingKind) -> (String, u64) {
        let mut all = lock(&self.all);
        loop {
            let ready = all.iter_mut().filter_map(|(name, project)| {
                Some((project.ready_since(kind, self.is_stopping.load(Ordering::Relaxed))?, name, project))
            });
            if let Some((_, name, project)) = ready.min_by_key(|(since, ..)| *since) {
                project.due_since[kind as usize] = None;
                return (name.clone(), project.revision);
            }
            let is_due = all.values().any(|project| project.due_since[kind as usize].is_some());
            let timeout = if is_due { PAUSE / 20 } else { OVERDUE };
            all = self.changed.wait_timeout(all, timeout).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}
