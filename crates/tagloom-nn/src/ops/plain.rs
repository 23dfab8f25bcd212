//! The plain twins of the heavy operations, made of candle's own. They are what a GPU runs, and what tests compare with.

use candle_core::{D, DType, Result, Tensor};

use super::dropout::is_kept;
use super::lstm::Schedule;

fn indices(values: impl IntoIterator<Item = usize>, like: &Tensor) -> Result<Tensor> {
    Tensor::from_iter(values.into_iter().map(|index| index as u32), like.device())
}

pub(crate) fn linear(input: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let inputs = input.dim(1)?;
    input.matmul(&weights.narrow(0, 0, inputs)?)?.broadcast_add(&weights.narrow(0, inputs, 1)?)
}

pub(crate) fn norm(input: &Tensor, weights: &Tensor, epsilon: f32) -> Result<Tensor> {
    let centred = input.broadcast_sub(&input.mean_keepdim(1)?)?;
    let normal = centred.broadcast_div(&(centred.sqr()?.mean_keepdim(1)? + f64::from(epsilon))?.sqrt()?)?;
    normal.broadcast_mul(&weights.narrow(0, 0, 1)?)?.broadcast_add(&weights.narrow(0, 1, 1)?)
}

pub(crate) fn dropout(input: &Tensor, rate: f32, seed: u32) -> Result<Tensor> {
    let mask = Vec::from_iter((0..input.elem_count()).map(|index| u8::from(is_kept(index, rate, seed))));
    (input * Tensor::from_vec(mask, input.shape(), input.device())?.to_dtype(DType::F32)?)?
        / f64::from(1.0 - rate)
}

/// Sequences are padded to the longest, so that the whole batch is a few operations.
pub(crate) fn attention(input: &Tensor, lengths: &[usize], heads: usize) -> Result<Tensor> {
    let (count, longest, size) =
        (lengths.len(), lengths.iter().copied().max().unwrap_or(0), input.dim(1)? / 3 / heads);
    let (mut padded, mut real, mut penalties) = (Vec::new(), Vec::new(), Vec::new());
    for &length in lengths {
        let start = real.len();
        real.extend(padded.len()..padded.len() + length);
        padded.extend((0..longest).map(|item| start + item.min(length - 1)));
        penalties.extend((0..longest).map(|item| if item < length { 0.0 } else { -1e30_f32 }));
    }
    let parts = input.contiguous()?.index_select(&indices(padded, input)?, 0)?.reshape((
        count,
        longest,
        3 * heads,
        size,
    ))?;
    let part = |number: usize| parts.narrow(2, number * heads, heads)?.transpose(1, 2)?.contiguous();
    let scores = (part(0)?.matmul(&part(1)?.t()?.contiguous()?)? / (size as f64).sqrt())?;
    let scores =
        scores.broadcast_add(&Tensor::from_vec(penalties, (count, 1, 1, longest), input.device())?)?;
    let weights = scores.broadcast_sub(&scores.detach().max_keepdim(D::Minus1)?)?.exp()?;
    let mixed = weights.broadcast_div(&weights.sum_keepdim(D::Minus1)?)?.matmul(&part(2)?)?;
    mixed.transpose(1, 2)?.reshape((count * longest, heads * size))?.index_select(&indices(real, input)?, 0)
}

pub(crate) fn bilstm(input: &Tensor, weights: &Tensor, lengths: &[usize]) -> Result<Tensor> {
    let ((items, inputs), hidden) = (input.dims2()?, weights.dim(1)? / 4);
    let sigmoid = |x: &Tensor| (x * 0.5)?.tanh()?.affine(0.5, 0.5);
    let mut directions = Vec::new();
    for (side, weights) in weights.chunk(2, 0)?.iter().enumerate() {
        let (schedule, recurrent) =
            (Schedule::new(lengths, side == 1), weights.narrow(0, inputs + 1, hidden)?);
        let direct = linear(
            &input.contiguous()?.index_select(&indices(schedule.items.iter().copied(), input)?, 0)?,
            weights,
        )?;
        let mut cell = Tensor::zeros((lengths.len(), hidden), DType::F32, input.device())?;
        let mut states = vec![cell.clone()];
        for step in &schedule.steps {
            let before = states[states.len() - 1].narrow(0, 0, step.len())?;
            let gates =
                (direct.narrow(0, step.start, step.len())? + before.matmul(&recurrent)?)?.chunk(4, 1)?;
            cell = ((sigmoid(&gates[1])? * cell.narrow(0, 0, step.len())?)?
                + (sigmoid(&gates[0])? * gates[3].tanh()?)?)?;
            states.push((sigmoid(&gates[2])? * cell.tanh()?)?);
        }
        let mut rows = vec![0; items];
        schedule.items.iter().enumerate().for_each(|(row, &item)| rows[item] = row);
        directions.push(Tensor::cat(&states[1..], 0)?.contiguous()?.index_select(&indices(rows, input)?, 0)?);
    }
    Tensor::cat(&directions, 1)?.contiguous()
}
