//! Saves a network's training as it goes, so that a killed one can be resumed.
//!
//! Batches and dropout follow from the seed and the number of the step, so no random state is stored.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tagloom_corpus::Place;
use tagloom_nn::{Adam, Parameters};

use super::descent::Progress;
use crate::Result;
use crate::tensors::{FileKind, Packer, Unpacker, read_file, require};

const FORMAT_VERSION: u64 = 1;
const FILE: FileKind = FileKind {
    key: "tagloom-checkpoint",
    name: "checkpoint",
    command: "train",
    versions: &[("format", FORMAT_VERSION)],
};
const EXTENSION: &str = "tagloom-state";
const SHORTEST_INTERVAL: Duration = Duration::from_secs(15);
/// The interval is at least this many times what saving takes.
const WORK_PER_SAVE: u32 = 50;

#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u64,
    /// A hash of all that the training depends on.
    fingerprint: u64,
    steps: u64,
    progress: Progress,
}

/// The folder of one training, with a file for each of its networks.
pub(super) struct Checkpoints<'a> {
    folder: &'a Path,
    fingerprint: u64,
}

/// One network's file.
pub(super) struct Checkpoint {
    path: PathBuf,
    fingerprint: u64,
    next: Instant,
    is_saved: bool,
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Removes what training put in `folder`, and then the folder if that leaves it empty.
pub fn remove_checkpoints(folder: &Path) {
    // A killed save may leave its temporary file, whose name holds the final one.
    let is_ours = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.to_string_lossy().contains(&format!(".{EXTENSION}")))
    };
    files(folder).filter(is_ours).for_each(|path| drop(fs::remove_file(path)));
    let _ = fs::remove_dir(folder);
}

impl<'a> Checkpoints<'a> {
    /// Checks that the files in `folder` are this training's if it `resumes`, and otherwise removes them.
    pub(super) fn open(folder: &'a Path, fingerprint: u64, resumes: bool) -> Result<Self> {
        if !resumes {
            remove_checkpoints(folder);
        }
        for path in files(folder).filter(|path| path.extension().is_some_and(|own| own == EXTENSION)) {
            let place = Place::file(path.display());
            if FILE.open(&read_file(&path)?, &place, true, |header: Header, _| Ok(header.fingerprint))?
                != fingerprint
            {
                let cause = "this checkpoint is of a training with other data, other settings or another version of tagloom";
                return Err(place
                    .error(cause, "repeat that training's command, or leave --resume out to start again")
                    .into());
            }
        }
        Ok(Self { folder, fingerprint })
    }

    pub(super) fn file(&self, name: &str) -> Checkpoint {
        let (path, next) =
            (self.folder.join(name).with_extension(EXTENSION), Instant::now() + SHORTEST_INTERVAL);
        Checkpoint { path, fingerprint: self.fingerprint, next, is_saved: false }
    }
}

impl Checkpoint {
    /// The first is due as soon as an epoch has ended.
    pub(super) fn is_due(&self, progress: &Progress) -> bool {
        (!self.is_saved && progress.epochs > 0) || Instant::now() > self.next
    }

    pub(super) fn save(&mut self, parameters: &Parameters, adam: &Adam, progress: &Progress) -> Result<()> {
        let (started, mut tensors) = (Instant::now(), Packer::default());
        let folder = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder).map_err(|error| {
            let cause = format!("the folder for checkpoints cannot be made: {error}");
            Place::file(folder.display())
                .error(cause, "remove what is in its way, or give --out another path")
        })?;
        tensors.add("weights".into(), &parameters.snapshot()?);
        tensors.add("means".into(), &adam.means);
        tensors.add("squares".into(), &adam.squares);
        tensors.add("kept".into(), &progress.kept);
        let progress = Progress { kept: Vec::new(), ..*progress };
        let header = Header {
            format_version: FORMAT_VERSION,
            fingerprint: self.fingerprint,
            steps: adam.steps,
            progress,
        };
        tensors.save(FILE, &header, &self.path)?;
        self.next = Instant::now() + SHORTEST_INTERVAL.max(started.elapsed() * WORK_PER_SAVE);
        self.is_saved = true;
        Ok(())
    }

    /// If the file exists, sets `parameters` and returns the rest.
    pub(super) fn load(&self, parameters: &Parameters) -> Result<Option<(Adam, Progress)>> {
        if !self.path.exists() {
            return Ok(None);
        }
        let place = Place::file(self.path.display());
        let unpack = |header: Header, tensors: &Unpacker| {
            let (weights, kept) = (tensors.get::<f32>("weights")?, tensors.get("kept")?);
            let adam =
                Adam { steps: header.steps, means: tensors.get("means")?, squares: tensors.get("squares")? };
            let fits = |values: &Vec<f32>| values.len() == parameters.size();
            require(
                [&weights, &adam.means, &adam.squares].into_iter().all(fits)
                    && (kept.is_empty() || fits(&kept)),
                "weights",
            )?;
            Ok((weights, adam, Progress { kept, ..header.progress }))
        };
        let (weights, adam, progress) = FILE.open(&read_file(&self.path)?, &place, true, unpack)?;
        parameters.restore(&weights)?;
        Ok(Some((adam, progress)))
    }
}
