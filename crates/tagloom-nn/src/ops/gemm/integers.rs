//! Matrix products in 16-bit integers, of which x86 multiplies twice as many at a time as it does floats.
//!
//! Each *line*, which is a row of the left side or a column of the right, is quantised: scaled to a Euclidean
//! length just under 32,767, and rounded. By the Cauchy-Schwarz inequality no product of two lines then
//! overflows 32 bits.
//!
//! ```text
//! scale(x) = ‖x‖ / 32,760
//! x · y    ≈ (round(x / scale(x)) · round(y / scale(y))) · scale(y) · scale(x)
//! ```
//!
//! A value of the product has a typical error of 1.3e-5 times the two lengths, which is about that of half
//! precision. The sums are exact, so every instruction set agrees.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;
use std::sync::LazyLock;

use multiversion::multiversion;
use rayon::prelude::*;
use rten_simd::SimdOp;
use rten_vecmath::SumSquare;

use super::amx::{self, Amx, Bands};
use super::avx2::add_pair_products;
use super::{Destination, LINE, MatrixView, TILE_ROWS, dequantise, is_fp32_forced, prefetch, transpose};

/// Quantising a smaller matrix takes longer than it saves.
const MIN_CELLS: usize = 1 << 15;
/// With fewer terms too much time goes to scaling, and with more too much precision is lost.
const TERMS: std::ops::RangeInclusive<usize> = 64..=1 << 16;
/// A shorter line counts as this long, since its squares would be subnormal.
const MIN_LENGTH: f32 = 1e-15;
/// The columns of the widest panel of any kernel.
const WIDEST_PANEL: usize = 64;

/// Two successive terms of a sum.
pub(super) type Pair = [i16; 2];
/// The integer sums of one tile.
type TileSums = [[i32; WIDEST_PANEL]; TILE_ROWS];

/// An instruction set for the sums. Only [`Kernel::available`] makes one, so a value proves that the
/// processor has it.
#[derive(Debug, Clone, Copy)]
enum Kernel {
    Avx2,
    Avx512,
    Vnni,
    Amx(Amx),
    /// The plain twin, with panels of this width.
    #[cfg(test)]
    Plain(usize),
}

impl Kernel {
    /// The kernels that this processor can run. The fastest is last.
    fn available() -> impl Iterator<Item = Self> {
        let has_avx512 = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw");
        let all = [
            is_x86_feature_detected!("avx2").then_some(Self::Avx2),
            has_avx512.then_some(Self::Avx512),
            (has_avx512 && is_x86_feature_detected!("avx512vnni")).then_some(Self::Vnni),
            Amx::request().map(Self::Amx),
        ];
        all.into_iter().flatten()
    }

    fn panel_width(self) -> usize {
        match self {
            Self::Avx2 => 16,
            Self::Avx512 | Self::Vnni => WIDEST_PANEL,
            Self::Amx(_) => amx::SIDE,
            #[cfg(test)]
            Self::Plain(width) => width,
        }
    }

    /// The rows of a panel, with their padding.
    fn panel_pairs(self, terms: usize) -> usize {
        terms.div_ceil(2).next_multiple_of(if let Self::Amx(_) = self { amx::STEP } else { 1 })
    }

    /// Turns a panel of pairs into what this kernel reads, or back.
    #[inline(always)]
    fn rearrange(self, panel: &mut [Pair]) {
        if let Self::Amx(_) = self {
            amx::split_bytes(panel);
        }
    }

    /// Sets the first `ROWS` of `tile` to the product of the rows of `left` and a `panel`. `strides` are
    /// those of a row and of a pair.
    #[inline(always)]
    #[expect(unsafe_code, reason = "to call a kernel for the processor")]
    fn multiply<const ROWS: usize>(
        self,
        left: &[Pair],
        strides: [usize; 2],
        panel: &[Pair],
        tile: &mut TileSums,
    ) {
        let pairs = panel.len() / self.panel_width();
        assert!(pairs > 0 && (ROWS - 1) * strides[0] + (pairs - 1) * strides[1] < left.len());
        // SAFETY: the processor has the features, and the assertion is of the last pair that is read.
        unsafe {
            match self {
                Self::Avx2 if ROWS == TILE_ROWS => avx2_whole(left, strides, panel, tile),
                Self::Avx2 => avx2::<ROWS>(left, strides, panel, tile),
                Self::Avx512 => avx512::<ROWS>(left, strides, panel, tile),
                Self::Vnni => vnni::<ROWS>(left, strides, panel, tile),
                Self::Amx(_) => unreachable!("it multiplies bands"),
                #[cfg(test)]
                Self::Plain(width) => tests::plain(&mut tile[..ROWS], left, strides, panel, width),
            }
        }
    }
}

