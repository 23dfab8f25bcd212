//! Attention that knows how far apart two subwords are. It is made of candle's own operations, one window at a time, so
//! it has no backward pass of its own and runs on any device.

use std::ops::Range;

use candle_core::{D, Result, Tensor};

use super::variant::BIAS_BUCKETS;
use crate::batch::row_ranges;

/// The distance from which MPNet's buckets no longer tell two distances apart.
const MAX_BIASED_DISTANCE: f32 = 128.0;

/// What one layer needs to know of [`Positions`](super::Positions).
pub(super) enum Distances {
    /// `[heads, buckets]`
    Biases(Tensor),
    /// The queries, keys and values of the embeddings of distances, from the one in `first_row` of their table on.
    Embedded { qkv: Tensor, first_row: usize, buckets: LogBuckets },
    /// A subword sees those within `reach`, or all.
    Rotations { base: f32, reach: Option<usize> },
}

/// Numbers the rows of DeBERTa's table of distances.
#[derive(Clone, Copy)]
pub(super) struct LogBuckets {
    pub(super) buckets: usize,
    pub(super) max_distance: usize,
}

impl LogBuckets {
    /// For a query that lies `distance` after its key.
    fn row(self, distance: isize) -> usize {
        let exact = (self.buckets / 2) as f32;
        let mut bucket = distance.unsigned_abs() as f32;
        if bucket > exact {
            let share = (bucket / exact).ln() / ((self.max_distance - 1) as f32 / exact).ln();
            bucket = (share * (exact - 1.0)).ceil() + exact;
        }
        self.buckets.saturating_add_signed(distance.signum() * bucket as isize).min(2 * self.buckets - 1)
    }

    /// The rows that a window of this `length` reads.
    pub(super) fn rows(self, length: usize) -> Range<usize> {
        self.row(1 - length as isize)..self.row(length as isize - 1) + 1
    }
}

/// MPNet's bucket for a query that lies `distance` after its key.
fn bias_bucket(distance: isize) -> usize {
    let (of_side, exact) = (BIAS_BUCKETS / 2, BIAS_BUCKETS / 4);
    let mut bucket = distance.unsigned_abs();
    if bucket >= exact {
        let share = (bucket as f32 / exact as f32).ln() / (MAX_BIASED_DISTANCE / exact as f32).ln();
        bucket = (exact + (share * (of_side - exact) as f32) as usize).min(of_side - 1);
    }
    bucket + usize::from(distance < 0) * of_side
}

/// Each query and key of a window, with how far the query lies after the key.
fn pairs(length: usize) -> impl Iterator<Item = (usize, usize, isize)> {
    (0..length).flat_map(move |query| (0..length).map(move |key| (query, key, query as isize - key as isize)))
}

/// `[heads, length, length]`: for each of the [`pairs`], its cell among each head's `scores`.
fn by_pair(scores: &Tensor, length: usize, cell: impl Fn(usize, usize, isize) -> usize) -> Result<Tensor> {
    let cells = pairs(length).map(|(query, key, distance)| cell(query, key, distance) as u32);
    let cells = Tensor::from_iter(cells, scores.device())?;
    scores.contiguous()?.flatten_from(1)?.index_select(&cells, 1)?.reshape(((), length, length))
}

/// The queries, keys and values of some `rows` of `qkv`, each as `[heads, rows, size]`.
fn by_head(qkv: &Tensor, rows: Range<usize>, heads: usize) -> Result<[Tensor; 3]> {
    let all = qkv.narrow(0, rows.start, rows.len())?.reshape((rows.len(), 3 * heads, ()))?.transpose(0, 1)?;
    let part = |number: usize| all.narrow(0, number * heads, heads)?.contiguous();
    Ok([part(0)?, part(1)?, part(2)?])
}

/// Turns each value of the first half of a row, together with its fellow in the second half.
fn rotated(input: &Tensor, base: f32) -> Result<Tensor> {
    let (_, length, size) = input.dims3()?;
    let half = size / 2;
    let frequencies = Vec::from_iter((0..half).map(|pair| base.powf(pair as f32 / half as f32).recip()));
    let angles = (0..length).flat_map(|position| frequencies.iter().map(move |rate| position as f32 * rate));
    let angles = Tensor::from_iter(angles, input.device())?.reshape((length, half))?;
    let (cos, sin) = (angles.cos()?, angles.sin()?);
    let (first, second) = (input.narrow(2, 0, half)?, input.narrow(2, half, half)?);
    let halves = [
        (first.broadcast_mul(&cos)? - second.broadcast_mul(&sin)?)?,
        (second.broadcast_mul(&cos)? + first.broadcast_mul(&sin)?)?,
    ];
    Tensor::cat(&halves, 2)?.contiguous()
}

impl Distances {
    /// `[heads, queries, keys]` for one window.
    fn logits(&self, queries: &Tensor, keys: &Tensor) -> Result<Tensor> {
        let (heads, length, size) = queries.dims3()?;
        let dot = |left: &Tensor, right: &Tensor| left.matmul(&right.t()?);
        let root = (size as f64).sqrt();
        match self {
            Self::Biases(biases) => {
                (dot(queries, keys)? / root)?
                    + by_pair(biases, length, |_, _, distance| bias_bucket(distance))?
            }
            Self::Embedded { qkv, first_row, buckets } => {
                let rows = buckets.rows(length);
                let [of_queries, of_keys, _] =
                    by_head(qkv, rows.start - first_row..rows.end - first_row, heads)?;
                let cell =
                    |subword: usize, distance| subword * rows.len() + buckets.row(distance) - rows.start;
                let to_distance =
                    by_pair(&dot(queries, &of_keys)?, length, |query, _, distance| cell(query, distance))?;
                let from_distance =
                    by_pair(&dot(keys, &of_queries)?, length, |_, key, distance| cell(key, distance))?;
                (dot(queries, keys)? + to_distance + from_distance)? / (root * 3_f64.sqrt())
            }
            Self::Rotations { base, reach } => {
                let logits = (dot(&rotated(queries, *base)?, &rotated(keys, *base)?)? / root)?;
                let Some(reach) = reach.filter(|&reach| length - 1 > reach) else { return Ok(logits) };
                let mask = pairs(length)
                    .map(|(.., distance)| if distance.unsigned_abs() > reach { -1e30_f32 } else { 0.0 });
                logits.broadcast_add(&Tensor::from_iter(mask, logits.device())?.reshape((length, length))?)
            }
        }
    }

    /// Maps `[subwords, 3 · width]` to `[subwords, width]`, within windows of these `lengths`.
    pub(super) fn attention(&self, qkv: &Tensor, lengths: &[usize], heads: usize) -> Result<Tensor> {
        let of_window = |rows: Range<usize>| {
            let [queries, keys, values] = by_head(qkv, rows, heads)?;
            let logits = self.logits(&queries, &keys)?;
            let weights = logits.broadcast_sub(&logits.detach().max_keepdim(D::Minus1)?)?.exp()?;
            let attended = weights.broadcast_div(&weights.sum_keepdim(D::Minus1)?)?.matmul(&values)?;
            attended.transpose(0, 1)?.flatten_from(1)
        };
        Tensor::cat(&row_ranges(lengths).map(of_window).collect::<Result<Vec<_>>>()?, 0)?.contiguous()
    }
}
