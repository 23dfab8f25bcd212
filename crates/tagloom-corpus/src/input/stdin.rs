//! Standard input that reports a pause in what arrives.
//!
//! A format is guessed from up to a mebibyte of text, but `tag` must answer a line before the next one is typed. Only
//! time tells a person, or a program that waits for its answer, from a program that prints a table line by line. To
//! guess from the first line that arrives would read such a table as prose on some runs and not on others.

use std::io::{self, BufRead, Cursor, ErrorKind, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use super::bytes::BUFFER_BYTES;

const PAUSE: Duration = Duration::from_millis(250);

/// Standard input whose reads fail with [`ErrorKind::Interrupted`] after a [`PAUSE`], and can then be tried again.
pub(super) struct TimedStdin {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl TimedStdin {
    /// The standard library has no read with a time limit, so a thread reads and passes the chunks on.
    pub(super) fn new() -> Self {
        let (sender, chunks) = sync_channel(4);
        std::thread::spawn(move || {
            let mut buffer = vec![0; BUFFER_BYTES];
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

impl Read for TimedStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.fill_buf()?.is_empty() {
            match self.chunks.recv_timeout(PAUSE) {
                Ok(chunk) => self.current = Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) => return Err(ErrorKind::Interrupted.into()),
                Err(RecvTimeoutError::Disconnected) => {}
            }
        }
        self.current.read(buffer)
    }
}
