//! What surrounds a long training: progress bars, Ctrl-C and checkpoints.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};
use tagloom::internal::{Download, Monitor, remove_checkpoints};

use crate::{Result, say};

/// The folder beside an output in which networks save their progress.
pub struct Checkpoints(pub Option<PathBuf>);

impl Checkpoints {
    /// There is none beside a device or a pipe.
    pub fn beside(out: &Path) -> Self {
        let out = out.canonicalize().ok().filter(|_| out.is_symlink()).unwrap_or_else(|| out.into());
        Self((out.is_file() || !out.exists()).then(|| out.with_added_extension("checkpoint")))
    }

    fn existing(&self) -> Option<&Path> {
        self.0.as_deref().filter(|folder| folder.is_dir())
    }

    /// Says what becomes of an earlier training's.
    pub fn announce(&self, resumes: bool) {
        match (self.existing().map(Path::display), resumes) {
            (Some(folder), true) => say(&format!("Resuming from {folder}.")),
            (Some(folder), false) => {
                say(&format!(
                    "warning: starting again, in place of the unfinished training in {folder}; --resume would go on with it"
                ));
            }
            (None, true) => {
                say("warning: there is no checkpoint to resume, so training starts from the beginning")
            }
            (None, false) => {}
        }
    }

    /// Once the output is written, removes them unless training was interrupted.
    pub fn close(&self, monitor: &Monitor) {
        match self.existing() {
            Some(folder) if monitor.is_stopped() => {
                say(&format!("The same command with --resume goes on from {}.", folder.display()));
            }
            Some(folder) => remove_checkpoints(folder),
            None => {}
        }
    }
}

/// The first Ctrl-C stops the training, and the second the process.
pub fn interruptible() -> Result<Arc<Monitor>> {
    const INTERRUPTED: i32 = 130;
    let monitor = Arc::new(Monitor::default());
    let shared = monitor.clone();
    ctrlc::set_handler(
        move || {
            if shared.is_stopped() { std::process::exit(INTERRUPTED) } else { shared.stop() }
        },
    )?;
    Ok(monitor)
}

/// A download may start under a training's bar.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Announces a large download, and on a terminal shows how far it has come.
pub fn show_download(Download { name, done, size, is_over }: Download) {
    const LARGE: u64 = 10_000_000;
    static RUNNING: Mutex<Vec<(String, ProgressBar)>> = Mutex::new(Vec::new());
    let Some(size) = size.filter(|&size| size >= LARGE) else { return };
    let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    let index = running.iter().position(|(own, _)| own == name).unwrap_or_else(|| {
        BARS.suspend(|| say(&format!("Downloading {name} ({}).", HumanBytes(size))));
        let style = ProgressStyle::with_template("download {wide_bar} {percent:>3}%  {eta} left");
        let bar = ProgressBar::new(size).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        running.push((name.into(), BARS.add(bar)));
        running.len() - 1
    });
    running[index].1.set_position(done);
    if is_over {
        running.remove(index).1.finish_and_clear();
    }
}

/// Runs `work` under a progress bar, which shows only on a terminal.
pub fn with_progress<T>(monitor: &Monitor, work: impl FnOnce() -> T) -> T {
    let style = ProgressStyle::with_template("training {wide_bar} {percent:>3}%  {eta} left")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let (finished, waiting) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let bar = BARS.add(ProgressBar::new(1).with_style(style));
            while waiting.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                let (done, planned) = monitor.progress();
                bar.set_length(planned.max(1));
                bar.set_position(done);
            }
            bar.finish_and_clear();
        });
        let _finished = finished;
        work()
    })
}
