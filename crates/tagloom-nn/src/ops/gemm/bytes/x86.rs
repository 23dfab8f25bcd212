//! The kernels for x86. Each has a plain twin in `kernel.rs` or `quantise.rs`, which gives the same bits.

#![expect(unsafe_code, reason = "vectors are loaded from arrays of their own size, and stored to them")]

use std::arch::x86_64::*;
use std::hint::black_box;

use super::kernel::{MAX_PANELS, Sums};
use super::quantise::{RUN, rotate_runs_plain, round_plain, scale_of_squares, scale_plain};
use super::{BLOCK, LeftBlock, PANEL, QUAD, RightBlock, TILE_ROWS};
use crate::ops::gemm::avx2::add_byte_products;

/// The first of `values` as a vector `V`.
#[inline(always)]
fn load<V, T>(values: &[T]) -> V {
    assert!(size_of::<V>() <= size_of_val(values));
    // SAFETY: there are enough bytes, and this file loads only vectors, for which any bits are valid, from numbers.
    unsafe { values.as_ptr().cast::<V>().read_unaligned() }
}

#[inline(always)]
fn store<V, T>(values: &mut [T], vector: V) {
    assert!(size_of::<V>() <= size_of_val(values));
    // SAFETY: as for `load`.
    unsafe { values.as_mut_ptr().cast::<V>().write_unaligned(vector) }
}

/// Keeps the compiler from unrolling the loop over a block's quads, after which it would reorder the additions until the sums
/// no longer fit in registers.
#[inline(always)]
fn quads_in_a_block() -> usize {
    black_box(BLOCK / QUAD).min(BLOCK / QUAD)
}

/// Sums each half of a block in 16 bits, as `quantise.rs` explains. A partial sum may wrap, which the next terms undo.
#[target_feature(enable = "avx2")]
pub(super) fn avx2(rows: &[LeftBlock], panel: &[RightBlock], totals: &mut [[i32; PANEL]; TILE_ROWS]) {
    *totals = [[0; PANEL]; TILE_ROWS];
    for (left, right) in rows.iter().zip(panel) {
        let starts = [[load(&right.half_starts), load(&right.half_starts[8..])]; TILE_ROWS];
        // SAFETY: a row of a block has as many quads as a column.
        let halves = unsafe {
            add_byte_products(starts, left.0.each_ref().map(|row| row.as_ptr()), QUAD, &right.quads)
        };
        // The totals stay in memory, since the halves take all the registers.
        let totals = black_box(&mut *totals);
        for row in 0..TILE_ROWS {
            for vector in 0..2 {
                let cells = &mut totals[row][8 * vector..];
                let sums = _mm256_madd_epi16(halves[row][vector], _mm256_set1_epi16(1));
                store(cells, _mm256_add_epi32(load(cells), sums));
            }
        }
    }
}

/// A kernel whose instruction adds four products to a 32-bit sum. A row of its tile is `$vectors` vectors of `$lanes` columns.
macro_rules! vnni {
    ($name:ident, $features:literal, [$vectors:tt x $lanes:literal], $splat:ident, $add_products:ident) => {
        #[target_feature(enable = $features)]
        pub(super) fn $name(rows: &[LeftBlock], panels: &[RightBlock], starts: &[i32], totals: &mut Sums) {
            // The panel of each vector, and its first column there.
            let place = |vector: usize| (vector * $lanes / PANEL, vector * $lanes % PANEL);
            let mut sums = [[$splat(0); $vectors]; TILE_ROWS];
            for row in 0..TILE_ROWS {
                for vector in 0..$vectors {
                    sums[row][vector] = load(&starts[vector * $lanes..]);
                }
            }
            let quads = quads_in_a_block();
            for (block, left) in rows.iter().enumerate() {
                let right: [&RightBlock; $vectors] =
                    std::array::from_fn(|vector| &panels[place(vector).0 * rows.len() + block]);
                for quad in 0..quads {
                    let mut columns = [$splat(0); $vectors];
                    for vector in 0..$vectors {
                        columns[vector] = load(&right[vector].quads[quad][place(vector).1..]);
                    }
                    for row in 0..TILE_ROWS {
                        let terms = $splat(load(&left.0[row][QUAD * quad..]));
                        for vector in 0..$vectors {
                            sums[row][vector] = $add_products(sums[row][vector], terms, columns[vector]);
                        }
                    }
                }
            }
            for row in 0..TILE_ROWS {
                for vector in 0..$vectors {
                    let (panel, first) = place(vector);
                    store(&mut totals[panel][row][first..], sums[row][vector]);
                }
            }
        }
    };
}

