//! Self-attention with several heads, within each sequence of a batch.

use candle_core::{Result, Tensor, bail};
use rayon::prelude::*;
use rten_simd::SimdOp;
use rten_vecmath::Softmax;

use super::fused::{Fused, values};
use super::gemm::{Matrix, Packed, columns, rows};

/// Smaller weights become zero, since their products would be subnormal and slow.
const NEGLIGIBLE: f32 = 1e-15;

/// One head's part of one sequence.
#[derive(Clone, Copy)]
struct Head<'a> {
    /// The sequence's rows of queries, keys and values.
    input: &'a [f32],
    width: usize,
    first: usize,
    size: usize,
}

impl<'a> Head<'a> {
    fn all(input: &'a [f32], width: usize, heads: usize) -> impl Iterator<Item = Self> {
        let size = width / heads;
        (0..heads).map(move |head| Self { input, width, first: head * size, size })
    }

    fn length(self) -> usize {
        self.input.len() / (3 * self.width)
    }

    fn scale(self) -> f32 {
        (self.size as f32).sqrt().recip()
    }

    fn parts(self) -> [Matrix<'a>; 3] {
        let part = |start: usize| columns(self.input, 3 * self.width, start..start + self.size);
        [0, 1, 2].map(|part_number| part(part_number * self.width + self.first))
    }

    /// `[queries, keys]`. The backward pass computes them again, which keeps memory linear in the length.
    fn weights(self) -> Vec<f32> {
        let ([queries, keys, _], scale) = (self.parts(), self.scale());
        let mut weights = Packed::new(keys.transposed()).product(queries);
        weights.iter_mut().for_each(|score| *score *= scale);
        for row in weights.chunks_exact_mut(self.length()) {
            Softmax::new_mut(row).dispatch();
        }
        weights.iter_mut().for_each(|weight| *weight = if *weight < NEGLIGIBLE { 0.0 } else { *weight });
        weights
    }

    /// Writes `own` to this head's columns of a sequence's rows, moved on by `offset`.
    fn place(self, own: &[f32], sequence: &mut [f32], offset: usize) {
        let width = sequence.len() / self.length();
        for (row, own) in sequence.chunks_exact_mut(width).zip(own.chunks_exact(self.size)) {
            row[offset + self.first..][..self.size].copy_from_slice(own);
        }
    }

    fn forward(self, output: &mut [f32]) {
        self.place(&Packed::new(self.parts()[2]).product(rows(&self.weights(), self.length())), output, 0);
    }

    fn backward(self, of_output: &[f32], of_input: &mut [f32]) {
        let ([queries, keys, values], weights, length) = (self.parts(), self.weights(), self.length());
        let of_output = columns(of_output, self.width, self.first..self.first + self.size);
        let (mut slopes, scale) = (Packed::new(values.transposed()).product(of_output), self.scale());
        for (slopes, weights) in slopes.chunks_exact_mut(length).zip(weights.chunks_exact(length)) {
            let mean: f32 = slopes.iter().zip(weights).map(|(slope, weight)| slope * weight).sum();
            slopes
                .iter_mut()
                .zip(weights)
                .for_each(|(slope, weight)| *slope = (*slope - mean) * weight * scale);
        }
        let (of_scores, weights) = (rows(&slopes, length), rows(&weights, length));
        let products =
            [(of_scores, keys), (of_scores.transposed(), queries), (weights.transposed(), of_output)];
        for (part, (left, right)) in products.into_iter().enumerate() {
            self.place(&Packed::new(right).product(left), of_input, part * self.width);
        }
    }
}

/// Each sequence's rows, with the number of the first.
fn sequences<'a>(mut rows: &'a mut [f32], width: usize, lengths: &[usize]) -> Vec<(usize, &'a mut [f32])> {
    let starts = lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)));
    starts.zip(lengths.iter().filter_map(|length| rows.split_off_mut(..length * width))).collect()
}

/// Each row of `input` has an item's queries, then its keys, then its values. No sequence is empty.
pub(crate) fn attention(input: &Tensor, lengths: &[usize], heads: usize) -> Result<Tensor> {
    let (items, width) = input.dims2().map(|(items, columns)| (items, columns / 3))?;
    if input.dim(1)? % (3 * heads) != 0 || lengths.iter().sum::<usize>() != items || lengths.contains(&0) {
        bail!("{:?} is not {heads} heads of sequences with these lengths", input.shape());
    }
    let mut output = vec![0.0; items * width];
    let all: &[f32] = &values(input)?;
    sequences(&mut output, width, lengths).into_par_iter().for_each(|(start, output)| {
        Head::all(&all[3 * start * width..][..3 * output.len()], width, heads)
            .for_each(|head| head.forward(output));
    });
    let (saved, lengths) = (input.detach(), lengths.to_vec());
    let backward = move |of_output: &[f32]| {
        let mut of_input = vec![0.0; 3 * of_output.len()];
        let all: &[f32] = &values(&saved)?;
        sequences(&mut of_input, 3 * width, &lengths).into_par_iter().for_each(|(start, of_input)| {
            let of_output = &of_output[start * width..][..of_input.len() / 3];
            for head in Head::all(&all[3 * start * width..][..of_input.len()], width, heads) {
                head.backward(of_output, of_input);
            }
        });
        Ok([of_input])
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