/// Sets the first `ROWS` of a tile to the product of a panel and the rows of `left`.
macro_rules! kernel {
    ($name:ident, $features:literal, [$vectors:literal x $lanes:literal], $splat:ident, $load:ident, $store:ident, $add_products:expr) => {
        /// # Safety
        /// `left` must have a pair for each row and each row of `panel`, at these strides.
        #[target_feature(enable = $features)]
        #[expect(unsafe_code, reason = "a bounds check for each load would halve the speed")]
        #[allow(
            clippy::needless_range_loop,
            reason = "constant ranges unroll, which keeps the sums in registers"
        )]
        unsafe fn $name<const ROWS: usize>(
            left: &[Pair],
            [row_stride, pair_stride]: [usize; 2],
            panel: &[Pair],
            tile: &mut TileSums,
        ) {
            // Hidden from the compiler, which would otherwise derive each row from the last in the inner
            // loop.
            let rows: [*const Pair; ROWS] =
                std::hint::black_box(std::array::from_fn(|row| left.as_ptr().wrapping_add(row * row_stride)));
            let mut sums = [[$splat(0); $vectors]; ROWS];
            for (term, cells) in panel.as_chunks::<{ $vectors * $lanes }>().0.iter().enumerate() {
                let mut right_pairs = [$splat(0); $vectors];
                for vector in 0..$vectors {
                    // SAFETY: the vector lies within `cells`.
                    right_pairs[vector] = unsafe { $load(cells.as_ptr().add(vector * $lanes).cast()) };
                }
                for row in 0..ROWS {
                    // SAFETY: the caller's.
                    let pair =
                        $splat(unsafe { rows[row].add(term * pair_stride).cast::<i32>().read_unaligned() });
                    for vector in 0..$vectors {
                        sums[row][vector] = $add_products(sums[row][vector], pair, right_pairs[vector]);
                    }
                }
            }
            for row in 0..ROWS {
                for vector in 0..$vectors {
                    // SAFETY: the slice is as long as a vector.
                    unsafe {
                        $store(tile[row][vector * $lanes..][..$lanes].as_mut_ptr().cast(), sums[row][vector])
                    };
                }
            }
        }
    };
}

kernel!(avx2, "avx2", [2 x 8], _mm256_set1_epi32, _mm256_loadu_si256, _mm256_storeu_si256,
    |sum, a, b| _mm256_add_epi32(sum, _mm256_madd_epi16(a, b)));
kernel!(avx512, "avx512f,avx512bw", [4 x 16], _mm512_set1_epi32, _mm512_loadu_epi32, _mm512_storeu_epi32,
    |sum, a, b| _mm512_add_epi32(sum, _mm512_madd_epi16(a, b)));
kernel!(vnni, "avx512f,avx512bw,avx512vnni", [4 x 16], _mm512_set1_epi32, _mm512_loadu_epi32, _mm512_storeu_epi32,
    _mm512_dpwssd_epi32);

/// As [`avx2`], which is slower, for all of a tile's rows.
///
/// # Safety
/// As for that.
#[target_feature(enable = "avx2")]
#[expect(unsafe_code, reason = "to run the loop in assembly, and store its vectors")]
unsafe fn avx2_whole(
    left: &[Pair],
    [row_stride, pair_stride]: [usize; 2],
    panel: &[Pair],
    tile: &mut TileSums,
) {
    let rows = std::array::from_fn(|row| left.as_ptr().wrapping_add(row * row_stride).cast());
    let zeros = [[_mm256_setzero_si256(); 2]; TILE_ROWS];
    // SAFETY: the caller's.
    let sums =
        unsafe { add_pair_products(zeros, rows, pair_stride * size_of::<Pair>(), panel.as_chunks().0) };
    for (cells, sums) in tile.iter_mut().zip(sums) {
        // SAFETY: a row of the tile is longer than two vectors.
        unsafe { cells.as_mut_ptr().cast::<[__m256i; 2]>().write_unaligned(sums) };
    }
}

