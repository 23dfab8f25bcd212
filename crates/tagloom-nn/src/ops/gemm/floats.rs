//! Matrix products in single precision.
//!
//! Training packs every weight matrix twice a step, once transposed, and multiplies few rows by it at a time.
//! So packing must be cheap, and panels aligned: at these shapes rten-gemm is a sixth slower. Each value of a
//! product is summed in one fixed order, so it depends neither on the other rows nor on the threads.

use std::hint::black_box;
use std::mem::MaybeUninit;

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};

use super::{Destination, LINE, MatrixView, TILE_ROWS, transpose};

/// The rows of a panel that are used at a time.
const BLOCK_DEPTH: usize = 512;
/// How many of them are transposed at a time.
const TRANSPOSED_DEPTH: usize = 64;

/// The columns of a full tile. AVX2 has 16 registers, and the others 32.
#[inline(always)]
fn tile_columns(isa: impl Isa) -> usize {
    let lanes = isa.f32().len();
    lanes * if lanes == 8 { 2 } else { 4 }
}

/// Finds [`tile_columns`] for the instruction set that this processor will use.
struct TileColumns;

impl SimdOp for TileColumns {
    type Output = usize;

    fn eval<I: Isa>(self, isa: I) -> usize {
        tile_columns(isa)
    }
}

/// A right-hand side, cut into panels of a tile's columns. Each is contiguous, and starts on a cache line.
pub(super) struct PackedF32 {
    values: Vec<f32>,
    /// Where the first panel starts in `values`.
    start: usize,
    shape: [usize; 2],
    panel_width: usize,
}

impl PackedF32 {
    pub(super) fn new(right: MatrixView) -> Self {
        Self::in_panels_of(TileColumns.dispatch(), right)
    }

    fn in_panels_of(panel_width: usize, right: MatrixView) -> Self {
        let [depth, width] = right.shape;
        let mut values: Vec<f32> = Vec::with_capacity(depth * width.next_multiple_of(panel_width) + LINE);
        let start = values.as_ptr().align_offset(LINE * size_of::<f32>()) % LINE;
        values.resize(start, 0.0);
        for first in (0..width).step_by(panel_width) {
            let used = panel_width.min(width - first);
            if right.strides[1] == 1 {
                for row in 0..depth {
                    values.extend_from_slice(&right.at(row, first)[..used]);
                    values.resize(values.len() + panel_width - used, 0.0);
                }
                continue;
            }
            for top in (0..depth).step_by(TRANSPOSED_DEPTH) {
                let filled = values.len();
                let height = TRANSPOSED_DEPTH.min(depth - top);
                values.resize(filled + height * panel_width, 0.0);
                transpose(&mut values[filled..], panel_width, used, |column| {
                    &right.at(top, first + column)[..height]
                });
            }
        }
        Self { values, start, shape: right.shape, panel_width }
    }

    /// The matrix, row by row.
    pub(super) fn unpacked(&self) -> Vec<f32> {
        let [depth, width] = self.shape;
        let mut matrix = Vec::with_capacity(depth * width);
        for row in 0..depth {
            for first in (0..width).step_by(self.panel_width) {
                let cells = &self.values[self.start + first * depth + row * self.panel_width..];
                matrix.extend_from_slice(&cells[..self.panel_width.min(width - first)]);
            }
        }
        matrix
    }

    /// Writes every cell of `total`, if there is at least one term.
    pub(super) fn multiply(&self, total: Destination, left: MatrixView) {
        Product { total, left: left.with_contiguous_rows(&mut Vec::new()), right: self }.dispatch();
    }
}

/// One block of a product, in the widest instructions that the processor has.
struct Product<'a> {
    total: Destination<'a>,
    /// Its rows are contiguous.
    left: MatrixView<'a>,
    right: &'a PackedF32,
}

