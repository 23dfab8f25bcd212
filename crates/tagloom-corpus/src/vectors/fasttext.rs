//! fastText's `.bin`, whose character n-grams give a vector to any word.

use std::io;

use serde::{Deserialize, Serialize};

use super::binary::BinaryReader;
use super::{RawVectors, check_width, key};
use crate::Result;
use crate::input::Bytes;

const MAGIC: i32 = 793_712_314;
/// The kind of model that fastText's classifiers have in their header.
const SUPERVISED: i32 = 3;

/// Which character n-grams of a word have rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ngrams {
    pub shortest: u32,
    pub longest: u32,
    /// The number of rows that their hashes share.
    pub buckets: u32,
}

impl Ngrams {
    /// Published vectors go up to 6. Time grows with this.
    const LONGEST: u32 = 64;

    pub(super) fn is_valid(self) -> bool {
        self.buckets > 0 && self.longest <= Self::LONGEST
    }

    /// Calls `visit` with the bucket of each n-gram of `<word>`.
    pub(super) fn visit(self, word: &str, mut visit: impl FnMut(usize)) {
        if word == "</s>" {
            return;
        }
        let marked = format!("<{word}>");
        for (start, _) in marked.char_indices() {
            // FNV-1a, but fastText extends the sign of each byte.
            let mut hash = 2_166_136_261_u32;
            let mut end = start;
            for (length, character) in (1..=self.longest).zip(marked[start..].chars()) {
                for &byte in &marked.as_bytes()[end..end + character.len_utf8()] {
                    hash = (hash ^ byte as i8 as u32).wrapping_mul(16_777_619);
                }
                end += character.len_utf8();
                let is_lone_mark = length == 1 && (start == 0 || end == marked.len());
                if length >= self.shortest && !is_lone_mark {
                    visit((hash % self.buckets) as usize);
                }
            }
        }
    }
}

pub(super) fn is_start_of_file(sample: &[u8]) -> bool {
    sample.starts_with(&MAGIC.to_le_bytes())
}

fn integers<const N: usize>(reader: &mut BinaryReader) -> Result<[i32; N]> {
    let mut integers = [0; N];
    for integer in &mut integers {
        *integer = i32::from_le_bytes(reader.array()?);
    }
    Ok(integers)
}

/// The rows and columns of the matrix that follows, or `None` if it is quantised.
fn matrix_shape(reader: &mut BinaryReader) -> Result<Option<[u64; 2]>> {
    if reader.array()? != [0] {
        return Ok(None);
    }
    Ok(Some([reader.array()?, reader.array()?].map(u64::from_le_bytes)))
}

/// Reads the header, the list of words and the input matrix, which has a row for each word and then one for each bucket
/// of n-grams.
pub(super) fn read(bytes: Bytes, max_words: usize) -> Result<RawVectors> {
    let place = bytes.place.clone();
    let mut reader = BinaryReader { bytes, part: "its header" };
    let damaged = |what: &str| {
        place.error(format!("the fastText model is damaged: {what}"), "download or copy it again")
    };
    let [_, version, width, _, _, _, _, _, _, model, buckets, shortest, longest, _] = integers(&mut reader)?;
    if !(11..=12).contains(&version) {
        let cause = format!("this fastText model has version {version}, and only 11 and 12 are known");
        return Err(place.error(cause, "use its .vec file"));
    }
    let _sampling = reader.array::<8>()?;
    let [entries, words, _labels] = integers(&mut reader)?;
    let _tokens = reader.array::<8>()?;
    let pruned = i64::from_le_bytes(reader.array()?);
    if [width, buckets, shortest, longest, words].iter().any(|&number| number < 0) || entries < words {
        return Err(damaged("its header has impossible numbers"));
    }
    // Version 11 stored n-gram lengths that its classifiers did not use.
    let longest = if version == 11 && model == SUPERVISED { 0 } else { longest };
    let ngrams = Ngrams { shortest: shortest as u32, longest: longest as u32, buckets: buckets as u32 };
    let mut raw = RawVectors {
        width: check_width(width as usize, &place)?,
        ngrams: Some(ngrams).filter(|_| longest > 0 && buckets > 0),
        ..RawVectors::default()
    };
    if !raw.ngrams.is_none_or(Ngrams::is_valid) {
        return Err(damaged(&format!("its n-grams are longer than the limit of {}", Ngrams::LONGEST)));
    }

    reader.part = "its list of words";
    let kept = max_words.min(words as usize);
    for entry in 0..entries as usize {
        let word = reader.until(0)?;
        let _count_and_kind = reader.array::<9>()?;
        raw.keys.extend((entry < kept).then(|| key(&word)));
    }

    reader.part = "its vectors";
    let quantised = || place.error("this fastText model is quantised (.ftz)", "use its .bin or .vec file");
    let shape = if pruned < 0 { matrix_shape(&mut reader)? } else { None }.ok_or_else(quantised)?;
    let words = words as u64;
    let buckets = buckets as u64;
    let row_bytes = 4 * width as u64;
    if shape != [words + buckets, width as u64] {
        return Err(damaged("its vectors do not fit its header"));
    }
    reader.copy(kept as u64 * row_bytes, &mut raw.values)?;
    reader.copy((words - kept as u64) * row_bytes, &mut io::sink())?;
    match raw.ngrams {
        Some(_) => reader.copy(buckets * row_bytes, &mut raw.values)?,
        None => reader.copy(buckets * row_bytes, &mut io::sink())?,
    }

    // These are not needed, but a file that lacks them was cut off, and its owner will want to know.
    reader.part = "its output weights";
    if let Some([rows, columns]) = matrix_shape(&mut reader)? {
        reader.copy(rows.saturating_mul(columns).saturating_mul(4), &mut io::sink())?;
    }
    Ok(raw)
}
