//! Progress bars.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};
use tagloom::internal::{Download, Monitor};

use crate::say;

/// All bars are drawn together, because a download may start while a training's bar is showing.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Announces a large download, and on a terminal shows how far it has come.
pub fn show_download(Download { name, done, size, is_over }: Download) {
    const LARGE_BYTES: u64 = 10_000_000;
    static RUNNING: Mutex<Vec<(String, ProgressBar)>> = Mutex::new(Vec::new());
    let Some(size) = size.filter(|&size| size >= LARGE_BYTES) else { return };
    let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    let index = running.iter().position(|(running_name, _)| running_name == name).unwrap_or_else(|| {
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
        // Dropping the sender ends the loop above, even if `work` panics.
        let _finished = finished;
        work()
    })
}
