//! From files and pipes to text.

mod bytes;
mod checksum;
mod stdin;
mod stream;

pub(crate) use bytes::Bytes;
pub use checksum::checksum;
pub(crate) use stream::{Line, Stream, split_lines, strip_bom};

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Place, ReadOptions, Result, limits};

/// Calls `visit` with each line of a text file that is not a corpus.
pub fn read_lines(
    path: &Path,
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
///
/// The file is UTF-8, unless a byte order mark says that it is UTF-16.
pub fn read_text(path: &Path) -> Result<String> {
    let place = Place::file(path.display());
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limits::DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| place.cannot_read(error))?;
    if bytes.len() > limits::DOCUMENT_BYTES {
        return Err(limits::too_many_bytes(&place, "the file", limits::DOCUMENT_BYTES));
    }
    let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors {
        let index = split_lines(&text).position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        let cause = format!("these bytes are not {} text", encoding.name());
        return Err(place.at(index.map_or(0, |index| index + 1)).error(cause, "save the file as UTF-8"));
    }
    Ok(split_lines(&text).flat_map(|line| [line, "\n"]).collect())
}
