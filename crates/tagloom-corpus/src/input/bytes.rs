//! The bytes of a file or pipe, decompressed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read, Seek};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use flate2::bufread::MultiGzDecoder;

use crate::{Place, Result, limits};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

pub(crate) struct Bytes {
    pub(crate) place: Place,
    pub(crate) reader: BufReader<Box<dyn Read + Send>>,
}

impl Bytes {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let place = Place::file(path.display());
        let open = || -> io::Result<Box<dyn Read + Send>> {
            let mut file = BufReader::new(File::open(path)?);
            // Inflating is far quicker than parsing, so a bomb is refused before it can fill memory with records.
            if file.get_ref().metadata()?.is_file() && file.fill_buf()?.starts_with(GZIP_MAGIC) {
                io::copy(
                    &mut Inflater::new(&mut file, &place).take(2 * limits::INFLATED_BYTES),
                    &mut io::sink(),
                )?;
                file.rewind()?;
            }
            Ok(Box::new(file))
        };
        Self::new(open().map_err(|error| place.cannot_read(error))?, place)
    }

    /// Standard input. If `eager`, a read that finds it silent for a moment fails with
    /// [`ErrorKind::Interrupted`], so that the format can be guessed without waiting for more.
    pub(crate) fn stdin(eager: bool) -> Result<Self> {
        let reader: Box<dyn Read + Send> =
            if eager { Box::new(Impatient::stdin()) } else { Box::new(io::stdin()) };
        Self::new(reader, Place::file("standard input"))
    }

    pub(crate) fn new(reader: Box<dyn Read + Send>, place: Place) -> Result<Self> {
        let mut bytes = Self { place, reader: BufReader::with_capacity(1 << 16, reader) };
        if bytes.start()?.starts_with(GZIP_MAGIC) {
            bytes.reader =
                BufReader::with_capacity(1 << 16, Box::new(Inflater::new(bytes.reader, &bytes.place)));
        }
        Ok(bytes)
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
}

impl<R: BufRead> Read for Inflater<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.inflated += count as u64;
        let compressed = u64::MAX - self.decoder.get_ref().limit();
        if self.inflated > limits::most_inflated(compressed) {
            return Err(limits::too_inflated(&self.place).into());
        }
        Ok(count)
    }
}

struct Impatient {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Impatient {
    const PATIENCE: Duration = Duration::from_millis(250);

    fn stdin() -> Self {
        let (sender, chunks) = sync_channel(4);
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            loop {
                let chunk = io::stdin().read(&mut buffer).map(|count| buffer[..count].to_vec());
                if chunk.as_ref().is_ok_and(Vec::is_empty) || sender.send(chunk).is_err() {
                    break;
                }
            }
        });
        Self { chunks, current: Cursor::default() }
    }
}

impl Read for Impatient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.fill_buf()?.is_empty() {
            match self.chunks.recv_timeout(Self::PATIENCE) {
                Ok(chunk) => self.current = Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) => return Err(ErrorKind::Interrupted.into()),
                Err(RecvTimeoutError::Disconnected) => {}
            }
        }
        self.current.read(buffer)
    }
}
