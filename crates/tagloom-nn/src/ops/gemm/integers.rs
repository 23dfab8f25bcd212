//! Matrix products in 16-bit integers, of which x86 multiplies twice as many at a time as it does floats.
//!
//! Each row of the left side and each column of the right is scaled to the length 32,767 and rounded. By the
//! Cauchy-Schwarz inequality no product then leaves 32 bits. A value of the product has a typical error of 1.3e-5 times
//! the two lengths, which is about that of half precision. The sums are exact, so every instruction set agrees.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;
use std::sync::LazyLock;

use multiversion::multiversion;
use rayon::prelude::*;
use rten_simd::SimdOp;
use rten_vecmath::SumSquare;

use super::amx::{self, Amx, Bands};
use super::{LINE, Matrix, TILE_ROWS, Total, transpose};

/// Rounding a smaller matrix takes longer than it saves.
const FEWEST_CELLS: usize = 1 << 15;
/// With fewer terms too much time goes to scaling, and with more too much precision is lost.
const TERMS: std::ops::RangeInclusive<usize> = 64..=1 << 16;
/// A shorter line counts as this long, since its squares would be subnormal.
const SHORTEST: f32 = 1e-15;
const WIDEST_PANEL: usize = 64;

/// Two successive terms of a sum.
pub(super) type Pair = [i16; 2];
type Tile = [[i32; WIDEST_PANEL]; TILE_ROWS];

