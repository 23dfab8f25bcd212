//! The inner loops of sparse models. The compiler does not vectorise them well, so each has a twin in AVX2.

use crate::labels::LANES;

/// Starts fetching `values[index]`, which need not exist.
#[inline(always)]
#[allow(
    unsafe_code,
    unused_unsafe,
    unused_variables,
    reason = "rows lie far apart, and fetching is most of the time"
)]
pub(super) fn prefetch<T>(values: &[T], index: usize) {
    // SAFETY: a prefetch reads nothing, whatever the address, and every x86-64 processor has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().wrapping_add(index).cast());
    }
}

/// The type of a weight: `f32` in training, and `i16` in a trained model.
pub(super) trait Weight: Copy + Into<f32> {}
impl Weight for f32 {}
impl Weight for i16 {}

/// `totals[c] += factor * table[start + c]`, for each `(start, factor)` of `rows`. The length of `totals` is a multiple
/// of [`LANES`].
#[allow(unsafe_code, reason = "to call a kernel for the processor")]
pub(super) fn add_rows<T: Weight>(totals: &mut [f32], table: &[T], rows: &[(usize, f32)]) {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_supported() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::add_rows(totals, table, rows) };
    }
    add_rows_plain(totals, table, rows);
}

fn add_rows_plain<T: Weight>(totals: &mut [f32], table: &[T], rows: &[(usize, f32)]) {
    for &(start, factor) in rows {
        totals.iter_mut().zip(&table[start..]).for_each(|(total, &cell)| *total += factor * cell.into());
    }
}

/// The gradient of [`LANES`] columns from `first` on, and their learning rates.
pub(super) struct GradientBlock {
    pub(super) first: usize,
    pub(super) gradient: [f32; LANES],
    pub(super) rates: [f32; LANES],
}

/// An AdaGrad step for some `blocks` of a `row`, which has its weights and then the sums of their squared gradients.
///
/// ```text
/// grad     = grad_scale · gradient[c]
/// squares += grad²
/// weight  -= rate · grad / √squares
/// ```
///
/// It does not use the `AdaGrad` type of `train`, which steps one `f64` with an exact root and a division. This runs for
/// every feature of every token, so it steps eight `f32` at once, and multiplies by [`fast_rsqrt`].
#[allow(unsafe_code, reason = "to call a kernel for the processor")]
pub(super) fn adagrad_step(row: &mut [f32], grad_scale: f32, blocks: &[GradientBlock]) {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_supported() {
        // SAFETY: the processor has the features.
        return unsafe { avx2::adagrad_step(row, grad_scale, blocks) };
    }
    adagrad_step_plain(row, grad_scale, blocks);
}

fn adagrad_step_plain(row: &mut [f32], grad_scale: f32, blocks: &[GradientBlock]) {
    let (weights, squares) = row.split_at_mut(row.len() / 2);
    for GradientBlock { first, gradient, rates } in blocks {
        let cells = weights[*first..].iter_mut().zip(&mut squares[*first..]);
        for ((weight, squares), (grad, rate)) in
            cells.zip(gradient.map(|grad| grad_scale * grad).into_iter().zip(rates))
        {
            *squares += grad * grad;
            *weight -= rate * grad * fast_rsqrt(*squares);
        }
    }
}

/// Halving a float's bits about halves its logarithm, and subtracting them from this negates that.
const RSQRT_MAGIC: u32 = 0x5f37_642f;

