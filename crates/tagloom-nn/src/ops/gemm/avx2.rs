//! The innermost loop of the integer kernels for AVX2, which has no instruction that both multiplies integers and adds them.
//!
//! The loop needs all 16 registers, and AMD's Zen 4 runs it a fifth faster if each two multiplications come before their
//! additions. The compiler manages neither reliably, so it is assembly.

#![expect(unsafe_code, reason = "only assembly fixes the registers and the order of instructions")]

use std::arch::asm;
use std::arch::x86_64::__m256i;

use super::TILE_ROWS;

/// Two vectors of sums for each row of a tile.
pub(super) type Tile = [[__m256i; 2]; TILE_ROWS];

macro_rules! add_row {
    ($multiply:literal, $add:literal, $row:literal) => {
        concat!(
            concat!("vpbroadcastd {terms}, dword ptr [{row", $row, "} + {offset}]\n"),
            concat!($multiply, " {products}, {terms}, {first_columns}\n"),
            concat!($multiply, " {terms}, {terms}, {second_columns}\n"),
            concat!($add, " {first", $row, "}, {first", $row, "}, {products}\n"),
            concat!($add, " {second", $row, "}, {second", $row, "}, {terms}"),
        )
    };
}

macro_rules! add_products {
    ($(#[$about:meta])* $name:ident, $cell:ty, $multiply:literal, $add:literal) => {
        $(#[$about])*
        ///
        /// # Safety
        /// Each of `rows` must have four bytes for each of `steps`, `stride` bytes apart.
        #[inline]
        #[target_feature(enable = "avx2")]
        pub(super) unsafe fn $name(mut sums: Tile, rows: [*const u8; TILE_ROWS], stride: usize, steps: &[[$cell; 16]]) -> Tile {
            assert!(!steps.is_empty());
            // SAFETY: a round reads the 64 bytes of one step, and what the caller vouches for.
            unsafe {
                asm!(
                    ".p2align 5",
                    "2:",
                    "vmovdqu {first_columns}, ymmword ptr [{step}]",
                    "vmovdqu {second_columns}, ymmword ptr [{step} + 32]",
                    add_row!($multiply, $add, 0), add_row!($multiply, $add, 1), add_row!($multiply, $add, 2),
                    add_row!($multiply, $add, 3), add_row!($multiply, $add, 4), add_row!($multiply, $add, 5),
                    "add {offset}, {stride}", "add {step}, 64", "cmp {step}, {end}", "jb 2b",
                    row0 = in(reg) rows[0], first0 = inout(ymm_reg) sums[0][0], second0 = inout(ymm_reg) sums[0][1],
                    row1 = in(reg) rows[1], first1 = inout(ymm_reg) sums[1][0], second1 = inout(ymm_reg) sums[1][1],
                    row2 = in(reg) rows[2], first2 = inout(ymm_reg) sums[2][0], second2 = inout(ymm_reg) sums[2][1],
                    row3 = in(reg) rows[3], first3 = inout(ymm_reg) sums[3][0], second3 = inout(ymm_reg) sums[3][1],
                    row4 = in(reg) rows[4], first4 = inout(ymm_reg) sums[4][0], second4 = inout(ymm_reg) sums[4][1],
                    row5 = in(reg) rows[5], first5 = inout(ymm_reg) sums[5][0], second5 = inout(ymm_reg) sums[5][1],
                    offset = inout(reg) 0_usize => _, stride = in(reg) stride,
                    step = inout(reg) steps.as_ptr() => _, end = in(reg) steps.as_ptr_range().end,
                    first_columns = out(ymm_reg) _, second_columns = out(ymm_reg) _,
                    terms = out(ymm_reg) _, products = out(ymm_reg) _,
                    options(pure, readonly, nostack),
                );
            }
            sums
        }
    };
}

add_products!(
    /// In each step, adds to each 16-bit sum two products of a row's unsigned bytes and a column's signed ones.
    add_byte_products, [i8; 4], "vpmaddubsw", "vpaddw"
);
add_products!(
    /// In each step, adds to each 32-bit sum two products of 16-bit integers.
    add_pair_products, [i16; 2], "vpmaddwd", "vpaddd"
);
