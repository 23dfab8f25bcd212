//! From files and pipes to text.

mod bytes;
mod checksum;
mod stream;

pub(crate) use bytes::Bytes;
pub use checksum::checksum;
pub(crate) use stream::{Line, Stream, split_lines};

use crate::{Place, ReadOptions, Result};

/// Calls `visit` with each line of a text file that is not a corpus.
pub fn read_lines(
    path: &std::path::Path,
    options: &ReadOptions,
    mut visit: impl FnMut(&str, Place) -> Result<()>,
) -> Result<()> {
    let mut stream = Stream::new(Bytes::open(path)?, options.encoding)?;
    while let Some(line) = stream.next_line()? {
        visit(&line.text, stream.file().at(line.number))?;
    }
    Ok(())
}

/// The whole of a small text file that is not a corpus, such as one of settings, with Unix line ends.
pub fn read_text(path: &std::path::Path) -> Result<String> {
    let text = Stream::new(Bytes::open(path)?, None)?.read_whole()?;
    Ok(split_lines(&text).flat_map(|line| [line, "\n"]).collect())
}
