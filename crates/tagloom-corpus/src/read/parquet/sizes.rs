//! Checks the sizes that a Parquet file declares, which the `parquet` crate allocates unchecked.

use std::io::Read;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, FileReader, Length};

use crate::{Place, limits};

fn require(holds: bool) -> Result<()> {
    holds.then_some(()).ok_or_else(|| ParquetError::General("a page declares more than it holds".into()))
}

/// Takes an unsigned LEB128 number from the front of `bytes`.
fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().position(|byte| byte & 0x80 == 0)? + 1;
    let digits = bytes.split_off(..length)?;
    Some(digits.iter().rev().fold(0u64, |sum, digit| sum.saturating_mul(128) | u64::from(digit & 0x7f)))
}

/// A file whose page headers are looked at before the crate decompresses their pages.
pub(super) struct Checked<R>(pub(super) R);

impl<R: Length> Length for Checked<R> {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl<R: ChunkReader> ChunkReader for Checked<R> {
    type T = R::T;

    fn get_read(&self, start: u64) -> Result<R::T> {
        /// In Thrift's compact encoding, the next field, which is a zigzag `i32`.
        const NEXT_I32: u8 = 0x15;
        let mut head = Vec::new();
        self.0.get_read(start)?.take(16).read_to_end(&mut head)?;
        // A page header starts with the page's type and its decompressed size.
        let mut fields = head.as_slice();
        let mut field = || (fields.split_off_first() == Some(&NEXT_I32)).then(|| take_varint(&mut fields))?;
        let size = field().and_then(|_| field()).unwrap_or(0) / 2;
        require(size <= limits::most_inflated(self.len()))?;
        self.0.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        require(start.saturating_add(length as u64) <= self.len())?;
        self.0.get_bytes(start, length)
    }
}

/// Holds what the footer of a file of `size` bytes declares to the limits.
pub(super) fn check_footer(reader: &dyn FileReader, size: u64, place: &Place) -> crate::Result<()> {
    /// What a value takes in memory, at the least.
    const VALUE_BYTES: u64 = 8;
    let mut inflated: u64 = 0;
    for group in reader.metadata().row_groups() {
        for column in group.columns() {
            if column.num_values() / group.num_rows().max(1) > limits::RECORD_TOKENS as i64 {
                return Err(limits::too_long_record(place));
            }
            let values = column.num_values().unsigned_abs().saturating_mul(VALUE_BYTES);
            inflated = inflated.saturating_add(values.max(column.uncompressed_size().unsigned_abs()));
        }
    }
    if inflated > limits::most_inflated(size) { Err(limits::too_inflated(place)) } else { Ok(()) }
}

/// Holds each page to the number of values that the footer declares.
pub(super) fn check_pages(reader: &dyn FileReader) -> Result<()> {
    for group in 0..reader.num_row_groups() {
        let group = reader.get_row_group(group)?;
        for (index, column) in group.metadata().columns().iter().enumerate() {
            let mut values = 0;
            for page in group.get_column_page_reader(index)? {
                let page = page?;
                let count = u64::from(page.num_values());
                if page.is_dictionary_page() {
                    require(count <= page.buffer().len() as u64)?;
                } else {
                    values += count;
                    require(values <= column.num_values().unsigned_abs())?;
                    require(delta_counts(&page, column).all(|lengths| lengths <= count))?;
                }
            }
        }
    }
    Ok(())
}

/// The counts that head the lists of lengths in a page of delta-encoded strings.
fn delta_counts<'a>(page: &'a Page, column: &ColumnChunkMetaData) -> impl Iterator<Item = u64> + 'a {
    let lists = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => 0,
    };
    let mut rest = after_levels(page, column);
    (0..lists).map_while(move |_| {
        let mut bytes = rest?;
        let mut next = || take_varint(&mut bytes);
        let (block, miniblocks, count, _first) = (next()?, next()?, next()?, next()?);
        rest = after_blocks(bytes, block, miniblocks, count.saturating_sub(1));
        Some(count)
    })
}

fn after_levels<'a>(page: &'a Page, column: &ColumnChunkMetaData) -> Option<&'a [u8]> {
    if let Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } = page {
        return buf.get(*def_levels_byte_len as usize + *rep_levels_byte_len as usize..);
    }
    let deepest = [column.column_descr().max_rep_level(), column.column_descr().max_def_level()];
    deepest.into_iter().filter(|&level| level > 0).try_fold(&page.buffer()[..], |bytes, _| {
        let (length, rest) = bytes.split_first_chunk()?;
        rest.get(u32::from_le_bytes(*length) as usize..)
    })
}

/// Passes over the blocks of `deltas` values: each has a least delta, then its miniblocks' widths and bits.
fn after_blocks(mut bytes: &[u8], block: u64, miniblocks: u64, mut deltas: u64) -> Option<&[u8]> {
    let in_miniblock = block.checked_div(miniblocks)?;
    while deltas > 0 {
        take_varint(&mut bytes)?;
        for &width in bytes.split_off(..miniblocks as usize)? {
            if deltas > 0 {
                bytes = bytes.get((in_miniblock.checked_mul(width.into())? / 8) as usize..)?;
            }
            deltas = deltas.saturating_sub(in_miniblock);
        }
    }
    Some(bytes)
}