/// `1 / √value` within 4%, which is as good for a learning rate, in two integer operations.
#[inline(always)]
pub(super) fn fast_rsqrt(value: f32) -> f32 {
    f32::from_bits(RSQRT_MAGIC.wrapping_sub(value.to_bits() >> 1))
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "loads and stores of vectors, each within a slice whose length is checked")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{GradientBlock, LANES, RSQRT_MAGIC, Weight};

    pub(super) fn is_supported() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
    }

    /// The first [`LANES`] of `cells`, as `f32`.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn load<T: Weight>(cells: &[T]) -> __m256 {
        let first = cells[..LANES].as_ptr();
        // SAFETY: there are eight cells, and a `Weight` is an `f32` or an `i16`.
        unsafe {
            match size_of::<T>() {
                4 => _mm256_loadu_ps(first.cast()),
                _ => _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128(first.cast()))),
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn store(cells: &mut [f32], values: __m256) {
        // SAFETY: there are eight cells.
        unsafe { _mm256_storeu_ps(cells[..LANES].as_mut_ptr(), values) }
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn add_rows<T: Weight>(totals: &mut [f32], table: &[T], rows: &[(usize, f32)]) {
        let mut first = 0;
        while let Some((totals, table)) = totals.get_mut(first..).zip(table.get(first..)) {
            first += match totals.len() / LANES {
                0 => return,
                1 => add_strip::<T, 1>(totals, table, rows),
                2 => add_strip::<T, 2>(totals, table, rows),
                3 => add_strip::<T, 3>(totals, table, rows),
                4..7 => add_strip::<T, 4>(totals, table, rows),
                7..13 => add_strip::<T, 7>(totals, table, rows),
                _ => add_strip::<T, 13>(totals, table, rows),
            };
        }
    }

    /// [`add_rows`] for the first `BLOCKS * LANES` columns, whose sums fit in registers. Returns how many that is.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn add_strip<T: Weight, const BLOCKS: usize>(
        totals: &mut [f32],
        table: &[T],
        rows: &[(usize, f32)],
    ) -> usize {
        let totals = &mut totals[..BLOCKS * LANES];
        let mut sums = [_mm256_setzero_ps(); BLOCKS];
        for &(start, factor) in rows {
            let cells = &table[start..][..BLOCKS * LANES];
            let factor = _mm256_set1_ps(factor);
            for block in 0..BLOCKS {
                sums[block] = _mm256_fmadd_ps(factor, load(&cells[block * LANES..]), sums[block]);
            }
        }
        for block in 0..BLOCKS {
            let cells = &mut totals[block * LANES..];
            store(cells, _mm256_add_ps(load(cells), sums[block]));
        }
        BLOCKS * LANES
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn adagrad_step(row: &mut [f32], grad_scale: f32, blocks: &[GradientBlock]) {
        let (weights, squares) = row.split_at_mut(row.len() / 2);
        for GradientBlock { first, gradient, rates } in blocks {
            let columns = *first..first + LANES;
            let weights = &mut weights[columns.clone()];
            let squares = &mut squares[columns];
            let grads = _mm256_mul_ps(_mm256_set1_ps(grad_scale), load(gradient));
            let sums = _mm256_add_ps(load(squares), _mm256_mul_ps(grads, grads));
            let halved = _mm256_srli_epi32::<1>(_mm256_castps_si256(sums));
            let rsqrts = _mm256_castsi256_ps(_mm256_sub_epi32(_mm256_set1_epi32(RSQRT_MAGIC as i32), halved));
            let steps = _mm256_mul_ps(_mm256_mul_ps(load(rates), grads), rsqrts);
            store(weights, _mm256_sub_ps(load(weights), steps));
            store(squares, sums);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_equal_their_plain_twins() {
        let mut random = fastrand::Rng::with_seed(1);
        let table: Vec<i16> = (0..999).map(|_| random.i16(-99..99)).collect();
        for width in (0..20).map(|blocks| blocks * LANES) {
            let rows =
                Vec::from_iter((0..width % 5).map(|_| (random.usize(..800), f32::from(random.i8(..)))));
            let [mut fast, mut plain] = [(); 2].map(|()| vec![1.0; width]);
            add_rows(&mut fast, &table, &rows);
            add_rows_plain(&mut plain, &table, &rows);
            assert_eq!(fast, plain);

            let mut block = |first| GradientBlock {
                first,
                gradient: [(); LANES].map(|()| random.f32() - 0.5),
                rates: [0.1; LANES],
            };
            let blocks = Vec::from_iter((0..width).step_by(2 * LANES).map(&mut block));
            let [mut fast, mut plain] =
                [(); 2].map(|()| Vec::from_iter((1..=2 * width).map(|cell| cell as f32)));
            adagrad_step(&mut fast, -0.7, &blocks);
            adagrad_step_plain(&mut plain, -0.7, &blocks);
            assert_eq!(fast, plain);
        }
        for value in (0..999).map(|power| 0.01 * 1.03_f32.powi(power)) {
            assert!((fast_rsqrt(value) * value.sqrt() - 1.0).abs() < 0.04, "{value}");
        }
    }
}
