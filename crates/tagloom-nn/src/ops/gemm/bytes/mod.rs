//! Matrix products in 8-bit integers, for weights that never change.
//!
//! A transformer's activations have a few dimensions that dwarf the rest, and rounding to 8 bits would wipe the rest out. Two
//! steps, neither of which changes the exact product, come before the rounding:
//!
//! 1. Each input's weights are divided by their root mean square, and its activations are multiplied by it. An outlying
//!    dimension has small weights, so it shrinks. Xiao et al. (2023) call this *smoothing*.
//! 2. Both sides are rotated by a Hadamard matrix, which spreads what outliers remain over many terms, as in Ashkboos et al.
//!    (2024).
//!
//! `quantise.rs` then rounds each *line*, which is a row of the left side or a column of the right, with one scale. The sums
//! are exact, so every instruction set gives the same bits.

#[cfg(target_arch = "aarch64")]
mod arm;
mod kernel;
mod quantise;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::mem::MaybeUninit;

use kernel::{Kernel, MAX_PANELS, Sums};
use multiversion::multiversion;
use quantise::{LIMIT, Quantiser, rotation_size};
use rayon::prelude::*;

use super::{Destination, MatrixView, TILE_ROWS, dequantise, prefetch};

/// The terms of a sum come in blocks of this many.
const BLOCK: usize = 128;
/// One instruction multiplies this many successive terms, a *quad*, for each of several columns.
const QUAD: usize = 4;
/// The columns of a panel.
const PANEL: usize = 16;
/// Rounding errors average out over the terms. With fewer than this they stay large, and little time is saved.
const MIN_TERMS: usize = 192;

/// One block of terms of a tile's rows. Each value has the kernel's offset added.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct LeftBlock([[u8; BLOCK]; TILE_ROWS]);

/// One block of terms of a panel's columns.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct RightBlock {
    quads: [[[i8; QUAD]; PANEL]; BLOCK / QUAD],
    /// What cancels an offset of [`LIMIT`] in the left side, modulo 2¹⁶: for each column, in the first two terms of all
    /// quads, and in the last two.
    half_starts: [[i16; 2]; PANEL],
}

/// A right-hand side, in panels of [`PANEL`] columns.
pub(super) struct PackedI8 {
    kernel: Kernel,
    /// What each input is multiplied by before the rotation. Zeros pad the inputs to whole blocks.
    gains: Vec<f32>,
    /// `[panels, blocks]`, padded to a multiple of [`MAX_PANELS`] panels.
    blocks: Vec<RightBlock>,
    /// For each column and its padding, what cancels the kernel's offset in the whole sum.
    starts: Vec<i32>,
    /// For each column.
    scales: Vec<f32>,
}

/// The root mean square of each term over all `columns`, with a sign that looks random. Without the signs, the rotation would
/// gather a mean that all terms share into one of them. Stored models depend on these signs.
#[multiversion(targets("x86_64+avx2"))]
fn gains(columns: MatrixView<'_>) -> Vec<f32> {
    let [count, terms] = columns.shape;
    let mut squares = vec![0.0; terms];
    for column in 0..count {
        squares.iter_mut().zip(columns.at(column, 0)).for_each(|(sum, weight)| *sum += weight * weight);
    }
    let is_negative = |term: u32| term.wrapping_mul(term).wrapping_mul(0x9e37_79b9) >> 31 == 1;
    let signed =
        |(term, sum): (u32, f32)| (sum / count as f32).sqrt() * if is_negative(term) { -1.0 } else { 1.0 };
    (0..).zip(squares).map(signed).collect()
}

impl PackedI8 {
    /// `None` unless `right` has contiguous columns of enough terms.
    pub(super) fn if_worthwhile(right: MatrixView) -> Option<Self> {
        (right.strides[0] == 1 && right.shape[0] >= MIN_TERMS).then(|| Self::new(Kernel::fastest(), right))
    }

    fn new(kernel: Kernel, right: MatrixView) -> Self {
        let (terms, width) = (right.shape[0].next_multiple_of(BLOCK), right.shape[1]);
        let columns = right.transposed();
        let gains = gains(columns);
        let inverses =
            Vec::from_iter(gains.iter().map(|gain| if gain.is_normal() { gain.recip() } else { 0.0 }));
        let padded_width = width.next_multiple_of(MAX_PANELS * PANEL);
        let empty = RightBlock { quads: [[[0; QUAD]; PANEL]; BLOCK / QUAD], half_starts: [[0; 2]; PANEL] };
        let mut blocks = vec![empty; padded_width / PANEL * (terms / BLOCK)];
        let (mut starts, mut scales) = (vec![0; padded_width], vec![0.0; width]);
        let panels = (blocks.par_chunks_mut(terms / BLOCK).zip(starts.par_chunks_mut(PANEL)))
            .zip(scales.par_chunks_mut(PANEL));
        panels.enumerate().for_each(|(panel, ((blocks, starts), scales))| {
            let mut quantiser = Quantiser::new(&inverses);
            for (column, (start, scale)) in starts.iter_mut().zip(scales).enumerate() {
                let line = quantiser.line(columns.at(panel * PANEL + column, 0), 0);
                // Each side's rotation lengthens it by the root of this size.
                *scale = line.scale / rotation_size(terms) as f32;
                for (block, bytes) in blocks.iter_mut().zip(line.blocks) {
                    *start -= i32::from(kernel.offset()) * block.set_column(column, bytes);
                }
            }
        });
        Self { kernel, gains, blocks, starts, scales }
    }

