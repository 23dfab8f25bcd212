//! The weights that a feature has for one head.

use tagloom_crf::{Bioes, Role};

use super::Head;

/// Columns are padded to a multiple of this, for the vector units.
pub(crate) const LANES: usize = 8;

/// A feature has a column for each state. In a span layer it also has one for each role and each type,
/// and a state scores the sum of its three, so that rare types borrow from common ones.
#[derive(Debug, Clone)]
pub(crate) struct WeightLayout {
    pub(crate) states: usize,
    pub(crate) width: usize,
    /// Whether the states are classes of the sentence.
    pub(crate) is_class: bool,
    /// For each state from 1, the columns of its role and its type.
    shared: Vec<[usize; 2]>,
    /// The states inside spans, if their scores are drawn towards that of `O`.
    inside: Vec<usize>,
    inside_weight: f64,
}

impl WeightLayout {
    pub(crate) fn new(head: &Head) -> Self {
        let states = head.states();
        let parts = |spans: Bioes| (0..states).filter_map(move |state| spans.parts(state));
        let shared: Vec<[usize; 2]> = head
            .spans()
            .into_iter()
            .flat_map(parts)
            .map(|(role, kind)| [states + role as usize, states + Role::ALL.len() + kind])
            .collect();
        let inside = head
            .spans()
            .into_iter()
            .filter(|_| head.inside_weight < 1.0)
            .flat_map(|spans| (0..spans.types).map(move |kind| spans.state(Role::Inside, kind)))
            .collect();
        let used = shared.iter().flatten().max().map_or(states, |last| last + 1);
        Self {
            states,
            width: used.next_multiple_of(LANES),
            is_class: head.is_class(),
            shared,
            inside,
            inside_weight: head.inside_weight.into(),
        }
    }

    /// For each column that `head` uses, the same one of `larger`, which has all its labels.
    pub(crate) fn columns_in(head: &Head, larger: &Head) -> Vec<usize> {
        let mut columns = head.states_in(larger);
        if head.is_span() {
            let types = larger.states() + Role::ALL.len();
            columns.extend(
                (larger.states()..types).chain(head.labels_in(larger).into_iter().map(|kind| types + kind)),
            );
        }
        columns
    }

    /// [`WeightLayout::to_states`] as a list: a column, a state, and what the one counts for in the other.
    pub(crate) fn terms(&self) -> Vec<([usize; 2], f32)> {
        let (mut terms, inside_weight) = (Vec::new(), self.inside_weight as f32);
        for state in 0..self.states {
            let is_inside = self.inside.contains(&state);
            let shared = state.checked_sub(1).and_then(|index| self.shared.get(index));
            let own = [state].into_iter().chain(shared.into_iter().flatten().copied());
            terms.extend(own.map(|column| ([column, state], if is_inside { inside_weight } else { 1.0 })));
            terms.extend(is_inside.then_some(([Bioes::OUTSIDE, state], 1.0 - inside_weight)));
        }
        terms
    }

    /// `[tokens, states]`, given the columns' totals at the start of each `stride` values.
    pub(crate) fn to_states(&self, totals: &[f32], stride: usize) -> Vec<f64> {
        to_states(self, totals, stride)
    }

    /// The gradient of each column's total, given that of each state's score.
    #[inline(always)]
    pub(crate) fn to_columns(&self, of_states: &[f64], of_totals: &mut [f32]) {
        of_totals[self.states..].fill(0.0);
        of_totals.iter_mut().zip(of_states).for_each(|(of_total, &of_state)| *of_total = of_state as f32);
        let (own, shared) = of_totals.split_at_mut(self.states);
        if let Some((of_roles, of_types)) =
            shared.split_first_chunk_mut::<4>().filter(|_| !self.shared.is_empty())
        {
            let (opening, closing) = own[1..].as_chunks::<2>().0.split_at(self.shared.len() / 4);
            for ((&[begin, single], &[inside, end]), of_type) in opening.iter().zip(closing).zip(of_types) {
                *of_type = (begin + single) + (inside + end);
                of_roles.iter_mut().zip([begin, single, inside, end]).for_each(|(sum, slope)| *sum += slope);
            }
        }
        for &state in &self.inside {
            let moved = ((1.0 - self.inside_weight) * of_states[state]) as f32;
            of_totals[0] += moved;
            [state].iter().chain(&self.shared[state - 1]).for_each(|&column| of_totals[column] -= moved);
        }
    }
}

/// It follows the order of [`Bioes`]: begin and single for each type, and then inside and end.
#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn to_states(layout: &WeightLayout, totals: &[f32], stride: usize) -> Vec<f64> {
    let (states, types) = (layout.states, layout.shared.len() / Role::ALL.len());
    let mut scores = Vec::with_capacity(totals.len().div_ceil(stride) * states);
    for totals in totals.chunks(stride) {
        let start = scores.len();
        scores.extend(totals[..states].iter().map(|&total| f64::from(total)));
        if types == 0 {
            continue;
        }
        let (scores, (roles, kinds)) = (&mut scores[start..], totals[states..].split_at(Role::ALL.len()));
        for (half, roles) in scores[1..].chunks_exact_mut(2 * types).zip(roles.as_chunks::<2>().0) {
            for (pair, kind) in half.as_chunks_mut::<2>().0.iter_mut().zip(kinds) {
                *pair = [pair[0] + f64::from(roles[0] + kind), pair[1] + f64::from(roles[1] + kind)];
            }
        }
        for &state in &layout.inside {
            scores[state] = layout.inside_weight * scores[state] + (1.0 - layout.inside_weight) * scores[0];
        }
    }
    scores
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::labels::HeadKind;

    #[test]
    fn the_gradient_equals_finite_differences() {
        for (kind, inside_weight) in [(HeadKind::Tag, 1.0), (HeadKind::Span, 1.0), (HeadKind::Span, 0.25)] {
            let mut head = Head::new(&"layer".into(), kind, ["a", "b", "c"].map(Into::into).into());
            head.inside_weight = inside_weight;
            let columns = WeightLayout::new(&head);
            let slopes: Vec<f64> = (0..columns.states).map(|state| (state as f64).sin()).collect();
            let loss = |totals: &[f32]| {
                let scores = columns.to_states(totals, columns.width);
                scores.iter().zip(&slopes).map(|(score, slope)| score * slope).sum::<f64>()
            };
            let (mut totals, mut gradient) = (vec![0.25; columns.width], vec![9.0; columns.width]);
            columns.to_columns(&slopes, &mut gradient);
            let mut listed = vec![0.0; columns.width];
            for ([column, state], weight) in columns.terms() {
                listed[column] += weight * slopes[state] as f32;
            }
            for column in 0..columns.width {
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
