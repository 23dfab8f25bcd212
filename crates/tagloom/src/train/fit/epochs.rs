//! The loop over epochs and batches, which sparse stages and networks share.

use std::ops::ControlFlow;

use crate::Result;
use crate::train::monitor::Monitor;

/// A model in training, with its examples. The loop knows no more of it than this.
pub(super) trait Learner {
    /// How many batches it had learnt, over all epochs, at the checkpoint that it resumes from.
    fn batches_done(&self) -> u64 {
        0
    }

    /// The examples of each batch of `epoch`, by index. A resumed training also asks for the epochs that it skips.
    fn batches(&mut self, epoch: usize) -> Vec<Vec<usize>>;

    /// What `batch` counts for in the monitor's progress.
    fn work(&self, batch: &[usize]) -> usize;

    /// Takes one step. `Break` ends the training.
    fn learn(&mut self, batch: &[usize]) -> Result<ControlFlow<()>>;

    /// Follows the last batch of `epoch`. `Break` ends the training, as early stopping does.
    fn end_epoch(&mut self, epoch: usize) -> Result<ControlFlow<()>>;
}

/// Trains for so many `epochs`, or until the learner ends it. Returns false if the monitor stopped it first.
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
                // The epochs that will not run count as done, so that progress does not fall short of what was planned.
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Has two batches in each epoch, and logs what it is asked to do.
    #[derive(Default)]
    struct Script<'a> {
        batches_done: u64,
        /// The entry of the log at which it ends the training itself.
        breaks_at: &'a str,
        /// The entry at which the monitor is stopped.
        stops_at: &'a str,
        monitor: Monitor,
        log: std::cell::RefCell<Vec<String>>,
    }

    impl Script<'_> {
        fn record(&self, entry: String) -> Result<ControlFlow<()>> {
            if entry == self.stops_at {
                self.monitor.stop();
            }
            let flow =
                if entry == self.breaks_at { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
            self.log.borrow_mut().push(entry);
            Ok(flow)
        }

        /// What three epochs return, their log, and the work that the monitor was told of.
        fn run(&self) -> (bool, String, u64) {
            let is_finished = fit(&mut &*self, 3, &self.monitor).unwrap();
            (is_finished, self.log.borrow().join(" "), self.monitor.progress().0)
        }
    }

    impl Learner for &Script<'_> {
        fn batches_done(&self) -> u64 {
            self.batches_done
        }

        fn batches(&mut self, epoch: usize) -> Vec<Vec<usize>> {
            vec![vec![2 * epoch], vec![2 * epoch + 1]]
        }

        fn work(&self, _: &[usize]) -> usize {
            10
        }

        fn learn(&mut self, batch: &[usize]) -> Result<ControlFlow<()>> {
            self.record(batch[0].to_string())
        }

        fn end_epoch(&mut self, epoch: usize) -> Result<ControlFlow<()>> {
            self.record(format!("end{epoch}"))
        }
    }

    #[test]
    fn a_resumed_training_does_just_what_is_left() {
        for (batches_done, log) in
            [(0, "0 1 end0 2 3 end1 4 5 end2"), (2, "2 3 end1 4 5 end2"), (3, "3 end1 4 5 end2"), (6, "")]
        {
            assert_eq!(Script { batches_done, ..Script::default() }.run(), (true, log.into(), 60));
        }
    }

    #[test]
    fn a_learner_that_ends_early_has_finished() {
        for (breaks_at, log) in [("end0", "0 1 end0"), ("3", "0 1 end0 2 3")] {
            assert_eq!(Script { breaks_at, ..Script::default() }.run(), (true, log.into(), 60));
        }
    }

    #[test]
    fn a_stopped_training_learns_no_further_batch_and_has_a_model_once_an_epoch_has_ended() {
        for (stops_at, wanted_log, has_model) in [("0", "0", false), ("1", "0 1 end0", true)] {
            let script = Script { stops_at, ..Script::default() };
            let (is_finished, log, _) = script.run();
            assert_eq!((is_finished, log.as_str()), (false, wanted_log));
            assert_eq!(script.monitor.check_trained(false).is_ok(), has_model);
        }
    }
}
