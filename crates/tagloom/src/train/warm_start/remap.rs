//! Copies a parent's CRF to heads that have more labels.
//!
//! Labels are sorted, so a new one moves the states of those after it. Each parameter goes to the cell that has the same
//! meaning now, and the cells of new states start neutral.

use std::ops::Range;

use tagloom_crf::{Crf, Transitions, layer_pairs};

use crate::labels::{Head, neutral_crf};

/// All the heads of a parent model and of the new one, whose first heads are the parent's with any labels added.
#[derive(Clone, Copy)]
pub(super) struct HeadMapping<'a> {
    pub(super) parent_heads: &'a [Head],
    pub(super) heads: &'a [Head],
}

impl HeadMapping<'_> {
    /// A CRF for the `wanted` heads of the new model, with all that `parent_crf` has for them. `crf_heads` is the head of
    /// each layer of `parent_crf`.
    pub(super) fn crf(self, parent_crf: &Crf, crf_heads: &[usize], wanted: Range<usize>) -> Crf {
        let mut crf = neutral_crf(parent_crf.coupling(), &Vec::from_iter(&self.heads[wanted.clone()]));
        for (&head, transitions) in crf_heads.iter().zip(parent_crf.transitions()) {
            if wanted.contains(&head) {
                crf.set_transitions(head - wanted.start, self.transitions(head, transitions));
            }
        }
        for ((j, k), matrix) in layer_pairs(crf_heads.len()).zip(parent_crf.coupling_matrices()) {
            let pair = [crf_heads[j], crf_heads[k]];
            let mut wanted_pairs =
                layer_pairs(wanted.len()).map(|(j, k)| [wanted.start + j, wanted.start + k]);
            if let Some(position) = wanted_pairs.position(|other| other == pair) {
                crf.set_coupling_matrix(position, self.coupling_matrix(pair, matrix));
            }
        }
        crf
    }

    /// For each state that `head` has in the parent, its index now.
    fn new_states(self, head: usize) -> Vec<usize> {
        self.parent_heads[head].states_in(&self.heads[head])
    }

    /// The transition scores of `head`: `[states]` for the start, `[states]` for the end, and then `[from, to]`.
    fn transitions(self, head: usize, of_parent: &Transitions) -> Vec<f64> {
        let new_states = self.new_states(head);
        let states = self.heads[head].states();
        let mut scores = self.heads[head].neutral_transitions();
        for (transition, &score) in Transitions::layout(of_parent.states()).zip(of_parent.scores()) {
            let cell = match transition {
                (None, Some(to)) => new_states[to],
                (Some(from), None) => states + new_states[from],
                (Some(from), Some(to)) => (2 + new_states[from]) * states + new_states[to],
                (None, None) => unreachable!("every transition has a state"),
            };
            scores[cell] = score;
        }
        scores
    }

    /// `[states of row_head, states of column_head]`
    fn coupling_matrix(self, [row_head, column_head]: [usize; 2], of_parent: &[f64]) -> Vec<f64> {
        let new_columns = self.new_states(column_head);
        let width = self.heads[column_head].states();
        let mut matrix = vec![0.0; self.heads[row_head].states() * width];
        for (row, scores) in self.new_states(row_head).into_iter().zip(of_parent.chunks(new_columns.len())) {
            for (column, &score) in new_columns.iter().zip(scores) {
                matrix[row * width + column] = score;
            }
        }
        matrix
    }
}

#[cfg(test)]
mod tests {
    use tagloom_crf::{Bioes, Coupling};

    use super::*;
    use crate::labels::HeadKind;
    use crate::train::sequences::fixtures::head;

    fn parent_heads() -> [Head; 2] {
        [head("pos", HeadKind::Tag, &["ADJ", "VERB"]), head("ner", HeadKind::Span, &["PER"])]
    }

    /// A tag goes between the parent's, a span type before it, and a layer is new.
    fn heads() -> [Head; 3] {
        [
            head("pos", HeadKind::Tag, &["ADJ", "NOUN", "VERB"]),
            head("ner", HeadKind::Span, &["LOC", "PER"]),
            head("case", HeadKind::Tag, &["lower", "upper"]),
        ]
    }

    /// The parameters of each table are numbered from 1, except those that are forbidden.
    fn parent_crf() -> Crf {
        let numbered =
            |scores: Vec<f64>| Vec::from_iter(scores.iter().zip(1..).map(|(score, n)| score + f64::from(n)));
        let transitions =
            parent_heads().map(|head| Transitions::new(head.states(), numbered(head.neutral_transitions())));
        Crf::new(Coupling::Factorial, transitions.into(), vec![numbered(vec![0.0; 2 * 5])])
    }

    fn remapped(parent_crf: &Crf, crf_heads: &[usize], wanted: Range<usize>) -> Crf {
        HeadMapping { parent_heads: &parent_heads(), heads: &heads() }.crf(parent_crf, crf_heads, wanted)
    }

    #[test]
    fn a_new_tag_and_a_new_layer_start_at_zero() {
        let crf = remapped(&parent_crf(), &[0, 1], 0..3);
        let rows = [[1., 0., 2.], [3., 0., 4.], [5., 0., 6.], [0., 0., 0.], [7., 0., 8.]];
        assert_eq!(crf.transitions()[0].scores(), rows.concat());
        assert_eq!(crf.transitions()[2].scores(), [0.0; 8]);
    }

    #[test]
    fn a_span_types_transitions_move_with_it_and_ill_formed_ones_stay_forbidden() {
        let parent_crf = parent_crf();
        let crf = remapped(&parent_crf, &[0, 1], 0..3);
        // O, B-PER, S-PER, I-PER and E-PER, once the states of LOC stand before them.
        let new_states = [0, 3, 4, 7, 8];
        let mut expected = Bioes { types: 2 }.well_formed();
        for ((from, to), &score) in Transitions::layout(5).zip(parent_crf.transitions()[1].scores()) {
            let moved = (from.map(|from| new_states[from]), to.map(|to| new_states[to]));
            expected[Transitions::layout(9).position(|transition| transition == moved).unwrap()] = score;
        }
        assert_eq!(crf.transitions()[1].scores(), expected);
    }

    #[test]
    fn a_coupling_matrix_gets_rows_and_columns_of_zeros() {
        let crf = remapped(&parent_crf(), &[0, 1], 0..3);
        let rows = [[1., 0., 0., 2., 3., 0., 0., 4., 5.], [0.; 9], [6., 0., 0., 7., 8., 0., 0., 9., 10.]];
        let matrices = Vec::from_iter(crf.coupling_matrices());
        assert_eq!(matrices, [&rows.concat()[..], &[0.0; 3 * 2], &[0.0; 9 * 2]]);
    }

    #[test]
    fn some_heads_get_just_their_part_of_a_first_or_a_stacked_stage() {
        let first = parent_crf();
        let of_all = remapped(&first, &[0, 1], 0..3);
        let of_two = remapped(&first, &[0, 1], 1..3);
        assert_eq!(of_two.transitions()[0].scores(), of_all.transitions()[1].scores());
        assert_eq!(Vec::from_iter(of_two.coupling_matrices()), [[0.0; 9 * 2]]);

        let stacked = Crf::new(Coupling::Independent, vec![first.transitions()[1].clone()], Vec::new());
        assert_eq!(
            remapped(&stacked, &[1], 1..2).transitions()[0].scores(),
            of_all.transitions()[1].scores()
        );
    }
}
