//! Adds labels to a head that has been trained, and finds its old labels and states among the new.
//!
//! Labels are kept sorted, so a new one shifts the indices of others, and those of their states.

use std::borrow::Cow;

use tagloom_corpus::Word;
use tagloom_crf::Bioes;

use super::head::Head;

impl Head {
    /// Does nothing if it has `label` already.
    pub(crate) fn add_label(&mut self, label: &Word) {
        if let Err(index) = self.labels.binary_search(label) {
            self.labels.insert(index, label.clone());
            self.added.push(label.clone());
        }
    }

    /// For each label, its index in `larger`, which has them all.
    pub(crate) fn labels_in(&self, larger: &Self) -> Vec<usize> {
        self.labels.iter().filter_map(|label| larger.label_index(label)).collect()
    }

    /// For each state, its index in `larger`, which has all the labels.
    pub(crate) fn states_in(&self, larger: &Self) -> Vec<usize> {
        let labels = self.labels_in(larger);
        let Some((spans, larger_spans)) = self.spans().zip(larger.spans()) else { return labels };
        let in_larger = |state| match spans.parts(state) {
            None => Bioes::OUTSIDE,
            Some((role, kind)) => larger_spans.state(role, labels[kind]),
        };
        (0..spans.states()).map(in_larger).collect()
    }

    /// The labels that it had before any were added, in the order that they had then.
    pub(crate) fn original_labels(&self) -> Cow<'_, [Word]> {
        match (self.original.is_empty(), self.added.is_empty()) {
            (false, _) => self.original.as_slice().into(),
            (true, true) => self.labels.as_slice().into(),
            (true, false) => {
                self.labels.iter().filter(|label| !self.added.contains(label)).cloned().collect()
            }
        }
    }

    /// An id for each label, and one for each state, that neither adding nor renaming labels changes. The features of a stacked
    /// stage are hashed from these, so its weights stay valid.
    ///
    /// The original labels and their states have the indices that they had at first. Added ones follow, in the order
    /// that they were added.
    pub(crate) fn stable_ids(&self) -> [Vec<usize>; 2] {
        let original = self.original_labels();
        let original_count = original.len();
        let of_label = |(index, label)| match self.added.is_empty() && self.original.is_empty() {
            true => index,
            false => original.iter().chain(&self.added).position(|other| other == label).unwrap_or(index),
        };
        let label_ids: Vec<usize> = self.labels.iter().enumerate().map(of_label).collect();
        let Some(spans) = self.spans() else { return [label_ids.clone(), label_ids] };
        let of_state = |state| match spans.parts(state).map(|(role, kind)| (role, label_ids[kind])) {
            None => Bioes::OUTSIDE,
            Some((role, id)) if id < original_count => Bioes { types: original_count }.state(role, id),
            // The four states of an added type follow those of all types before it.
            Some((role, id)) => Bioes { types: id }.states() + role as usize,
        };
        let state_ids = (0..spans.states()).map(of_state).collect();
        [label_ids, state_ids]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::labels::HeadKind;

    #[test]
    fn a_type_that_sorts_first_shifts_the_indices_and_gets_the_last_ids() {
        let before = Head::for_test("ner", HeadKind::Span, &["PER"]);
        let mut after = before.clone();
        after.add_label(&"LOC".into());
        after.add_label(&"PER".into());
        // The states are now O, B-LOC, S-LOC, B-PER, S-PER, I-LOC, E-LOC, I-PER and E-PER.
        assert_eq!(before.states_in(&after), [0, 3, 4, 7, 8]);
        assert_eq!(after.stable_ids(), [vec![1, 0], vec![0, 5, 6, 1, 2, 7, 8, 3, 4]]);
    }

    #[test]
    fn adding_labels_changes_no_id_and_gives_none_twice() {
        for kind in [HeadKind::Tag, HeadKind::Span] {
            let mut head = Head::for_test("layer", kind, &["b", "e"]);
            assert_eq!(head.stable_ids(), [vec![0, 1], Vec::from_iter(0..head.states())]);
            for label in ["d", "a", "f", "c"] {
                let before = head.clone();
                head.add_label(&label.into());
                let [label_ids, mut state_ids] = head.stable_ids();
                let of_old_labels =
                    Vec::from_iter(before.labels_in(&head).iter().map(|&label| label_ids[label]));
                let of_old_states =
                    Vec::from_iter(before.states_in(&head).iter().map(|&state| state_ids[state]));
                assert_eq!([of_old_labels, of_old_states], before.stable_ids(), "adding {label}");
                state_ids.sort_unstable();
                assert!(state_ids.into_iter().eq(0..head.states()), "adding {label}");
            }
        }
    }
}