impl SimdOp for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let Self { total, left, right } = self;
        let [depth, width] = right.shape;
        let panel_width = tile_columns(isa);
        assert_eq!(panel_width, right.panel_width);
        let (total, is_uninit) = match total {
            Destination::Accumulate(cells) => (cells as *mut [f32], false),
            Destination::Uninit(cells) => (cells as *mut [MaybeUninit<f32>] as *mut [f32], true),
        };
        assert_eq!(total.len(), left.shape[0] * width);
        let mut panels = &right.values[right.start..];
        for first in (0..width).step_by(panel_width) {
            for top in (0..depth).step_by(BLOCK_DEPTH) {
                let (height, columns) = (BLOCK_DEPTH.min(depth - top), panel_width.min(width - first));
                let (panel, rest) = panels.split_at(height * panel_width);
                panels = rest;
                // The tiles of this panel share the work of prefetching the next.
                let stride = panel_width.div_ceil(left.shape[0].div_ceil(TILE_ROWS).max(1)).min(LINE);
                for row in (0..left.shape[0]).step_by(TILE_ROWS) {
                    let tile = Tile {
                        total: total.cast::<f32>().wrapping_add(row * width + first),
                        is_uninit: is_uninit && top == 0,
                        width,
                        columns,
                        left: MatrixView {
                            values: left.at(row, top),
                            shape: [TILE_ROWS.min(left.shape[0] - row), height],
                            ..left
                        },
                        panel,
                        prefetch: (rest.as_ptr().wrapping_add(row / TILE_ROWS * height * stride), stride),
                    };
                    match columns.div_ceil(isa.f32().len()) {
                        1 => tile.add::<I, 1>(isa),
                        2 => tile.add::<I, 2>(isa),
                        3 => tile.add::<I, 3>(isa),
                        _ => tile.add::<I, 4>(isa),
                    }
                }
            }
        }
    }
}

/// Up to [`TILE_ROWS`] rows of the left side times one panel.
struct Tile<'a> {
    /// The first of the tile's cells, which are `columns` in each of `left`'s rows, `width` apart. Nothing
    /// else refers to them, and they hold numbers unless the tile `is_uninit`.
    total: *mut f32,
    is_uninit: bool,
    width: usize,
    columns: usize,
    left: MatrixView<'a>,
    panel: &'a [f32],
    /// The tile's share of the next panel, to be fetched from the L3 cache: its start, and the step for each
    /// term.
    prefetch: (*const f32, usize),
}