/// A value of this type shows that the processor has its instructions.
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
    /// The fastest is last.
    fn here() -> impl Iterator<Item = Self> {
        let is_wide = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw");
        let all = [
            is_x86_feature_detected!("avx2").then_some(Self::Avx2),
            is_wide.then_some(Self::Avx512),
            (is_wide && is_x86_feature_detected!("avx512vnni")).then_some(Self::Vnni),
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

    #[inline(always)]
    #[expect(unsafe_code, reason = "to call a kernel for the processor")]
    fn multiply<const ROWS: usize>(
        self,
        left: &[Pair],
        strides: [usize; 2],
        panel: &[Pair],
        tile: &mut Tile,
    ) {
        let pairs = panel.len() / self.panel_width();
        assert!(pairs > 0 && (ROWS - 1) * strides[0] + (pairs - 1) * strides[1] < left.len());
        // SAFETY: the processor has the features, and the assertion is of the last pair that is read.
        unsafe {
            match self {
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
            [down, across]: [usize; 2],
            panel: &[Pair],
            tile: &mut Tile,
        ) {
            // Hidden from the compiler, which would otherwise derive each row from the last in the inner loop.
            let rows: [*const Pair; ROWS] =
                std::hint::black_box(std::array::from_fn(|row| left.as_ptr().wrapping_add(row * down)));
            let mut sums = [[$splat(0); $vectors]; ROWS];
            for (term, cells) in panel.as_chunks::<{ $vectors * $lanes }>().0.iter().enumerate() {
                let mut factors = [$splat(0); $vectors];
                for vector in 0..$vectors {
                    // SAFETY: the vector lies within `cells`.
                    factors[vector] = unsafe { $load(cells.as_ptr().add(vector * $lanes).cast()) };
                }
                for row in 0..ROWS {
                    // SAFETY: the caller's.
                    let pair = $splat(unsafe { rows[row].add(term * across).cast::<i32>().read_unaligned() });
                    for vector in 0..$vectors {
                        sums[row][vector] = $add_products(sums[row][vector], pair, factors[vector]);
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

/// What a line with this sum of squares is counted in. It is not finite unless the line is.
#[inline(always)]
fn unit(squares: f32) -> f32 {
    let length = squares.sqrt();
    (if length < SHORTEST { SHORTEST } else { length }) / 32_760.0
}

#[inline(always)]
fn rounded(value: f32) -> i16 {
    // Adding 1.5 · 2²³ rounds to an integer and leaves it in the low bits.
    (value + 12_582_912.0).to_bits() as i16
}

/// Rounds the rows of `lines` into `[rows, pairs]` if they are contiguous, and otherwise into `[pairs, stride]`.
/// Returns the strides of a row and of a pair.
#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn round(lines: Matrix<'_>, stride: usize, cells: &mut [Pair], units: &mut [f32]) -> [usize; 2] {
    let [count, terms] = lines.shape;
    if lines.strides[1] == 1 {
        for (line, cells) in cells.chunks_exact_mut(terms.div_ceil(2)).take(count).enumerate() {
            let values = &lines.at(line, 0)[..terms];
            units[line] = unit(SumSquare::new(values).dispatch());
            let scale = units[line].recip();
            cells
                .as_flattened_mut()
                .iter_mut()
                .zip(values)
                .for_each(|(cell, value)| *cell = rounded(value * scale));
        }
        return [terms.div_ceil(2), 1];
    }
    let (units, zeros) = (&mut units[..count], vec![0.0; count]);
    for term in 0..terms {
        units.iter_mut().zip(lines.at(0, term)).for_each(|(squares, value)| *squares += value * value);
    }
    units.iter_mut().for_each(|squares| *squares = unit(*squares));
    let scales = Vec::from_iter(units.iter().map(|unit| unit.recip()));
    for (term, cells) in (0..terms).step_by(2).zip(cells.chunks_exact_mut(stride)) {
        let pairs =
            lines.at(0, term).iter().zip(if term + 1 < terms { lines.at(0, term + 1) } else { &zeros });
        for ((cell, scale), (first, second)) in cells.iter_mut().zip(&scales).zip(pairs) {
            *cell = [rounded(first * scale), rounded(second * scale)];
        }
    }
    [1, stride]
}

/// A right-hand side, cut into panels of a tile's columns. Each is `[pairs, columns]`, and starts on a cache line.
pub(super) struct Integers {
    kernel: Kernel,
    cells: Vec<Pair>,
    start: usize,
    /// For each column.
    units: Vec<f32>,
    terms: usize,
}

impl Integers {
    pub(super) fn if_worthwhile(right: Matrix) -> Option<Self> {
        static KERNEL: LazyLock<Option<Kernel>> = LazyLock::new(|| {
            Kernel::here()
                .last()
                .filter(|_| std::env::var_os("TAGLOOM_FP32").is_none_or(|own| own.is_empty() || own == "0"))
        });
        let [terms, width] = right.shape;
        KERNEL
            .filter(|_| TERMS.contains(&terms) && terms * width >= FEWEST_CELLS)
            .map(|kernel| Self::new(kernel, right))
    }

    fn new(kernel: Kernel, right: Matrix) -> Self {
        let ([terms, width], panel_width, columns) = (right.shape, kernel.panel_width(), right.transposed());
        let (pairs, mut units) = (terms.div_ceil(2), vec![0.0; width]);
        let depth = kernel.panel_pairs(terms);
        let mut cells = vec![[0; 2]; depth * width.next_multiple_of(panel_width) + LINE];
        let start = cells.as_ptr().align_offset(LINE * size_of::<Pair>()) % LINE;
        // Several panels are rounded together, so that the right side is read in long runs.
        let groups = cells[start..]
            .par_chunks_mut(depth * 2 * WIDEST_PANEL)
            .zip(units.par_chunks_mut(2 * WIDEST_PANEL));
        groups.enumerate().for_each_init(Vec::new, |rounded, (group, (cells, units))| {
            let lines = Matrix {
                values: columns.at(group * 2 * WIDEST_PANEL, 0),
                shape: [units.len(), terms],
                ..columns
            };
            let stride = units.len().next_multiple_of(panel_width);
            rounded.resize(pairs * stride, [0; 2]);
            let [down, _] = round(lines, stride, rounded, units);
            for (first, panel) in
                (0..units.len()).step_by(panel_width).zip(cells.chunks_exact_mut(depth * panel_width))
            {
                if down == 1 {
                    let rows = panel
                        .as_chunks_mut::<16>()
                        .0
                        .chunks_exact_mut(panel_width / 16)
                        .zip(rounded.chunks_exact(stride));
                    rows.for_each(|(row, own)| {
                        row.iter_mut().zip(own[first..].as_chunks().0).for_each(|(to, from)| *to = *from)
                    });
                } else {
                    let used = panel_width.min(units.len() - first);
                    transpose(&mut panel[..pairs * panel_width], panel_width, used, |column| {
                        &rounded[(first + column) * pairs..][..pairs]
                    });
                }
                kernel.rearrange(panel);
            }
        });
        Self { kernel, cells, start, units, terms }
    }

    fn panels(&self) -> impl Iterator<Item = (&[Pair], &[f32])> {
        let width = self.kernel.panel_width();
        self.cells[self.start..]
            .chunks_exact(self.kernel.panel_pairs(self.terms) * width)
            .zip(self.units.chunks(width))
    }

    pub(super) fn unpacked(&self) -> Vec<f32> {
        let (mut matrix, width) = (vec![0.0; self.terms * self.units.len()], self.kernel.panel_width());
        for (number, (panel, units)) in self.panels().enumerate() {
            let mut panel = panel.to_vec();
            self.kernel.rearrange(&mut panel);
            for (term, row) in matrix.chunks_exact_mut(self.units.len()).enumerate() {
                let cells = panel[term / 2 * width..].iter().zip(units).zip(&mut row[number * width..]);
                cells.for_each(|((pair, unit), cell)| *cell = f32::from(pair[term % 2]) * unit);
            }
        }
        matrix
    }

    /// Writes every cell of `total`.
    pub(super) fn multiply(&self, total: Total, left: Matrix) {
        multiply(total, left, self);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn multiply(mut total: Total<'_>, left: Matrix<'_>, right: &Integers) {
    let ([height, terms], width, kernel) = (left.shape, right.units.len(), right.kernel);
    let (mut cells, mut row_units) = (vec![[0; 2]; height * terms.div_ceil(2)], vec![0.0; height]);
    let (strides, mut tile) =
        (round(left, height, &mut cells, &mut row_units), [[0; WIDEST_PANEL]; TILE_ROWS]);
    let (mut bands, band_height) = match kernel {
        Kernel::Amx(unit) => {
            (Some(Bands::new(unit, &cells, strides, [height, terms.div_ceil(2)])), amx::SIDE)
        }
        _ => (None, TILE_ROWS),
    };
    let (address, size) = match &total {
        Total::Kept(cells) => (cells.as_ptr(), cells.len()),
        Total::Fresh(cells) => (cells.as_ptr().cast(), cells.len()),
    };
    assert_eq!(size, height * width);
    for (number, (panel, units)) in right.panels().enumerate() {
        let first = number * kernel.panel_width();
        for (band, row_units) in row_units.chunks(band_height).enumerate() {
            let top = band * band_height;
            let sums = if let Some(bands) = &mut bands {
                // The next panel's cells, and not into the first cache, where they would displace this panel.
                let next = address.wrapping_add(top * width + first + 2 * LINE - 1);
                (0..row_units.len()).for_each(|row| prefetch::<_MM_HINT_T1>(next.wrapping_add(row * width)));
                bands.multiply(band, panel).chunks_exact(amx::SIDE)
            } else {
                for line in 0..units.len().div_ceil(LINE) {
                    (0..TILE_ROWS).for_each(|row| {
                        prefetch::<_MM_HINT_T0>(
                            address.wrapping_add((top + row) * width + first + (line + 1) * LINE - 1),
                        )
                    });
                }
                let rows = &cells[top * strides[0]..];
                match row_units.len() {
                    1 => kernel.multiply::<1>(rows, strides, panel, &mut tile),
                    2 => kernel.multiply::<2>(rows, strides, panel, &mut tile),
                    3 => kernel.multiply::<3>(rows, strides, panel, &mut tile),
                    4 => kernel.multiply::<4>(rows, strides, panel, &mut tile),
                    5 => kernel.multiply::<5>(rows, strides, panel, &mut tile),
                    _ => kernel.multiply::<TILE_ROWS>(rows, strides, panel, &mut tile),
                }
                tile.as_flattened().chunks_exact(WIDEST_PANEL)
            };
            for (row, (sums, &row_unit)) in sums.zip(row_units).enumerate() {
                let start = (top + row) * width + first;
                match &mut total {
                    Total::Kept(cells) => {
                        scale(&mut cells[start..], sums, units, row_unit, |old, new| old + new)
                    }
                    Total::Fresh(cells) => {
                        scale(&mut cells[start..], sums, units, row_unit, |_, new| MaybeUninit::new(new))
                    }
                }
            }
        }
    }
}

/// Joins one row of a tile, as floats, to the first of `cells`.
#[inline(always)]
fn scale<T: Copy>(cells: &mut [T], sums: &[i32], units: &[f32], row_unit: f32, join: impl Fn(T, f32) -> T) {
    let cells = &mut cells[..units.len()];
    if !units.len().is_multiple_of(LINE) {
        let products = sums.iter().zip(units).map(|(&sum, unit)| sum as f32 * unit * row_unit);
        return cells.iter_mut().zip(products).for_each(|(cell, new)| *cell = join(*cell, new));
    }
    for (cells, (sums, units)) in cells
        .as_chunks_mut::<LINE>()
        .0
        .iter_mut()
        .zip(sums.as_chunks::<LINE>().0.iter().zip(units.as_chunks::<LINE>().0))
    {
        let (old, units) = (*cells, *units);
        *cells = std::array::from_fn(|lane| join(old[lane], sums[lane] as f32 * units[lane] * row_unit));
    }
}

#[inline(always)]
#[allow(unsafe_code, unused_unsafe, reason = "the product's rows lie far apart")]
fn prefetch<const CACHE: i32>(address: *const f32) {
    // SAFETY: a prefetch reads nothing, whatever the address, and every x86-64 processor has it.
    unsafe { _mm_prefetch::<CACHE>(address.cast()) };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{flat, random};
    use crate::ops::gemm::{Kind, Packed, rows};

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

    fn product(kernel: Kernel, left: Matrix, right: Matrix) -> Vec<f32> {
        let (packed, mut total) = (
            Packed { shape: right.shape, kind: Kind::Integers(Integers::new(kernel, right)) },
            vec![0.0; left.shape[0] * right.shape[1]],
        );
        packed.add_product(&mut total, left);
        assert!(
            packed.product(left).iter().zip(&total).all(|(fresh, added)| fresh == added || fresh.is_nan())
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
            for kernel in Kernel::here().chain([Kernel::Plain(WIDEST_PANEL)]) {
                assert_eq!(product(kernel, left, right), wanted, "case {case}, {kernel:?}");
                let mut unpacked = Integers::new(kernel, right).unpacked().into_iter().enumerate();
                assert!(
                    unpacked.all(|(cell, own)| (own - right.at(cell / width, cell % width)[0]).abs() < 1e-4)
                );
            }
        }
    }

    #[test]
    fn parallel_lines_do_not_overflow_and_nothing_hides_a_nan() {
        for kernel in Kernel::here().chain([Kernel::Plain(16)]) {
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
