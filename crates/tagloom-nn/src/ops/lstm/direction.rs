//! One direction of an LSTM over a batch.
//!
//! ```text
//! [i f o g] = [x 1 h'] · W       with σ on i, f and o, and tanh on g; ' marks the step before
//! c = f ⊙ c' + i ⊙ g
//! h = o ⊙ tanh c
//! ```

use std::ops::Range;

use multiversion::multiversion;
use rten_simd::SimdUnaryOp;
use rten_vecmath::{Sigmoid, Tanh};

use super::schedule::Schedule;
use crate::ops::gemm::{BLOCK_ROWS, Packed, columns, rows};

/// What the forward pass leaves. Its matrices have a row for each of the schedule's.
pub(super) struct Direction {
    pub(super) schedule: Schedule,
    inputs: usize,
    hidden: usize,
    /// `[x 1 h']`
    sources: Vec<f32>,
    /// `[i f o g]`
    gates: Vec<f32>,
    /// `[c, tanh c]`
    cells: Vec<f32>,
}

impl Direction {
    /// `parts` are the columns of `x`, each with its width. `weights` is `[inputs + 1 + hidden, 4 · hidden]`.
    pub(super) fn forward(
        schedule: Schedule,
        parts: &[(&[f32], usize)],
        weights: &[f32],
        hidden: usize,
    ) -> Self {
        let inputs: usize = parts.iter().map(|(_, width)| width).sum();
        let width = inputs + 1 + hidden;
        let mut sources = Vec::with_capacity(schedule.items.len() * width);
        for &item in &schedule.items {
            append_source(parts, item, &mut sources);
            sources.resize(sources.len() + hidden, 0.0);
        }
        let (direct, recurrent) = weights.split_at((inputs + 1) * 4 * hidden);
        let mut gates =
            Packed::new(rows(direct, 4 * hidden)).product(columns(&sources, width, 0..inputs + 1));
        let recurrent = Packed::new(rows(recurrent, 4 * hidden));
        let (mut cells, zeros) = (Vec::with_capacity(schedule.items.len() * 2 * hidden), vec![0.0; hidden]);
        for (step, own) in schedule.steps.iter().enumerate() {
            let gates = &mut gates[scaled(own, 4 * hidden)];
            if step > 0 {
                recurrent.add_product(gates, columns(&sources[scaled(own, width)], width, inputs + 1..width));
            }
            cells.resize(own.end * 2 * hidden, 0.0);
            let (earlier, cells) = cells.split_at_mut(own.start * 2 * hidden);
            let next = schedule.steps.get(step + 1).map_or(0..0, |next| scaled(next, width));
            let mut next = sources[next].chunks_exact_mut(width);
            for (sequence, (gates, cell)) in
                gates.chunks_exact_mut(4 * hidden).zip(cells.chunks_exact_mut(2 * hidden)).enumerate()
            {
                let state = next.next().map_or(&mut [][..], |source| &mut source[inputs + 1..]);
                advance(gates, cell_before(&schedule, earlier, step, sequence, &zeros), cell, state);
            }
        }
        Self { schedule, inputs, hidden, sources, gates, cells }
    }

    /// Appends the `h` of `row`.
    pub(super) fn append_state(&self, row: usize, states: &mut Vec<f32>) {
        let hidden = self.hidden;
        let (output_gate, squashed) = (
            &self.gates[(4 * row + 2) * hidden..][..hidden],
            &self.cells[(2 * row + 1) * hidden..][..hidden],
        );
        states.extend(output_gate.iter().zip(squashed).map(|(gate, cell)| gate * cell));
    }

    /// Takes the gradient of each item's `h`. Returns that of the last `tracked` columns of `x`, by row.
    pub(super) fn backward<'a>(
        &mut self,
        of_state: impl Fn(usize) -> &'a [f32],
        weights: &[f32],
        tracked: usize,
    ) -> Vec<f32> {
        let (inputs, hidden, schedule) = (self.inputs, self.hidden, &self.schedule);
        let transposed =
            |own: Range<usize>| rows(&weights[scaled(&own, 4 * hidden)], 4 * hidden).transposed();
        let recurrent = Packed::new(transposed(inputs + 1..inputs + 1 + hidden));
        let (sequences, zeros) = (schedule.steps.first().map_or(0, Range::len), vec![0.0; hidden]);
        // What the next step owes to each sequence's `h` and `c`.
        let (mut of_states, mut of_cells) = (vec![0.0; sequences * hidden], vec![0.0; sequences * hidden]);
        for (step, own) in schedule.steps.iter().enumerate().rev() {
            for (sequence, row) in own.clone().enumerate() {
                retreat(
                    &mut self.gates[row * 4 * hidden..][..4 * hidden],
                    cell_before(schedule, &self.cells, step, sequence, &zeros),
                    &self.cells[(2 * row + 1) * hidden..][..hidden],
                    [of_state(schedule.items[row]), &of_states[sequence * hidden..][..hidden]],
                    &mut of_cells[sequence * hidden..][..hidden],
                );
            }
            if step > 0 {
                let of_gates = rows(&self.gates[scaled(own, 4 * hidden)], 4 * hidden);
                let of_states = &mut of_states[..own.len() * hidden];
                of_states.fill(0.0);
                recurrent.add_product(of_states, of_gates);
            }
        }
        Packed::new(transposed(inputs - tracked..inputs)).product(rows(&self.gates, 4 * hidden))
    }

    /// Appends the gradient of the weights, once [`Direction::backward`] has run.
    pub(super) fn append_gradient(&self, of_weights: &mut Vec<f32>) {
        let sources = rows(&self.sources, self.inputs + 1 + self.hidden);
        Packed::new(rows(&self.gates, 4 * self.hidden)).append_product(of_weights, sources.transposed(), &[]);
    }
}

