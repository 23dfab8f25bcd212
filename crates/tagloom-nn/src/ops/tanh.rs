//! The hyperbolic tangent.

use candle_core::{Result, Tensor};
use rten_simd::SimdUnaryOp;
use rten_vecmath::Tanh;

use super::fused::{Fused, values};

pub(crate) fn tanh(input: &Tensor) -> Result<Tensor> {
    let mut output = values(input)?.to_vec();
    Tanh {}.map_mut(&mut output);
    // A copy of the output, which the backward pass turns into the gradient: tanh′ = 1 - tanh².
    let mut grads = if input.track_op() { output.clone() } else { Vec::new() };
    let backward = move |grad_output: &[f32]| {
        grads
            .iter_mut()
            .zip(grad_output)
            .for_each(|(value, grad_output)| *value = grad_output * (1.0 - *value * *value));
        Ok([grads])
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
