//! The columns of weights that a feature has for one head, and how their totals make emissions.
//!
//! A feature has a column for each state. In a span head it also has one for each role and one for each type, which
//! several states share, so that rare types borrow from common ones:
//!
//! ```text
//! columns:  states | B S I E | types | padding
//! emission[role, type] = total[state] + total[role] + total[type]
//! ```
//!
//! The emission of an `I` state is then mixed with that of `O`, by the head's `inside_weight`.

use tagloom_crf::{Bioes, Role};

use super::Head;

/// Columns are padded to a multiple of this, for the vector units.
pub(crate) const LANES: usize = 8;

const ROLES: usize = Role::ALL.len();

/// The columns of one head.
#[derive(Debug, Clone)]
pub(crate) struct WeightLayout {
    pub(crate) states: usize,
    /// The number of columns, with the padding.
    pub(crate) width: usize,
    /// Whether the states are classes of the sentence.
    pub(crate) is_class: bool,
    /// For each state but `O`, the columns of its role and its type. Empty unless the head has spans.
    shared_columns: Vec<[usize; 2]>,
    /// The `I` states, if their emissions are mixed with that of `O`.
    discounted_states: Vec<usize>,
    inside_weight: f64,
}

impl WeightLayout {
    pub(crate) fn new(head: &Head) -> Self {
        let states = head.states();
        let mut shared_columns = Vec::new();
        let mut discounted_states = Vec::new();
        if let Some(spans) = head.spans() {
            let parts = (0..states).filter_map(|state| spans.parts(state));
            shared_columns.extend(parts.map(|(role, kind)| [states + role as usize, states + ROLES + kind]));
            if head.inside_weight < 1.0 {
                discounted_states.extend((0..spans.types).map(|kind| spans.state(Role::Inside, kind)));
            }
        }
        let used_columns = shared_columns.iter().flatten().max().map_or(states, |last| last + 1);
        Self {
            states,
            width: used_columns.next_multiple_of(LANES),
            is_class: head.is_class(),
            shared_columns,
            discounted_states,
            inside_weight: head.inside_weight.into(),
        }
    }

    /// The columns of a span head's roles, and the column of its first type.
    pub(crate) fn shared_columns(spans: Bioes) -> (std::ops::Range<usize>, usize) {
        let first_type = spans.states() + ROLES;
        (spans.states()..first_type, first_type)
    }

    /// For each column that `head` uses, its index among those of `larger`, which has all its labels.
    pub(crate) fn columns_in(head: &Head, larger: &Head) -> Vec<usize> {
        let mut columns = head.states_in(larger);
        if head.is_span() {
            let (roles, first_type) = Self::shared_columns(Bioes { types: larger.labels.len() });
            columns.extend(roles);
            columns.extend(head.labels_in(larger).into_iter().map(|kind| first_type + kind));
        }
        columns
    }

    /// [`WeightLayout::to_states`] as a sparse matrix: each `[column, state]` with its coefficient.
    pub(crate) fn terms(&self) -> Vec<([usize; 2], f32)> {
        let inside_weight = self.inside_weight as f32;
        let mut terms = Vec::new();
        for state in 0..self.states {
            let is_discounted = self.discounted_states.contains(&state);
            let coefficient = if is_discounted { inside_weight } else { 1.0 };
            terms.push(([state, state], coefficient));
            if let Some(shared) = state.checked_sub(1).and_then(|index| self.shared_columns.get(index)) {
                terms.extend(shared.map(|column| ([column, state], coefficient)));
            }
            if is_discounted {
                terms.push(([Bioes::OUTSIDE, state], 1.0 - inside_weight));
            }
        }
        terms
    }

    /// The `[tokens, states]` emissions. `totals` is `[tokens, stride]`, and each row starts with this head's columns,
    /// summed over the token's features.
    pub(crate) fn to_states(&self, totals: &[f32], stride: usize) -> Vec<f64> {
        to_states(self, totals, stride)
    }

