//! Holds a Parquet file to the limit on decompressed data.
//!
//! The `parquet` crate has no such limit, and allocates whatever a file declares. Checking the footer is not enough: a
//! page declares its size and its number of values again, and one wrong number there makes a file of a kilobyte take
//! gigabytes.

use std::io::Read;

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, FileReader, Length};

use super::encoding::{declared_page_size, delta_counts};
use crate::{Place, limits};

fn require(holds: bool) -> Result<()> {
    holds.then_some(()).ok_or_else(|| ParquetError::General("a page declares more than it holds".into()))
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
        let mut header = Vec::new();
        self.0.get_read(start)?.take(16).read_to_end(&mut header)?;
        let size = declared_page_size(&header).unwrap_or(0);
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
