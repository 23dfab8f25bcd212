//! What follows attention in a frozen transformer layer, where no gradient passes. Each block of rows goes
//! through all of it while it is in the cache.

use candle_core::{Result, Tensor, bail};
use rayon::prelude::*;
use rten_simd::SimdUnaryOp;
use rten_vecmath::Gelu;

use super::frozen_linear::FrozenLinear;
use super::fused::{matrix, values};
use super::gemm::{BLOCK_ROWS, add};
use super::layer_norm::normalise;

/// `input` is the layer's input and `attended` the result of its attention. Both are `[items, width]`, as the
/// output is.
///
/// ```text
/// middle = layer_norm(input + attention_output(attended))
/// output = middle + ffn_down(gelu(ffn_up(middle)))
/// ```
pub(crate) fn after_attention(
    [attention_output, ffn_up, ffn_down]: [&FrozenLinear; 3],
    (norm, epsilon): (&Tensor, f32),
    input: &Tensor,
    attended: &Tensor,
) -> Result<Tensor> {
    let (items, width) = input.dims2()?;
    if attended.dims() != input.dims() || norm.dims2()? != (2, width) {
        bail!("{:?} and {:?} do not fit an input of {:?}", attended.shape(), norm.shape(), input.shape());
    }
    let (norm, input, attended): (&[f32], &[f32], &[f32]) =
        (&values(norm)?, &values(input)?, &values(attended)?);
    // Blocks of about equal height, in whole tiles of the matrix kernels.
    let blocks = items.div_ceil(BLOCK_ROWS).max(1);
    let block = items.div_ceil(blocks).next_multiple_of(BLOCK_ROWS / 2).max(1) * width;
    let mut output = input.to_vec();
    output.par_chunks_mut(block).zip(attended.par_chunks(block)).for_each(|(middle, attended)| {
        add(middle, &attention_output.product(attended));
        normalise(middle, norm, epsilon);
        let mut activated = ffn_up.product(middle);
        Gelu {}.map_mut(&mut activated);
        add(middle, &ffn_down.product(&activated));
    });
    matrix(output, [items, width])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{flat, random};
    use crate::ops::{gelu, layer_norm};

    #[test]
    fn equals_its_operations_one_by_one() -> Result<()> {
        for [items, width, ffn_width] in [[1, 3, 2], [2 * BLOCK_ROWS + 5, 128, 260]] {
            let layers = [[width, width], [ffn_width, width], [width, ffn_width]].map(|shape| {
                FrozenLinear::new(&flat(&random(shape, shape[0] as u64)), flat(&random([1, shape[0]], 1)))
            });
            let [attention_output, ffn_up, ffn_down] = &layers;
            let gains = random([2, width], 2);
            let [input, attended] = [3, 4].map(|seed| random([items, width], seed));
            let middle = layer_norm(&(&input + attention_output.apply(&attended)?)?, &gains, 0.01)?;
            let wanted = (&middle + ffn_down.apply(&gelu(&ffn_up.apply(&middle)?)?)?)?;
            let found =
                after_attention([attention_output, ffn_up, ffn_down], (&gains, 0.01), &input, &attended)?;
            assert_eq!(flat(&found), flat(&wanted));
        }
        Ok(())
    }
}
