//! Multi-head self-attention within each sequence of a batch.
//!
//! ```text
//! A      = softmax(Q · Kᵀ / √size)      for each head, whose Q, K and V have `size` columns
//! output = A · V
//! ```

use candle_core::{Result, Tensor, bail};
use rayon::prelude::*;
use rten_simd::SimdOp;
use rten_vecmath::Softmax;

use super::fused::{Fused, values};
use super::gemm::{MatrixView, PackedMatrix, columns, rows};
use crate::batch::row_ranges;

/// Smaller attention weights become zero, since their products would be subnormal and slow.
const MIN_WEIGHT: f32 = 1e-15;

/// One head's part of one sequence.
#[derive(Clone, Copy)]
struct AttentionHead<'a> {
    /// The sequence's rows of queries, keys and values.
    input: &'a [f32],
    /// The columns of all heads' queries together.
    width: usize,
    /// Where this head's columns start among those, and how many they are.
    first_column: usize,
    size: usize,
}

impl<'a> AttentionHead<'a> {
    fn all(input: &'a [f32], width: usize, heads: usize) -> impl Iterator<Item = Self> {
        let size = width / heads;
        (0..heads).map(move |head| Self { input, width, first_column: head * size, size })
    }

    fn length(self) -> usize {
        self.input.len() / (3 * self.width)
    }

    fn scale(self) -> f32 {
        (self.size as f32).sqrt().recip()
    }

    /// This head's queries, keys and values, each `[length, size]`.
    fn qkv(self) -> [MatrixView<'a>; 3] {
        let part = |start: usize| columns(self.input, 3 * self.width, start..start + self.size);
        [0, 1, 2].map(|part_number| part(part_number * self.width + self.first_column))
    }

    /// `A`, as `[queries, keys]`. The backward pass computes it again, so that what is kept is linear in the
    /// length.
    fn weights(self) -> Vec<f32> {
        let [queries, keys, _] = self.qkv();
        let scale = self.scale();
        let mut weights = PackedMatrix::new(keys.transposed()).product(queries);
        weights.iter_mut().for_each(|logit| *logit *= scale);
        for row in weights.chunks_exact_mut(self.length()) {
            Softmax::new_mut(row).dispatch();
        }
        weights.iter_mut().for_each(|weight| *weight = if *weight < MIN_WEIGHT { 0.0 } else { *weight });
        weights
    }

    /// Writes `block`, which is `[length, size]`, to this head's columns of `sequence`, counted from column
    /// `offset`.
    fn write_columns(self, block: &[f32], sequence: &mut [f32], offset: usize) {
        let width = sequence.len() / self.length();
        for (row, block) in sequence.chunks_exact_mut(width).zip(block.chunks_exact(self.size)) {
            row[offset + self.first_column..][..self.size].copy_from_slice(block);
        }
    }

    fn forward(self, output: &mut [f32]) {
        let [_, _, values] = self.qkv();
        let attended = PackedMatrix::new(values).product(rows(&self.weights(), self.length()));
        self.write_columns(&attended, output, 0);
    }

    fn backward(self, grad_output: &[f32], grad_input: &mut [f32]) {
        let [queries, keys, values] = self.qkv();
        let weights = self.weights();
        let length = self.length();
        let scale = self.scale();
        let grad_output = columns(grad_output, self.width, self.first_column..self.first_column + self.size);
        // The gradient of `A`, which the backward pass of the softmax then turns into that of `Q · Kᵀ`.
        let mut grads = PackedMatrix::new(values.transposed()).product(grad_output);
        for (grads, weights) in grads.chunks_exact_mut(length).zip(weights.chunks_exact(length)) {
            let mean: f32 = grads.iter().zip(weights).map(|(grad, weight)| grad * weight).sum();
            grads.iter_mut().zip(weights).for_each(|(grad, weight)| *grad = (*grad - mean) * weight * scale);
        }
        let (grad_logits, weights) = (rows(&grads, length), rows(&weights, length));
        // The gradients of `Q`, `K` and `V`.
        let products =
            [(grad_logits, keys), (grad_logits.transposed(), queries), (weights.transposed(), grad_output)];
        for (part, (left, right)) in products.into_iter().enumerate() {
            self.write_columns(&PackedMatrix::new(right).product(left), grad_input, part * self.width);
        }
    }
}

/// Each sequence's rows, with the number of its first row.
fn split_sequences<'a>(
    mut rows: &'a mut [f32],
    width: usize,
    lengths: &[usize],
) -> Vec<(usize, &'a mut [f32])> {
    let starts = row_ranges(lengths).map(|range| range.start);
    starts.zip(lengths.iter().filter_map(|length| rows.split_off_mut(..length * width))).collect()
}

/// Maps `[items, 3 · width]` to `[items, width]`, in `O(width · Σ length²)`.
///
/// Each row of `input` has an item's queries, then its keys, then its values. No sequence may be empty.
pub(crate) fn attention(input: &Tensor, lengths: &[usize], heads: usize) -> Result<Tensor> {
    let (items, width) = input.dims2().map(|(items, columns)| (items, columns / 3))?;
    if input.dim(1)? % (3 * heads) != 0 || lengths.iter().sum::<usize>() != items || lengths.contains(&0) {
        bail!("{:?} is not {heads} heads of sequences with these lengths", input.shape());
    }
    let mut output = vec![0.0; items * width];
    let all: &[f32] = &values(input)?;
    split_sequences(&mut output, width, lengths).into_par_iter().for_each(|(start, output)| {
        AttentionHead::all(&all[3 * start * width..][..3 * output.len()], width, heads)
            .for_each(|head| head.forward(output));
    });
    let saved = input.detach();
    let lengths = lengths.to_vec();
    let backward = move |grad_output: &[f32]| {
        let mut grad_input = vec![0.0; 3 * grad_output.len()];
        let all: &[f32] = &values(&saved)?;
        split_sequences(&mut grad_input, 3 * width, &lengths).into_par_iter().for_each(
            |(start, grad_input)| {
                let grad_output = &grad_output[start * width..][..grad_input.len() / 3];
                for head in AttentionHead::all(&all[3 * start * width..][..grad_input.len()], width, heads) {
                    head.backward(grad_output, grad_input);
                }
            },
        );
        Ok([grad_input])
    };
    input.apply_op1(Fused::new("attention", output, [items, width], backward))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, random};
    use crate::ops::plain::attention as plain;

    #[test]
    fn equals_its_twin() {
        for (lengths, heads, size) in [(&[1][..], 1, 1), (&[3, 1, 7], 2, 5), (&[70, 2], 3, 8)] {
            let input = (random([lengths.iter().sum(), 3 * heads * size], 1) * 3.0).unwrap();
            assert_twins(&|x| attention(&x[0], lengths, heads), &|x| plain(&x[0], lengths, heads), &[input]);
        }
    }
}
