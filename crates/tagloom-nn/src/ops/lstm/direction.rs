//! One direction of an LSTM over a batch.
//!
//! ```text
//! [i f o g] = [x 1 h'] · W       with σ on i, f and o, and tanh on g; ' marks the step before
//! c = f ⊙ c' + i ⊙ g
//! h = o ⊙ tanh c
//! ```

use std::ops::Range;

use indexmap::IndexSet;
use multiversion::multiversion;

use super::activation::{apply_sigmoid, apply_tanh};
use super::schedule::Schedule;
use crate::ops::gemm::{BLOCK_ROWS, PackedMatrix, columns, rows};

/// What the forward pass keeps for the backward pass. Each matrix has the schedule's rows.
pub(super) struct Direction {
    schedule: Schedule,
    inputs: usize,
    hidden: usize,
    /// `[x 1 h']`
    step_inputs: Vec<f32>,
    /// `[i f o g]`, or after [`Direction::backward`] their gradients before activation.
    gates: Vec<f32>,
    /// `[c, tanh c]`
    cells: Vec<f32>,
}

impl Direction {
    /// `x` is the matrices `parts` side by side, each given with its width. `weights` is
    /// `[inputs + 1 + hidden, 4 · hidden]`.
    pub(super) fn forward(
        schedule: Schedule,
        parts: &[(&[f32], usize)],
        weights: &[f32],
        hidden: usize,
    ) -> Self {
        let inputs: usize = parts.iter().map(|(_, width)| width).sum();
        let width = inputs + 1 + hidden;
        let mut step_inputs = Vec::with_capacity(schedule.items.len() * width);
        for &item in &schedule.items {
            append_input(parts, item, &mut step_inputs);
            step_inputs.resize(step_inputs.len() + hidden, 0.0);
        }
        let (input_weights, recurrent) = weights.split_at((inputs + 1) * 4 * hidden);
        // The part of the gates that does not depend on the state is one product for all steps.
        let mut gates = PackedMatrix::new(rows(input_weights, 4 * hidden)).product(columns(
            &step_inputs,
            width,
            0..inputs + 1,
        ));
        let recurrent = PackedMatrix::new(rows(recurrent, 4 * hidden));
        let mut cells = Vec::with_capacity(schedule.items.len() * 2 * hidden);
        let zeros = vec![0.0; hidden];
        for (step, step_rows) in schedule.steps.iter().enumerate() {
            let gates = &mut gates[cells_of(step_rows, 4 * hidden)];
            if step > 0 {
                recurrent.add_product(
                    gates,
                    columns(&step_inputs[cells_of(step_rows, width)], width, inputs + 1..width),
                );
            }
            cells.resize(step_rows.end * 2 * hidden, 0.0);
            let (earlier, cells) = cells.split_at_mut(step_rows.start * 2 * hidden);
            let next = schedule.steps.get(step + 1).map_or(0..0, |next| cells_of(next, width));
            let mut next = step_inputs[next].chunks_exact_mut(width);
            for (sequence, (gates, cell)) in
                gates.chunks_exact_mut(4 * hidden).zip(cells.chunks_exact_mut(2 * hidden)).enumerate()
            {
                // `h` goes straight to where the next step reads it. A sequence that ends here has no such
                // place.
                let state = next.next().map_or(&mut [][..], |step_input| &mut step_input[inputs + 1..]);
                cell_forward(gates, previous_cell(&schedule, earlier, step, sequence, &zeros), cell, state);
            }
        }
        Self { schedule, inputs, hidden, step_inputs, gates, cells }
    }

    /// Appends the `h` of `row`.
    pub(super) fn append_state(&self, row: usize, states: &mut Vec<f32>) {
        let hidden = self.hidden;
        let output_gate = &self.gates[(4 * row + 2) * hidden..][..hidden];
        let tanh_cell = &self.cells[(2 * row + 1) * hidden..][..hidden];
        states.extend(output_gate.iter().zip(tanh_cell).map(|(gate, cell)| gate * cell));
    }

