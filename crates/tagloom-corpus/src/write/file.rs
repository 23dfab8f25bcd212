//! Files that are replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::cannot_write;

/// A file that takes its path on [`AtomicFile::commit`]. Dropped before that, it leaves no trace.
pub struct AtomicFile {
    path: PathBuf,
    handle: FileTarget,
}

enum FileTarget {
    Staged(AtomicWriteFile),
    /// A device, a pipe or a file that the shell opened, none of which may be replaced.
    Direct(Box<dyn Write + Send>),
}

/// The file that writing to `path` replaces or makes, with links followed even where they lead to nothing yet.
/// `None` if `path` stands for a stream: a device, a pipe, or a descriptor such as `/dev/stdout`.
pub(super) fn target_of(path: &Path) -> Option<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let folder = folder_of(&path).canonicalize().unwrap_or_default();
        if folder.starts_with("/proc") || folder.starts_with("/dev/fd") {
            return None;
        }
        match fs::read_link(&path) {
            Ok(next) => path = folder.join(next),
            Err(_) => return (path.is_file() || path.is_dir() || !path.exists()).then_some(path),
        }
    }
    None
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Opens a device or descriptor. If it is standard output, the descriptor that the shell gave is used, because a second
/// one would have another position in a redirected file.
fn open_stream(path: &Path) -> io::Result<Box<dyn Write + Send>> {
    let file = File::options().append(true).open(path)?;
    let is_stdout =
        same_file::Handle::stdout().ok() == Some(same_file::Handle::from_file(file.try_clone()?)?);
    Ok(if is_stdout { Box::new(io::stdout()) } else { Box::new(file) })
}

impl AtomicFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let handle = match target_of(path) {
            _ if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                Err(io::ErrorKind::IsADirectory.into())
            }
            Some(target) => AtomicWriteFile::open(target).map(FileTarget::Staged),
            None => open_stream(path).map(FileTarget::Direct),
        };
        Ok(Self { path: path.into(), handle: handle.map_err(|error| cannot_write(path, error))? })
    }

    pub fn commit(self) -> io::Result<()> {
        match self.handle {
            FileTarget::Staged(file) => file.commit().map_err(|error| cannot_write(&self.path, error)),
            FileTarget::Direct(mut stream) => stream.flush(),
        }
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.handle {
            FileTarget::Staged(file) => file.write(bytes).map_err(|error| cannot_write(&self.path, error)),
            FileTarget::Direct(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where a writer's bytes go.
pub(super) enum Sink {
    Stream(Box<dyn Write + Send>),
    File(AtomicFile),
    Gzip(GzEncoder<AtomicFile>),
}

impl Sink {
    pub(super) fn file(path: &Path) -> io::Result<Self> {
        let file = AtomicFile::create(path)?;
        let is_gzip = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
        Ok(if is_gzip { Sink::Gzip(GzEncoder::new(file, Compression::default())) } else { Sink::File(file) })
    }

    pub(super) fn finish(self) -> io::Result<()> {
        match self {
            Sink::Stream(mut stream) => stream.flush(),
            Sink::File(file) => file.commit(),
            Sink::Gzip(encoder) => encoder.finish()?.commit(),
        }
    }

    fn inner(&mut self) -> &mut dyn Write {
        match self {
            Sink::Stream(stream) => stream,
            Sink::File(file) => file,
            Sink::Gzip(encoder) => encoder,
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner().flush()
    }
}
