//! Reads the few numbers of Parquet's encodings that the `parquet` crate acts on but does not show.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;

/// Takes an unsigned LEB128 number from the front of `bytes`.
fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().position(|byte| byte & 0x80 == 0)? + 1;
    let digits = bytes.split_off(..length)?;
    Some(digits.iter().rev().fold(0u64, |sum, digit| sum.saturating_mul(128) | u64::from(digit & 0x7f)))
}

/// The decompressed size that a page header declares, given its first bytes. It is the field after the page's type.
pub(super) fn declared_page_size(mut header: &[u8]) -> Option<u64> {
    /// In Thrift's compact encoding, this byte announces the next field, as a zigzag `i32`.
    const NEXT_I32: u8 = 0x15;
    let mut field = || (header.split_off_first() == Some(&NEXT_I32)).then(|| take_varint(&mut header))?;
    let _page_type = field()?;
    Some(field()? / 2)
}

/// The counts that head the lists of lengths in a page of delta-encoded strings.
pub(super) fn delta_counts<'a>(
    page: &'a Page,
    column: &ColumnChunkMetaData,
) -> impl Iterator<Item = u64> + 'a {
    let lists = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => 0,
    };
    let mut rest = after_levels(page, column);
    (0..lists).map_while(move |_| {
        let mut bytes = rest?;
        let mut next = || take_varint(&mut bytes);
        let block = next()?;
        let miniblocks = next()?;
        let count = next()?;
        let _first = next()?;
        rest = after_blocks(bytes, block, miniblocks, count.saturating_sub(1));
        Some(count)
    })
}

/// The values of a data page, which follow its repetition and definition levels.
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