    /// Backpropagation through time, given the gradient of each item's `h`. Returns that of the last
    /// `grad_width` columns of `x`, in the schedule's rows.
    pub(super) fn backward<'a>(
        &mut self,
        grad_state: impl Fn(usize) -> &'a [f32],
        weights: &[f32],
        grad_width: usize,
    ) -> Vec<f32> {
        let Self { inputs, hidden, ref schedule, .. } = *self;
        let transposed = |weight_rows: Range<usize>| {
            rows(&weights[cells_of(&weight_rows, 4 * hidden)], 4 * hidden).transposed()
        };
        let recurrent = PackedMatrix::new(transposed(inputs + 1..inputs + 1 + hidden));
        let sequences = schedule.steps.first().map_or(0, Range::len);
        let zeros = vec![0.0; hidden];
        // The gradients that flow back from the next step to each sequence's `h` and `c`.
        let (mut grad_states, mut grad_cells) =
            (vec![0.0; sequences * hidden], vec![0.0; sequences * hidden]);
        for (step, step_rows) in schedule.steps.iter().enumerate().rev() {
            for (sequence, row) in step_rows.clone().enumerate() {
                cell_backward(
                    &mut self.gates[row * 4 * hidden..][..4 * hidden],
                    previous_cell(schedule, &self.cells, step, sequence, &zeros),
                    &self.cells[(2 * row + 1) * hidden..][..hidden],
                    [grad_state(schedule.items[row]), &grad_states[sequence * hidden..][..hidden]],
                    &mut grad_cells[sequence * hidden..][..hidden],
                );
            }
            if step > 0 {
                let grad_gates = rows(&self.gates[cells_of(step_rows, 4 * hidden)], 4 * hidden);
                let grad_states = &mut grad_states[..step_rows.len() * hidden];
                grad_states.fill(0.0);
                recurrent.add_product(grad_states, grad_gates);
            }
        }
        PackedMatrix::new(transposed(inputs - grad_width..inputs)).product(rows(&self.gates, 4 * hidden))
    }

    /// Appends the gradient of the weights, once [`Direction::backward`] has run.
    pub(super) fn append_weight_gradient(&self, grad_weights: &mut Vec<f32>) {
        let step_inputs = rows(&self.step_inputs, self.inputs + 1 + self.hidden);
        PackedMatrix::new(rows(&self.gates, 4 * self.hidden)).append_product(
            grad_weights,
            step_inputs.transposed(),
            &[],
        );
    }
}

/// The inputs of a batch without their repeats. Those of a first layer often depend on the word or the character alone.
pub(super) struct DistinctInputs {
    /// `[x 1]` for each.
    rows: Vec<f32>,
    /// The row of each item.
    by_item: Vec<usize>,
}

impl DistinctInputs {
    /// `None` unless at most half of the `items` are distinct, and few enough for their gates to stay in the cache.
    pub(super) fn if_few(parts: &[(&[f32], usize)], items: usize) -> Option<Self> {
        const MOST: usize = 2048;
        let mut seen = IndexSet::<Vec<&[u8]>, foldhash::fast::RandomState>::default();
        let mut distinct = Self { rows: Vec::new(), by_item: Vec::with_capacity(items) };
        for item in 0..items {
            let bytes =
                parts.iter().map(|(part, width)| bytemuck::cast_slice(&part[item * width..][..*width]));
            let (row, is_new) = seen.insert_full(bytes.collect());
            if row >= MOST.min(items / 2) {
                return None;
            }
            if is_new {
                append_input(parts, item, &mut distinct.rows);
            }
            distinct.by_item.push(row);
        }
        Some(distinct)
    }
}

/// The `h` of each row, as [`Direction::forward`] gives it. It keeps nothing for a gradient, so its gates
/// stay in the cache.
pub(super) fn infer(
    schedule: &Schedule,
    parts: &[(&[f32], usize)],
    distinct: Option<&DistinctInputs>,
    weights: &[f32],
    hidden: usize,
) -> Vec<f32> {
    let width = weights.len() / (4 * hidden) - hidden;
    let (input_weights, recurrent) = weights.split_at(width * 4 * hidden);
    let [input_weights, recurrent] =
        [input_weights, recurrent].map(|weights| PackedMatrix::new(rows(weights, 4 * hidden)));
    let mut cells = vec![0.0; schedule.steps.first().map_or(0, Range::len) * hidden];
    let mut states = Vec::with_capacity(schedule.items.len() * hidden);
    let mut cell = vec![0.0; 2 * hidden];
    // The inputs are multiplied for a block of whole steps at a time. `gates` has the results for the rows
    // `ready`.
    let (mut step_inputs, mut gates) = (Vec::new(), Vec::new());
    let mut ready = 0..0;
    let distinct =
        distinct.map(|distinct| (input_weights.product(rows(&distinct.rows, width)), &distinct.by_item));
    let mut previous_start = None;
    for (step, step_rows) in schedule.steps.iter().enumerate() {
        if let Some((products, by_item)) = &distinct {
            ready = step_rows.clone();
            gates.clear();
            for &item in &schedule.items[ready.clone()] {
                gates.extend_from_slice(&products[by_item[item] * 4 * hidden..][..4 * hidden]);
            }
        } else if step_rows.start == ready.end {
            let ends = schedule.steps[step..].iter().map(|later| later.end);
            ready = step_rows.start
                ..ends.take_while(|&end| end <= step_rows.start + BLOCK_ROWS).last().unwrap_or(step_rows.end);
            step_inputs.clear();
            schedule.items[ready.clone()]
                .iter()
                .for_each(|&item| append_input(parts, item, &mut step_inputs));
            gates.clear();
            input_weights.append_product(&mut gates, rows(&step_inputs, width), &[]);
        }
        let gates =
            &mut gates[(step_rows.start - ready.start) * 4 * hidden..][..step_rows.len() * 4 * hidden];
        if let Some(first) = previous_start.replace(step_rows.start) {
            recurrent.add_product(gates, rows(&states[first * hidden..][..step_rows.len() * hidden], hidden));
        }
        states.resize(step_rows.end * hidden, 0.0);
        let outputs =
            cells.chunks_exact_mut(hidden).zip(states[step_rows.start * hidden..].chunks_exact_mut(hidden));
        for (gates, (previous, state)) in gates.chunks_exact_mut(4 * hidden).zip(outputs) {
            cell_forward(gates, previous, &mut cell, state);
            previous.copy_from_slice(&cell[..hidden]);
        }
    }
    states
}

