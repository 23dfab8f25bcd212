//! The one training loop.

use std::ops::ControlFlow;

use crate::Result;
use crate::train::monitor::Monitor;

/// A model in training, with its examples. The loop knows no more of it than this.
pub(super) trait Learner {
    /// How many batches it learnt before it was resumed.
    fn batches_done(&self) -> u64 {
        0
    }

    /// The examples of each batch of `epoch`, by index.
    fn batches(&mut self, epoch: usize) -> Vec<Vec<usize>>;

    /// What `batch` counts for in the monitor's progress.
    fn work(&self, batch: &[usize]) -> usize;

    fn learn(&mut self, batch: &[usize]) -> Result<ControlFlow<()>>;

    /// Follows the last batch of `epoch`.
    fn end_epoch(&mut self, epoch: usize) -> Result<ControlFlow<()>>;
}

/// Runs up to `epochs`. Returns false if the monitor stopped it first.
pub(super) fn fit(learner: &mut impl Learner, epochs: usize, monitor: &Monitor) -> Result<bool> {
    let mut to_skip = learner.batches_done();
    for epoch in 0..epochs {
        let batches = learner.batches(epoch);
        for (index, batch) in batches.iter().enumerate() {
            monitor.advance(learner.work(batch));
            if to_skip > 0 {
                to_skip -= 1;
            } else if monitor.is_stopped() {
                return Ok(false);
            } else if learner.learn(batch)?.is_break()
                || (index + 1 == batches.len() && learner.end_epoch(epoch)?.is_break())
            {
                let epoch_work: usize = batches.iter().map(|batch| learner.work(batch)).sum();
                monitor.advance(epoch_work.saturating_mul(epochs - epoch - 1));
                monitor.end_epoch();
                return Ok(true);
            }
        }
        monitor.end_epoch();
    }
    Ok(true)
}
