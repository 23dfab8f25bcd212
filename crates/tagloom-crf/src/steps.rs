//! A chain's step from one token to the next, forward and backward.
//!
//! The dense moves of a tag layer or a span layer are multiplied in single precision, to a relative error of about 1e-6,
//! unless exact sums are asked for. Any other layer has the general [`Moves`].

use std::ops::Range;

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};

use crate::kernels::{larger, max};
use crate::moves::Moves;
use crate::{Bioes, Role};

/// Fewer states gain nothing from single precision.
const FEWEST: usize = 8;
/// The largest weight of a block is at most this many times the smallest. Then the largest input reaches every output,
/// and an input counts as at least `VANISHING` beside it, which keeps products from turning subnormal.
const WEIGHT_RANGE: f64 = 1e7;
const VANISHING: f64 = 1e-17;
/// The widest vector, and a cache line.
const LINE: usize = 16;

#[derive(Debug, Clone)]
pub(crate) enum Steps {
    /// Forward and backward.
    General([Moves; 2]),
    Dense(Dense),
}

/// Every `stride`th state moves to each of the first `size`. In the order of [`Bioes`] these are the moves between spans.
#[derive(Debug, Clone)]
pub(crate) struct Dense {
    size: usize,
    stride: usize,
    /// `[from, to]` and `[to, from]`, divided by `largest`, with rows that are padded to a [`LINE`].
    blocks: [Vec<f32>; 2],
    largest: f64,
    /// For each type of span, the weights from its begin and its inside state, each to its inside and its end.
    within: Vec<[[f64; 2]; 2]>,
}

/// Room for a step.
#[derive(Default)]
pub(crate) struct Scratch {
    gathered: Vec<f64>,
    inputs: Vec<f32>,
    outputs: Vec<f32>,
}

impl Steps {
    /// `weights` is `[from, to]`, and `successors` has the shortest range that holds each row's.
    pub(crate) fn new(weights: &[f64], successors: &[Range<usize>], is_exact: bool) -> Self {
        if let Some(dense) =
            (!is_exact && successors.len() >= FEWEST).then(|| Dense::new(weights, successors)).flatten()
        {
            return Self::Dense(dense);
        }
        let states = successors.len();
        let (open, narrow): (Vec<usize>, Vec<usize>) =
            (0..states).partition(|&from| successors[from].len() > 2);
        let reached = Vec::from_iter(0..open.iter().map(|&from| successors[from].end).max().unwrap_or(0));
        let few = || narrow.iter().flat_map(|&from| successors[from].clone().map(move |to| (from, to)));
        let weight = |from: usize, to: usize| weights[from * states + to];
        Self::General([
            Moves::new([open.clone(), reached.clone()], few(), weight),
            Moves::new([reached, open], few().map(|(from, to)| (to, from)), |to, from| weight(from, to)),
        ])
    }

    pub(crate) fn is_exact(&self) -> bool {
        matches!(self, Self::General(_))
    }

    /// Sets `after`, which must be zero, to `before · weights`.
    #[inline(always)]
    pub(crate) fn forward(&self, before: &[f64], after: &mut [f64], scratch: &mut Scratch) {
        let dense = match self {
            Self::General([moves, _]) => return moves.apply(before, after),
            Self::Dense(dense) => dense,
        };
        let mut gathered = std::mem::take(&mut scratch.gathered);
        let (opening, closing) = before[1..].as_chunks::<2>().0.split_at(dense.within.len());
        if dense.stride == 2 {
            gathered.resize(dense.size, 0.0);
            gathered[0] = before[0];
            gathered[1..]
                .iter_mut()
                .zip(before[1..].as_chunks::<2>().0)
                .for_each(|(own, pair)| *own = pair[1]);
        }
        let factor = dense.multiply(0, if dense.stride == 2 { &gathered } else { before }, scratch);
        let (reached, inside) = after.split_at_mut(dense.size);
        reached.iter_mut().zip(&scratch.outputs).for_each(|(after, &sum)| *after = factor * f64::from(sum));
        for ((after, [begin, inside]), (opening, closing)) in
            inside.as_chunks_mut::<2>().0.iter_mut().zip(&dense.within).zip(opening.iter().zip(closing))
        {
            *after = [0, 1].map(|to| opening[0] * begin[to] + closing[0] * inside[to]);
        }
        scratch.gathered = gathered;
    }

    /// Sets `before`, which must be zero, to `weights · after`.
    #[inline(always)]
    pub(crate) fn backward(&self, after: &[f64], before: &mut [f64], scratch: &mut Scratch) {
        let dense = match self {
            Self::General([_, moves]) => return moves.apply(after, before),
            Self::Dense(dense) => dense,
        };
        let (factor, sums) = (dense.multiply(1, &after[..dense.size], scratch), &scratch.outputs);
        if dense.stride == 1 {
            return before.iter_mut().zip(sums).for_each(|(before, &sum)| *before = factor * f64::from(sum));
        }
        before[0] = factor * f64::from(sums[0]);
        let (types, inside) = (dense.within.len(), after[dense.size..].as_chunks::<2>().0);
        for (half, (before, sums)) in
            before[1..].chunks_exact_mut(2 * types).zip(sums[1..].chunks(types)).enumerate()
        {
            for ((before, &sum), (weights, after)) in
                before.as_chunks_mut::<2>().0.iter_mut().zip(sums).zip(dense.within.iter().zip(inside))
            {
                let weights = weights[half % 2];
                *before = [weights[0] * after[0] + weights[1] * after[1], factor * f64::from(sum)];
            }
        }
    }
}

