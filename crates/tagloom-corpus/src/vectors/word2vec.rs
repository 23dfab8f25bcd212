//! word2vec's binary format: a line `count width`, then for each word the word, a space, its `f32` values and
//! perhaps a line end.

use super::binary::BinaryReader;
use super::{RawVectors, check_width, key, text};
use crate::Result;
use crate::input::Bytes;

fn header(line: &[u8]) -> Option<(usize, usize)> {
    text::header(str::from_utf8(line).ok()?)
}

/// The text format has the same header, so this looks at what follows it.
pub(super) fn is_start_of_file(sample: &[u8]) -> bool {
    let mut lines = sample.splitn(2, |&byte| byte == b'\n');
    let (Some((_, width)), Some(rows)) = (lines.next().and_then(header), lines.next()) else { return false };
    let first_line = String::from_utf8_lossy(rows.split(|&byte| byte == b'\n').next().unwrap_or_default());
    // Only the first vector's bytes count: later ones may be the odd words of a text file.
    let first_values = rows.iter().skip_while(|&&byte| byte != b' ').take(4 * width.min(1 << 16) + 1);
    let first_values: Vec<u8> = first_values.copied().collect();
    let is_binary = first_values.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
        || str::from_utf8(&first_values).is_err_and(|error| error.error_len().is_some());
    is_binary && text::numbers_at_end(&first_line) < width
}

pub(super) fn read(bytes: Bytes, max_words: usize) -> Result<RawVectors> {
    let mut reader =
        BinaryReader { bytes, part: "its vectors, before it has as many as its header announces" };
    let (count, width) = header(&reader.until(b'\n')?).unwrap_or_default();
    let mut raw = RawVectors { width: check_width(width, &reader.bytes.place)?, ..RawVectors::default() };
    for _ in 0..count.min(max_words) {
        let mut word = reader.until(b' ')?;
        word.retain(|&byte| byte != b'\n');
        // The word may be a lone space, which is then followed by another.
        if word.is_empty() && reader.peek()? == Some(b' ') {
            word.extend(reader.array::<1>()?);
        }
        raw.keys.push(key(&word));
        reader.copy(4 * width as u64, &mut raw.values)?;
    }
    while reader.peek()?.is_some_and(|byte| byte.is_ascii_whitespace()) {
        reader.array::<1>()?;
    }
    if count <= max_words && reader.peek()?.is_some() {
        return Err(reader.bytes.place.error(
            format!("there is more than the {count} vectors of {width} values that the header announces"),
            "download the file again; word2vec's binary format has 32-bit values",
        ));
    }
    Ok(raw)
}
