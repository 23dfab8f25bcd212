//! What is known of each project in memory, and which one to train next.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tagloom_corpus::store::SHARED;

use crate::inventory::Inventory;
use crate::learning::Thorough;
use crate::lock;
use crate::queue::Queue;
use crate::served::Served;

/// A thorough training waits for a pause of this length, but no longer than `OVERDUE`.
const PAUSE: Duration = Duration::from_secs(2);
const OVERDUE: Duration = Duration::from_secs(30);

/// Every change gets a quick training, so that it shows at once. A thorough one follows, with the cross-validation that
/// calibrates, chooses couplings and estimates quality. Each kind has a thread, so neither waits for the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    Quick,
    Thorough,
}

#[derive(Default)]
pub(crate) struct Project {
    /// Counts its changes. `learnt` has the last that each stage has dealt with.
    pub(crate) revision: u64,
    pub(crate) learnt: [u64; 2],
    changed: Option<Instant>,
    /// Since when each stage has had something to do.
    due: [Option<Instant>; 2],
    /// Whether it has annotations of its own, and not just shared ones.
    pub(crate) has_own: bool,
    pub(crate) inventory: Inventory,
    pub(crate) served: Option<Arc<Served>>,
    pub(crate) thorough: Option<Arc<Thorough>>,
    pub(crate) error: Option<String>,
    pub(crate) warnings: Vec<String>,
    /// What cannot be served of the annotation tool's configuration.
    pub(crate) unserved: Vec<String>,
    pub(crate) queue: Queue,
}

impl Project {
    pub(crate) fn touch(&mut self) {
        self.revision += 1;
        self.changed = Some(Instant::now());
        self.due = self.due.map(|since| since.or(self.changed));
    }

    pub(crate) fn is_behind(&self, stage: Stage) -> bool {
        self.learnt[stage as usize] < self.revision
    }

    fn ready_since(&self, stage: Stage, is_hurried: bool) -> Option<Instant> {
        let since = self.due[stage as usize]?;
        let has_paused = !self.is_behind(Stage::Quick) && self.changed?.elapsed() >= PAUSE;
        (stage == Stage::Quick || is_hurried || has_paused || since.elapsed() >= OVERDUE).then_some(since)
    }
}

/// The lock is only ever held for a moment.
#[derive(Default)]
pub(crate) struct Projects {
    all: Mutex<BTreeMap<String, Project>>,
    changed: Condvar,
    is_hurried: AtomicBool,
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

    /// Has the project retrained, and if it is the shared one, all others too.
    pub(crate) fn touch(&self, name: &str) {
        let mut all = lock(&self.all);
        all.entry(name.into()).or_default().has_own = true;
        let affected =
            all.iter_mut().filter(|(own, project)| *own == name || (name == SHARED && project.has_own));
        affected.for_each(|(_, project)| project.touch());
        self.changed.notify_all();
    }

    /// Has thorough trainings start without waiting for a pause, since the server is about to stop.
    pub(crate) fn hurry(&self) {
        self.is_hurried.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_learning(&self) -> bool {
        lock(&self.all).values().any(|project| project.is_behind(Stage::Thorough))
    }

    /// Waits for the project that has needed `stage` the longest, and returns it with its revision.
    pub(crate) fn next(&self, stage: Stage) -> (String, u64) {
        let mut all = lock(&self.all);
        loop {
            let ready = all.iter_mut().filter_map(|(name, project)| {
                Some((project.ready_since(stage, self.is_hurried.load(Ordering::Relaxed))?, name, project))
            });
            if let Some((_, name, project)) = ready.min_by_key(|(since, ..)| *since) {
                project.due[stage as usize] = None;
                return (name.clone(), project.revision);
            }
            let is_due = all.values().any(|project| project.due[stage as usize].is_some());
            let patience = if is_due { PAUSE / 20 } else { OVERDUE };
            all = self.changed.wait_timeout(all, patience).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}