    /// The backward pass of [`WeightLayout::to_states`] for one token: sets the gradient of each column's total, given
    /// that of each state's emission.
    #[inline(always)]
    pub(crate) fn to_columns(&self, state_grads: &[f64], column_grads: &mut [f32]) {
        column_grads[self.states..].fill(0.0);
        column_grads
            .iter_mut()
            .zip(state_grads)
            .for_each(|(of_column, &of_state)| *of_column = of_state as f32);
        let (unshared, shared) = column_grads.split_at_mut(self.states);
        if !self.shared_columns.is_empty()
            && let Some((role_grads, type_grads)) = shared.split_first_chunk_mut::<ROLES>()
        {
            // After `O`, the states are `B` and `S` for each type, and then `I` and `E` for each.
            let (starting, continuing) = unshared[1..].as_chunks::<2>().0.split_at(self.span_types());
            for ((&[begin, single], &[inside, end]), type_grad) in
                starting.iter().zip(continuing).zip(type_grads)
            {
                *type_grad = (begin + single) + (inside + end);
                role_grads.iter_mut().zip([begin, single, inside, end]).for_each(|(sum, grad)| *sum += grad);
            }
        }
        for &state in &self.discounted_states {
            let to_outside = ((1.0 - self.inside_weight) * state_grads[state]) as f32;
            column_grads[Bioes::OUTSIDE] += to_outside;
            for &column in [state].iter().chain(&self.shared_columns[state - 1]) {
                column_grads[column] -= to_outside;
            }
        }
    }

    #[inline(always)]
    fn span_types(&self) -> usize {
        self.shared_columns.len() / ROLES
    }
}

/// The body of [`WeightLayout::to_states`], which is compiled for each instruction set.
#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn to_states(layout: &WeightLayout, totals: &[f32], stride: usize) -> Vec<f64> {
    let states = layout.states;
    let types = layout.span_types();
    let mut emissions = Vec::with_capacity(totals.len().div_ceil(stride) * states);
    for totals in totals.chunks(stride) {
        let start = emissions.len();
        emissions.extend(totals[..states].iter().map(|&total| f64::from(total)));
        if types == 0 {
            continue;
        }
        let row = &mut emissions[start..];
        let (role_totals, type_totals) = totals[states..].split_at(ROLES);
        // After `O`, one half of the states is `B` and `S` for each type, and the other is `I` and `E`.
        for (half, roles) in row[1..].chunks_exact_mut(2 * types).zip(role_totals.as_chunks::<2>().0) {
            for (pair, of_type) in half.as_chunks_mut::<2>().0.iter_mut().zip(type_totals) {
                *pair = [pair[0] + f64::from(roles[0] + of_type), pair[1] + f64::from(roles[1] + of_type)];
            }
        }
        for &state in &layout.discounted_states {
            row[state] =
                layout.inside_weight * row[state] + (1.0 - layout.inside_weight) * row[Bioes::OUTSIDE];
        }
    }
    emissions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::labels::HeadKind;

    #[test]
    fn the_gradient_equals_finite_differences() {
        for (kind, inside_weight) in [(HeadKind::Tag, 1.0), (HeadKind::Span, 1.0), (HeadKind::Span, 0.25)] {
            let layout =
                WeightLayout::new(&Head { inside_weight, ..Head::for_test("layer", kind, &["a", "b", "c"]) });
            let state_grads: Vec<f64> = (0..layout.states).map(|state| (state as f64).sin()).collect();
            let loss = |totals: &[f32]| {
                let emissions = layout.to_states(totals, layout.width);
                emissions.iter().zip(&state_grads).map(|(emission, grad)| emission * grad).sum::<f64>()
            };
            let mut totals = vec![0.25; layout.width];
            let mut gradient = vec![9.0; layout.width];
            layout.to_columns(&state_grads, &mut gradient);
            let mut listed = vec![0.0; layout.width];
            for ([column, state], coefficient) in layout.terms() {
                listed[column] += coefficient * state_grads[state] as f32;
            }
            for column in 0..layout.width {
                assert!((listed[column] - gradient[column]).abs() < 1e-5, "the terms of column {column}");
                let before = loss(&totals);
                totals[column] += 0.5;
                assert!(
                    ((loss(&totals) - before) / 0.5 - f64::from(gradient[column])).abs() < 1e-5,
                    "column {column}"
                );
            }
        }
    }
}
