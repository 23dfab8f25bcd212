//! The bytes of a file or pipe, decompressed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::stdin::TimedStdin;
use crate::{Place, Result, limits};

pub(super) const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// What messages call standard input.
pub(super) const STDIN: &str = "standard input";
pub(super) const BUFFER_BYTES: usize = 1 << 16;

/// An open input, with its name for messages. Gzip is known by its first bytes, and inflated as it is read.
pub(crate) struct Bytes {
    pub(crate) place: Place,
    pub(crate) reader: BufReader<Box<dyn Read + Send>>,
    /// Whether its writer may be waiting for an answer before it writes more.
    pub(super) is_live: bool,
}

impl Bytes {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let place = Place::file(path.display());
        let open = || -> io::Result<Box<dyn Read + Send>> {
            let mut file = BufReader::new(File::open(path)?);
            if file.get_ref().metadata()?.is_file() && file.fill_buf()?.starts_with(GZIP_MAGIC) {
                Inflater::new(&mut file, &place).refuse_bomb()?;
                file.rewind()?;
            }
            Ok(Box::new(file))
        };
        Self::new(open().map_err(|error| place.cannot_read(error))?, place)
    }

    /// Standard input. If `eager`, a pause in it ends the sample that its format is guessed from.
    pub(crate) fn stdin(eager: bool) -> Result<Self> {
        let reader: Box<dyn Read + Send> =
            if eager { Box::new(TimedStdin::new()) } else { Box::new(io::stdin()) };
        Ok(Self { is_live: eager, ..Self::new(reader, Place::file(STDIN))? })
    }

    pub(crate) fn new(reader: Box<dyn Read + Send>, place: Place) -> Result<Self> {
        let mut bytes = Self::plain(reader, place);
        if bytes.start()?.starts_with(GZIP_MAGIC) {
            bytes.reader =
                BufReader::with_capacity(BUFFER_BYTES, Box::new(Inflater::new(bytes.reader, &bytes.place)));
        }
        Ok(bytes)
    }

    pub(crate) fn plain(reader: Box<dyn Read + Send>, place: Place) -> Self {
        Self { place, reader: BufReader::with_capacity(BUFFER_BYTES, reader), is_live: false }
    }

    /// All the bytes, for a format that is read from its end. `what` names it if it is too long.
    pub(crate) fn read_whole(&mut self, what: &str) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        let mut limited = self.reader.by_ref().take(limits::DOCUMENT_BYTES as u64 + 1);
        limited.read_to_end(&mut content).map_err(|error| self.place.cannot_read(error))?;
        if content.len() > limits::DOCUMENT_BYTES {
            return Err(limits::too_many_bytes(&self.place, what, limits::DOCUMENT_BYTES));
        }
        Ok(content)
    }

    /// The first bytes, which stay unread.
    pub(crate) fn start(&mut self) -> Result<&[u8]> {
        loop {
            match self.reader.fill_buf() {
                Ok(_) => return Ok(self.reader.buffer()),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.place.cannot_read(error)),
            }
        }
    }
}

/// Inflates gzip, and fails once the data has grown past [`limits::most_inflated`].
struct Inflater<R> {
    /// The `Take` only counts the compressed bytes.
    decoder: MultiGzDecoder<io::Take<R>>,
    inflated: u64,
    place: Place,
}

impl<R: BufRead> Inflater<R> {
    fn new(reader: R, place: &Place) -> Self {
        Self { decoder: MultiGzDecoder::new(reader.take(u64::MAX)), inflated: 0, place: place.clone() }
    }

    fn compressed(&self) -> u64 {
        u64::MAX - self.decoder.get_ref().limit()
    }

    /// Inflates and discards data for as long as it is compressed past the limit's ratio, which for an ordinary file
    /// ends at the first step. Records take many times the memory of their text, so a bomb that was only found while
    /// being parsed would fill memory before it reached the limit.
    fn refuse_bomb(mut self) -> io::Result<()> {
        const STEP_BYTES: u64 = 1 << 20;
        while io::copy(&mut self.by_ref().take(STEP_BYTES), &mut io::sink())? == STEP_BYTES
            && self.inflated > self.compressed().saturating_mul(limits::INFLATION)
        {}
        Ok(())
    }
}

impl<R: BufRead> Read for Inflater<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.inflated += count as u64;
        if self.inflated > limits::most_inflated(self.compressed()) {
            return Err(limits::too_inflated(&self.place).into());
        }
        Ok(count)
    }
}
