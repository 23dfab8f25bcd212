//! Dropout whose mask is a hash of a seed, so that it is repeatable and need not be stored.

use candle_core::{Result, Tensor};
use multiversion::multiversion;

use super::fused::{Fused, values};

/// Zeroes each value with probability `rate`, and scales the others to keep the mean.
pub(crate) fn dropout(input: &Tensor, rate: f32, seed: u32) -> Result<Tensor> {
    if !input.device().is_cpu() {
        return super::plain::dropout(input, rate, seed);
    }
    let output = masked(&values(input)?, rate, seed);
    let backward = move |grad_output: &[f32]| Ok([masked(grad_output, rate, seed)]);
    input.apply_op1(Fused::new("dropout", output, input.dims2()?.into(), backward))
}

/// Whether the value at `index` survives. The hash is MurmurHash3's finaliser.
#[inline(always)]
pub(super) fn is_kept(index: usize, rate: f32, seed: u32) -> bool {
    let mut hash = (index as u32).wrapping_mul(0x9e37_79b9) ^ seed;
    hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    hash ^ (hash >> 16) >= (rate * u32::MAX as f32) as u32
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn masked(input: &[f32], rate: f32, seed: u32) -> Vec<f32> {
    let mut output = input.to_vec();
    let scale = 1.0 / (1.0 - rate);
    for (index, value) in output.iter_mut().enumerate() {
        *value *= if is_kept(index, rate, seed) { scale } else { 0.0 };
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, random};
    use crate::ops::plain::dropout as plain;

    #[test]
    fn equals_its_twin() {
        assert_twins(&|x| dropout(&x[0], 0.3, 7), &|x| plain(&x[0], 0.3, 7), &[random([9, 21], 1)]);
    }

    #[test]
    fn two_seeds_drop_the_right_share_independently() {
        let both = (0..100_000).filter(|&index| is_kept(index, 0.3, 1) && is_kept(index, 0.3, 2)).count();
        assert!((48_300..49_700).contains(&both), "{both}");
    }
}