/// What an integer step stands for, in a line with this sum of squares. It is not finite unless the line is.
#[inline(always)]
fn line_scale(squares: f32) -> f32 {
    let length = squares.sqrt();
    (if length < MIN_LENGTH { MIN_LENGTH } else { length }) / 32_760.0
}

#[inline(always)]
fn round(value: f32) -> i16 {
    // Adding 1.5 · 2²³ rounds to an integer and leaves it in the low bits.
    (value + 12_582_912.0).to_bits() as i16
}

/// Quantises the rows of `lines` into `cells`, and writes each row's scale to `scales`, which must be zero.
///
/// `cells` becomes `[rows, pairs]` if the rows are contiguous, and otherwise `[pairs, stride]`, so that both
/// sides are read in order. Returns the strides of a row and of a pair.
#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn quantise(lines: MatrixView<'_>, stride: usize, cells: &mut [Pair], scales: &mut [f32]) -> [usize; 2] {
    let [count, terms] = lines.shape;
    if lines.strides[1] == 1 {
        for (line, cells) in cells.chunks_exact_mut(terms.div_ceil(2)).take(count).enumerate() {
            let values = &lines.at(line, 0)[..terms];
            scales[line] = line_scale(SumSquare::new(values).dispatch());
            let inverse = scales[line].recip();
            cells
                .as_flattened_mut()
                .iter_mut()
                .zip(values)
                .for_each(|(cell, value)| *cell = round(value * inverse));
        }
        return [terms.div_ceil(2), 1];
    }
    let scales = &mut scales[..count];
    // The second half of the last pair, if the number of terms is odd.
    let zeros = vec![0.0; count];
    for term in 0..terms {
        scales.iter_mut().zip(lines.at(0, term)).for_each(|(squares, value)| *squares += value * value);
    }
    scales.iter_mut().for_each(|squares| *squares = line_scale(*squares));
    let inverses = Vec::from_iter(scales.iter().map(|scale| scale.recip()));
    for (term, cells) in (0..terms).step_by(2).zip(cells.chunks_exact_mut(stride)) {
        let pairs =
            lines.at(0, term).iter().zip(if term + 1 < terms { lines.at(0, term + 1) } else { &zeros });
        for ((cell, inverse), (first, second)) in cells.iter_mut().zip(&inverses).zip(pairs) {
            *cell = [round(first * inverse), round(second * inverse)];
        }
    }
    [1, stride]
}

/// A right-hand side, cut into panels of a tile's columns. Each is `[pairs, columns]`, and starts on a cache
/// line.
pub(super) struct PackedI16 {
    kernel: Kernel,
    cells: Vec<Pair>,
    /// Where the first panel starts in `cells`.
    start: usize,
    /// For each column.
    scales: Vec<f32>,
    terms: usize,
}

impl PackedI16 {
    /// `None` if `right` is too small or too deep to gain from integers, or if no kernel may be used.
    pub(super) fn if_worthwhile(right: MatrixView) -> Option<Self> {
        static KERNEL: LazyLock<Option<Kernel>> =
            LazyLock::new(|| Kernel::available().last().filter(|_| !is_fp32_forced()));
        let [terms, width] = right.shape;
        KERNEL
            .filter(|_| TERMS.contains(&terms) && terms * width >= MIN_CELLS)
            .map(|kernel| Self::new(kernel, right))
    }

