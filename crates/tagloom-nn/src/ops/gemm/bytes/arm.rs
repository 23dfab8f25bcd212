//! The kernel for ARM processors that have NEON's dot product. Its plain twin is in `kernel.rs`.

#![expect(unsafe_code, reason = "stable Rust reaches the dot product only through assembly")]
#![expect(clippy::needless_range_loop, reason = "constant ranges unroll, which keeps the sums in registers")]

use std::arch::aarch64::*;
use std::arch::asm;

use super::{BLOCK, LeftBlock, PANEL, QUAD, RightBlock, TILE_ROWS};

/// Adds to each of four `sums` the product of its column's quad and the quad in one `LANE` of `terms`.
#[inline]
#[target_feature(enable = "dotprod")]
fn add_products<const LANE: usize>(mut sums: int32x4_t, columns: int8x16_t, terms: uint8x16_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!(
            "sdot {sums:v}.4s, {columns:v}.16b, {terms:v}.4b[{lane}]",
            sums = inout(vreg) sums, columns = in(vreg) columns, terms = in(vreg) terms, lane = const LANE,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

/// The 24 sums, the 6 rows' terms and one vector of columns fit in the 32 registers.
#[target_feature(enable = "dotprod")]
pub(super) fn dot_products(rows: &[LeftBlock], panel: &[RightBlock], totals: &mut [[i32; PANEL]; TILE_ROWS]) {
    let mut sums = [[vdupq_n_s32(0); PANEL / 4]; TILE_ROWS];
    for (left, right) in rows.iter().zip(panel) {
        // A vector has four quads of a row.
        for (first, quads) in (0..BLOCK).step_by(4 * QUAD).zip(right.quads.as_chunks::<4>().0) {
            let mut terms = [vdupq_n_u8(0); TILE_ROWS];
            for row in 0..TILE_ROWS {
                // SAFETY: the slice is as long as a vector.
                terms[row] = unsafe { vld1q_u8(left.0[row][first..][..4 * QUAD].as_ptr()) };
            }
            macro_rules! add_quads {
                ($($lane:literal)*) => {$(
                    for vector in 0..PANEL / 4 {
                        // SAFETY: four quads are as long as a vector.
                        let columns = unsafe { vld1q_s8(quads[$lane][4 * vector..][..4].as_ptr().cast()) };
                        for row in 0..TILE_ROWS {
                            sums[row][vector] = add_products::<$lane>(sums[row][vector], columns, terms[row]);
                        }
                    }
                )*};
            }
            add_quads!(0 1 2 3);
        }
    }
    for row in 0..TILE_ROWS {
        for vector in 0..PANEL / 4 {
            // SAFETY: the slice is as long as a vector.
            unsafe { vst1q_s32(totals[row][4 * vector..][..4].as_mut_ptr(), sums[row][vector]) };
        }
    }
}
