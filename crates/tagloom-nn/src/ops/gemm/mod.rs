//! Matrix products `left · right`. No value of a product depends on the other rows of `left`, or on the
//! threads.
//!
//! The right side is first *packed*: cut into *panels* of a few columns, each of which is contiguous in
//! memory. A kernel then multiplies a few rows of the left side by one panel, and keeps that *tile* of the
//! product in registers. The shared dimension is called the *depth*, or the number of *terms* in each sum.
//!
//! `floats.rs` multiplies in `f32`. On x86, `integers.rs` multiplies large matrices in 16-bit integers, with
//! the help of `amx.rs` where the processor has a matrix unit. `bytes/` multiplies frozen weights in 8-bit
//! integers.

#[cfg(target_arch = "x86_64")]
mod amx;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod bytes;
mod floats;
#[cfg(target_arch = "x86_64")]
mod integers;
#[cfg(test)]
pub(super) mod recording;

use std::mem::MaybeUninit;
use std::ops::Range;

use floats::PackedF32;
use rayon::prelude::*;

/// A tile of the product stays in registers: this many rows, of up to four vectors.
const TILE_ROWS: usize = 6;
/// How many columns are transposed at a time. Every panel's width is a multiple of this.
const TRANSPOSED_COLUMNS: usize = 8;
/// The most rows of the left side that one thread takes at a time, so that they stay in the L2 cache. Half as
/// many are still whole tiles for every kernel.
pub(super) const BLOCK_ROWS: usize = 16 * TILE_ROWS;
/// The 32-bit values in a cache line.
const LINE: usize = 16;

/// A matrix within a slice. One of its strides is 1.
#[derive(Clone, Copy)]
pub(super) struct MatrixView<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

/// `values` as rows of `width`.
pub(super) fn rows(values: &[f32], width: usize) -> MatrixView<'_> {
    columns(values, width, 0..width)
}

/// Some columns of rows of `width`.
pub(super) fn columns(values: &[f32], width: usize, columns: Range<usize>) -> MatrixView<'_> {
    let shape = [values.len() / width, columns.len()];
    MatrixView { values: values.get(columns.start..).unwrap_or_default(), shape, strides: [width, 1] }
}

impl<'a> MatrixView<'a> {
    pub(super) fn transposed(self) -> Self {
        let Self { values, shape: [rows, columns], strides: [row_stride, column_stride] } = self;
        Self { values, shape: [columns, rows], strides: [column_stride, row_stride] }
    }

    /// The same matrix with contiguous rows, copied to `buffer` if need be.
    fn with_contiguous_rows(self, buffer: &'a mut Vec<f32>) -> Self {
        if self.strides[1] == 1 {
            return self;
        }
        let [rows, columns] = self.shape;
        let width = columns.next_multiple_of(TRANSPOSED_COLUMNS);
        buffer.resize(rows * width, 0.0);
        transpose(buffer, width, columns, |column| &self.at(0, column)[..rows]);
        Self { values: buffer, strides: [width, 1], ..self }
    }

    /// Cuts the rows into blocks of about equal height, which the threads can share evenly. Also returns that
    /// height.
    fn blocks(self) -> (impl IndexedParallelIterator<Item = Self>, usize) {
        let [rows, columns] = self.shape;
        let count = rows.div_ceil(BLOCK_ROWS).next_multiple_of(rayon::current_num_threads());
        let height = rows.div_ceil(count.max(1)).next_multiple_of(BLOCK_ROWS / 2).max(BLOCK_ROWS / 2);
        let block =
            move |top| Self { values: self.at(top, 0), shape: [height.min(rows - top), columns], ..self };
        ((0..rows).into_par_iter().step_by(height).map(block), height)
    }

    /// The values from a cell on.
    #[inline(always)]
    fn at(self, row: usize, column: usize) -> &'a [f32] {
        &self.values[row * self.strides[0] + column * self.strides[1]..]
    }
}