vnni!(avx_vnni, "avxvnni", [2 x 8], _mm256_set1_epi32, _mm256_dpbusd_avx_epi32);
vnni!(avx512_vnni, "avx512vnni", [MAX_PANELS x 16], _mm512_set1_epi32, _mm512_dpbusd_epi32);

/// Defines a function that runs its body if the processor has AVX2 and FMA, and otherwise its `$plain` twin.
macro_rules! with_avx2 {
    (fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty, or $plain:ident, $body:block) => {
        pub(super) fn $name($($argument: $type),*) -> $output {
            #[target_feature(enable = "avx2,fma")]
            fn kernel($($argument: $type),*) -> $output $body

            match is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
                // SAFETY: the processor has the features.
                true => unsafe { kernel($($argument),*) },
                false => $plain($($argument),*),
            }
        }
    };
}

with_avx2!(fn rotate_runs(line: &mut [f32]) -> (), or rotate_runs_plain, {
    // Within a vector, a lane adds its partner to itself, or subtracts itself from its partner.
    let signs = [
        _mm256_setr_ps(1.0, -1.0, 1.0, -1.0, 1.0, -1.0, 1.0, -1.0),
        _mm256_setr_ps(1.0, 1.0, -1.0, -1.0, 1.0, 1.0, -1.0, -1.0),
        _mm256_setr_ps(1.0, 1.0, 1.0, 1.0, -1.0, -1.0, -1.0, -1.0),
    ];
    for run in line.as_chunks_mut::<RUN>().0 {
        let mut vectors = [_mm256_setzero_ps(); 8];
        for index in 0..8 {
            let mut x: __m256 = load(&run[8 * index..]);
            x = _mm256_fmadd_ps(x, signs[0], _mm256_permute_ps::<0b10_11_00_01>(x));
            x = _mm256_fmadd_ps(x, signs[1], _mm256_permute_ps::<0b01_00_11_10>(x));
            vectors[index] = _mm256_fmadd_ps(x, signs[2], _mm256_permute2f128_ps::<1>(x, x));
        }
        for stage in 0..3 {
            let before = vectors;
            for index in 0..8 {
                let (own, partner) = (before[index], before[index ^ 1 << stage]);
                let is_first = index >> stage & 1 == 0;
                vectors[index] = if is_first { _mm256_add_ps(own, partner) } else { _mm256_sub_ps(partner, own) };
            }
        }
        store(run, vectors);
    }
});

with_avx2!(fn scale(line: &[f32]) -> f32, or scale_plain, {
    let [mut largest, mut longest, mut total] = [_mm256_setzero_ps(); 3];
    for block in line.as_chunks::<BLOCK>().0 {
        let [mut sums, mut squares] = [_mm256_setzero_ps(); 2];
        for values in block.as_chunks::<8>().0 {
            let values = load(values);
            let square = _mm256_mul_ps(values, values);
            (sums, squares) = (_mm256_add_ps(sums, square), _mm256_max_ps(square, squares));
        }
        let pairs = _mm256_add_ps(sums, _mm256_permute_ps::<0b10_11_00_01>(sums));
        let halves = _mm256_add_ps(pairs, _mm256_permute2f128_ps::<1>(pairs, pairs));
        (largest, longest) = (_mm256_max_ps(squares, largest), _mm256_max_ps(halves, longest));
        total = _mm256_add_ps(total, halves);
    }
    let mut lanes = [[0.0; 8]; 2];
    store(&mut lanes, [largest, longest]);
    let [largest, longest] = lanes.map(|lanes| lanes.into_iter().fold(0.0, f32::max));
    scale_of_squares(largest, longest, _mm256_cvtss_f32(total))
});

with_avx2!(fn round(line: &[f32], factor: f32, offset: u8, bytes: &mut [[u8; BLOCK]]) -> (), or round_plain, {
    let halves = bytes.as_flattened_mut().as_chunks_mut::<32>().0;
    for (bytes, values) in halves.iter_mut().zip(line.as_chunks::<32>().0) {
        let mut integers = [_mm256_setzero_si256(); 4];
        for index in 0..4 {
            integers[index] = _mm256_cvtps_epi32(_mm256_mul_ps(load(&values[8 * index..]), _mm256_set1_ps(factor)));
        }
        let [a, b, c, d] = integers;
        // Packing works within each half of a vector, which leaves the quads out of order.
        let packed = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
        let ordered = _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        store(bytes, _mm256_add_epi8(ordered, _mm256_set1_epi8(offset.cast_signed())));
    }
});
