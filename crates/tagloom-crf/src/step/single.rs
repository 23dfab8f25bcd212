//! The steps in single precision, for the two patterns of transitions that real layers have.
//!
//! In a tag layer every state may follow every state. In a span layer, the states that close a span (outside,
//! single and end) lead to those that may come next (outside, begin and single), and the rest stay in their
//! span. Either way most of the work is one dense block, which is multiplied in `f32`.

use std::ops::Range;

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};

use super::Pattern;
use crate::kernels::{larger, max};
use crate::{Bioes, Role};

/// The largest weight of a block may be at most this many times the smallest. The largest input then reaches
/// every output with so much weight that raising the tiniest inputs to [`MIN_INPUT`] does no harm.
const MAX_WEIGHT_RATIO: f64 = 1e7;
/// Each input counts as at least this share of the largest, which keeps products from turning subnormal and
/// slow.
const MIN_INPUT: f64 = 1e-17;
/// The `f32` values in the widest vector, and in a cache line.
const LINE: usize = 16;

/// Transition weights whose dense block leads from every `stride`th state to each of the first `size`.
#[derive(Debug, Clone)]
pub(crate) struct DenseStepper {
    size: usize,
    /// 1 in a tag layer. 2 in a span layer, since [`Bioes`] gives the even numbers to the states that close a
    /// span.
    stride: usize,
    /// The block as `[from, to]` and as `[to, from]`, divided by `largest`, with rows that are padded to a
    /// [`LINE`].
    blocks: [Vec<f32>; 2],
    largest: f64,
    /// For each type of span, the weights `[begin or inside][inside or end]`. Empty in a tag layer.
    within_spans: Vec<[[f64; 2]; 2]>,
}

/// Buffers that the steps of one sentence share.
#[derive(Default)]
pub(crate) struct Scratch {
    /// The inputs of the block, where they are not adjacent in the vector.
    gathered: Vec<f64>,
    inputs: Vec<f32>,
    outputs: Vec<f32>,
}

impl DenseStepper {
    /// `None` if the layer has neither pattern, or if its weights lie too far apart for single precision.
    pub(super) fn new(weights: &[f64], successors: &[Range<usize>]) -> Option<Self> {
        let states = successors.len();
        let pattern = Pattern::of(successors)?;
        let spans = pattern.spans().unwrap_or(Bioes { types: 0 });
        let (size, stride) = if pattern == Pattern::Tags { (states, 1) } else { (1 + 2 * spans.types, 2) };
        let rows = || weights.chunks_exact(states).step_by(stride).map(|row| &row[..size]);
        let largest = rows().map(max).fold(0.0, larger);
        // Unlike `any`, a fold vectorises.
        if rows().flatten().fold(false, |any, weight| any | (weight * MAX_WEIGHT_RATIO <= largest)) {
            return None;
        }
        let width = size.next_multiple_of(LINE);
        let scale = largest.recip();
        let mut blocks = [(); 2].map(|()| vec![0.0; size * width]);
        for (from, row) in rows().enumerate() {
            for (to, weight) in row.iter().map(|weight| (weight * scale) as f32).enumerate() {
                blocks[0][from * width + to] = weight;
                blocks[1][to * width + from] = weight;
            }
        }
        let within_span = |kind| {
            let row = |from| {
                [Role::Inside, Role::End]
                    .map(|to| weights[spans.state(from, kind) * states + spans.state(to, kind)])
            };
            [Role::Begin, Role::Inside].map(row)
        };
        Some(Self {
            size,
            stride,
            blocks,
            largest,
            within_spans: (0..spans.types).map(within_span).collect(),
        })
    }

    /// Sets `after` to `before · weights`.
    #[inline(always)]
    pub(super) fn forward(&self, before: &[f64], after: &mut [f64], scratch: &mut Scratch) {
        let mut gathered = std::mem::take(&mut scratch.gathered);
        // Past the outside state, a span layer has `[begin, single]` for each type, then `[inside, end]` for
        // each.
        let pairs = before[1..].as_chunks::<2>().0;
        let (begin_single, inside_end) = pairs.split_at(self.within_spans.len());
        if self.stride == 2 {
            gathered.resize(self.size, 0.0);
            gathered[0] = before[0];
            gathered[1..].iter_mut().zip(pairs).for_each(|(closing, pair)| *closing = pair[1]);
        }
        let factor =
            self.multiply(&self.blocks[0], if self.stride == 2 { &gathered } else { before }, scratch);
        let (opening, continuing) = after.split_at_mut(self.size);
        opening.iter_mut().zip(&scratch.outputs).for_each(|(after, &sum)| *after = factor * f64::from(sum));
        for ((after, [from_begin, from_inside]), ([begin, _], [inside, _])) in continuing
            .as_chunks_mut::<2>()
            .0
            .iter_mut()
            .zip(&self.within_spans)
            .zip(begin_single.iter().zip(inside_end))
        {
            *after = [0, 1].map(|to| begin * from_begin[to] + inside * from_inside[to]);
        }
        scratch.gathered = gathered;
    }