    fn new(kernel: Kernel, right: MatrixView) -> Self {
        let [terms, width] = right.shape;
        let panel_width = kernel.panel_width();
        let columns = right.transposed();
        let pairs = terms.div_ceil(2);
        let mut scales = vec![0.0; width];
        let depth = kernel.panel_pairs(terms);
        let mut cells = vec![[0; 2]; depth * width.next_multiple_of(panel_width) + LINE];
        let start = cells.as_ptr().align_offset(LINE * size_of::<Pair>()) % LINE;
        // Several panels are quantised together, so that the right side is read in long runs.
        let groups = cells[start..]
            .par_chunks_mut(depth * 2 * WIDEST_PANEL)
            .zip(scales.par_chunks_mut(2 * WIDEST_PANEL));
        groups.enumerate().for_each_init(Vec::new, |quantised, (group, (cells, scales))| {
            let lines = MatrixView {
                values: columns.at(group * 2 * WIDEST_PANEL, 0),
                shape: [scales.len(), terms],
                ..columns
            };
            let stride = scales.len().next_multiple_of(panel_width);
            quantised.resize(pairs * stride, [0; 2]);
            let [column_stride, _] = quantise(lines, stride, quantised, scales);
            for (first, panel) in
                (0..scales.len()).step_by(panel_width).zip(cells.chunks_exact_mut(depth * panel_width))
            {
                if column_stride == 1 {
                    // Already `[pairs, columns]`, so the rows are copied, in pieces whose fixed size the
                    // compiler can see.
                    let rows = panel
                        .as_chunks_mut::<16>()
                        .0
                        .chunks_exact_mut(panel_width / 16)
                        .zip(quantised.chunks_exact(stride));
                    rows.for_each(|(row, source)| {
                        row.iter_mut().zip(source[first..].as_chunks().0).for_each(|(to, from)| *to = *from)
                    });
                } else {
                    let used = panel_width.min(scales.len() - first);
                    transpose(&mut panel[..pairs * panel_width], panel_width, used, |column| {
                        &quantised[(first + column) * pairs..][..pairs]
                    });
                }
                kernel.rearrange(panel);
            }
        });
        Self { kernel, cells, start, scales, terms }
    }

    /// Each panel, with the scales of its columns.
    fn panels(&self) -> impl Iterator<Item = (&[Pair], &[f32])> {
        let width = self.kernel.panel_width();
        self.cells[self.start..]
            .chunks_exact(self.kernel.panel_pairs(self.terms) * width)
            .zip(self.scales.chunks(width))
    }

    pub(super) fn unpacked(&self) -> Vec<f32> {
        let mut matrix = vec![0.0; self.terms * self.scales.len()];
        let width = self.kernel.panel_width();
        for (number, (panel, scales)) in self.panels().enumerate() {
            let mut panel = panel.to_vec();
            self.kernel.rearrange(&mut panel);
            for (term, row) in matrix.chunks_exact_mut(self.scales.len()).enumerate() {
                let cells = panel[term / 2 * width..].iter().zip(scales).zip(&mut row[number * width..]);
                cells.for_each(|((pair, scale), cell)| *cell = f32::from(pair[term % 2]) * scale);
            }
        }
        matrix
    }