    /// The matrix as it is multiplied, row by row.
    pub(super) fn unpacked(&self) -> Vec<f32> {
        let (terms, width) = (self.gains.len(), self.scales.len());
        let depth = terms.div_ceil(BLOCK);
        let mut matrix = vec![0.0; terms * width];
        for (column, scale) in self.scales.iter().enumerate() {
            let blocks = &self.blocks[column / PANEL * depth..][..depth];
            let quads = blocks.iter().flat_map(|block| &block.quads).flat_map(|quads| quads[column % PANEL]);
            let mut line = Vec::from_iter(quads.map(f32::from));
            quantise::rotate(&mut line);
            for (term, (value, gain)) in line.iter().zip(&self.gains).enumerate() {
                matrix[term * width + column] = value * gain * scale;
            }
        }
        matrix
    }

    /// Writes every cell of `total`.
    pub(super) fn multiply(&self, total: Destination, left: MatrixView) {
        multiply(total, left.with_contiguous_rows(&mut Vec::new()), self);
    }
}

impl RightBlock {
    /// Returns the sum of the `bytes`, which are signed.
    #[inline(always)]
    fn set_column(&mut self, column: usize, bytes: &[u8; BLOCK]) -> i32 {
        let mut halves = [0_i16; 2];
        for (quads, quad) in self.quads.iter_mut().zip(bytes.as_chunks::<QUAD>().0) {
            let quad = quad.map(u8::cast_signed);
            quads[column] = quad;
            halves =
                [0, 1].map(|half| halves[half] + i16::from(quad[2 * half]) + i16::from(quad[2 * half + 1]));
        }
        self.half_starts[column] = halves.map(|sum| sum.wrapping_mul(-i16::from(LIMIT)));
        i32::from(halves[0] + halves[1])
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn multiply(mut total: Destination<'_>, left: MatrixView<'_>, right: &PackedI8) {
    let [height, terms] = left.shape;
    let (kernel, width, depth) = (right.kernel, right.scales.len(), terms.div_ceil(BLOCK));
    let mut tiles =
        vec![LeftBlock([[kernel.offset(); BLOCK]; TILE_ROWS]); height.div_ceil(TILE_ROWS) * depth];
    let mut quantiser = Quantiser::new(&right.gains);
    let mut row_scales = Vec::with_capacity(height);
    for row in 0..height {
        let line = quantiser.line(left.at(row, 0), kernel.offset());
        for (block, bytes) in tiles[row / TILE_ROWS * depth..].iter_mut().zip(line.blocks) {
            block.0[row % TILE_ROWS] = *bytes;
        }
        row_scales.push(line.scale);
    }

    let mut sums: Sums = [[[0; PANEL]; TILE_ROWS]; MAX_PANELS];
    let strip_width = kernel.panels() * PANEL;
    let lines_per_tile =
        (kernel.panels() * depth * size_of::<RightBlock>() / 64).div_ceil(height.div_ceil(TILE_ROWS).max(1));
    let strips =
        right.blocks.chunks_exact(kernel.panels() * depth).zip(right.starts.chunks_exact(strip_width));
    for (number, ((panels, starts), scales)) in strips.zip(right.scales.chunks(strip_width)).enumerate() {
        for (tile, (rows, row_scales)) in
            tiles.chunks_exact(depth).zip(row_scales.chunks(TILE_ROWS)).enumerate()
        {
            // The weights come from memory, so the tiles of these panels share the work of prefetching the next.
            let next = panels.as_ptr_range().end.cast::<[u8; 64]>();
            (tile * lines_per_tile..(tile + 1) * lines_per_tile)
                .for_each(|line| prefetch::<2, _>(next.wrapping_add(line)));
            kernel.multiply(rows, panels, starts, &mut sums);
            for (panel, (sums, scales)) in sums.iter().zip(scales.chunks(PANEL)).enumerate() {
                for (row, (sums, &row_scale)) in sums.iter().zip(row_scales).enumerate() {
                    let first = (tile * TILE_ROWS + row) * width + number * strip_width + panel * PANEL;
                    match &mut total {
                        Destination::Accumulate(cells) => {
                            dequantise(&mut cells[first..], sums, scales, row_scale, |old, new| old + new)
                        }
                        Destination::Uninit(cells) => {
                            dequantise(&mut cells[first..], sums, scales, row_scale, |_, new| {
                                MaybeUninit::new(new)
                            })
                        }
                    }
                }
            }
        }
    }
}