    /// Sets `before` to `weights · after`.
    #[inline(always)]
    pub(super) fn backward(&self, after: &[f64], before: &mut [f64], scratch: &mut Scratch) {
        let factor = self.multiply(&self.blocks[1], &after[..self.size], scratch);
        let sums = &scratch.outputs;
        if self.stride == 1 {
            before.iter_mut().zip(sums).for_each(|(before, &sum)| *before = factor * f64::from(sum));
            return;
        }
        before[0] = factor * f64::from(sums[0]);
        let types = self.within_spans.len();
        let inside_end = after[self.size..].as_chunks::<2>().0;
        // The first half has `[begin, single]` for each type, and the second `[inside, end]`. In each pair,
        // the first state stays in its span and the second is a row of the block.
        for (half, (before, sums)) in
            before[1..].chunks_exact_mut(2 * types).zip(sums[1..].chunks(types)).enumerate()
        {
            for ((before, &sum), (weights, after)) in before
                .as_chunks_mut::<2>()
                .0
                .iter_mut()
                .zip(sums)
                .zip(self.within_spans.iter().zip(inside_end))
            {
                let weights = weights[half % 2];
                *before = [weights[0] * after[0] + weights[1] * after[1], factor * f64::from(sum)];
            }
        }
    }

    /// Multiplies `inputs` by one of the blocks. The product is `scratch.outputs` times the returned factor,
    /// which is kept apart because it may lie outside the range of `f32`.
    #[inline(always)]
    fn multiply(&self, block: &[f32], inputs: &[f64], scratch: &mut Scratch) -> f64 {
        let largest = larger(max(inputs), f64::MIN_POSITIVE);
        let scale = largest.recip();
        scratch.inputs.resize(self.size, 0.0);
        scratch.outputs.resize(self.size.next_multiple_of(LINE), 0.0);
        for (scaled, input) in scratch.inputs.iter_mut().zip(inputs) {
            *scaled = larger(input * scale, MIN_INPUT) as f32;
        }
        Product { inputs: &scratch.inputs, block, outputs: &mut scratch.outputs }.dispatch();
        if largest > f64::MIN_POSITIVE { largest * self.largest } else { 0.0 }
    }
}

/// `outputs = inputs · block`, in the widest instructions that the processor has.
struct Product<'a> {
    inputs: &'a [f32],
    block: &'a [f32],
    /// As long as a row of the block.
    outputs: &'a mut [f32],
}

impl SimdOp for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(mut self, isa: I) {
        let mut first = 0;
        while first < self.inputs.len() {
            first += match (self.inputs.len() - first).div_ceil(isa.f32().len()) {
                1 => self.strip::<I, 1>(isa, first),
                2 => self.strip::<I, 2>(isa, first),
                3 => self.strip::<I, 3>(isa, first),
                4..6 => self.strip::<I, 4>(isa, first),
                6..11 => self.strip::<I, 6>(isa, first),
                _ => self.strip::<I, 11>(isa, first),
            };
        }
    }
}

impl Product<'_> {
    /// Computes `VECTORS` vectors of outputs from `first` on, whose sums stay in registers. Returns how many
    /// outputs that is.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant ranges unroll")]
    fn strip<I: Isa, const VECTORS: usize>(&mut self, isa: I, first: usize) -> usize {
        let ops = isa.f32();
        let lanes = ops.len();
        let mut sums = [ops.zero(); VECTORS];
        for (&input, row) in self.inputs.iter().zip(self.block.chunks_exact(self.outputs.len())) {
            let input = ops.splat(input);
            let row = &row[first..][..VECTORS * lanes];
            for vector in 0..VECTORS {
                sums[vector] = ops.mul_add(input, ops.load(&row[vector * lanes..]), sums[vector]);
            }
        }
        for vector in 0..VECTORS {
            ops.store(sums[vector], &mut self.outputs[first + vector * lanes..]);
        }
        VECTORS * lanes
    }
}

#[cfg(test)]
mod tests {
    use rten_simd::isa;

    use super::*;

    fn assert_equals_plain_sums(isa: impl Isa) {
        for size in [1_usize, 9, 17, 25, 33, 48, 81, 200] {
            let width = size.next_multiple_of(LINE);
            let inputs = Vec::from_iter((0..size).map(|row| row as f32));
            let block = Vec::from_iter((0..size * width).map(|cell| (cell % 7) as f32));
            let mut outputs = vec![0.0; width];
            Product { inputs: &inputs, block: &block, outputs: &mut outputs }.eval(isa);
            let plain =
                |column: usize| (0..size).map(|row| inputs[row] * block[row * width + column]).sum::<f32>();
            assert_eq!(outputs[..size], Vec::from_iter((0..size).map(plain)));
        }
    }

    #[test]
    fn every_instruction_set_here_equals_plain_sums() {
        assert_equals_plain_sums(isa::GenericIsa::new());
        #[cfg(target_arch = "x86_64")]
        {
            if let Some(isa) = isa::Avx2Isa::new() {
                assert_equals_plain_sums(isa);
            }
            if let Some(isa) = isa::Avx512Isa::new() {
                assert_equals_plain_sums(isa);
            }
        }
        #[cfg(target_arch = "aarch64")]
        if let Some(isa) = isa::ArmNeonIsa::new() {
            assert_equals_plain_sums(isa);
        }
    }
}
