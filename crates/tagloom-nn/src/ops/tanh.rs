//! The hyperbolic tangent.

use candle_core::{Result, Tensor};
use rten_simd::SimdUnaryOp;
use rten_vecmath::Tanh;

use super::fused::{Fused, values};

pub(crate) fn tanh(input: &Tensor) -> Result<Tensor> {
    let mut output = values(input)?.to_vec();
    Tanh {}.map_mut(&mut output);
    let mut slopes = if input.track_op() { output.clone() } else { Vec::new() };
    let backward = move |of_output: &[f32]| {
        slopes.iter_mut().zip(of_output).for_each(|(own, of_output)| *own = of_output * (1.0 - *own * *own));
        Ok([slopes])
    };
    input.apply_op1(Fused::new("tanh", output, input.dims2()?.into(), backward))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, random};

    #[test]
    fn equals_its_twin() {
        for range in [1.0, 30.0] {
            assert_twins(&|x| tanh(&x[0]), &|x| x[0].tanh(), &[(random([5, 23], 1) * range).unwrap()]);
        }
    }
}