/// Appends the `[x 1]` of `item`.
fn append_input(parts: &[(&[f32], usize)], item: usize, step_inputs: &mut Vec<f32>) {
    parts.iter().for_each(|(part, width)| step_inputs.extend_from_slice(&part[item * width..][..*width]));
    step_inputs.push(1.0);
}

/// Where some `rows` of `width` lie in a matrix.
fn cells_of(rows: &Range<usize>, width: usize) -> Range<usize> {
    rows.start * width..rows.end * width
}

/// `c'` for a `sequence` at a `step`: `zeros` at the first, and otherwise a part of `cells`.
fn previous_cell<'a>(
    schedule: &Schedule,
    cells: &'a [f32],
    step: usize,
    sequence: usize,
    zeros: &'a [f32],
) -> &'a [f32] {
    let row = |previous: usize| schedule.steps[previous].start + sequence;
    step.checked_sub(1).map_or(zeros, |previous| &cells[row(previous) * 2 * zeros.len()..][..zeros.len()])
}

#[inline(always)]
fn split_gates(gates: &mut [f32], hidden: usize) -> [&mut [f32]; 4] {
    let (input, rest) = gates.split_at_mut(hidden);
    let (forget, rest) = rest.split_at_mut(hidden);
    let (output, candidate) = rest.split_at_mut(hidden);
    [input, forget, output, &mut candidate[..hidden]]
}

/// Activates one row's `gates`, given its `previous` cell `c'`. Writes `[c, tanh c]` to `cell`, and `h` to
/// `state`, which may be empty.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn cell_forward(gates: &mut [f32], previous: &[f32], cell: &mut [f32], state: &mut [f32]) {
    let hidden = previous.len();
    apply_sigmoid(&mut gates[..3 * hidden]);
    let [input, forget, output, candidate] = split_gates(gates, hidden);
    apply_tanh(candidate);
    let (cell, tanh_cell) = cell[..2 * hidden].split_at_mut(hidden);
    for unit in 0..hidden {
        cell[unit] = forget[unit] * previous[unit] + input[unit] * candidate[unit];
    }
    tanh_cell.copy_from_slice(cell);
    apply_tanh(tanh_cell);
    state
        .iter_mut()
        .zip(output.iter().zip(tanh_cell))
        .for_each(|(state, (gate, cell))| *state = gate * *cell);
}

/// Replaces one row's `gates` by the gradient of what they were before activation, and the gradient of `c` by
/// that of `c'`. The gradient of `h` comes in two terms: from the layer above, and from the next step.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn cell_backward(
    gates: &mut [f32],
    previous: &[f32],
    tanh_cell: &[f32],
    grad_state: [&[f32]; 2],
    grad_cell: &mut [f32],
) {
    // A gradient that fades over a long sequence would turn subnormal, and slow every product that it enters.
    let flushed = |grad: f32| if grad.abs() < 1e-18 { 0.0 } else { grad };
    let hidden = previous.len();
    let [input, forget, output, candidate] = split_gates(gates, hidden);
    let (tanh_cell, grad_cell) = (&tanh_cell[..hidden], &mut grad_cell[..hidden]);
    let (from_above, from_next) = (&grad_state[0][..hidden], &grad_state[1][..hidden]);
    for unit in 0..hidden {
        let (i, f, o, g, tanh_c) =
            (input[unit], forget[unit], output[unit], candidate[unit], tanh_cell[unit]);
        let grad_h = from_above[unit] + from_next[unit];
        let grad_c = flushed(grad_cell[unit] + grad_h * o * (1.0 - tanh_c * tanh_c));
        input[unit] = flushed(grad_c * g * i * (1.0 - i));
        forget[unit] = flushed(grad_c * previous[unit] * f * (1.0 - f));
        output[unit] = flushed(grad_h * tanh_c * o * (1.0 - o));
        candidate[unit] = flushed(grad_c * i * (1.0 - g * g));
        grad_cell[unit] = grad_c * f;
    }
}
