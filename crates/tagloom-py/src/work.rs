//! Runs work on other threads, so that Python's can go on, show progress and answer Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use tagloom::internal::{Monitor, thread_pool};
use tagloom_corpus::Notes;

use crate::values::raise;

/// How often the waiting thread looks for Ctrl-C and reports progress.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The context of one call from Python: its warnings, its limit on threads, and its progress callback.
#[pyclass(frozen, module = "tagloom._native")]
pub struct Call {
    pub notes: Notes,
    threads: Option<usize>,
    /// Is called with the share of the work that is done.
    progress: Option<Py<PyAny>>,
}

#[pymethods]
impl Call {
    #[new]
    fn new(threads: Option<usize>, progress: Option<Py<PyAny>>) -> Self {
        Self { notes: Notes::default(), threads, progress }
    }

    fn warnings(&self) -> Vec<String> {
        self.notes.take()
    }
}

impl Call {
    /// Runs `work` in a pool of threads, and waits for it without holding the interpreter.
    ///
    /// After an exception, such as Ctrl-C's, `work` is told to stop and is not waited for.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&Monitor, &Notes) -> tagloom::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.run_on_threads(usize::MAX, py, work)
    }

    /// As [`Call::run`], on at most this many `threads`.
    pub fn run_on_threads<T: Send + 'static>(
        &self,
        threads: usize,
        py: Python,
        work: impl FnOnce(&Monitor, &Notes) -> tagloom::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if threads == 1 { 1 } else { self.threads.unwrap_or_else(cores).min(threads) };
        let monitor = Arc::new(Monitor::default());
        let (sender, results) = channel();
        // `detach` can only borrow what is `Sync`, which a receiver is not.
        let results = Mutex::new(results);
        // Each call has a new pool. One that was kept would have no threads in a child that Python forks.
        let pool = thread_pool(Some(threads)).map_err(raise)?;
        pool.spawn({
            let monitor = monitor.clone();
            let notes = self.notes.clone();
            move || drop(sender.send(catch_unwind(AssertUnwindSafe(|| work(&monitor, &notes)))))
        });
        loop {
            let wait = || results.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(POLL_INTERVAL);
            if let Ok(result) = py.detach(wait) {
                return result.unwrap_or_else(|panic| resume_unwind(panic)).map_err(raise);
            }
            py.check_signals()
                .and_then(|()| self.report_progress(py, &monitor))
                .inspect_err(|_| monitor.stop())?;
        }
    }

    fn report_progress(&self, py: Python, monitor: &Monitor) -> PyResult<()> {
        let (done, planned) = monitor.progress();
        let share = (done as f64 / planned.max(1) as f64).min(1.0);
        if let Some(progress) = &self.progress {
            progress.call1(py, (share,))?;
        }
        Ok(())
    }
}
