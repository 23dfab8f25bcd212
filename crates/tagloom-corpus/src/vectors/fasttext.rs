//! fastText's `.bin`, whose character n-grams give a vector to any word.

use std::io;

use serde::{Deserialize, Serialize};

use super::binary::Fields;
use super::{Table, check_width, key};
use crate::Result;
use crate::input::Bytes;

const MAGIC: i32 = 793_712_314;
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

    pub(super) fn is_sound(self) -> bool {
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
            let (mut hash, mut end) = (2_166_136_261_u32, start);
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

pub(super) fn starts(sample: &[u8]) -> bool {
    sample.starts_with(&MAGIC.to_le_bytes())
}

fn integers<const N: usize>(fields: &mut Fields) -> Result<[i32; N]> {
    let mut integers = [0; N];
    integers
        .iter_mut()
        .try_for_each(|integer| fields.array().map(|bytes| *integer = i32::from_le_bytes(bytes)))?;
    Ok(integers)
}

/// Whether a matrix is quantised, and if not its rows and columns.
fn matrix_shape(fields: &mut Fields) -> Result<Option<[u64; 2]>> {
    if fields.array()? != [0] {
        return Ok(None);
    }
    Ok(Some([fields.array()?, fields.array()?].map(u64::from_le_bytes)))
}

pub(super) fn read(bytes: Bytes, most: usize) -> Result<Table> {
    let (place, mut fields) = (bytes.place.clone(), Fields { bytes, part: "its header" });
    let damaged = |what: &str| {
        place.error(format!("the fastText model is damaged: {what}"), "download or copy it again")
    };
    let [_, version, width, _, _, _, _, _, _, model, buckets, shortest, longest, _] = integers(&mut fields)?;
    if !(11..=12).contains(&version) {
        let cause = format!("this fastText model has version {version}, and only 11 and 12 are known");
        return Err(place.error(cause, "use its .vec file"));
    }
    let _sampling = fields.array::<8>()?;
    let [entries, words, _labels] = integers(&mut fields)?;
    let (_tokens, pruned) = (fields.array::<8>()?, i64::from_le_bytes(fields.array()?));
    if [width, buckets, shortest, longest, words].iter().any(|&number| number < 0) || entries < words {
        return Err(damaged("its header has impossible numbers"));
    }
    // Version 11 stored n-gram lengths that its classifiers did not use.
    let longest = if version == 11 && model == SUPERVISED { 0 } else { longest };
    let ngrams = Ngrams { shortest: shortest as u32, longest: longest as u32, buckets: buckets as u32 };
    let mut table = Table {
        width: check_width(width as usize, &place)?,
        ngrams: Some(ngrams).filter(|_| longest > 0 && buckets > 0),
        ..Table::default()
    };
    if !table.ngrams.is_none_or(Ngrams::is_sound) {
        return Err(damaged(&format!("its n-grams are longer than the limit of {}", Ngrams::LONGEST)));
    }

    fields.part = "its list of words";
    let kept = most.min(words as usize);
    for entry in 0..entries as usize {
        let (word, _count_and_kind) = (fields.until(0)?, fields.array::<9>()?);
        table.keys.extend((entry < kept).then(|| key(&word)));
    }

    fields.part = "its vectors";
    let quantised = || place.error("this fastText model is quantised (.ftz)", "use its .bin or .vec file");
    let shape = if pruned < 0 { matrix_shape(&mut fields)? } else { None }.ok_or_else(quantised)?;
    let (words, buckets, row_bytes) = (words as u64, buckets as u64, 4 * width as u64);
    if shape != [words + buckets, width as u64] {
        return Err(damaged("its vectors do not fit its header"));
    }
    fields.copy(kept as u64 * row_bytes, &mut table.values)?;
    fields.copy((words - kept as u64) * row_bytes, &mut io::sink())?;
    match table.ngrams {
        Some(_) => fields.copy(buckets * row_bytes, &mut table.values)?,
        None => fields.copy(buckets * row_bytes, &mut io::sink())?,
    }

    // These are not needed, but a file that lacks them was cut off, and its owner will want to know.
    fields.part = "its output weights";
    if let Some([rows, columns]) = matrix_shape(&mut fields)? {
        fields.copy(rows.saturating_mul(columns).saturating_mul(4), &mut io::sink())?;
    }
    Ok(table)
}
