//! Runs work on other threads, so that Python's can go on, show progress and answer Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use tagloom::internal::{Monitor, thread_pool};
use tagloom_corpus::Notes;

use crate::values::raise;

const TICK: Duration = Duration::from_millis(100);

/// What surrounds one call from Python.
#[pyclass(frozen, module = "tagloom._native")]
pub struct Call {
    pub notes: Notes,
    threads: Option<usize>,
    /// Takes the share of the work that is done.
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
    /// After an exception, such as Ctrl-C's, `work` is told to stop and is not waited for.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&Monitor, &Notes) -> tagloom::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.run_on(usize::MAX, py, work)
    }

    /// The same on at most this many `threads`.
    pub fn run_on<T: Send + 'static>(
        &self,
        threads: usize,
        py: Python,
        work: impl FnOnce(&Monitor, &Notes) -> tagloom::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if threads == 1 { 1 } else { self.threads.unwrap_or_else(cores).min(threads) };
        let (monitor, (send, results)) = (Arc::new(Monitor::default()), channel());
        let (shared, notes, results) = (monitor.clone(), self.notes.clone(), Mutex::new(results));
        // A pool that outlived the call would have no threads in a forked child.
        let pool = thread_pool(Some(threads)).map_err(raise)?;
        pool.spawn(move || drop(send.send(catch_unwind(AssertUnwindSafe(|| work(&shared, &notes))))));
        loop {
            let wait = || results.lock().unwrap_or_else(PoisonError::into_inner).recv_timeout(TICK);
            if let Ok(result) = py.detach(wait) {
                return result.unwrap_or_else(|panic| resume_unwind(panic)).map_err(raise);
            }
            py.check_signals().and_then(|()| self.report(py, &monitor)).inspect_err(|_| monitor.stop())?;
        }
    }

    fn report(&self, py: Python, monitor: &Monitor) -> PyResult<()> {
        let (done, planned) = monitor.progress();
        let share = (done as f64 / planned.max(1) as f64).min(1.0);
        self.progress.iter().try_for_each(|progress| progress.call1(py, (share,)).map(drop))
    }
}
