//! SIGHUP, by which an operator asks a server to load its files again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Whether SIGHUP has arrived. Windows has no such signal, so there it never does.
pub struct Hangup(Arc<AtomicBool>);

impl Hangup {
    /// From now on, SIGHUP no longer ends the process.
    pub fn catch() -> std::io::Result<Self> {
        let has_arrived = Arc::new(AtomicBool::new(false));
        #[cfg(unix)]
        signal_hook::flag::register(signal_hook::consts::SIGHUP, has_arrived.clone())?;
        Ok(Self(has_arrived))
    }

    /// Whether it has arrived since the last call.
    pub(super) fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}
