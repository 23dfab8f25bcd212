//! Standardises each column by a fixed mean and scale.

use std::sync::Arc;

use candle_core::{Result, Tensor, bail};

use super::fused::{Fused, values};

/// `(input - mean) · scale`, for `input` of `[items, width]`. `moments` has all means, then all scales.
pub(crate) fn standardise(input: &Tensor, moments: &Arc<[f32]>) -> Result<Tensor> {
    let (items, width) = input.dims2()?;
    if moments.len() != 2 * width {
        bail!("{} moments do not standardise {width} columns", moments.len());
    }
    let mut output = values(input)?.to_vec();
    for row in output.chunks_exact_mut(width) {
        for (value, (mean, scale)) in row.iter_mut().zip(moments.iter().zip(&moments[width..])) {
            *value = (*value - mean) * scale;
        }
    }
    let moments = moments.clone();
    let backward = move |grad_output: &[f32]| {
        let mut grad_input = grad_output.to_vec();
        for row in grad_input.chunks_exact_mut(width) {
            row.iter_mut().zip(&moments[width..]).for_each(|(grad, scale)| *grad *= scale);
        }
        Ok([grad_input])
    };
    input.apply_op1(Fused::new("standardise", output, [items, width], backward))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, flat, random};

    #[test]
    fn equals_its_twin() {
        let moments = random([2, 9], 1);
        let plain = |x: &[Tensor]| {
            x[0].broadcast_sub(&moments.narrow(0, 0, 1)?)?.broadcast_mul(&moments.narrow(0, 1, 1)?)
        };
        assert_twins(&|x| standardise(&x[0], &flat(&moments).into()), &plain, &[random([4, 9], 2)]);
    }
}
