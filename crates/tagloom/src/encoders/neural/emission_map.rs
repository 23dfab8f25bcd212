//! From a network's outputs to the emissions of its heads, in training and in tagging alike.

use tagloom_nn::{SparseMap, Tensor, matrix, with_neighbours};

use super::Readout;
use crate::Result;
use crate::labels::{Head, class_pooling};

/// Maps `[tokens, outputs]` to `[tokens, states]`. Both have the columns of one head after another.
#[derive(Debug, Clone)]
pub(crate) struct EmissionMap {
    pub(crate) readout: Readout,
    heads: Vec<HeadStates>,
    /// From a token's outputs, and if any head reads them, those of the previous and of the next token.
    map: SparseMap,
}

#[derive(Debug, Clone, Copy)]
struct HeadStates {
    states: usize,
    /// Whether the states are classes of the sentence.
    is_class: bool,
}

impl EmissionMap {
    pub(crate) fn new(heads: &[Head], readout: Readout) -> Self {
        let outputs = readout.count(heads);
        let mut terms = Vec::new();
        let (mut first_output, mut first_state) = (0, 0);
        for head in heads {
            let of_head = readout.outputs(head);
            for (output @ (position, _), state, weight) in readout.terms(head) {
                let index = first_output + of_head.get_index_of(&output).unwrap_or_default();
                terms.push(([position as usize * outputs + index, first_state + state], weight));
            }
            first_output += of_head.len();
            first_state += head.states();
        }
        let reads_neighbours = terms.iter().any(|([input, _], _)| *input >= outputs);
        let map = SparseMap::new([if reads_neighbours { 3 * outputs } else { outputs }, first_state], terms);
        let columns = |head: &Head| HeadStates { states: head.states(), is_class: head.is_class() };
        Self { readout, heads: heads.iter().map(columns).collect(), map }
    }

    /// The same map, which gives no gradient to any output that a frozen state depends on.
    pub(crate) fn with_frozen_states(self, is_frozen: &[bool]) -> Self {
        Self { map: self.map.with_frozen_outputs(is_frozen), ..self }
    }

    pub(crate) fn head_count(&self) -> usize {
        self.heads.len()
    }

    /// The emissions of a batch of sentences with these `lengths`. Those of a class head are scaled by
    /// [`class_pooling`], since the CRF sums them over the sentence.
    pub(crate) fn apply(&self, outputs: &Tensor, lengths: &[usize]) -> Result<Tensor> {
        let emissions = if self.map.inputs() > outputs.dim(1)? {
            self.map.apply(&with_neighbours(outputs, lengths)?)?
        } else {
            self.map.apply(outputs)?
        };
        if self.heads.iter().all(|head| !head.is_class) {
            return Ok(emissions);
        }
        let mut factors = Vec::with_capacity(emissions.elem_count());
        for &tokens in lengths {
            let of_head = |head: &HeadStates| {
                std::iter::repeat_n(
                    if head.is_class { class_pooling(tokens) as f32 } else { 1.0 },
                    head.states,
                )
            };
            factors.extend(Vec::from_iter(self.heads.iter().flat_map(of_head)).repeat(tokens));
        }
        Ok((&emissions * matrix(factors, emissions.dims2()?.into())?)?)
    }

    /// Divides the values of what [`EmissionMap::apply`] gives into `[tokens, states]` for each sentence and head.
    pub(super) fn split(&self, emissions: &[f32], lengths: &[usize]) -> Vec<Vec<Vec<f32>>> {
        let mut rows = emissions.chunks_exact(self.heads.iter().map(|head| head.states).sum());
        let of_sentence = |&tokens: &usize| {
            let mut by_head =
                Vec::from_iter(self.heads.iter().map(|head| Vec::with_capacity(tokens * head.states)));
            for mut row in rows.by_ref().take(tokens) {
                for (of_head, head) in by_head.iter_mut().zip(&self.heads) {
                    of_head.extend_from_slice(row.split_off(..head.states).unwrap_or_default());
                }
            }
            by_head
        };
        lengths.iter().map(of_sentence).collect()
    }
}

#[cfg(test)]
mod tests {
    use tagloom_nn::values;

    use super::*;

    #[test]
    fn only_a_class_head_is_divided_by_the_root_of_its_sentences_length() {
        let heads = vec![HeadStates { states: 2, is_class: false }, HeadStates { states: 1, is_class: true }];
        let identity = SparseMap::new([3, 3], (0..3).map(|column| ([column, column], 1.0)));
        let map =
            EmissionMap { readout: Readout { shares_weights: false, gains: None }, heads, map: identity };
        let lengths = [1, 4];
        let outputs = matrix((1..=15).map(|value| value as f32).collect(), [5, 3]).unwrap();
        let emissions = map.apply(&outputs, &lengths).unwrap();
        let by_sentence = map.split(&values(&emissions).unwrap(), &lengths);
        assert_eq!(by_sentence[0], [vec![1.0, 2.0], vec![3.0]]);
        assert_eq!(
            by_sentence[1],
            [vec![4.0, 5.0, 7.0, 8.0, 10.0, 11.0, 13.0, 14.0], vec![3.0, 4.5, 6.0, 7.5]]
        );
    }
}