/// The `h` of each row, as [`Direction::forward`] gives it. It keeps nothing for a gradient, so its gates stay in the cache.
pub(super) fn states(
    schedule: &Schedule,
    parts: &[(&[f32], usize)],
    weights: &[f32],
    hidden: usize,
) -> Vec<f32> {
    let (width, count) = (weights.len() / (4 * hidden) - hidden, schedule.items.len());
    let (direct, recurrent) = weights.split_at(width * 4 * hidden);
    let [direct, recurrent] = [direct, recurrent].map(|own| Packed::new(rows(own, 4 * hidden)));
    let mut cells = vec![0.0; schedule.steps.first().map_or(0, Range::len) * hidden];
    let (mut states, mut cell) = (Vec::with_capacity(count * hidden), vec![0.0; 2 * hidden]);
    // `gates` are those of the rows `ready`, which are whole steps.
    let (mut sources, mut gates, mut ready, mut before) = (Vec::new(), Vec::new(), 0..0, None);
    for (step, own) in schedule.steps.iter().enumerate() {
        if own.start == ready.end {
            let ends = schedule.steps[step..].iter().map(|later| later.end);
            ready =
                own.start..ends.take_while(|&end| end <= own.start + BLOCK_ROWS).last().unwrap_or(own.end);
            sources.clear();
            schedule.items[ready.clone()].iter().for_each(|&item| append_source(parts, item, &mut sources));
            gates.clear();
            direct.append_product(&mut gates, rows(&sources, width), &[]);
        }
        let gates = &mut gates[(own.start - ready.start) * 4 * hidden..][..own.len() * 4 * hidden];
        if let Some(first) = before.replace(own.start) {
            recurrent.add_product(gates, rows(&states[first * hidden..][..own.len() * hidden], hidden));
        }
        states.resize(own.end * hidden, 0.0);
        let outputs =
            cells.chunks_exact_mut(hidden).zip(states[own.start * hidden..].chunks_exact_mut(hidden));
        for (gates, (kept, state)) in gates.chunks_exact_mut(4 * hidden).zip(outputs) {
            advance(gates, kept, &mut cell, state);
            kept.copy_from_slice(&cell[..hidden]);
        }
    }
    states
}

/// Appends the `[x 1]` of `item`.
fn append_source(parts: &[(&[f32], usize)], item: usize, sources: &mut Vec<f32>) {
    parts.iter().for_each(|(part, width)| sources.extend_from_slice(&part[item * width..][..*width]));
    sources.push(1.0);
}

fn scaled(rows: &Range<usize>, width: usize) -> Range<usize> {
    rows.start * width..rows.end * width
}

fn cell_before<'a>(
    schedule: &Schedule,
    cells: &'a [f32],
    step: usize,
    sequence: usize,
    zeros: &'a [f32],
) -> &'a [f32] {
    let row = |before: usize| schedule.steps[before].start + sequence;
    step.checked_sub(1).map_or(zeros, |before| &cells[row(before) * 2 * zeros.len()..][..zeros.len()])
}

#[inline(always)]
fn quarters(gates: &mut [f32], hidden: usize) -> [&mut [f32]; 4] {
    let (input, rest) = gates.split_at_mut(hidden);
    let (forget, rest) = rest.split_at_mut(hidden);
    let (output, candidate) = rest.split_at_mut(hidden);
    [input, forget, output, &mut candidate[..hidden]]
}

/// Activates one row's `gates`, and writes `[c, tanh c]` to `cell` and `h` to `state`, which may be empty.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn advance(gates: &mut [f32], before: &[f32], cell: &mut [f32], state: &mut [f32]) {
    let hidden = before.len();
    Sigmoid {}.map_mut(&mut gates[..3 * hidden]);
    let [input, forget, output, candidate] = quarters(gates, hidden);
    Tanh {}.map_mut(candidate);
    let (cell, squashed) = cell[..2 * hidden].split_at_mut(hidden);
    for unit in 0..hidden {
        cell[unit] = forget[unit] * before[unit] + input[unit] * candidate[unit];
    }
    squashed.copy_from_slice(cell);
    Tanh {}.map_mut(squashed);
    state.iter_mut().zip(output.iter().zip(squashed)).for_each(|(state, (gate, cell))| *state = gate * *cell);
}

/// Replaces one row's `gates` by the gradient of what they were before activation, and the gradient of `c` by
/// that of `c'`. The gradient of `h` comes in two terms.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn retreat(gates: &mut [f32], before: &[f32], squashed: &[f32], of_state: [&[f32]; 2], of_cell: &mut [f32]) {
    // A gradient that fades over a long sequence would turn subnormal, and slow every product that it enters.
    let flushed = |slope: f32| if slope.abs() < 1e-18 { 0.0 } else { slope };
    let hidden = before.len();
    let [input, forget, output, candidate] = quarters(gates, hidden);
    let (squashed, of_cell) = (&squashed[..hidden], &mut of_cell[..hidden]);
    let (from_above, from_next) = (&of_state[0][..hidden], &of_state[1][..hidden]);
    for unit in 0..hidden {
        let (i, f, o, g, tanh_c) = (input[unit], forget[unit], output[unit], candidate[unit], squashed[unit]);
        let of_h = from_above[unit] + from_next[unit];
        let of_c = flushed(of_cell[unit] + of_h * o * (1.0 - tanh_c * tanh_c));
        input[unit] = flushed(of_c * g * i * (1.0 - i));
        forget[unit] = flushed(of_c * before[unit] * f * (1.0 - f));
        output[unit] = flushed(of_h * tanh_c * o * (1.0 - o));
        candidate[unit] = flushed(of_c * i * (1.0 - g * g));
        of_cell[unit] = of_c * f;
    }
}
