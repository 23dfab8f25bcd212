//! Watching and stopping a training from another thread.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Shared between a training and whoever shows its progress.
#[derive(Debug, Default)]
pub struct Monitor {
    done: AtomicU64,
    planned: AtomicU64,
    stop: AtomicBool,
    diverged: AtomicBool,
}

impl Monitor {
    /// The work done and the work planned, in units that take about equally long.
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

    /// Whether the loss of a network stopped being finite.
    pub fn has_diverged(&self) -> bool {
        self.diverged.load(Relaxed)
    }

    pub(super) fn diverge(&self) {
        self.diverged.store(true, Relaxed);
    }

    /// Adds to the work that is planned.
    pub fn plan(&self, work: usize) {
        self.planned.fetch_add(work as u64, Relaxed);
    }

    /// Adds to the work that is done.
    pub fn advance(&self, work: usize) {
        self.done.fetch_add(work as u64, Relaxed);
    }
}
