//! The weights that a feature has for one head.

use tagloom_crf::{Bioes, Role};

use super::Head;

/// Columns are padded to a multiple of this, for the vector units.
pub(crate) const LANES: usize = 8;

/// A feature has a column for each state. In a span layer it also has one for each role and each type,
/// and a state scores the sum of its three, so that rare types borrow from common ones.
#[derive(Debug, Clone)]
pub(crate) struct Columns {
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

impl Columns {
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
            is_class: head.class.is_some(),
            shared,
            inside,
            inside_weight: head.inside_weight.into(),
        }
    }

    /// The states that continue a span.
    pub(crate) fn continuing(&self) -> impl Iterator<Item = usize> {
        let spans = Bioes { types: self.shared.len() / Role::ALL.len() };
        (0..spans.types).flat_map(move |kind| [Role::Inside, Role::End].map(|role| spans.state(role, kind)))
    }

    /// For each column that `head` uses, the same one of `larger`, which has all its labels.
    pub(crate) fn moved(head: &Head, larger: &Head) -> Vec<usize> {
        let mut columns = head.states_in(larger);
        if head.is_span {
            let types = larger.states() + Role::ALL.len();
            columns.extend(
                (larger.states()..types).chain(head.labels_in(larger).into_iter().map(|kind| types + kind)),
            );
        }
        columns
    }

    /// [`Columns::to_states`] as a list: a column, a state, and what the one counts for in the other.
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

    /// Appends each state's score, given each column's total.
    #[inline(always)]
    pub(crate) fn to_states(&self, totals: &[f32], scores: &mut Vec<f64>) {
        let start = scores.len();
        scores.extend(totals[..self.states].iter().map(|&total| f64::from(total)));
        for (score, [role, kind]) in scores[start + 1..].iter_mut().zip(&self.shared) {
            *score += f64::from(totals[*role] + totals[*kind]);
        }
        for &state in &self.inside {
            scores[start + state] =
                self.inside_weight * scores[start + state] + (1.0 - self.inside_weight) * scores[start];
        }
    }

    /// The gradient of each column's total, given that of each state's score.
    #[inline(always)]
    pub(crate) fn to_columns(&self, of_states: &[f64], of_totals: &mut [f32]) {
        of_totals[self.states..].fill(0.0);
        of_totals.iter_mut().zip(of_states).for_each(|(of_total, &of_state)| *of_total = of_state as f32);
        for (&of_state, columns) in of_states[1..].iter().zip(&self.shared) {
            columns.iter().for_each(|&column| of_totals[column] += of_state as f32);
        }
        for &state in &self.inside {
            let moved = ((1.0 - self.inside_weight) * of_states[state]) as f32;
            of_totals[0] += moved;
            [state].iter().chain(&self.shared[state - 1]).for_each(|&column| of_totals[column] -= moved);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gradient_equals_finite_differences() {
        for (is_span, inside_weight) in [(false, 1.0), (true, 1.0), (true, 0.25)] {
            let mut head = Head::new(&"layer".into(), is_span, ["a", "b", "c"].map(Into::into).into());
            head.inside_weight = inside_weight;
            let columns = Columns::new(&head);
            let slopes: Vec<f64> = (0..columns.states).map(|state| (state as f64).sin()).collect();
            let loss = |totals: &[f32]| {
                let mut scores = Vec::new();
                columns.to_states(totals, &mut scores);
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