/// Fills the first `used` columns of `block`, whose rows have `width`, each from the slice that `column`
/// gives for it.
fn transpose<'a, T: Copy + 'a>(
    block: &mut [T],
    width: usize,
    used: usize,
    column: impl Fn(usize) -> &'a [T],
) {
    for first in (0..used).step_by(TRANSPOSED_COLUMNS) {
        let columns: [&[T]; TRANSPOSED_COLUMNS] =
            std::array::from_fn(|offset| column((first + offset).min(used - 1)));
        for (row, cells) in block.chunks_exact_mut(width).enumerate() {
            cells[first..][..TRANSPOSED_COLUMNS].copy_from_slice(&columns.map(|column| column[row]));
        }
    }
}

/// Where a product goes.
enum Destination<'a> {
    /// It is added to these rows.
    Accumulate(&'a mut [f32]),
    /// It is the first to be written to these rows.
    Uninit(&'a mut [MaybeUninit<f32>]),
}

/// Turns one row of a tile into floats, and stores `join(old value, new value)` in the first of `cells`.
#[inline(always)]
fn dequantise<T: Copy>(
    cells: &mut [T],
    sums: &[i32],
    scales: &[f32],
    row_scale: f32,
    join: impl Fn(T, f32) -> T,
) {
    let cells = &mut cells[..scales.len()];
    if !scales.len().is_multiple_of(LINE) {
        let products = sums.iter().zip(scales).map(|(&sum, scale)| sum as f32 * scale * row_scale);
        return cells.iter_mut().zip(products).for_each(|(cell, new)| *cell = join(*cell, new));
    }
    for (cells, (sums, scales)) in cells
        .as_chunks_mut::<LINE>()
        .0
        .iter_mut()
        .zip(sums.as_chunks::<LINE>().0.iter().zip(scales.as_chunks::<LINE>().0))
    {
        let (old, scales) = (*cells, *scales);
        *cells = std::array::from_fn(|lane| join(old[lane], sums[lane] as f32 * scales[lane] * row_scale));
    }
}

/// Starts fetching `address` into the cache of this `LEVEL`, 1 or 2. ARM processors are left to find that out.
#[inline(always)]
#[allow(
    unsafe_code,
    unused_unsafe,
    unused_variables,
    reason = "the next rows and panels lie far from the last"
)]
fn prefetch<const LEVEL: u8, T>(address: *const T) {
    // SAFETY: a prefetch reads nothing, whatever the address, and every x86-64 processor has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match LEVEL {
            1 => _mm_prefetch::<_MM_HINT_T0>(address.cast()),
            _ => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
        }
    }
}

/// Whether the user has asked for all products in single precision.
pub(crate) fn is_fp32_forced() -> bool {
    std::env::var_os("TAGLOOM_FP32").is_some_and(|value| !value.is_empty() && value != "0")
}

/// A right-hand side `[depth, width]`, laid out for products.
pub(super) struct PackedMatrix {
    shape: [usize; 2],
    precision: Precision,
}

enum Precision {
    F32(PackedF32),
    #[cfg(target_arch = "x86_64")]
    I16(integers::PackedI16),
    I8(bytes::PackedI8),
}

