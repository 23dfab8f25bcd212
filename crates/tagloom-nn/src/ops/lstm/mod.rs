//! A bidirectional LSTM layer.

mod activation;
mod direction;
mod schedule;
mod select;

use candle_core::{Device, Result, Tensor, bail};
use direction::{Direction, DistinctInputs};
pub(super) use schedule::Schedule;
pub(crate) use select::{BACKWARD, FORWARD, select_state_pairs, select_states};

use super::fused::{Fused, matrix, values};
use super::gemm::add;
use crate::{Init, ParamSpec};

/// The weights of [`bilstm`], for this many `inputs` and units in each direction.
pub(crate) fn bilstm_spec(name: impl Into<String>, inputs: usize, hidden: usize) -> ParamSpec {
    let init = Init::Uniform((hidden as f32).sqrt().recip());
    ParamSpec { name: name.into(), shape: [2 * (inputs + 1 + hidden), 4 * hidden], init }
}

/// `[items, 2 · hidden]`: each item's forward state and then its backward state. It costs
/// `O(items · hidden · (inputs + hidden))`.
///
/// An item's input is its row of `fixed`, for which no gradient is computed, and then its row of `input`.
///
/// `weights` is `[2 · (inputs + 1 + hidden), 4 · hidden]`. The forward direction has the first half of its
/// rows: those for the inputs, one for the bias, and those for the previous state. The columns are the input,
/// forget and output gates and the candidate, which is not PyTorch's order.
pub(crate) fn bilstm(
    fixed: Option<&Tensor>,
    input: &Tensor,
    weights: &Tensor,
    lengths: &[usize],
) -> Result<Tensor> {
    let (items, width) = input.dims2()?;
    let hidden = weights.dim(1)? / 4;
    let (fixed_items, fixed_width) = fixed.map_or(Ok((items, 0)), Tensor::dims2)?;
    if weights.dims() != bilstm_spec("", fixed_width + width, hidden).shape
        || [fixed_items, lengths.iter().sum()] != [items; 2]
    {
        bail!("an LSTM's weights {:?} or lengths do not fit its input {:?}", weights.shape(), input.shape());
    }
    if let Some(device) = crate::device::chosen().filter(|_| items > 0) {
        let parts = Vec::from_iter(fixed.into_iter().chain([input]).filter(|part| part.elem_count() > 0));
        let (input, weights) = (Tensor::cat(&parts, 1)?.to_device(&device)?, weights.to_device(&device)?);
        return super::plain::bilstm(&input, &weights, lengths)?.to_device(&Device::Cpu);
    }

    let schedules = [false, true].map(|is_reversed| Schedule::new(lengths, is_reversed));
    let rows = schedules.each_ref().map(Schedule::rows_by_item);
    let needs_gradient = input.track_op() || weights.track_op();
    let mut states = Vec::with_capacity(items * 2 * hidden);
    // The block ends the locks on the tensors' values.
    let directions = {
        let (fixed, input, weights) = (fixed.map(values).transpose()?, values(input)?, values(weights)?);
        let parts = [(fixed.as_deref().unwrap_or_default(), fixed_width), (&*input, width)];
        if !needs_gradient {
            let distinct = DistinctInputs::if_few(&parts, items);
            let by_row = both_ways(schedules, &weights, |schedule, weights, _| {
                direction::infer(&schedule, &parts, distinct.as_ref(), weights, hidden)
            });
            for (side, row) in in_output_order(&rows) {
                states.extend_from_slice(&by_row[side][row * hidden..][..hidden]);
            }
            return matrix(states, [items, 2 * hidden]);
        }
        both_ways(schedules, &weights, |schedule, weights, _| {
            Direction::forward(schedule, &parts, weights, hidden)
        })
    };
    for (side, row) in in_output_order(&rows) {
        directions[side].append_state(row, &mut states);
    }

    let saved = weights.detach();
    let grad_width = if input.track_op() { width } else { 0 };
    let backward = move |grad_states: &[f32]| {
        Ok(gradients(directions, &rows, &values(&saved)?, grad_states, hidden, grad_width))
    };
    input.apply_op2(weights, Fused::new("bilstm", states, [items, 2 * hidden], backward))
}

