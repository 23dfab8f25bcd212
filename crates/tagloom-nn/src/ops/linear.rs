//! A linear layer.

use candle_core::{Result, Tensor, bail};

use super::fused::{Fused, values};
use super::gemm::{PackedMatrix, add, rows};

/// `input · W + bias`, as `[items, outputs]`.
///
/// `input` is `[items, inputs]`. `weights` is `[inputs + 1, outputs]`: `W`, and the bias as one more row.
pub(crate) fn linear(input: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let (items, inputs) = input.dims2()?;
    let (weight_rows, outputs) = weights.dims2()?;
    if weight_rows != inputs + 1 {
        bail!("{weight_rows} rows of weights do not fit {inputs} inputs");
    }
    let output = {
        let weights = values(weights)?;
        let (matrix, bias) = weights.split_at(inputs * outputs);
        PackedMatrix::new(rows(matrix, outputs)).product_with_bias(rows(&values(input)?, inputs), bias)
    };
    let saved = [input.detach(), weights.detach()];
    let needs_grad_input = input.track_op();
    let backward = move |grad_output: &[f32]| {
        let (input, weights) = (values(&saved[0])?, values(&saved[1])?);
        let grad_rows = rows(grad_output, outputs);
        // ∂L/∂input = ∂L/∂output · Wᵀ
        let transposed = rows(&weights[..inputs * outputs], outputs).transposed();
        let grad_input = needs_grad_input.then(|| PackedMatrix::new(transposed).product(grad_rows));
        // ∂L/∂W = inputᵀ · ∂L/∂output, and the bias gets the sum of the rows.
        let mut grad_weights = Vec::with_capacity(weights.len());
        PackedMatrix::new(grad_rows).append_product(
            &mut grad_weights,
            rows(&input, inputs).transposed(),
            &[],
        );
        grad_weights.resize(weights.len(), 0.0);
        for row in grad_output.chunks_exact(outputs) {
            add(&mut grad_weights[inputs * outputs..], row);
        }
        Ok([grad_input.unwrap_or_default(), grad_weights])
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
