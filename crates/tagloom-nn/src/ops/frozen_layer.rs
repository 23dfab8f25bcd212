//! A frozen transformer layer, where no gradient passes. A few sequences at a time go through all of it, while they are in the
//! cache.

use candle_core::{Result, Tensor, bail};
use multiversion::multiversion;
use rayon::prelude::*;
use rten_simd::SimdUnaryOp;
use rten_vecmath::Gelu;

use super::frozen_attention::attend;
use super::frozen_linear::FrozenLinear;
use super::fused::{matrix, values};
use super::gelu::RoughGelu;
use super::gemm::{BLOCK_ROWS, add};
use super::layer_norm::normalise;
use crate::batch::row_ranges;

/// The weights of one layer, up to its last norm.
#[derive(Clone, Copy)]
pub(crate) struct FrozenLayer<'a> {
    pub(crate) qkv: &'a FrozenLinear,
    pub(crate) heads: usize,
    pub(crate) attention_output: &'a FrozenLinear,
    pub(crate) norm: &'a Tensor,
    pub(crate) epsilon: f32,
    pub(crate) ffn_up: &'a FrozenLinear,
    pub(crate) ffn_down: &'a FrozenLinear,
}

/// The `lengths` of sequences in runs of about equal size, each of which fills a block of the matrix products.
fn groups(lengths: &[usize]) -> impl Iterator<Item = &[usize]> {
    let items: usize = lengths.iter().sum();
    let size = items.div_ceil((items / BLOCK_ROWS).max(1)).max(1);
    let mut start = 0;
    lengths.chunk_by(move |last, _| {
        start += last;
        (start - last) / size == start / size
    })
}

#[multiversion(targets("x86_64+avx2"))]
fn add_bias(rows: &mut [f32], bias: &[f32]) {
    rows.chunks_exact_mut(bias.len()).for_each(|row| add(row, bias));
}

impl FrozenLayer<'_> {
    /// `input` is `[items, width]`, as the output is, and has sequences of these `lengths`.
    ///
    /// ```text
    /// middle = layer_norm(input + attention_output(attention(qkv(input))))
    /// output = middle + ffn_down(gelu(ffn_up(middle)))
    /// ```
    pub(crate) fn apply(self, input: &Tensor, lengths: &[usize]) -> Result<Tensor> {
        let (items, width) = input.dims2()?;
        if lengths.iter().sum::<usize>() != items || lengths.contains(&0) || self.norm.dims2()? != (2, width)
        {
            bail!("these lengths and {:?} do not fit an input of {:?}", self.norm.shape(), input.shape());
        }
        let norm: &[f32] = &values(self.norm)?;
        let mut output = values(input)?.to_vec();
        let mut rest = &mut output[..];
        let with_rows =
            |lengths| Some((lengths, rest.split_off_mut(..width * <[usize]>::iter(lengths).sum::<usize>())?));
        Vec::from_iter(groups(lengths).filter_map(with_rows))
            .into_par_iter()
            .for_each_init(Default::default, |buffers, (lengths, rows)| {
                self.apply_to_group(rows, lengths, norm, buffers)
            });
        matrix(output, [items, width])
    }

    fn apply_to_group(
        self,
        rows: &mut [f32],
        lengths: &[usize],
        norm: &[f32],
        [wide, attended]: &mut [Vec<f32>; 2],
    ) {
        let width = norm.len() / 2;
        self.qkv.block_product(wide, rows);
        attended.resize(rows.len(), 0.0);
        for sequence in row_ranges(lengths) {
            let qkv = &mut wide[3 * width * sequence.start..3 * width * sequence.end];
            add_bias(qkv, self.qkv.bias());
            attend(qkv, width, self.heads, &mut attended[width * sequence.start..width * sequence.end]);
        }
        // A long sequence is taken in blocks from here on.
        let block = rows.len().div_ceil(width * (rows.len() / width / BLOCK_ROWS).max(1)) * width;
        for (rows, attended) in rows.chunks_mut(block).zip(attended.chunks(block)) {
            add_bias(rows, self.attention_output.bias());
            self.attention_output.add_block_product(rows, attended);
            normalise(rows, norm, self.epsilon);
            self.ffn_up.block_product(wide, rows);
            for row in wide.chunks_exact_mut(self.ffn_up.bias().len()) {
                add_bias(row, self.ffn_up.bias());
                if self.ffn_down.is_in_bytes() {
                    RoughGelu.map_mut(row)
                } else {
                    Gelu {}.map_mut(row)
                };
            }
            add_bias(rows, self.ffn_down.bias());
            self.ffn_down.add_block_product(rows, wide);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Quantisation;
    use crate::ops::check::{assert_near, flat, random};
    use crate::ops::{attention, gelu, layer_norm};

    fn weights(
        [width, ffn_width]: [usize; 2],
        quantisation: Quantisation,
    ) -> [std::sync::Arc<FrozenLinear>; 4] {
        [[3 * width, width], [width, width], [ffn_width, width], [width, ffn_width]].map(|shape| {
            let weights = (random(shape, shape[0] as u64) / (shape[1] as f64).sqrt()).unwrap();
            FrozenLinear::new(&flat(&weights), flat(&random([1, shape[0]], 1)), quantisation)
        })
    }

    #[test]
    fn equals_its_operations_one_by_one() -> Result<()> {
        for (lengths, sizes) in [(&[1][..], [4, 2]), (&[3, 2 * BLOCK_ROWS + 5, 40, 70, 1], [64, 260])] {
            let [qkv, attention_output, ffn_up, ffn_down] = &weights(sizes, Quantisation::None);
            let (norm, input) = (&random([2, sizes[0]], 2), random([lengths.iter().sum(), sizes[0]], 3));
            let attended = attention(&qkv.apply(&input)?, lengths, 2)?;
            let middle = layer_norm(&(&input + attention_output.apply(&attended)?)?, norm, 0.01)?;
            let wanted = (&middle + ffn_down.apply(&gelu(&ffn_up.apply(&middle)?)?)?)?;
            let layer =
                FrozenLayer { qkv, heads: 2, attention_output, norm, epsilon: 0.01, ffn_up, ffn_down };
            assert_near(&flat(&layer.apply(&input, lengths)?), &flat(&wanted), "output");
        }
        Ok(())
    }

    /// Rounding to bytes would magnify the least difference, so a sentence must get the same bits in any batch and on any
    /// processor.
    #[test]
    fn in_bytes_a_sequence_has_the_same_bits_everywhere() -> Result<()> {
        let [qkv, attention_output, ffn_up, ffn_down] = &weights([256, 512], Quantisation::Int8);
        let (norm, input) = (&random([2, 256], 2), random([220, 256], 3));
        let layer = FrozenLayer { qkv, heads: 4, attention_output, norm, epsilon: 0.01, ffn_up, ffn_down };
        let alone = flat(&layer.apply(&input.narrow(0, 110, 19)?, &[19])?);
        assert_eq!(alone, flat(&layer.apply(&input, &[100, 10, 19, 91])?.narrow(0, 110, 19)?));
        let checksum =
            alone.iter().fold(0_u32, |sum, value| sum.wrapping_mul(31).wrapping_add(value.to_bits()));
        assert_eq!(checksum, 1_830_156_478, "stored models depend on this arithmetic");
        Ok(())
    }
}
