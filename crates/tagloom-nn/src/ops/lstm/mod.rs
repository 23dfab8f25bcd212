//! A bidirectional LSTM layer.

mod direction;
mod schedule;

use candle_core::{Device, Result, Tensor, bail};
use direction::Direction;
pub(super) use schedule::Schedule;

use super::fused::{Fused, matrix, values};
use super::gemm::add;
use crate::{Init, ParamSpec};

/// The weights of [`bilstm`], for this many `inputs` and units in each direction.
pub(crate) fn bilstm_part(name: impl Into<String>, inputs: usize, hidden: usize) -> ParamSpec {
    let start = Init::Uniform((hidden as f32).sqrt().recip());
    ParamSpec { name: name.into(), shape: [2 * (inputs + 1 + hidden), 4 * hidden], init: start }
}

/// Each item's forward state and then its backward state: `[items, 2 · hidden]`.
///
/// An item's input is its row of `fixed`, for which no gradient is computed, and then its row of `input`. Each
/// direction has half of the rows of `weights`: those for the inputs, for the bias and for the state before.
/// The columns are the input, forget and output gates and the candidate.
pub(crate) fn bilstm(
    fixed: Option<&Tensor>,
    input: &Tensor,
    weights: &Tensor,
    lengths: &[usize],
) -> Result<Tensor> {
    let ((items, width), hidden) = (input.dims2()?, weights.dim(1)? / 4);
    let (fixed_items, fixed_width) = fixed.map_or(Ok((items, 0)), Tensor::dims2)?;
    if weights.dims() != bilstm_part("", fixed_width + width, hidden).shape
        || [fixed_items, lengths.iter().sum()] != [items; 2]
    {
        bail!("an LSTM's weights {:?} or lengths do not fit its input {:?}", weights.shape(), input.shape());
    }
    if let Some(device) = crate::device::chosen().filter(|_| items > 0) {
        let parts = Vec::from_iter(fixed.into_iter().chain([input]).filter(|part| part.elem_count() > 0));
        let (input, weights) = (Tensor::cat(&parts, 1)?.to_device(&device)?, weights.to_device(&device)?);
        return super::plain::bilstm(&input, &weights, lengths)?.to_device(&Device::Cpu);
    }
    let (mut rows, schedules) = (vec![[0; 2]; items], [false, true].map(|way| Schedule::new(lengths, way)));
    for (side, schedule) in schedules.iter().enumerate() {
        schedule.items.iter().enumerate().for_each(|(row, &item)| rows[item][side] = row);
    }
    let (is_tracked, mut states) =
        (input.track_op() || weights.track_op(), Vec::with_capacity(items * 2 * hidden));
    let mut directions = {
        let (fixed, input, weights) = (fixed.map(values).transpose()?, values(input)?, values(weights)?);
        let parts = [(fixed.as_deref().unwrap_or_default(), fixed_width), (&*input, width)];
        let ((ahead, back), [in_order, reversed]) = (weights.split_at(weights.len() / 2), schedules);
        if !is_tracked {
            let run = |schedule, own| direction::states(schedule, &parts, own, hidden);
            let sides: [Vec<f32>; 2] = rayon::join(|| run(&in_order, ahead), || run(&reversed, back)).into();
            for (side, row) in rows.iter().flat_map(|rows| sides.iter().zip(rows)) {
                states.extend_from_slice(&side[row * hidden..][..hidden]);
            }
            return matrix(states, [items, 2 * hidden]);
        }
        let run = |schedule, own| Direction::forward(schedule, &parts, own, hidden);
        <[Direction; 2]>::from(rayon::join(|| run(in_order, ahead), || run(reversed, back)))
    };
    for rows in &rows {
        directions.iter().zip(rows).for_each(|(direction, &row)| direction.append_state(row, &mut states));
    }

    let (saved, tracked) = (weights.detach(), if input.track_op() { width } else { 0 });
    let backward = move |of_states: &[f32]| {
        let weights = values(&saved)?;
        let (weights, half) = (&*weights, weights.len() / 2);
        let run = |direction: &mut Direction, side: usize| {
            let of_state = |item: usize| &of_states[(2 * item + side) * hidden..][..hidden];
            let of_rows = direction.backward(of_state, &weights[side * half..][..half], tracked);
            // On the same thread, whose cache has the gates.
            let mut of_weights = Vec::with_capacity((2 - side) * half);
            direction.append_gradient(&mut of_weights);
            (of_rows, of_weights)
        };
        let [ahead, back] = &mut directions;
        let ((of_ahead, mut of_weights), (of_back, rest)) = rayon::join(|| run(ahead, 0), || run(back, 1));
        of_weights.extend(rest);
        let mut of_input = Vec::with_capacity(items * tracked);
        for (item, [ahead, back]) in rows.iter().enumerate() {
            of_input.extend_from_slice(&of_ahead[ahead * tracked..][..tracked]);
            add(&mut of_input[item * tracked..], &of_back[back * tracked..][..tracked]);
        }
        Ok([of_input, of_weights])
    };
    input.apply_op2(weights, Fused::new("bilstm", states, [items, 2 * hidden], backward))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, flat, random};

    /// One sequence and one step at a time.
    fn plain(input: &Tensor, weights: &Tensor, lengths: &[usize]) -> Result<Tensor> {
        let hidden = weights.dim(1)? / 4;
        let (zeros, one) = (random([1, hidden], 0).zeros_like()?, random([1, 1], 0).ones_like()?);
        let sigmoid = |x: &Tensor| (x.neg()?.exp()? + 1.0)?.recip();
        let mut directions = Vec::new();
        for (side, weights) in weights.chunk(2, 0)?.iter().enumerate() {
            let (mut states, mut start) = (vec![zeros.clone(); input.dim(0)?], 0);
            for length in lengths {
                let (mut state, mut cell) = (zeros.clone(), zeros.clone());
                for item in (0..*length).map(|step| start + if side == 0 { step } else { length - 1 - step })
                {
                    let sources = Tensor::cat(&[&input.narrow(0, item, 1)?, &one, &state], 1)?;
                    let gates = sources.matmul(weights)?.chunk(4, 1)?;
                    cell = ((sigmoid(&gates[1])? * cell)? + (sigmoid(&gates[0])? * gates[3].tanh()?)?)?;
                    state = (sigmoid(&gates[2])? * cell.tanh()?)?;
                    states[item] = state.clone();
                }
                start += length;
            }
            directions.push(Tensor::cat(&states, 0)?);
        }
        Tensor::cat(&directions, 1)
    }

    #[test]
    fn equals_its_twin() {
        let cases: [(&[usize], usize, usize); 4] =
            [(&[1], 1, 1), (&[4], 3, 5), (&[2, 5, 1, 5, 3], 7, 19), (&[1, 2, 3, 2, 2, 2, 1, 3], 20, 33)];
        for (lengths, inputs, hidden) in cases {
            let input = random([lengths.iter().sum(), inputs], 1);
            let tensors = [input, random(bilstm_part("", inputs, hidden).shape, 2)];
            assert_twins(
                &|x| bilstm(None, &x[0], &x[1], lengths),
                &|x| plain(&x[0], &x[1], lengths),
                &tensors,
            );
            assert_twins(
                &|x| crate::ops::plain::bilstm(&x[0], &x[1], lengths),
                &|x| plain(&x[0], &x[1], lengths),
                &tensors,
            );
        }
    }

    #[test]
    fn the_states_are_the_same_without_a_gradient() -> Result<()> {
        for (lengths, hidden) in [(vec![1], 1), (vec![250, 3, 40], 7), ([5, 2, 9].repeat(40), 128)] {
            let [fixed, input] = [30, 40].map(|width| random([lengths.iter().sum(), width], width as u64));
            let weights = random(bilstm_part("", 70, hidden).shape, 2);
            let tracked = candle_core::Var::from_tensor(&weights)?;
            let [found, wanted] = [&weights, &tracked].map(|own| bilstm(Some(&fixed), &input, own, &lengths));
            assert_eq!(flat(&found?), flat(&wanted?));
        }
        Ok(())
    }

    #[test]
    fn fixed_columns_come_first() {
        let (lengths, fixed) = (&[3, 1, 2], random([6, 4], 3));
        assert_twins(
            &|x| bilstm(Some(&fixed), &x[0], &x[1], lengths),
            &|x| plain(&Tensor::cat(&[&fixed, &x[0]], 1)?, &x[1], lengths),
            &[random([6, 2], 1), random(bilstm_part("", 6, 3).shape, 2)],
        );
    }
}
