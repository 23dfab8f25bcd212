//! A linear layer.

use candle_core::{Result, Tensor, bail};

use super::fused::{Fused, values};
use super::gemm::{Packed, add, rows};

/// `input · weights + bias`, where the bias is one more row at the end of `weights`.
pub(crate) fn linear(input: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let ((items, inputs), (weight_rows, outputs)) = (input.dims2()?, weights.dims2()?);
    if weight_rows != inputs + 1 {
        bail!("{weight_rows} rows of weights do not fit {inputs} inputs");
    }
    let output = {
        let weights = values(weights)?;
        let (factors, bias) = weights.split_at(inputs * outputs);
        Packed::new(rows(factors, outputs)).product_plus(rows(&values(input)?, inputs), bias)
    };
    let (saved, is_tracked) = ([input.detach(), weights.detach()], input.track_op());
    let backward = move |of_output: &[f32]| {
        let (input, weights) = (values(&saved[0])?, values(&saved[1])?);
        let factors = rows(&weights[..inputs * outputs], outputs);
        let of_input =
            is_tracked.then(|| Packed::new(factors.transposed()).product(rows(of_output, outputs)));
        let mut of_weights = Vec::with_capacity(weights.len());
        Packed::new(rows(of_output, outputs)).append_product(
            &mut of_weights,
            rows(&input, inputs).transposed(),
            &[],
        );
        of_weights.resize(weights.len(), 0.0);
        of_output.chunks_exact(outputs).for_each(|row| add(&mut of_weights[inputs * outputs..], row));
        Ok([of_input.unwrap_or_default(), of_weights])
    };
    input.apply_op2(weights, Fused::new("linear", output, [items, outputs], backward))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, random};
    use crate::ops::plain::linear as plain;

    #[test]
    fn equals_its_twin() {
        for [items, inputs, outputs] in [[1, 1, 1], [1, 5, 3], [7, 3, 33], [110, 260, 70]] {
            let tensors = [random([items, inputs], 1), random([inputs + 1, outputs], 2)];
            assert_twins(&|x| linear(&x[0], &x[1]), &|x| plain(&x[0], &x[1]), &tensors);
        }
    }
}
