//! Progress bars.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};
use tagloom::internal::{Download, Monitor};
use tagloom_prelabel::Progress;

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

/// Shows how far the requests to a language model have come: as a bar on a terminal, and otherwise now and then as a line.
pub struct RequestsBar {
    bar: ProgressBar,
    last_line: Instant,
}

impl RequestsBar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("labelling {wide_bar} {msg}  {eta} left")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        Self { bar: BARS.add(ProgressBar::new(1).with_style(style)), last_line: Instant::now() }
    }

    pub fn show(&mut self, progress: &Progress) {
        const LINE_INTERVAL: Duration = Duration::from_secs(30);
        let &Progress { planned, answered, failed, prompt_tokens, completion_tokens, pause, .. } = progress;
        let tokens = prompt_tokens.saturating_add(completion_tokens);
        let mut line = format!("{} of {planned} texts, {tokens} tokens", answered + failed);
        line.extend((failed > 0).then(|| format!(", {failed} failed")));
        line.extend((pause.as_secs() > 0).then(|| format!(", waiting {} s for the server", pause.as_secs())));
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_INTERVAL {
            say(&line);
            self.last_line = Instant::now();
        }
        self.bar.set_length(planned as u64);
        self.bar.set_position((answered + failed) as u64);
        self.bar.set_message(line);
    }
}

impl Drop for RequestsBar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