impl Tile<'_> {
    /// Picks the kernel for the number of rows. `VECTORS` vectors cover the columns.
    #[inline(always)]
    fn add<I: Isa, const VECTORS: usize>(self, isa: I) {
        match self.left.shape[0] {
            1 => self.add_rows::<I, 1, VECTORS>(isa),
            2 => self.add_rows::<I, 2, VECTORS>(isa),
            3 => self.add_rows::<I, 3, VECTORS>(isa),
            4 => self.add_rows::<I, 4, VECTORS>(isa),
            5 => self.add_rows::<I, 5, VECTORS>(isa),
            _ => self.add_rows::<I, TILE_ROWS, VECTORS>(isa),
        }
    }

    #[inline(always)]
    #[expect(unsafe_code, reason = "a bounds check for each load would halve the speed")]
    #[expect(
        clippy::needless_range_loop,
        reason = "constant ranges unroll, which keeps the sums in registers"
    )]
    fn add_rows<I: Isa, const ROWS: usize, const VECTORS: usize>(self, isa: I) {
        let Self { total, is_uninit, width, columns, left, panel, prefetch } = self;
        let ops = isa.f32();
        let lanes = ops.len();
        let panel_width = tile_columns(isa);
        let row_stride = left.strides[0];
        let depth = left.shape[1];
        assert!((ROWS - 1) * row_stride + depth <= left.values.len());
        assert!(VECTORS * lanes <= panel_width && depth * panel_width <= panel.len());
        assert!(columns.div_ceil(lanes) == VECTORS && ROWS == left.shape[0]);
        // Hidden from the compiler, which would otherwise derive each row from the last in the inner loop.
        let rows: [*const f32; ROWS] =
            black_box(std::array::from_fn(|row| left.values.as_ptr().wrapping_add(row * row_stride)));
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                ops.prefetch(total.wrapping_add(row * width + vector * lanes));
            }
        }
        let mut sums = [[ops.zero(); VECTORS]; ROWS];
        for term in 0..depth {
            ops.prefetch(prefetch.0.wrapping_add(term * prefetch.1));
            let mut right_values = [ops.zero(); VECTORS];
            for vector in 0..VECTORS {
                // SAFETY: the second assertion puts the whole vector within `panel`.
                right_values[vector] =
                    unsafe { ops.load_ptr(panel.as_ptr().add(term * panel_width + vector * lanes)) };
            }
            for row in 0..ROWS {
                // SAFETY: the first assertion is of the largest such index.
                let value = ops.splat(unsafe { *rows[row].add(term) });
                for vector in 0..VECTORS {
                    sums[row][vector] = ops.mul_add(value, right_values[vector], sums[row][vector]);
                }
            }
        }
        let last = ops.first_n_mask(columns - (VECTORS - 1) * lanes);
        // SAFETY: by the third assertion and the mask, these are the tile's own cells, and uninitialised ones
        // are not read.
        unsafe {
            if !is_uninit {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        let cells = total.add(row * width + vector * lanes);
                        let old = if vector + 1 < VECTORS {
                            ops.load_ptr(cells)
                        } else {
                            ops.load_ptr_mask(cells, last)
                        };
                        sums[row][vector] = ops.add(old, sums[row][vector]);
                    }
                }
            }
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    let cells = total.add(row * width + vector * lanes);
                    let sum = sums[row][vector];
                    if vector + 1 < VECTORS {
                        ops.store_ptr(sum, cells)
                    } else {
                        ops.store_ptr_mask(sum, cells, last)
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rten_simd::isa;

    use super::*;
    use crate::ops::check::{assert_near, flat, random};
    use crate::ops::gemm::rows;

    fn assert_equals_plain_sums(isa: impl Isa) {
        let mut sizes = fastrand::Rng::with_seed(1);
        for case in 0..48 {
            let [height, depth, width] = [15, BLOCK_DEPTH + 99, 140].map(|most| sizes.usize(1..most));
            let [a, b, start] = [height * depth, depth * width, height * width]
                .map(|size| flat(&random([1, size], size as u64)));
            let left = if case % 2 == 0 { rows(&a, depth) } else { rows(&a, height).transposed() };
            let right = if case % 4 < 2 { rows(&b, width) } else { rows(&b, depth).transposed() };
            let plain = |cell: usize| {
                let terms =
                    (0..depth).map(|term| left.at(cell / width, term)[0] * right.at(term, cell % width)[0]);
                start[cell] + terms.sum::<f32>()
            };
            let mut total = start.clone();
            Product {
                total: Destination::Accumulate(&mut total),
                left: left.with_contiguous_rows(&mut Vec::new()),
                right: &PackedF32::in_panels_of(tile_columns(isa), right),
            }
            .eval(isa);
            assert_near(&total, &(0..total.len()).map(plain).collect::<Vec<_>>(), &format!("case {case}"));
        }
    }

    #[test]
    fn every_instruction_set_here_equals_plain_sums() {
        assert_equals_plain_sums(isa::GenericIsa::new());
        #[cfg(target_arch = "x86_64")]
        {
            if let Some(isa) = isa::Avx2Isa::new() {
                assert_equals_plain_sums(isa);
            }
            if let Some(isa) = isa::Avx512Isa::new() {
                assert_equals_plain_sums(isa);
            }
        }
        #[cfg(target_arch = "aarch64")]
        if let Some(isa) = isa::ArmNeonIsa::new() {
            assert_equals_plain_sums(isa);
        }
    }
}
