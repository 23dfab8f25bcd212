//! Watching and stopping a training from another thread.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Shared between a training and whoever shows its progress.
#[derive(Debug, Default)]
pub struct Monitor {
    done: AtomicU64,
    planned: AtomicU64,
    stop: AtomicBool,
}

impl Monitor {
    /// The work done and the work planned, in tokens times heads.
    pub fn progress(&self) -> (u64, u64) {
        (self.done.load(Relaxed), self.planned.load(Relaxed))
    }

    /// Asks the training to end soon, with the best model that it has.
    pub fn stop(&self) {
        self.stop.store(true, Relaxed);
    }

    /// Whether [`Monitor::stop`] was called.
    pub fn is_stopped(&self) -> bool {
        self.stop.load(Relaxed)
    }

    pub(super) fn plan(&self, work: usize) {
        self.planned.store(work as u64, Relaxed);
    }

    pub(super) fn advance(&self, work: usize) {
        self.done.fetch_add(work as u64, Relaxed);
    }
}
