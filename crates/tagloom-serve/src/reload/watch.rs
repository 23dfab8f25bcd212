//! Decides when a file is worth reading again.
//!
//! The path is polled. The systems' notices of changes miss swapped links and network drives.

use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// A file is read once it has not changed for this long, since a copy takes a while.
const QUIET: Duration = Duration::from_millis(100);
/// Some file systems keep times in steps of one or two seconds. Until such a step is over, a write could leave no trace.
const COARSE_QUIET: Duration = Duration::from_millis(2100);
/// The wait after a failure doubles from the first of these to the second.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(300);

/// What tells two states of a file apart without reading it. Only equality counts, since a new file may be older.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
    /// What differs even if a copy has kept the size and the time of its original.
    identity: Identity,
}

/// The device, the inode, and the second and nanosecond of its last change, which no program can set.
#[cfg(unix)]
type Identity = (u64, u64, i64, i64);

#[cfg(unix)]
fn identity(file: &Metadata) -> Identity {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino(), file.ctime(), file.ctime_nsec())
}

#[cfg(not(unix))]
type Identity = Option<SystemTime>;

#[cfg(not(unix))]
fn identity(file: &Metadata) -> Identity {
    file.created().ok()
}

impl Stamp {
    /// That of the file to which `path` leads now, through any links. `None` if there is no regular file.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(Metadata::is_file)?;
        Some(Self { bytes: file.len(), modified: file.modified().ok(), identity: identity(&file) })
    }

    fn has_whole_seconds(&self) -> bool {
        let since_epoch = self.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        since_epoch.is_none_or(|time| time.subsec_nanos() == 0)
    }
}

/// When to read a file next.
pub(super) struct Watch {
    stamp: Option<Stamp>,
    due: Option<Instant>,
    /// How often the file has failed to load since it last changed.
    failures: u32,
}

impl Watch {
    /// For a file that had this `stamp` just before it was read.
    pub(super) fn new(stamp: Stamp, now: Instant) -> Self {
        Self { stamp: Some(stamp), due: stamp.has_whole_seconds().then(|| now + COARSE_QUIET), failures: 0 }
    }

    /// Whether the file, which has this `stamp` now, should be read.
    pub(super) fn is_due(&mut self, stamp: Option<Stamp>, now: Instant) -> bool {
        if stamp != self.stamp {
            let quiet =
                if stamp.is_some_and(|stamp| stamp.has_whole_seconds()) { COARSE_QUIET } else { QUIET };
            *self = Self { stamp, due: Some(now + quiet), failures: 0 };
        }
        self.due.take_if(|due| *due <= now).is_some()
    }

    /// Schedules another try, since the cause may lie outside the file, as when its encoder cannot be fetched.
    ///
    /// Returns whether the failure has just proved to last. A first one may be only a pause in a copy.
    pub(super) fn note_failure(&mut self, now: Instant) -> bool {
        let wait = FIRST_RETRY.saturating_mul(2u32.saturating_pow(self.failures));
        self.due = Some(now + wait.min(LAST_RETRY));
        self.failures += 1;
        self.failures == 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamp(bytes: u64, modified_at_milliseconds: u64) -> Stamp {
        let modified = Some(UNIX_EPOCH + Duration::from_millis(modified_at_milliseconds));
        Stamp { bytes, modified, identity: Identity::default() }
    }

    /// The tenths of a second, up to `end`, at which a file that starts as `stamp_at(0)` is read.
    fn reads(stamp_at: impl Fn(u64) -> Stamp, fails: bool, end: u64) -> Vec<u64> {
        let start = Instant::now();
        let mut watch = Watch::new(stamp_at(0), start);
        let is_read = |&tenth: &u64| {
            let now = start + Duration::from_millis(100 * tenth);
            let is_due = watch.is_due(Some(stamp_at(tenth)), now);
            if is_due && fails {
                watch.note_failure(now);
            }
            is_due
        };
        (0..end).filter(is_read).collect()
    }

    #[test]
    fn a_file_is_read_once_when_it_has_stopped_growing() {
        assert_eq!(reads(|_| stamp(9, 1), false, 100), [0; 0]);
        assert_eq!(reads(|tenth| stamp(tenth.min(10), 1), false, 100), [11]);
    }

    #[test]
    fn a_file_with_times_in_whole_seconds_is_read_when_no_write_can_hide() {
        assert_eq!(reads(|tenth| stamp(9, if tenth < 50 { 1000 } else { 5000 }), false, 100), [21, 71]);
    }

    #[test]
    fn a_bad_file_is_tried_ever_more_seldom_but_for_ever() {
        let tenths = reads(|tenth| stamp(tenth.min(1), 1), true, 150_000);
        let waits = Vec::from_iter(tenths.windows(2).map(|pair| (pair[1] - pair[0]) / 10));
        assert_eq!(waits[..9], [2, 4, 8, 16, 32, 64, 128, 256, 300]);
        assert_eq!(waits[8..], [300; 48]);
    }
}
