//! Chooses the instructions that sum the products of bytes.

use super::{LeftBlock, PANEL, QUAD, RightBlock, TILE_ROWS};

/// The most panels that a kernel takes at once.
pub(super) const MAX_PANELS: usize = 4;

/// The integer sums of one tile, for each of its panels.
pub(super) type Sums = [[[i32; PANEL]; TILE_ROWS]; MAX_PANELS];

/// An instruction set. Only [`Kernel::available`] makes one, so a value proves that the processor has it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Kernel(Instructions);

#[derive(Debug, Clone, Copy)]
enum Instructions {
    Plain,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    AvxVnni,
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
    #[cfg(target_arch = "aarch64")]
    NeonDot,
}

impl Kernel {
    pub(super) const PLAIN: Self = Self(Instructions::Plain);

    /// The kernels other than the plain one that this processor can run. The fastest is last.
    pub(super) fn available() -> impl Iterator<Item = Self> {
        let all: Vec<(bool, Instructions)> = vec![
            #[cfg(target_arch = "x86_64")]
            (is_x86_feature_detected!("avx2"), Instructions::Avx2),
            #[cfg(target_arch = "x86_64")]
            (is_x86_feature_detected!("avxvnni"), Instructions::AvxVnni),
            #[cfg(target_arch = "x86_64")]
            (is_x86_feature_detected!("avx512vnni"), Instructions::Avx512Vnni),
            #[cfg(target_arch = "aarch64")]
            (std::arch::is_aarch64_feature_detected!("dotprod"), Instructions::NeonDot),
        ];
        all.into_iter().filter_map(|(is_present, instructions)| is_present.then_some(Self(instructions)))
    }

    pub(super) fn fastest() -> Self {
        Self::available().last().unwrap_or(Self::PLAIN)
    }

    /// What is added to each value of the left side, since x86 multiplies an unsigned byte by a signed one.
    pub(super) fn offset(self) -> u8 {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 | Instructions::AvxVnni | Instructions::Avx512Vnni => super::LIMIT,
            _ => 0,
        }
    }

    /// How many panels it takes at once.
    pub(super) fn panels(self) -> usize {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512Vnni => MAX_PANELS,
            _ => 1,
        }
    }

    /// Sets the first of `sums` to the product of a tile's `rows` and [`Self::panels`] `panels`, whose columns have these
    /// `starts`.
    #[inline(always)]
    #[allow(unsafe_code, unused_variables, reason = "to call a kernel for the processor")]
    pub(super) fn multiply(self, rows: &[LeftBlock], panels: &[RightBlock], starts: &[i32], sums: &mut Sums) {
        // SAFETY: in each case, the processor has the features.
        match self.0 {
            Instructions::Plain => plain(rows, panels, &mut sums[0]),
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => unsafe { super::x86::avx2(rows, panels, &mut sums[0]) },
            #[cfg(target_arch = "x86_64")]
            Instructions::AvxVnni => unsafe { super::x86::avx_vnni(rows, panels, starts, sums) },
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512Vnni => unsafe { super::x86::avx512_vnni(rows, panels, starts, sums) },
            #[cfg(target_arch = "aarch64")]
            Instructions::NeonDot => unsafe { super::arm::dot_products(rows, panels, &mut sums[0]) },
        }
    }
}

fn plain(rows: &[LeftBlock], panel: &[RightBlock], sums: &mut [[i32; PANEL]; TILE_ROWS]) {
    for (row, sums) in sums.iter_mut().enumerate() {
        sums.fill(0);
        for (left, right) in rows.iter().zip(panel) {
            for (left, columns) in left.0[row].as_chunks::<QUAD>().0.iter().zip(&right.quads) {
                for (sum, right) in sums.iter_mut().zip(columns) {
                    let products =
                        left.iter().zip(right).map(|(a, &b)| i32::from(a.cast_signed()) * i32::from(b));
                    *sum += products.sum::<i32>();
                }
            }
        }
    }
}
