//! Rotates a line and rounds it to bytes.
//!
//! AVX2 multiplies bytes into 16-bit sums, and widening each of those would cost as much as the multiplying. So a line's
//! scale is chosen such that a whole block can be summed in 16 bits. The first two terms of a block's quads make one sum, and
//! the last two another. If no such *half* of either side is longer than √32,767, then by the Cauchy-Schwarz inequality no sum
//! overflows. A rotated line looks normally distributed, and loses about one of its 8 bits to this.

use multiversion::multiversion;

use super::BLOCK;

/// The largest size of a rounded value. The left side may have this added to make it unsigned, and two such products still
/// fit in 16 bits.
pub(super) const LIMIT: u8 = 90;
/// The length of a half before rounding, which can add up to √64 / 2 to it.
const MAX_HALF_LENGTH: f32 = 177.0;
/// The first part of a rotation is done in runs of this many terms, which fit in registers.
pub(super) const RUN: usize = 64;
/// The lanes in which a block's squares are summed, whatever the instruction set.
const LANES: usize = 8;

/// How many successive terms are rotated together, of so many in whole blocks. More would spread outliers little further.
pub(super) fn rotation_size(terms: usize) -> usize {
    if terms.is_multiple_of(2 * BLOCK) { 2 * BLOCK } else { BLOCK }
}

/// `(a, b)` becomes `(a + b, a - b)`, for all values that lie `distance` apart.
#[inline(always)]
fn butterflies(line: &mut [f32], distance: usize) {
    for pair in line.chunks_exact_mut(2 * distance) {
        let (first, second) = pair.split_at_mut(distance);
        first.iter_mut().zip(second).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
    }
}

/// The Walsh-Hadamard transform of each [`RUN`].
#[inline(always)]
pub(super) fn rotate_runs_plain(line: &mut [f32]) {
    for run in line.as_chunks_mut::<RUN>().0 {
        [1, 2, 4, 8, 16, 32].into_iter().for_each(|distance| butterflies(run, distance));
    }
}

/// The Walsh-Hadamard transform of each [`rotation_size`] terms. Doing it twice multiplies `line` by that size.
#[inline(always)]
pub(super) fn rotate(line: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    super::x86::rotate_runs(line);
    #[cfg(not(target_arch = "x86_64"))]
    rotate_runs_plain(line);
    if rotation_size(line.len()) == BLOCK {
        return butterflies(line, RUN);
    }
    // Two rounds of butterflies in one sweep.
    for [a, b, c, d] in line.as_chunks_mut::<RUN>().0.as_chunks_mut::<4>().0 {
        for ((a, b), (c, d)) in a.iter_mut().zip(b).zip(c.iter_mut().zip(d)) {
            let (sums, differences) = ([*a + *b, *c + *d], [*a - *b, *c - *d]);
            (*a, *c) = (sums[0] + sums[1], sums[0] - sums[1]);
            (*b, *d) = (differences[0] + differences[1], differences[0] - differences[1]);
        }
    }
}

#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if b > a { b } else { a }
}

/// What an integer step stands for in `line`. It is not finite unless the line is.
#[inline(always)]
pub(super) fn scale_plain(line: &[f32]) -> f32 {
    let (mut largest, mut longest, mut total) = (0.0, 0.0, 0.0);
    for block in line.as_chunks::<BLOCK>().0 {
        let (mut sums, mut squares) = ([0.0; LANES], [0.0; LANES]);
        for values in block.as_chunks::<LANES>().0 {
            sums = std::array::from_fn(|lane| sums[lane] + values[lane] * values[lane]);
            squares = std::array::from_fn(|lane| larger(squares[lane], values[lane] * values[lane]));
        }
        let halves =
            [0, 2].map(|first| (sums[first] + sums[first + 1]) + (sums[first + 4] + sums[first + 5]));
        largest = squares.into_iter().fold(largest, larger);
        longest = halves.into_iter().fold(longest, larger);
        total += halves[0];
    }
    scale_of_squares(largest, longest, total)
}

/// The scale of a line, from its `largest` square and the squared length of its `longest` half. The comparisons that found
/// those skip a NaN, so it comes with a `total` of some squares. Rotation has spread any NaN to all of a block.
#[inline(always)]
pub(super) fn scale_of_squares(largest: f32, longest: f32, total: f32) -> f32 {
    let scale = larger(largest.sqrt() / f32::from(LIMIT), longest.sqrt() / MAX_HALF_LENGTH);
    // The squares of a shorter line would be subnormal.
    larger(scale, 1e-15) + 0.0 * total
}

/// Writes each value of `line` times `factor`, rounded to even and with `offset` added, modulo 256.
#[inline(always)]
pub(super) fn round_plain(line: &[f32], factor: f32, offset: u8, bytes: &mut [[u8; BLOCK]]) {
    for (byte, value) in bytes.as_flattened_mut().iter_mut().zip(line) {
        // Adding 1.5 · 2²³ rounds to an integer and leaves it in the low bits.
        *byte = ((value * factor + 12_582_912.0).to_bits() as u8).wrapping_add(offset);
    }
}

/// Rounds one line after another, in buffers that it keeps.
pub(super) struct Quantiser<'a> {
    gains: &'a [f32],
    values: Vec<f32>,
    bytes: Vec<[u8; BLOCK]>,
}

pub(super) struct Line<'a> {
    pub(super) scale: f32,
    pub(super) blocks: &'a [[u8; BLOCK]],
}

impl<'a> Quantiser<'a> {
    /// Each term is first multiplied by one of the `gains`.
    pub(super) fn new(gains: &'a [f32]) -> Self {
        let blocks = gains.len().div_ceil(BLOCK);
        Self { gains, values: vec![0.0; blocks * BLOCK], bytes: vec![[0; BLOCK]; blocks] }
    }

    /// Rounds the first of `values`, and adds `offset` to each.
    pub(super) fn line(&mut self, values: &[f32], offset: u8) -> Line<'_> {
        Line { scale: quantise(self, values, offset), blocks: &self.bytes }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn quantise(quantiser: &mut Quantiser<'_>, line: &[f32], offset: u8) -> f32 {
    #[cfg(not(target_arch = "x86_64"))]
    use {round_plain as round, scale_plain as scale};

    #[cfg(target_arch = "x86_64")]
    use super::x86::{round, scale};

    let Quantiser { gains, values, bytes } = quantiser;
    values.iter_mut().zip(line.iter().zip(*gains)).for_each(|(scaled, (value, gain))| *scaled = value * gain);
    values[gains.len()..].fill(0.0);
    rotate(values);
    let scale = scale(values);
    round(values, scale.recip(), offset, bytes);
    scale
}
