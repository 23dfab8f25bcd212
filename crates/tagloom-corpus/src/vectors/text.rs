//! The text formats: a word and its values on each line. word2vec and fastText put `count width` first.

use super::{RawVectors, check_width, has_ordinary_size, key, truncated};
use crate::input::{Bytes, Stream};
use crate::{Error, Place, Result, quote};

/// Only these separate fields: words may hold any other white space, such as a no-break space.
const SEPARATORS: [char; 2] = [' ', '\t'];

/// The number of words and the width, if `line` is just those.
pub(super) fn header(line: &str) -> Option<(usize, usize)> {
    let mut fields = line.split_ascii_whitespace().map(|field| field.parse().ok());
    let header = (fields.next()??, fields.next()??);
    fields.next().is_none().then_some(header)
}

/// How many numbers follow the first field.
pub(super) fn numbers_at_end(line: &str) -> usize {
    let fields: Vec<&str> =
        line.trim_ascii_end().split(SEPARATORS).skip(1).filter(|field| !field.is_empty()).collect();
    fields.iter().rev().take_while(|field| field.parse::<f32>().is_ok()).count()
}

pub(super) fn read(bytes: Bytes, max_words: usize) -> Result<RawVectors> {
    // `--encoding` is that of the corpus, and not of vectors that someone else made.
    let as_utf8 = |error: Error| match error.fix.contains("--encoding") {
        true => {
            Error { fix: "name UTF-8 text, or the binary format of word2vec or fastText".into(), ..error }
        }
        false => error,
    };
    let mut stream = Stream::new(bytes, None).map_err(as_utf8)?;
    let mut raw = RawVectors::default();
    let mut announced = 0;
    let mut row = Vec::new();
    while raw.keys.len() < max_words
        && let Some(line) = stream.next_line().map_err(as_utf8)?
    {
        let place = stream.file().at(line.number);
        if line.text.trim_ascii().is_empty() {
            continue;
        }
        if raw.width == 0 {
            if let Some((count, width)) = header(&line.text) {
                (announced, raw.width) = (count, check_width(width, &place)?);
                continue;
            }
            let width = Some(numbers_at_end(&line.text)).filter(|&width| width > 0).ok_or_else(|| {
                place.error(format!("{} is not a word with its values", quote(&line.text)), ROW)
            })?;
            raw.width = check_width(width, &place)?;
        }
        raw.keys.push(key(split(&line.text, raw.width, &mut row, &place)?.as_bytes()));
        raw.values.extend(row.iter().rev().flat_map(|value| value.to_le_bytes()));
    }
    // There may be more: GloVe's header does not count its last row, `<unk>`.
    if raw.keys.len() < announced.min(max_words) {
        let what = format!("it has {} vectors, and its header announces {announced}", raw.keys.len());
        return Err(truncated(stream.file(), &what));
    }
    Ok(raw)
}

const ROW: &str = "each line needs a word and as many numbers as the others, with spaces between them";

/// Returns the word of `line`, and leaves its values in `row`, the last first. A word may hold spaces, so
/// the line is split from the right.
fn split<'a>(line: &'a str, width: usize, row: &mut Vec<f32>, place: &Place) -> Result<&'a str> {
    let miscounted = |found: usize| place.error(format!("{found} values found, {width} expected"), ROW);
    let mut rest = line;
    row.clear();
    while row.len() < width {
        let (before, field) =
            rest.trim_ascii_end().rsplit_once(SEPARATORS).ok_or_else(|| miscounted(row.len()))?;
        let value = field.parse().ok().filter(|&value| has_ordinary_size(value));
        row.push(
            value.ok_or_else(|| {
                place.error(format!("{} is not a number of ordinary size", quote(field)), ROW)
            })?,
        );
        rest = before;
    }
    let word = Some(rest.trim_matches(SEPARATORS)).filter(|word| !word.is_empty()).unwrap_or(rest);
    // `Route 66` is a word, but `route 0.25` is a word and a value too many.
    let is_value = |field: &str| field.contains('.') && field.parse::<f32>().is_ok();
    if word.rsplit_once(SEPARATORS).is_some_and(|(_, last)| is_value(last)) {
        return Err(miscounted(numbers_at_end(line)));
    }
    Ok(word)
}
