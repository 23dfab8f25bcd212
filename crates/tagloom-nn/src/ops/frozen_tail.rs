//! What follows attention in a frozen transformer layer, where no gradient passes. Each block of rows goes through all
//! of it while it is in the cache.

use candle_core::{Result, Tensor, bail};
use rayon::prelude::*;
use rten_simd::SimdUnaryOp;
use rten_vecmath::Gelu;

use super::frozen::FrozenLinear;
use super::fused::{matrix, values};
use super::gemm::{BLOCK_ROWS, add};
use super::norm::normalise;

/// With `middle = norm(input + attended(mixed))`, this is `middle + narrow(gelu(widen(middle)))`.
pub(crate) fn frozen_tail(
    [attended, widen, narrow]: [&FrozenLinear; 3],
    (norm, epsilon): (&Tensor, f32),
    input: &Tensor,
    mixed: &Tensor,
) -> Result<Tensor> {
    let (items, width) = input.dims2()?;
    if mixed.dims() != input.dims() || norm.dims2()? != (2, width) {
        bail!("{:?} and {:?} do not fit an input of {:?}", mixed.shape(), norm.shape(), input.shape());
    }
    let (norm, input, mixed): (&[f32], &[f32], &[f32]) = (&values(norm)?, &values(input)?, &values(mixed)?);
    let block =
        items.div_ceil(items.div_ceil(BLOCK_ROWS).max(1)).next_multiple_of(BLOCK_ROWS / 2).max(1) * width;
    let mut output = input.to_vec();
    output.par_chunks_mut(block).zip(mixed.par_chunks(block)).for_each(|(middle, mixed)| {
        add(middle, &attended.product(mixed));
        normalise(middle, norm, epsilon);
        let mut inner = widen.product(middle);
        Gelu {}.map_mut(&mut inner);
        add(middle, &narrow.product(&inner));
    });
    matrix(output, [items, width])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{flat, random};
    use crate::ops::{gelu, norm};

    #[test]
    fn equals_its_operations_one_by_one() -> Result<()> {
        for [items, width, inner] in [[1, 3, 2], [2 * BLOCK_ROWS + 5, 128, 260]] {
            let layers = [[width, width], [inner, width], [width, inner]].map(|shape| {
                FrozenLinear::new(&flat(&random(shape, shape[0] as u64)), flat(&random([1, shape[0]], 1)))
            });
            let ([attended, widen, narrow], gains) = (&layers, random([2, width], 2));
            let [input, mixed] = [3, 4].map(|seed| random([items, width], seed));
            let middle = norm(&(&input + attended.apply(&mixed)?)?, &gains, 0.01)?;
            let wanted = (&middle + narrow.apply(&gelu(&widen.apply(&middle)?)?)?)?;
            let found = frozen_tail([attended, widen, narrow], (&gains, 0.01), &input, &mixed)?;
            assert_eq!(flat(&found), flat(&wanted));
        }
        Ok(())
    }
}