    /// Writes every cell of `total`.
    pub(super) fn multiply(&self, total: Destination, left: MatrixView) {
        multiply(total, left, self);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn multiply(mut total: Destination<'_>, left: MatrixView<'_>, right: &PackedI16) {
    let [height, terms] = left.shape;
    let width = right.scales.len();
    let kernel = right.kernel;
    let mut cells = vec![[0; 2]; height * terms.div_ceil(2)];
    let mut row_scales = vec![0.0; height];
    let strides = quantise(left, height, &mut cells, &mut row_scales);
    let mut tile = [[0; WIDEST_PANEL]; TILE_ROWS];
    // A band is the rows that the kernel multiplies by a panel in one go.
    let (mut bands, band_height) = match kernel {
        Kernel::Amx(amx) => (Some(Bands::new(amx, &cells, strides, [height, terms.div_ceil(2)])), amx::SIDE),
        _ => (None, TILE_ROWS),
    };
    let (address, size) = match &total {
        Destination::Accumulate(cells) => (cells.as_ptr(), cells.len()),
        Destination::Uninit(cells) => (cells.as_ptr().cast(), cells.len()),
    };
    assert_eq!(size, height * width);
    for (number, (panel, scales)) in right.panels().enumerate() {
        let first = number * kernel.panel_width();
        for (band, row_scales) in row_scales.chunks(band_height).enumerate() {
            let top = band * band_height;
            let sums = if let Some(bands) = &mut bands {
                // Prefetch where the next panel's product goes, but not into L1, where it would displace this
                // panel.
                let next = address.wrapping_add(top * width + first + 2 * LINE - 1);
                (0..row_scales.len()).for_each(|row| prefetch::<2, _>(next.wrapping_add(row * width)));
                bands.multiply(band, panel).chunks_exact(amx::SIDE)
            } else {
                for line in 0..scales.len().div_ceil(LINE) {
                    (0..TILE_ROWS).for_each(|row| {
                        prefetch::<1, _>(
                            address.wrapping_add((top + row) * width + first + (line + 1) * LINE - 1),
                        )
                    });
                }
                let rows = &cells[top * strides[0]..];
                match row_scales.len() {
                    1 => kernel.multiply::<1>(rows, strides, panel, &mut tile),
                    2 => kernel.multiply::<2>(rows, strides, panel, &mut tile),
                    3 => kernel.multiply::<3>(rows, strides, panel, &mut tile),
                    4 => kernel.multiply::<4>(rows, strides, panel, &mut tile),
                    5 => kernel.multiply::<5>(rows, strides, panel, &mut tile),
                    _ => kernel.multiply::<TILE_ROWS>(rows, strides, panel, &mut tile),
                }
                tile.as_flattened().chunks_exact(WIDEST_PANEL)
            };
            for (row, (sums, &row_scale)) in sums.zip(row_scales).enumerate() {
                let start = (top + row) * width + first;
                match &mut total {
                    Destination::Accumulate(cells) => {
                        dequantise(&mut cells[start..], sums, scales, row_scale, |old, new| old + new)
                    }
                    Destination::Uninit(cells) => {
                        dequantise(&mut cells[start..], sums, scales, row_scale, |_, new| {
                            MaybeUninit::new(new)
                        })
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{flat, random};
    use crate::ops::gemm::{PackedMatrix, Precision, rows};

    pub(super) fn plain(
        tile: &mut [[i32; WIDEST_PANEL]],
        left: &[Pair],
        strides: [usize; 2],
        panel: &[Pair],
        width: usize,
    ) {
        for (row, sums) in tile.iter_mut().enumerate() {
            sums.fill(0);
            for (cell, right) in panel.iter().enumerate() {
                let left = left[row * strides[0] + cell / width * strides[1]];
                sums[cell % width] +=
                    (0..2).map(|half| i32::from(left[half]) * i32::from(right[half])).sum::<i32>();
            }
        }
    }

    fn product(kernel: Kernel, left: MatrixView, right: MatrixView) -> Vec<f32> {
        let packed =
            PackedMatrix { shape: right.shape, precision: Precision::I16(PackedI16::new(kernel, right)) };
        let mut total = vec![0.0; left.shape[0] * right.shape[1]];
        packed.add_product(&mut total, left);
        assert!(
            packed
                .product(left)
                .iter()
                .zip(&total)
                .all(|(written, added)| written == added || written.is_nan())
        );
        total
    }

    #[test]
    fn every_kernel_here_equals_the_plain_one_and_is_near_the_true_product() {
        let mut sizes = fastrand::Rng::with_seed(1);
        for case in 0..24 {
            let [height, depth, width] =
                [(1, 110), (64, 199), (2, 150)].map(|(least, most)| sizes.usize(least..most));
            let [a, b] = [height * depth, depth * width].map(|size| flat(&random([1, size], size as u64)));
            let left = if case % 2 == 0 { rows(&a, depth) } else { rows(&a, height).transposed() };
            let right = if case % 4 < 2 { rows(&b, width) } else { rows(&b, depth).transposed() };
            let wanted = product(Kernel::Plain(16), left, right);
            for (cell, found) in wanted.iter().enumerate() {
                let terms =
                    (0..depth).map(|term| left.at(cell / width, term)[0] * right.at(term, cell % width)[0]);
                assert!((found - terms.sum::<f32>()).abs() < 1e-3, "case {case}, cell {cell}");
            }
            for kernel in Kernel::available().chain([Kernel::Plain(WIDEST_PANEL)]) {
                assert_eq!(product(kernel, left, right), wanted, "case {case}, {kernel:?}");
                let mut unpacked = PackedI16::new(kernel, right).unpacked().into_iter().enumerate();
                assert!(
                    unpacked
                        .all(|(cell, value)| (value - right.at(cell / width, cell % width)[0]).abs() < 1e-4)
                );
            }
        }
    }

    #[test]
    fn parallel_lines_do_not_overflow_and_nothing_hides_a_nan() {
        for kernel in Kernel::available().chain([Kernel::Plain(16)]) {
            let square = |line: &[f32]| {
                product(kernel, rows(line, line.len()), rows(line, line.len()).transposed())[0]
            };
            let spike = [&[-3e9][..], &[0.0; 99]].concat();
            assert!(
                (square(&[0.5; 1 << 16]) / 16_384.0 - 1.0).abs() < 0.01
                    && (square(&spike) / 9e18 - 1.0).abs() < 1e-4
            );
            assert!(square(&[0.0; 64]) == 0.0 && square(&[f32::NAN; 64]).is_nan());
        }
    }
}
