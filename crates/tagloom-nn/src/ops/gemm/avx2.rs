//! The innermost step of the integer kernels for AVX2, which has no instruction that both multiplies integers and adds them.
//!
//! Left to itself, the compiler puts each addition right behind its multiplication. With two multiplications first, AMD's Zen 4
//! is a fifth faster, so the order is fixed in assembly.

#![expect(unsafe_code, reason = "only assembly fixes the order of instructions")]

use std::arch::asm;
use std::arch::x86_64::__m256i;

macro_rules! add_products {
    ($(#[$about:meta])* $name:ident, $multiply:literal, $add:literal) => {
        $(#[$about])*
        #[inline]
        #[target_feature(enable = "avx2")]
        pub(super) fn $name(sums: [__m256i; 2], terms: __m256i, columns: [__m256i; 2]) -> [__m256i; 2] {
            let [mut first, mut second] = sums;
            // SAFETY: the instructions touch only these registers.
            unsafe {
                asm!(
                    concat!($multiply, " {products}, {terms}, {first_columns}"),
                    concat!($multiply, " {terms}, {terms}, {second_columns}"),
                    concat!($add, " {first}, {first}, {products}"),
                    concat!($add, " {second}, {second}, {terms}"),
                    first = inout(ymm_reg) first, second = inout(ymm_reg) second,
                    terms = inout(ymm_reg) terms => _, products = out(ymm_reg) _,
                    first_columns = in(ymm_reg) columns[0], second_columns = in(ymm_reg) columns[1],
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            [first, second]
        }
    };
}

add_products!(
    /// Adds to each 16-bit sum two products of an unsigned byte of `terms` and a signed one of `columns`.
    add_byte_products, "vpmaddubsw", "vpaddw"
);
add_products!(
    /// Adds to each 32-bit sum two products of 16-bit integers.
    add_pair_products, "vpmaddwd", "vpaddd"
);
