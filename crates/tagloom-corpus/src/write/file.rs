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
    handle: Handle,
}

enum Handle {
    Staged(AtomicWriteFile),
    /// A device or a pipe, which must not be replaced.
    Direct(File),
}

impl AtomicFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let handle = if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            Err(io::ErrorKind::IsADirectory.into())
        } else if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            File::options().write(true).open(path).map(Handle::Direct)
        } else {
            // A link is followed, not replaced.
            AtomicWriteFile::open(fs::canonicalize(path).as_deref().unwrap_or(path)).map(Handle::Staged)
        };
        Ok(Self { path: path.into(), handle: handle.map_err(|error| cannot_write(path, error))? })
    }

    pub fn commit(self) -> io::Result<()> {
        match self.handle {
            Handle::Staged(file) => file.commit().map_err(|error| cannot_write(&self.path, error)),
            Handle::Direct(_) => Ok(()),
        }
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.handle {
            Handle::Staged(file) => file.write(bytes).map_err(|error| cannot_write(&self.path, error)),
            Handle::Direct(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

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
