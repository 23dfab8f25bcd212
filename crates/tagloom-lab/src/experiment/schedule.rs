//! Shares runs between threads.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::channel;

use super::{Folder, Outcome, Plan, Run};

impl Plan {
    /// Its runs that `folder` lacks, without repeats. The largest are first, so that no thread is left alone
    /// with one at the end.
    pub fn pending(&self, folder: Option<&Folder>) -> Vec<&Run> {
        let mut seen = HashSet::new();
        let is_pending = |run: &&Run| seen.insert(run.id()) && folder.is_none_or(|folder| !folder.has(run));
        let mut pending: Vec<&Run> = self.runs.iter().filter(is_pending).collect();
        pending.sort_by_key(|run| Reverse(run.size.unwrap_or(usize::MAX)));
        pending
    }
}

/// Executes `runs` into `folder`, and calls `ended` on this thread after each. Returns the message of each one
/// that failed, by id.
///
/// Whole runs share the cores better than their parts do, so each has one thread unless there are threads to spare.
pub fn execute_all(
    runs: &[&Run],
    folder: &Folder,
    threads: Option<usize>,
    mut ended: impl FnMut(&Run, Result<&Outcome, &str>),
) -> HashMap<String, String> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = threads.unwrap_or(cores).clamp(1, tagloom::internal::MAX_THREADS);
    let (next, (report, reports)) = (AtomicUsize::new(0), channel());
    let mut failures = HashMap::new();
    std::thread::scope(|scope| {
        for report in std::iter::repeat_n(report, threads.min(runs.len())) {
            let next = &next;
            scope.spawn(move || {
                while let Some(run) = runs.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let execute = || folder.execute(run, Some((threads / runs.len()).max(1)));
                    let result = match catch_unwind(AssertUnwindSafe(execute)) {
                        Ok(result) => result.map_err(|error| error.to_string()),
                        Err(_) => {
                            Err("tagloom panicked\nhelp: this is a fault in tagloom; please report it".into())
                        }
                    };
                    let _ = report.send((run, result));
                }
            });
        }
        for (run, result) in reports {
            ended(run, result.as_ref().map_err(String::as_str));
            failures.extend(result.err().map(|message| (run.id(), message)));
        }
    });
    failures
}
