//! The plain twins of the heavy operations, made of candle's own. They are what a GPU runs, and what tests
//! compare with.

use candle_core::{D, DType, Result, Tensor};

use super::dropout::is_kept;
use super::lstm::{BACKWARD, Schedule};

/// A tensor of indices on the device of `like`.
fn indices(values: impl IntoIterator<Item = usize>, like: &Tensor) -> Result<Tensor> {
    Tensor::from_iter(values.into_iter().map(|index| index as u32), like.device())
}

pub(crate) fn linear(input: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let inputs = input.dim(1)?;
    input.matmul(&weights.narrow(0, 0, inputs)?)?.broadcast_add(&weights.narrow(0, inputs, 1)?)
}

pub(crate) fn layer_norm(input: &Tensor, weights: &Tensor, epsilon: f32) -> Result<Tensor> {
    let centred = input.broadcast_sub(&input.mean_keepdim(1)?)?;
    let normalised =
        centred.broadcast_div(&(centred.sqr()?.mean_keepdim(1)? + f64::from(epsilon))?.sqrt()?)?;
    normalised.broadcast_mul(&weights.narrow(0, 0, 1)?)?.broadcast_add(&weights.narrow(0, 1, 1)?)
}

pub(crate) fn dropout(input: &Tensor, rate: f32, seed: u32) -> Result<Tensor> {
    let mask = Vec::from_iter((0..input.elem_count()).map(|index| u8::from(is_kept(index, rate, seed))));
    (input * Tensor::from_vec(mask, input.shape(), input.device())?.to_dtype(DType::F32)?)?
        / f64::from(1.0 - rate)
}

/// Sequences are padded to the longest, so that the whole batch is a few operations.
pub(crate) fn attention(input: &Tensor, lengths: &[usize], heads: usize) -> Result<Tensor> {
    let count = lengths.len();
    let longest = lengths.iter().copied().max().unwrap_or(0);
    let size = input.dim(1)? / 3 / heads;
    // For each padded row, the row of `input` that fills it.
    let mut padded = Vec::new();
    // For each row of `input`, its padded row.
    let mut real = Vec::new();
    // Added to the logits, so that nothing attends to padding.
    let mut mask_bias = Vec::new();
    for &length in lengths {
        let start = real.len();
        real.extend(padded.len()..padded.len() + length);
        padded.extend((0..longest).map(|item| start + item.min(length - 1)));
        mask_bias.extend((0..longest).map(|item| if item < length { 0.0 } else { -1e30_f32 }));
    }
    let parts = input.contiguous()?.index_select(&indices(padded, input)?, 0)?.reshape((
        count,
        longest,
        3 * heads,
        size,
    ))?;
    let part = |number: usize| parts.narrow(2, number * heads, heads)?.transpose(1, 2)?.contiguous();
    let logits = (part(0)?.matmul(&part(1)?.t()?.contiguous()?)? / (size as f64).sqrt())?;
    let logits =
        logits.broadcast_add(&Tensor::from_vec(mask_bias, (count, 1, 1, longest), input.device())?)?;
    let weights = logits.broadcast_sub(&logits.detach().max_keepdim(D::Minus1)?)?.exp()?;
    let attended = weights.broadcast_div(&weights.sum_keepdim(D::Minus1)?)?.matmul(&part(2)?)?;
    attended
        .transpose(1, 2)?
        .reshape((count * longest, heads * size))?
        .index_select(&indices(real, input)?, 0)
}

pub(crate) fn bilstm(input: &Tensor, weights: &Tensor, lengths: &[usize]) -> Result<Tensor> {
    let inputs = input.dim(1)?;
    let hidden = weights.dim(1)? / 4;
    let sigmoid = |x: &Tensor| (x * 0.5)?.tanh()?.affine(0.5, 0.5);
    let mut directions = Vec::new();
    for (direction, weights) in weights.chunk(2, 0)?.iter().enumerate() {
        let schedule = Schedule::new(lengths, direction == BACKWARD);
        let recurrent = weights.narrow(0, inputs + 1, hidden)?;
        let from_inputs = linear(
            &input.contiguous()?.index_select(&indices(schedule.items.iter().copied(), input)?, 0)?,
            weights,
        )?;
        let mut cell = Tensor::zeros((lengths.len(), hidden), DType::F32, input.device())?;
        let mut states = vec![cell.clone()];
        for step in &schedule.steps {
            let before = states[states.len() - 1].narrow(0, 0, step.len())?;
            let gates =
                (from_inputs.narrow(0, step.start, step.len())? + before.matmul(&recurrent)?)?.chunk(4, 1)?;
            cell = ((sigmoid(&gates[1])? * cell.narrow(0, 0, step.len())?)?
                + (sigmoid(&gates[0])? * gates[3].tanh()?)?)?;
            states.push((sigmoid(&gates[2])? * cell.tanh()?)?);
        }
        let rows = schedule.rows_by_item();
        directions.push(Tensor::cat(&states[1..], 0)?.contiguous()?.index_select(&indices(rows, input)?, 0)?);
    }
    Tensor::cat(&directions, 1)?.contiguous()
}
