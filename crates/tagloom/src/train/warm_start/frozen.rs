//! Decides which of a parent model's parameters training leaves as they are.
//!
//! Data that was annotated only for new span types says nothing of the parent's types. Training their states on it
//! could only make the model forget, so those states are frozen, and the new ones are learnt beside them.

use tagloom_corpus::Record;
use tagloom_crf::{Crf, Transitions, layer_pairs};

use crate::labels::{Head, by_layer};
use crate::train::data::Coverage;

/// For each head and state, whether training leaves its parameters as they are.
#[derive(Debug, Clone, Default)]
pub(crate) struct FrozenStates(Vec<Vec<bool>>);

impl FrozenStates {
    /// Freezes the parent's states, `O` among them, in each span layer that gets new types, if none of `records` is
    /// annotated for any of the parent's types.
    pub(super) fn new(
        parent_heads: &[Head],
        heads: &[Head],
        records: &[&Record],
        coverage: &Coverage,
    ) -> Self {
        let mut frozen = Vec::from_iter(heads.iter().map(|head| vec![false; head.states()]));
        let mut first = 0;
        for layer_heads in by_layer(parent_heads) {
            // New types always go to the first head of their layer.
            let has_new_types =
                layer_heads[0].is_span() && heads[first].labels.len() > layer_heads[0].labels.len();
            if has_new_types && records.iter().all(|record| leaves_all_open(record, layer_heads, coverage)) {
                for (head, parent_head) in (first..).zip(layer_heads) {
                    for state in parent_head.states_in(&heads[head]) {
                        frozen[head][state] = true;
                    }
                }
            }
            first += layer_heads.len();
        }
        Self(frozen)
    }

    /// Those of the `heads` with these indices, in that order.
    pub(crate) fn of_heads(&self, heads: impl Iterator<Item = usize>) -> Self {
        Self(heads.map(|head| self.0[head].clone()).collect())
    }

    pub(crate) fn any(&self) -> bool {
        self.0.iter().any(|of_head| of_head.contains(&true))
    }

    pub(crate) fn states(&self) -> &[Vec<bool>] {
        &self.0
    }

    /// Whether each parameter of `crf` is frozen: a mask for the transitions of each head, and then one for each
    /// coupling matrix.
    pub(crate) fn crf_masks(&self, crf: &Crf) -> Vec<Vec<bool>> {
        let transitions =
            self.0.iter().zip(crf.transitions()).map(|(of_head, layer)| frozen_transitions(of_head, layer));
        let coupled = layer_pairs(self.0.len()).take(crf.coupling_matrices().count());
        transitions.chain(coupled.map(|(j, k)| frozen_couplings(&self.0[j], &self.0[k]))).collect()
    }
}

/// Whether `record` is annotated for none of the span types of these heads of one layer.
fn leaves_all_open(record: &Record, layer_heads: &[Head], coverage: &Coverage) -> bool {
    let layer = &layer_heads[0].layer;
    let mut types = layer_heads.iter().flat_map(Head::shown_labels);
    record.layer(layer).is_none() || types.all(|label| coverage.is_open(record, layer, label))
}

/// For each score of `transitions`. One is frozen unless all transitions that have it have a state that is trained.
fn frozen_transitions(frozen: &[bool], transitions: &Transitions) -> Vec<bool> {
    let is_frozen = |state: Option<usize>| state.is_none_or(|state| frozen[state]);
    let mut mask = Vec::from_iter(transitions.cells().map(|(from, to)| is_frozen(from) && is_frozen(to)));
    mask[transitions.shared_indices()].fill(frozen.contains(&true));
    mask
}

/// `[rows, columns]`, given the frozen states of two heads. If either head has any, only the cells of its new states are
/// trained, since any other would change the score of a frozen state.
fn frozen_couplings(rows: &[bool], columns: &[bool]) -> Vec<bool> {
    let has_frozen_rows = rows.contains(&true);
    let has_frozen_columns = columns.contains(&true);
    let is_frozen = move |is_row_frozen: bool, is_column_frozen: bool| {
        let has_new_state = (has_frozen_rows && !is_row_frozen) || (has_frozen_columns && !is_column_frozen);
        (has_frozen_rows || has_frozen_columns) && !has_new_state
    };
    rows.iter().flat_map(|&row| columns.iter().map(move |&column| is_frozen(row, column))).collect()
}

#[cfg(test)]
mod tests {
    use tagloom_crf::Coupling;

    use super::*;
    use crate::labels::{HeadKind, neutral_crf};
    use crate::train::sequences::fixtures::{head, tagged, words};

    /// `#` is frozen and `.` is trained. Spaces only group the cells.
    fn mask(picture: &str) -> Vec<bool> {
        picture.chars().filter(|&cell| cell != ' ').map(|cell| cell == '#').collect()
    }

    fn heads(types: &[&str]) -> [Head; 2] {
        [head("pos", HeadKind::Tag, &["NOUN", "VERB"]), head("ner", HeadKind::Span, types)]
    }

    /// For a parent that knows only `PER`.
    fn frozen(types: &[&str], coverage: &Coverage) -> FrozenStates {
        let records = [&tagged("ner", "B-LOC O"), &words("no layer")];
        FrozenStates::new(&heads(&["PER"]), &heads(types), &records, coverage)
    }

    #[test]
    fn data_for_a_new_type_alone_freezes_the_parents_states_where_they_now_are() {
        let frozen = frozen(&["LOC", "PER"], &Coverage::of_types("ner", &["LOC"]));
        // O, then B and S of LOC and of PER, then I and E of each.
        assert_eq!(frozen.states(), [mask(".."), mask("# .. ## .. ##")]);
        assert!(frozen.any() && frozen.of_heads(1..2).any() && !frozen.of_heads(0..1).any());
    }

    #[test]
    fn nothing_is_frozen_if_the_parents_type_is_annotated_or_no_type_is_new() {
        assert!(!frozen(&["LOC", "PER"], &Coverage::default()).any());
        assert!(!frozen(&["LOC", "PER"], &Coverage::of_types("ner", &["LOC", "PER"])).any());
        assert!(!frozen(&["PER"], &Coverage::of_types("ner", &[])).any());
    }

    #[test]
    fn only_the_parameters_of_new_states_are_trained_beside_frozen_ones() {
        // The start, the end, and then a row for each state.
        assert_eq!(
            frozen_transitions(&mask("#.#"), &Transitions::new(3, vec![0.0; 15])),
            mask("#.# #.#  #.# ... #.#")
        );
        assert_eq!(frozen_couplings(&mask("#."), &mask("...")), mask("### ..."));
        assert_eq!(frozen_couplings(&mask(".."), &mask("#.#")), mask("#.# #.#"));
        assert_eq!(frozen_couplings(&mask("#."), &mask("#.#")), mask("#.# ..."));
        assert_eq!(frozen_couplings(&mask(".."), &mask("...")), mask("... ..."));
    }

    #[test]
    fn there_is_a_mask_for_each_table_that_the_crf_has() {
        let frozen = frozen(&["LOC", "PER"], &Coverage::of_types("ner", &["LOC"]));
        let sizes = |coupling| {
            let crf = neutral_crf(coupling, &heads(&["LOC", "PER"]).each_ref());
            Vec::from_iter(frozen.crf_masks(&crf).iter().map(Vec::len))
        };
        assert_eq!(sizes(Coupling::Independent), [2 * 4, 9 * 11]);
        assert_eq!(sizes(Coupling::Factorial), [2 * 4, 9 * 11, 2 * 9]);
    }
}
