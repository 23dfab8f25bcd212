//! Reads the fields of a binary file. No count that the file declares is trusted with memory.

use std::io::{self, BufRead, ErrorKind, Read};

use super::truncated;
use crate::input::Bytes;
use crate::{Error, Result, limits};

pub(super) struct BinaryReader {
    pub(super) bytes: Bytes,
    /// What is being read, for the message if the file ends there.
    pub(super) part: &'static str,
}

impl BinaryReader {
    fn failure(&self, error: io::Error) -> Error {
        match error.kind() {
            ErrorKind::UnexpectedEof => truncated(&self.bytes.place, &format!("it ends in {}", self.part)),
            _ => self.bytes.place.cannot_read(error),
        }
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        self.bytes.reader.read_exact(&mut array).map_err(|error| self.failure(error))?;
        Ok(array)
    }

    /// Passes the next `count` bytes to `out`.
    pub(super) fn copy(&mut self, count: u64, out: &mut impl io::Write) -> Result<()> {
        match io::copy(&mut self.bytes.reader.by_ref().take(count), out) {
            Ok(copied) if copied == count => Ok(()),
            result => Err(self.failure(result.err().unwrap_or(ErrorKind::UnexpectedEof.into()))),
        }
    }

    /// The bytes before the next `end`, which is passed over.
    pub(super) fn until(&mut self, end: u8) -> Result<Vec<u8>> {
        let mut field = Vec::new();
        let read = self.bytes.reader.by_ref().take(limits::RECORD_BYTES as u64).read_until(end, &mut field);
        match read.map_err(|error| self.failure(error))? {
            _ if field.pop() == Some(end) => Ok(field),
            limits::RECORD_BYTES => {
                Err(limits::too_many_bytes(&self.bytes.place, "a word", limits::RECORD_BYTES))
            }
            _ => Err(self.failure(ErrorKind::UnexpectedEof.into())),
        }
    }

    /// The next byte, which stays unread.
    pub(super) fn peek(&mut self) -> Result<Option<u8>> {
        let next = self.bytes.reader.fill_buf().map(|buffer| buffer.first().copied());
        next.map_err(|error| self.failure(error))
    }
}
