//! Matrix products. Each value of one depends neither on the other rows nor on the threads.

#[cfg(target_arch = "x86_64")]
mod amx;
mod floats;
#[cfg(target_arch = "x86_64")]
mod integers;

use std::mem::MaybeUninit;
use std::ops::Range;

use floats::Floats;
use rayon::prelude::*;

/// A tile of the product stays in registers: this many rows, of up to four vectors.
const TILE_ROWS: usize = 6;
/// How many columns are transposed at a time. Every panel's width is a multiple of this.
const TRANSPOSED_COLUMNS: usize = 8;
/// The most rows of the left side that one thread takes at a time, so that they stay in the second cache. Half
/// as many are still whole tiles for every kernel.
pub(super) const BLOCK_ROWS: usize = 16 * TILE_ROWS;
/// Values in a cache line.
const LINE: usize = 16;

/// A matrix within a slice. One of its strides is 1.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

/// `values` as rows of `width`.
pub(super) fn rows(values: &[f32], width: usize) -> Matrix<'_> {
    columns(values, width, 0..width)
}

/// Some columns of rows of `width`.
pub(super) fn columns(values: &[f32], width: usize, columns: Range<usize>) -> Matrix<'_> {
    let shape = [values.len() / width, columns.len()];
    Matrix { values: values.get(columns.start..).unwrap_or_default(), shape, strides: [width, 1] }
}

impl<'a> Matrix<'a> {
    pub(super) fn transposed(self) -> Self {
        let Self { values, shape: [rows, columns], strides: [down, across] } = self;
        Self { values, shape: [columns, rows], strides: [across, down] }
    }

    /// The same matrix with contiguous rows, copied to `buffer` if need be.
    fn by_rows(self, buffer: &'a mut Vec<f32>) -> Self {
        if self.strides[1] == 1 {
            return self;
        }
        let ([rows, columns], width) = (self.shape, self.shape[1].next_multiple_of(TRANSPOSED_COLUMNS));
        buffer.resize(rows * width, 0.0);
        transpose(buffer, width, columns, |column| &self.at(0, column)[..rows]);
        Self { values: buffer, strides: [width, 1], ..self }
    }

    /// Its rows in blocks of about equal height, which the threads share evenly, and that height.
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

/// Fills the first `used` columns of `block`, whose rows have `width`.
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

/// The rows that a product is added to, or that it is the first to fill.
enum Total<'a> {
    Kept(&'a mut [f32]),
    Fresh(&'a mut [MaybeUninit<f32>]),
}

/// A right-hand side, laid out for products.
pub(super) struct Packed {
    shape: [usize; 2],
    kind: Kind,
}

enum Kind {
    Floats(Floats),
    #[cfg(target_arch = "x86_64")]
    Integers(integers::Integers),
}

impl Packed {
    /// A large one is multiplied in 16-bit integers where that is faster, unless `TAGLOOM_FP32` is set.
    pub(super) fn new(right: Matrix) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(packed) = integers::Integers::if_worthwhile(right) {
            return Self { shape: right.shape, kind: Kind::Integers(packed) };
        }
        Self { shape: right.shape, kind: Kind::Floats(Floats::new(right)) }
    }

    pub(super) fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The matrix as it is multiplied, row by row.
    pub(super) fn unpacked(&self) -> Vec<f32> {
        match &self.kind {
            Kind::Floats(own) => own.unpacked(),
            #[cfg(target_arch = "x86_64")]
            Kind::Integers(own) => own.unpacked(),
        }
    }

    fn multiply(&self, total: Total, left: Matrix) {
        assert_eq!(left.shape[1], self.shape[0]);
        match &self.kind {
            Kind::Floats(own) => own.multiply(total, left),
            #[cfg(target_arch = "x86_64")]
            Kind::Integers(own) => own.multiply(total, left),
        }
    }

    /// `total += left · self`
    pub(super) fn add_product(&self, total: &mut [f32], left: Matrix) {
        assert_eq!(total.len(), left.shape[0] * self.shape[1]);
        let (blocks, height) = left.blocks();
        let blocks = total.par_chunks_mut(height * self.shape[1].max(1)).zip(blocks);
        blocks.for_each(|(total, left)| self.multiply(Total::Kept(total), left));
    }

    /// Appends `left · self` to `output`, with `bias`, which may be empty, added to each row.
    #[expect(unsafe_code, reason = "clearing its place first would be another sweep through memory")]
    pub(super) fn append_product(&self, output: &mut Vec<f32>, left: Matrix, bias: &[f32]) {
        let (width, size) = (self.shape[1], left.shape[0] * self.shape[1]);
        if self.shape[0] == 0 {
            let start = output.len();
            output.resize(start + size, 0.0);
            return output[start..].chunks_exact_mut(width.max(1)).for_each(|row| add(row, bias));
        }
        output.reserve(size);
        let (blocks, height) = left.blocks();
        output.spare_capacity_mut()[..size].par_chunks_mut(height * width.max(1)).zip(blocks).for_each(
            |(total, left)| {
                self.multiply(Total::Fresh(total), left);
                // SAFETY: there is at least one term, so every cell has been written.
                unsafe { total.assume_init_mut() }.chunks_exact_mut(width).for_each(|row| add(row, bias));
            },
        );
        // SAFETY: each row of `left` was in a block.
        unsafe { output.set_len(output.len() + size) };
    }

    pub(super) fn product_plus(&self, left: Matrix, bias: &[f32]) -> Vec<f32> {
        let mut output = Vec::new();
        self.append_product(&mut output, left, bias);
        output
    }

    pub(super) fn product(&self, left: Matrix) -> Vec<f32> {
        self.product_plus(left, &[])
    }
}

/// `total += values`
#[inline(always)]
pub(crate) fn add(total: &mut [f32], values: &[f32]) {
    total.iter_mut().zip(values).for_each(|(total, value)| *total += value);
}
