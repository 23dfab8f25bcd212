//! The threads of a training, and watching and stopping it from another.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::{Error, Result};

/// More threads than this are never started, whatever is asked.
pub const MAX_THREADS: usize = 256;

/// A pool of this many threads, or of one for each core.
pub fn thread_pool(threads: Option<usize>) -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0).min(MAX_THREADS)).build();
    pool.map_err(|error| {
        Error::new(format!("threads cannot be started: {error}"), "ask for fewer with --threads")
    })
}

/// Shared between a training and whoever shows its progress.
#[derive(Debug, Default)]
pub struct Monitor {
    done: AtomicU64,
    planned: AtomicU64,
    stop: Arc<AtomicBool>,
    has_ended_epoch: AtomicBool,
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

    /// For a trial on the side, which stops with this training but is not part of its progress.
    pub(super) fn for_trial(&self) -> Self {
        Self { stop: self.stop.clone(), ..Self::default() }
    }

    pub(super) fn end_epoch(&self) {
        self.has_ended_epoch.store(true, Relaxed);
    }

    /// Fails if it was stopped before there was a model: before any epoch ended, or while a network `is_untrained`.
    pub(super) fn check_trained(&self, is_untrained: bool) -> Result<()> {
        if self.is_stopped() && (is_untrained || !self.has_ended_epoch.load(Relaxed)) {
            return Err(Error::new(
                "interrupted before the first epoch ended, so there is no model, and nothing was written",
                "run it again",
            ));
        }
        Ok(())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_stops_with_its_training_and_does_not_count_as_its_work() {
        let monitor = Monitor::default();
        let trial = monitor.for_trial();
        trial.advance(5);
        trial.end_epoch();
        monitor.stop();
        assert!(trial.is_stopped() && monitor.progress() == (0, 0) && monitor.check_trained(false).is_err());
    }
}
