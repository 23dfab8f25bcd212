//! The sigmoid and tanh of an LSTM's gates. They need only a small absolute error, which takes half the usual work.

use std::f32::consts::{LN_2, LOG2_E};

use rten_simd::ops::{BitOps, FloatOps, IntOps, NumOps};
use rten_simd::{Isa, Simd, SimdOp};

/// `1 / (1 + exp(x))`, to within 2e-7.
#[inline(always)]
fn falling_sigmoid<I: Isa>(isa: I, x: I::F32) -> I::F32 {
    // Adding 1.5 · 2²³ rounds to an integer and leaves it in the low bits. The 127 is the bias of an exponent.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    let ops = isa.f32();
    // Further out the result would be subnormal, and slow. A NaN must come second to get through.
    let x = ops.min(ops.splat(40.0), ops.max(ops.splat(-40.0), x));
    // exp(x) = 2ⁿ · exp(rest) for the integer n nearest to x / ln 2, and exp(rest) is a Taylor series.
    let rounded = ops.mul_add(x, ops.splat(LOG2_E), ops.splat(ROUNDER));
    let rest = ops.mul_add(ops.sub(rounded, ops.splat(ROUNDER)), ops.splat(-LN_2), x);
    let mut series = ops.splat(1.0 / 720.0);
    for term in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = ops.mul_add(series, rest, ops.splat(term));
    }
    let power: I::F32 = isa.i32().shift_left::<23>(rounded.reinterpret_cast()).reinterpret_cast();
    ops.div(ops.one(), ops.mul_add(series, power, ops.one()))
}

/// `tanh x = 1 - 2 / (1 + exp(2x))`
#[inline(always)]
fn tanh<I: Isa>(isa: I, x: I::F32) -> I::F32 {
    let ops = isa.f32();
    ops.mul_add(falling_sigmoid(isa, ops.add(x, x)), ops.splat(-2.0), ops.one())
}

/// Replaces each of `values` by its sigmoid, or with `IS_TANH` by its tanh.
struct Activate<'a, const IS_TANH: bool>(&'a mut [f32]);

impl<const IS_TANH: bool> SimdOp for Activate<'_, IS_TANH> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        rten_simd::functional::simd_apply::<_, _, _, 2>(
            isa.f32(),
            self.0,
            #[inline(always)]
            |x| if IS_TANH { tanh(isa, x) } else { falling_sigmoid(isa, isa.f32().neg(x)) },
        );
    }
}

pub(super) fn apply_sigmoid(values: &mut [f32]) {
    Activate::<false>(values).dispatch();
}

pub(super) fn apply_tanh(values: &mut [f32]) {
    Activate::<true>(values).dispatch();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_equal_their_plain_twins_and_hide_no_nan() {
        let inputs =
            Vec::from_iter((-999..999).map(|step| step as f32 * 0.013).chain([-1e30, 1e30, f32::NAN]));
        let [mut sigmoids, mut tanhs] = [inputs.clone(), inputs.clone()];
        apply_sigmoid(&mut sigmoids);
        apply_tanh(&mut tanhs);
        for (x, found) in inputs.iter().map(|&x| f64::from(x)).zip(sigmoids.into_iter().zip(tanhs)) {
            for (found, wanted) in [(found.0, 1.0 / (1.0 + (-x).exp())), (found.1, x.tanh())] {
                assert!(
                    (f64::from(found) - wanted).abs() < 4e-7 || (found.is_nan() && x.is_nan()),
                    "{x}: {found}"
                );
            }
        }
    }
}
