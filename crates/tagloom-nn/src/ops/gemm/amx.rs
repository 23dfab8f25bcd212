//! The sums of [`super::integers`] on Intel's Advanced Matrix Extensions (AMX), which multiply bytes.
//!
//! A 16-bit integer is `256 · high + low`, with a signed `high` and an unsigned `low`. So four products of
//! bytes give exactly the sums that the vector kernels do. The partial sums wrap, which is harmless since the
//! whole fits 32 bits.

use std::arch::asm;
use std::marker::PhantomData;

use super::LINE;
use super::integers::Pair;

/// A register has this many rows, of this many sums or pairs.
pub(super) const SIDE: usize = 16;
/// The pairs of each row or column that one round of the kernel takes.
pub(super) const STEP: usize = 2 * SIDE;
/// The sums or pairs in a register.
const REGISTER: usize = SIDE * SIDE;

/// Proof that this process may use the matrix unit.
#[derive(Debug, Clone, Copy)]
pub(super) struct Amx(());

impl Amx {
    /// Linux grants the registers on request, to all threads (its `Documentation/arch/x86/xstate.rst`).
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code, reason = "no crate wraps this system call")]
    pub(super) fn request() -> Option<Self> {
        const ARCH_REQ_XCOMP_PERM: libc::c_long = 0x1023;
        const XFEATURE_XTILEDATA: libc::c_long = 18;
        const TILE_AND_INT8: u32 = 0b11 << 24;
        // Every processor with AVX-512 has this leaf.
        let is_present = is_x86_feature_detected!("avx512f")
            && std::arch::x86_64::__cpuid_count(7, 0).edx & TILE_AND_INT8 == TILE_AND_INT8;
        // SAFETY: the call takes no pointer.
        let ask = || unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) };
        (is_present && ask() == 0).then_some(Self(()))
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn request() -> Option<Self> {
        None
    }
}

/// Takes `cells` two registers at a time, and moves all their low bytes to the first and all their high bytes
/// to the second. Doing it twice undoes it.
#[inline(always)]
pub(super) fn split_bytes(cells: &mut [Pair]) {
    for [first, second] in cells.as_chunks_mut::<REGISTER>().0.as_chunks_mut::<2>().0 {
        for (low, high) in first.as_flattened_mut().iter_mut().zip(second.as_flattened_mut()) {
            let (a, b) = (*low as u16, *high as u16);
            (*low, *high) = (((a & 0xff) | (b << 8)) as i16, ((a >> 8) | (b & 0xff00)) as i16);
        }
    }
}

/// The sums of the products of low bytes, of a low and a high one, and of high ones.
#[repr(align(64))]
struct PartialSums([[i32; REGISTER]; 3]);

/// A left-hand side in bands of [`SIDE`] rows. The unit is set up on this thread for as long as it lives, so
/// a thread may have only one.
pub(super) struct Bands {
    cells: Vec<Pair>,
    start: usize,
    band_size: usize,
    partial_sums: PartialSums,
    on_this_thread: PhantomData<*const ()>,
}

#[expect(unsafe_code, reason = "stable Rust reaches these instructions only through assembly")]
impl Bands {
    /// `left` has `height` rows of `pairs`, at these strides.
    #[inline(always)]
    pub(super) fn new(
        _: Amx,
        left: &[Pair],
        [row_stride, pair_stride]: [usize; 2],
        [height, pairs]: [usize; 2],
    ) -> Self {
        let band_size = pairs.next_multiple_of(STEP) * SIDE;
        let mut cells = vec![[0; 2]; height.div_ceil(SIDE) * band_size + LINE];
        let start = cells.as_ptr().align_offset(LINE * size_of::<Pair>()) % LINE;
        for (band, top) in cells[start..].chunks_exact_mut(band_size).zip((0..height).step_by(SIDE)) {
            for (register, first) in band.chunks_exact_mut(REGISTER).zip((0..pairs).step_by(SIDE)) {
                for (line, row) in register.as_chunks_mut::<SIDE>().0.iter_mut().zip(top..height) {
                    let source = &left[row * row_stride + first * pair_stride..];
                    match source.first_chunk() {
                        Some(source) if pair_stride == 1 && first + SIDE <= pairs => *line = *source,
                        _ => (0..SIDE.min(pairs - first))
                            .for_each(|pair| line[pair] = source[pair * pair_stride]),
                    }
                }
            }
            split_bytes(band);
        }
        // Palette 1, with eight registers of 16 rows of 64 bytes.
        let mut layout = [0_u8; 64];
        layout[0] = 1;
        (0..8).for_each(|register| (layout[16 + 2 * register], layout[48 + register]) = (64, SIDE as u8));
        // SAFETY: there is an `Amx`, and the instruction reads 64 bytes.
        unsafe { asm!("ldtilecfg [{}]", in(reg) layout.as_ptr(), options(nostack, readonly)) };
        Self {
            cells,
            start,
            band_size,
            partial_sums: PartialSums([[0; REGISTER]; 3]),
            on_this_thread: PhantomData,
        }
    }

    /// The product of a band and a `panel` whose bytes are split, in rows of [`SIDE`].
    #[inline(always)]
    pub(super) fn multiply(&mut self, band: usize, panel: &[Pair]) -> &[i32] {
        let partial_sums = &mut self.partial_sums;
        let band = &self.cells[self.start + band * self.band_size..][..self.band_size];
        assert!(!panel.is_empty() && panel.len() == band.len());
        // SAFETY: the unit is set up. A round reads two registers, of 1,024 bytes, of each side, and both
        // sides are the same whole number of rounds. `partial_sums` has room for three registers.
        unsafe {
            asm!(
                "tilezero tmm0", "tilezero tmm1", "tilezero tmm2",
                "2:",
                "tileloadd tmm4, [{left} + {line}]",
                "tileloadd tmm6, [{right} + {line}]",
                "tdpbuud tmm0, tmm4, tmm6",
                "tileloadd tmm7, [{right} + {line} + 1024]",
                "tdpbusd tmm1, tmm4, tmm7",
                "tileloadd tmm5, [{left} + {line} + 1024]",
                "tdpbsud tmm1, tmm5, tmm6",
                "tdpbssd tmm2, tmm5, tmm7",
                "add {left}, 2048", "add {right}, 2048", "cmp {right}, {end}", "jb 2b",
                "tilestored [{partial_sums} + {line}], tmm0",
                "tilestored [{partial_sums} + {line} + 1024], tmm1",
                "tilestored [{partial_sums} + {line} + 2048], tmm2",
                left = inout(reg) band.as_ptr() => _,
                right = inout(reg) panel.as_ptr() => _,
                end = in(reg) panel.as_ptr_range().end,
                line = in(reg) 64_usize,
                partial_sums = in(reg) partial_sums.0.as_mut_ptr(),
                out("tmm0") _, out("tmm1") _, out("tmm2") _,
                out("tmm4") _, out("tmm5") _, out("tmm6") _, out("tmm7") _,
                options(nostack),
            );
        }
        let [low, middle, high] = &mut partial_sums.0;
        for ((low, middle), high) in low.iter_mut().zip(middle).zip(high) {
            *low = low.wrapping_add(*middle << 8).wrapping_add(*high << 16);
        }
        low
    }
}

impl Drop for Bands {
    #[expect(unsafe_code, reason = "registers in use would be saved at every switch of threads")]
    fn drop(&mut self) {
        // SAFETY: the unit was set up.
        unsafe { asm!("tilerelease", options(nostack, nomem)) };
    }
}
