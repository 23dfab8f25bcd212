//! Self-attention within one sequence, where no gradient is needed.
//!
//! Sentences are short, so packing their keys and values for the general matrix kernels would take longer than multiplying
//! them. Here only the queries are copied: a few at a time, one in each lane. The softmax then runs down the lanes, and no sum
//! depends on how wide the processor's vectors are.

#![expect(clippy::needless_range_loop, reason = "constant ranges unroll, which keeps the sums in registers")]

use rten_simd::ops::{BitOps, FloatOps, NumOps};
use rten_simd::{Isa, SimdOp, SimdUnaryOp};
use rten_vecmath::Exp;

/// A logit this far below the best counts as exactly so far, since the products of smaller weights would be subnormal and slow.
const LOGIT_RANGE: f32 = 35.0;
/// How many keys, and then how many queries, have their sums in registers at once.
const KEYS: usize = 8;
const QUERIES: usize = 4;

/// Writes `[length, width]` to `output`. Each row of `qkv` has an item's queries, then its keys, then its values.
pub(super) fn attend(qkv: &[f32], width: usize, heads: usize, output: &mut [f32]) {
    Attention { qkv, width, size: width / heads, output }.dispatch();
}

struct Attention<'a> {
    qkv: &'a [f32],
    width: usize,
    /// The columns of one head.
    size: usize,
    output: &'a mut [f32],
}

impl SimdOp for Attention<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(mut self, isa: I) {
        let Self { qkv, width, size, .. } = self;
        let (length, lanes) = (self.output.len() / width, isa.f32().len());
        let scale = (size as f32).sqrt().recip();
        // `[size, lanes]` and `[keys, lanes]`
        let mut queries = vec![0.0; size * lanes];
        let mut weights = vec![0.0; length.next_multiple_of(KEYS) * lanes];
        for column in (0..width).step_by(size) {
            for top in (0..length).step_by(lanes) {
                let count = lanes.min(length - top);
                for lane in 0..count {
                    let query = &qkv[(top + lane) * 3 * width + column..][..size];
                    queries
                        .chunks_exact_mut(lanes)
                        .zip(query)
                        .for_each(|(row, value)| row[lane] = value * scale);
                }
                self.logits(isa, column, &queries, &mut weights);
                let weights = &mut weights[..length * lanes];
                softmax(isa, weights);
                for lane in (0..count).step_by(QUERIES) {
                    self.mix(isa, column, weights, lane, top + lane..top + count.min(lane + QUERIES));
                }
            }
        }
    }
}

impl Attention<'_> {
    /// Sets `logits` to the products of all keys with the `queries`, for the head that starts at `column`.
    #[inline(always)]
    fn logits<I: Isa>(&self, isa: I, column: usize, queries: &[f32], logits: &mut [f32]) {
        let Self { qkv, width, size, .. } = *self;
        let (ops, lanes) = (isa.f32(), isa.f32().len());
        let last = self.output.len() / width - 1;
        for (group, logits) in logits.chunks_exact_mut(KEYS * lanes).enumerate() {
            let mut keys = [&qkv[..size]; KEYS];
            for key in 0..KEYS {
                keys[key] = &qkv[((group * KEYS + key).min(last) * 3 + 1) * width + column..][..size];
            }
            let mut sums = [ops.zero(); KEYS];
            for (term, queries) in (0..size).zip(queries.chunks_exact(lanes)) {
                let queries = ops.load(queries);
                for key in 0..KEYS {
                    sums[key] = ops.mul_add(ops.splat(keys[key][term]), queries, sums[key]);
                }
            }
            for key in 0..KEYS {
                ops.store(sums[key], &mut logits[key * lanes..]);
            }
        }
    }

    /// Writes the weighted sums of the values to some `rows` of the output, whose `weights` start in this `lane`.
    #[inline(always)]
    fn mix<I: Isa>(
        &mut self,
        isa: I,
        column: usize,
        weights: &[f32],
        lane: usize,
        rows: std::ops::Range<usize>,
    ) {
        let Self { qkv, width, size, .. } = *self;
        let (ops, lanes) = (isa.f32(), isa.f32().len());
        let items = || qkv.chunks_exact(3 * width).zip(weights.chunks_exact(lanes));
        let in_vectors = size - size % (2 * lanes);
        for first in (column..column + in_vectors).step_by(2 * lanes) {
            let mut sums = [[ops.zero(); 2]; QUERIES];
            for (item, weights) in items() {
                let (values, weights) =
                    (ops.load_many::<2>(&item[2 * width + first..]), &weights[lane..][..QUERIES]);
                for query in 0..QUERIES {
                    for vector in 0..2 {
                        sums[query][vector] =
                            ops.mul_add(ops.splat(weights[query]), values[vector], sums[query][vector]);
                    }
                }
            }
            for query in 0..QUERIES {
                if query < rows.len() {
                    let cells = &mut self.output[(rows.start + query) * width + first..];
                    ops.store(sums[query][0], cells);
                    ops.store(sums[query][1], &mut cells[lanes..]);
                }
            }
        }
        // The heads of most encoders leave no columns over.
        for first in (column + in_vectors..column + size).step_by(lanes) {
            let count = lanes.min(column + size - first);
            for (query, row) in rows.clone().enumerate() {
                let mut sums = ops.zero();
                for (item, weights) in items() {
                    let values = ops.load_pad(&item[2 * width + first..][..count]).0;
                    sums = ops.mul_add(ops.splat(weights[lane + query]), values, sums);
                }
                let mut cells = [0.0; 16];
                ops.store(sums, &mut cells);
                self.output[row * width + first..][..count].copy_from_slice(&cells[..count]);
            }
        }
    }
}

/// Turns each lane of `[keys, lanes]` logits into weights that sum to 1.
#[inline(always)]
fn softmax<I: Isa>(isa: I, logits: &mut [f32]) {
    let (ops, lanes) = (isa.f32(), isa.f32().len());
    let mut best = ops.load(logits);
    for row in logits.chunks_exact(lanes) {
        best = ops.max(best, ops.load(row));
    }
    let mut total = ops.zero();
    for row in logits.chunks_exact_mut(lanes) {
        let weights = Exp::apply(isa, ops.max(ops.splat(-LOGIT_RANGE), ops.sub(ops.load(row), best)));
        total = ops.add(total, weights);
        ops.store(weights, row);
    }
    let inverse = ops.div(ops.one(), total);
    for row in logits.chunks_exact_mut(lanes) {
        ops.store(ops.mul(ops.load(row), inverse), row);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_near, flat, random};
    use crate::ops::plain;

    #[test]
    fn every_instruction_set_here_equals_the_plain_twin() {
        for (length, heads, size) in [(1, 1, 1), (7, 2, 5), (17, 3, 64), (70, 2, 44)] {
            let width = heads * size;
            let input = (random([length, 3 * width], 1) * 5.0).unwrap();
            let wanted = flat(&plain::attention(&input, &[length], heads).unwrap());
            let (qkv, mut output) = (&flat(&input), vec![0.0; wanted.len()]);
            Attention { qkv, width, size, output: &mut output }.eval(rten_simd::isa::GenericIsa::new());
            assert_near(&output, &wanted, "generic");
            attend(qkv, width, heads, &mut output);
            assert_near(&output, &wanted, "widest");
            #[cfg(target_arch = "x86_64")]
            if let Some(isa) = rten_simd::isa::Avx2Isa::new() {
                let mut narrower = vec![0.0; wanted.len()];
                Attention { qkv, width, size, output: &mut narrower }.eval(isa);
                assert_eq!(narrower, output);
            }
        }
    }
}
