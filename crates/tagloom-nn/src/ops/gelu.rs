//! The Gaussian error linear unit, `x · Φ(x)`.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use candle_core::{Result, Tensor};
use rayon::prelude::*;
use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdUnaryOp};
use rten_vecmath::{Erf, Exp, Gelu};

use super::fused::{Fused, values};

/// How many values one thread takes at a time.
const BLOCK: usize = 1 << 14;

/// `Φ(x) + x · φ(x)`
struct GeluDerivative;

impl SimdUnaryOp<f32> for GeluDerivative {
    #[inline(always)]
    fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
        let ops = isa.f32();
        let half = ops.splat(0.5);
        let cdf = ops.mul_add(Erf::apply(isa, ops.mul(x, ops.splat(FRAC_1_SQRT_2))), half, half);
        // Further out the density would be subnormal, and slow.
        let exponent = ops.max(ops.mul(ops.mul(x, x), ops.splat(-0.5)), ops.splat(-30.0));
        let density = ops.mul(Exp::apply(isa, exponent), ops.splat(0.5 * FRAC_1_SQRT_2 * FRAC_2_SQRT_PI));
        ops.mul_add(x, density, cdf)
    }
}

/// GELU to within 2e-4. That is far finer than 8-bit products, and takes half the time.
pub(super) struct RoughGelu;

impl SimdUnaryOp<f32> for RoughGelu {
    #[inline(always)]
    fn eval<I: Isa>(&self, isa: I, x: I::F32) -> I::F32 {
        /// `Φ(x) ≈ ½ + x · Σ SERIES[k] · x²ᵏ` for `x` up to 4, where it is 1. They were fitted for the least largest error of GELU.
        const SERIES: [f32; 7] = [
            0.397_870_4,
            -6.455_462e-2,
            8.763_786e-3,
            -8.122_075e-4,
            4.776_598e-5,
            -1.588_933_8e-6,
            2.259_031_4e-8,
        ];
        let ops = isa.f32();
        let x = ops.max(ops.splat(-4.0), x);
        let near = ops.min(ops.splat(4.0), x);
        let square = ops.mul(near, near);
        let mut series = ops.splat(SERIES[6]);
        for term in SERIES[..6].iter().rev() {
            series = ops.mul_add(series, square, ops.splat(*term));
        }
        ops.mul(x, ops.mul_add(near, series, ops.splat(0.5)))
    }
}

pub(crate) fn gelu(input: &Tensor) -> Result<Tensor> {
    let mut output = values(input)?.to_vec();
    output.par_chunks_mut(BLOCK).for_each(|block| Gelu {}.map_mut(block));
    let saved = input.detach();
    let backward = move |grad_output: &[f32]| {
        let mut grads = values(&saved)?.to_vec();
        grads.par_chunks_mut(BLOCK).zip(grad_output.par_chunks(BLOCK)).for_each(|(grads, grad_output)| {
            GeluDerivative.map_mut(grads);
            grads.iter_mut().zip(grad_output).for_each(|(grad, grad_output)| *grad *= grad_output);
        });
        Ok([grads])
    };
    input.apply_op1(Fused::new("gelu", output, input.dims2()?.into(), backward))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, flat, random};

    #[test]
    fn the_rough_one_is_near_the_exact_one() {
        let input = (random([99, 31], 1) * 20.0).unwrap();
        let mut rows = flat(&input);
        RoughGelu.map_mut(&mut rows);
        let wanted = flat(&input.gelu_erf().unwrap());
        assert!(rows.iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() < 2.5e-4));
    }

    #[test]
    fn equals_its_twin() {
        for range in [1.0, 8.0, 30.0] {
            assert_twins(&|x| gelu(&x[0]), &|x| x[0].gelu_erf(), &[(random([5, 23], 1) * range).unwrap()]);
        }
    }
}