impl Dense {
    fn new(weights: &[f64], successors: &[Range<usize>]) -> Option<Self> {
        let (states, is_full) =
            (successors.len(), successors.iter().all(|own| own.len() == successors.len()));
        let spans = Bioes { types: if is_full { 0 } else { states / 4 } };
        let (size, stride) = if is_full { (states, 1) } else { (1 + 2 * spans.types, 2) };
        let wanted = |from: usize| match spans.parts(from).filter(|(role, _)| !role.ends()) {
            Some((_, kind)) => spans.state(Role::Inside, kind)..spans.state(Role::End, kind) + 1,
            None => 0..size,
        };
        if !is_full && (states != spans.states() || !successors.iter().cloned().eq((0..states).map(wanted))) {
            return None;
        }
        let rows = || weights.chunks_exact(states).step_by(stride).map(|row| &row[..size]);
        let largest = rows().map(max).fold(0.0, larger);
        if rows().flatten().fold(false, |any, weight| any | (weight * WEIGHT_RANGE <= largest)) {
            return None;
        }
        let (width, scale) = (size.next_multiple_of(LINE), largest.recip());
        let mut blocks = [(); 2].map(|()| vec![0.0; size * width]);
        for (from, row) in rows().enumerate() {
            for (to, weight) in row.iter().map(|weight| (weight * scale) as f32).enumerate() {
                (blocks[0][from * width + to], blocks[1][to * width + from]) = (weight, weight);
            }
        }
        let of_type = |kind| {
            let row = |from| {
                [Role::Inside, Role::End]
                    .map(|to| weights[spans.state(from, kind) * states + spans.state(to, kind)])
            };
            [Role::Begin, Role::Inside].map(row)
        };
        Some(Self { size, stride, blocks, largest, within: (0..spans.types).map(of_type).collect() })
    }

    /// Multiplies `inputs` by one of its blocks. The product is the scratch's outputs times the result.
    #[inline(always)]
    fn multiply(&self, block: usize, inputs: &[f64], scratch: &mut Scratch) -> f64 {
        let largest = larger(max(inputs), f64::MIN_POSITIVE);
        let scale = largest.recip();
        scratch.inputs.resize(self.size, 0.0);
        scratch.outputs.resize(self.size.next_multiple_of(LINE), 0.0);
        for (own, input) in scratch.inputs.iter_mut().zip(inputs) {
            *own = larger(input * scale, VANISHING) as f32;
        }
        Product { inputs: &scratch.inputs, block: &self.blocks[block], outputs: &mut scratch.outputs }
            .dispatch();
        if largest > f64::MIN_POSITIVE { largest * self.largest } else { 0.0 }
    }
}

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
    /// The sums of a strip stay in registers. Returns its width.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant ranges unroll")]
    fn strip<I: Isa, const VECTORS: usize>(&mut self, isa: I, first: usize) -> usize {
        let (ops, lanes) = (isa.f32(), isa.f32().len());
        let mut sums = [ops.zero(); VECTORS];
        for (&input, row) in self.inputs.iter().zip(self.block.chunks_exact(self.outputs.len())) {
            let (input, row) = (ops.splat(input), &row[first..][..VECTORS * lanes]);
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
    use crate::{Allowed, Coupling, Crf, Target, Transitions};

    #[test]
    fn single_precision_agrees_with_exact_sums() {
        let mut random = fastrand::Rng::with_seed(1);
        let tags = [8, 17, 50, 130].map(|states| (states, vec![0.0; Transitions::size(states)]));
        let spans = [2, 7, 45].map(|types| (Bioes { types }.states(), Bioes { types }.well_formed()));
        for ((states, mut moves), spread) in
            tags.into_iter().chain(spans).flat_map(|own| [(own.clone(), 9.0), (own, 200.0)])
        {
            moves.iter_mut().for_each(|score| *score += 6.0 * random.f64());
            let (scores, mut allowed) =
                ([Vec::from_iter((0..30 * states).map(|_| spread * random.f64()))], Allowed::default());
            (0..30).for_each(|token| allowed.push((token % 7 == 3).then_some(2)));
            let [fast, exact] = [Transitions::new, Transitions::exact].map(|new| {
                let crf = Crf::new(Coupling::Independent, vec![new(states, moves.clone())], Vec::new());
                let mut gradient = crf.zero_gradient();
                let loss =
                    crf.loss(&scores, &[Target { allowed: &allowed, cost: &[] }], &mut gradient).unwrap();
                (crf.transitions[0].steps.is_exact(), loss, gradient)
            });
            assert!(!fast.0 && exact.0 && (fast.1 - exact.1).abs() < 1e-4, "{states}");
            let is_near = |a: &[f64], b: &[f64], within| a.iter().zip(b).all(|(a, b)| (a - b).abs() < within);
            assert!(is_near(&fast.2.emissions[0], &exact.2.emissions[0], 1e-5), "{states}");
            assert!(is_near(&fast.2.transitions[0], &exact.2.transitions[0], 2e-3), "{states}");
        }
    }

    fn assert_equals_plain_sums(isa: impl Isa) {
        for size in [1_usize, 9, 17, 25, 33, 48, 81, 200] {
            let (inputs, mut outputs) =
                (Vec::from_iter((0..size).map(|row| row as f32)), vec![0.0; size.next_multiple_of(LINE)]);
            let (block, width) =
                (Vec::from_iter((0..size * outputs.len()).map(|cell| (cell % 7) as f32)), outputs.len());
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
            isa::Avx2Isa::new().into_iter().for_each(assert_equals_plain_sums);
            isa::Avx512Isa::new().into_iter().for_each(assert_equals_plain_sums);
        }
        #[cfg(target_arch = "aarch64")]
        isa::ArmNeonIsa::new().into_iter().for_each(assert_equals_plain_sums);
    }
}