impl PackedMatrix {
    /// Packs `right`. A large matrix is quantised to 16-bit integers where that is faster, unless
    /// `TAGLOOM_FP32` is set.
    pub(super) fn new(right: MatrixView) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(packed) = integers::PackedI16::if_worthwhile(right) {
            return Self { shape: right.shape, precision: Precision::I16(packed) };
        }
        Self { shape: right.shape, precision: Precision::F32(PackedF32::new(right)) }
    }

    /// As [`Self::new`], but in 8-bit integers if `right` is of a shape that gains from them.
    pub(super) fn in_bytes(right: MatrixView) -> Self {
        match bytes::PackedI8::if_worthwhile(right) {
            Some(packed) => Self { shape: right.shape, precision: Precision::I8(packed) },
            None => Self::new(right),
        }
    }

    pub(super) fn is_in_bytes(&self) -> bool {
        matches!(self.precision, Precision::I8(_))
    }

    pub(super) fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The matrix as it is multiplied, and so after any rounding, row by row.
    pub(super) fn unpacked(&self) -> Vec<f32> {
        match &self.precision {
            Precision::F32(packed) => packed.unpacked(),
            Precision::I8(packed) => packed.unpacked(),
            #[cfg(target_arch = "x86_64")]
            Precision::I16(packed) => packed.unpacked(),
        }
    }

    /// The product for one block of rows, on this thread.
    fn multiply(&self, total: Destination, left: MatrixView) {
        assert_eq!(left.shape[1], self.shape[0]);
        match &self.precision {
            Precision::F32(packed) => packed.multiply(total, left),
            Precision::I8(packed) => packed.multiply(total, left),
            #[cfg(target_arch = "x86_64")]
            Precision::I16(packed) => {
                #[cfg(test)]
                recording::note_integer_product(self.shape);
                packed.multiply(total, left)
            }
        }
    }

    /// `total += left · self`
    pub(super) fn add_product(&self, total: &mut [f32], left: MatrixView) {
        assert_eq!(total.len(), left.shape[0] * self.shape[1]);
        let (blocks, height) = left.blocks();
        let blocks = total.par_chunks_mut(height * self.shape[1].max(1)).zip(blocks);
        blocks.for_each(|(total, left)| self.multiply(Destination::Accumulate(total), left));
    }

    /// Appends `left · self` to `output`, with `bias`, which may be empty, added to each row.
    #[expect(unsafe_code, reason = "clearing its place first would be another sweep through memory")]
    pub(super) fn append_product(&self, output: &mut Vec<f32>, left: MatrixView, bias: &[f32]) {
        let width = self.shape[1];
        let size = left.shape[0] * width;
        if self.shape[0] == 0 {
            let start = output.len();
            output.resize(start + size, 0.0);
            output[start..].chunks_exact_mut(width.max(1)).for_each(|row| add(row, bias));
            return;
        }
        output.reserve(size);
        let (blocks, height) = left.blocks();
        output.spare_capacity_mut()[..size].par_chunks_mut(height * width.max(1)).zip(blocks).for_each(
            |(total, left)| {
                self.multiply(Destination::Uninit(total), left);
                // SAFETY: there is at least one term, so every cell has been written.
                unsafe { total.assume_init_mut() }.chunks_exact_mut(width).for_each(|row| add(row, bias));
            },
        );
        // SAFETY: each row of `left` was in a block.
        unsafe { output.set_len(output.len() + size) };
    }

    /// `total += left · self`, as one block on this thread.
    pub(super) fn add_block_product(&self, total: &mut [f32], left: MatrixView) {
        self.multiply(Destination::Accumulate(total), left);
    }

    /// Replaces `output` with `left · self`, as one block on this thread. There must be at least one term.
    #[expect(unsafe_code, reason = "clearing its place first would be another sweep through memory")]
    pub(super) fn block_product(&self, output: &mut Vec<f32>, left: MatrixView) {
        assert!(self.shape[0] > 0);
        let size = left.shape[0] * self.shape[1];
        output.clear();
        output.reserve(size);
        self.multiply(Destination::Uninit(&mut output.spare_capacity_mut()[..size]), left);
        // SAFETY: there is at least one term, so every cell has been written.
        unsafe { output.set_len(size) };
    }

    /// `left · self + bias`
    pub(super) fn product_with_bias(&self, left: MatrixView, bias: &[f32]) -> Vec<f32> {
        let mut output = Vec::new();
        self.append_product(&mut output, left, bias);
        output
    }

    /// `left · self`
    pub(super) fn product(&self, left: MatrixView) -> Vec<f32> {
        self.product_with_bias(left, &[])
    }
}

/// `total += values`
#[inline(always)]
pub(crate) fn add(total: &mut [f32], values: &[f32]) {
    total.iter_mut().zip(values).for_each(|(total, value)| *total += value);
}