/// Calls `run(a direction's input, its half of the weights, its number)` for both directions in parallel.
fn both_ways<I: Send, O: Send>(
    [forward, backward]: [I; 2],
    weights: &[f32],
    run: impl Fn(I, &[f32], usize) -> O + Sync,
) -> [O; 2] {
    let (forward_weights, backward_weights) = weights.split_at(weights.len() / 2);
    rayon::join(|| run(forward, forward_weights, FORWARD), || run(backward, backward_weights, BACKWARD))
        .into()
}

/// The direction and the row of each half of each item's output, given each direction's `rows` by item.
fn in_output_order(rows: &[Vec<usize>; 2]) -> impl Iterator<Item = (usize, usize)> {
    rows[FORWARD]
        .iter()
        .zip(&rows[BACKWARD])
        .flat_map(|(&forward, &backward)| [(FORWARD, forward), (BACKWARD, backward)])
}

/// The gradients of the last `grad_width` columns of the input, and of the weights.
fn gradients(
    directions: [Direction; 2],
    rows: &[Vec<usize>; 2],
    weights: &[f32],
    grad_states: &[f32],
    hidden: usize,
    grad_width: usize,
) -> [Vec<f32>; 2] {
    let [(grad_forward, mut grad_weights), (grad_backward, grad_backward_weights)] =
        both_ways(directions, weights, |mut direction, weights, side| {
            let grad_state = |item: usize| &grad_states[(2 * item + side) * hidden..][..hidden];
            let grad_rows = direction.backward(grad_state, weights, grad_width);
            // This follows on the same thread, whose cache has the gates. The first half leaves room for the
            // second.
            let mut grad_weights = Vec::with_capacity((2 - side) * weights.len());
            direction.append_weight_gradient(&mut grad_weights);
            (grad_rows, grad_weights)
        });
    grad_weights.extend(grad_backward_weights);
    let mut grad_input = Vec::with_capacity(rows[FORWARD].len() * grad_width);
    for (item, (forward, backward)) in rows[FORWARD].iter().zip(&rows[BACKWARD]).enumerate() {
        grad_input.extend_from_slice(&grad_forward[forward * grad_width..][..grad_width]);
        add(&mut grad_input[item * grad_width..], &grad_backward[backward * grad_width..][..grad_width]);
    }
    [grad_input, grad_weights]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::check::{assert_twins, flat, random};

    /// One sequence and one step at a time.
    fn plain(input: &Tensor, weights: &Tensor, lengths: &[usize]) -> Result<Tensor> {
        let hidden = weights.dim(1)? / 4;
        let zeros = random([1, hidden], 0).zeros_like()?;
        let bias_input = random([1, 1], 0).ones_like()?;
        let sigmoid = |x: &Tensor| (x.neg()?.exp()? + 1.0)?.recip();
        let mut directions = Vec::new();
        for (side, weights) in weights.chunk(2, 0)?.iter().enumerate() {
            let mut states = vec![zeros.clone(); input.dim(0)?];
            let mut start = 0;
            for length in lengths {
                let (mut state, mut cell) = (zeros.clone(), zeros.clone());
                for item in (0..*length).map(|step| start + if side == 0 { step } else { length - 1 - step })
                {
                    let sources = Tensor::cat(&[&input.narrow(0, item, 1)?, &bias_input, &state], 1)?;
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
            let tensors = [input, random(bilstm_spec("", inputs, hidden).shape, 2)];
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
            let weights = random(bilstm_spec("", 70, hidden).shape, 2);
            let tracked = candle_core::Var::from_tensor(&weights)?;
            let [found, wanted] =
                [&weights, &tracked].map(|weights| bilstm(Some(&fixed), &input, weights, &lengths));
            assert_eq!(flat(&found?), flat(&wanted?));
        }
        Ok(())
    }

    #[test]
    fn fixed_columns_come_first() {
        let lengths = &[3, 1, 2];
        let fixed = random([6, 4], 3);
        assert_twins(
            &|x| bilstm(Some(&fixed), &x[0], &x[1], lengths),
            &|x| plain(&Tensor::cat(&[&fixed, &x[0]], 1)?, &x[1], lengths),
            &[random([6, 2], 1), random(bilstm_spec("", 6, 3).shape, 2)],
        );
    }
}
