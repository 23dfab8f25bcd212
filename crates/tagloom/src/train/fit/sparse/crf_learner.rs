//! Trains the CRF's parameters beside sparse weights: the transitions and the coupling matrices.

use std::ops::Range;

use tagloom_crf::{Crf, Gradient, NoPath, Target};

use crate::labels::Head;
use crate::train::adagrad::AdaGrad;
use crate::train::warm_start::FrozenStates;

/// A matrix is stepped once it has seen a token for every so many of its cells, so that a large one costs no more than
/// the tokens do. Meanwhile its gradient accumulates.
const CELLS_PER_TOKEN: usize = 64;
/// AdaGrad's learning rate, and the sum of squared gradients that it starts from.
const RATE: f64 = 0.1;
const INITIAL_SQUARES: f64 = 0.01;
/// The sum that a parent model's training is taken to have left.
const PARENT_SQUARES: f64 = 10.0;

/// A CRF in training.
pub(super) struct CrfLearner {
    crf: Crf,
    gradient: Gradient,
    transitions: Vec<MatrixLearner>,
    coupling_matrices: Vec<MatrixLearner>,
    averaged_epochs: usize,
}

impl CrfLearner {
    /// Starts from `crf`, which has a layer for each of `heads`.
    pub(super) fn new(crf: Crf, heads: &[&Head]) -> Self {
        let transitions = (heads.iter().zip(crf.transitions()))
            .map(|(head, transitions)| {
                MatrixLearner::new(transitions.scores(), head.transition_groups(transitions))
                    .with_tied(transitions.shared_indices())
            })
            .collect();
        let coupling_matrices =
            crf.coupling_matrices().map(|matrix| MatrixLearner::new(matrix, std::iter::repeat(0))).collect();
        Self { gradient: crf.zero_gradient(), crf, transitions, coupling_matrices, averaged_epochs: 0 }
    }

    fn matrices(&mut self) -> impl Iterator<Item = &mut MatrixLearner> {
        self.transitions.iter_mut().chain(&mut self.coupling_matrices)
    }

    /// Shortens the steps of the scores that a parent model trained, as if its training had never ended. The smaller
    /// the new tokens' share of all tokens, the shorter they get.
    pub(super) fn slow_down(&mut self, new_share: f64) {
        let slow = AdaGrad::new(PARENT_SQUARES / new_share.max(1e-3));
        for MatrixLearner { scores, cells, groups, .. } in self.matrices() {
            let is_new = cells.iter().all(|cell| scores[cell.index] == 0.0);
            groups.fill(if is_new { AdaGrad::new(PARENT_SQUARES) } else { slow });
            cells.iter_mut().filter(|cell| scores[cell.index] != 0.0).for_each(|cell| cell.adagrad = slow);
        }
    }

    /// Stops training the cells of the `frozen` states.
    pub(super) fn freeze(&mut self, frozen: &FrozenStates) {
        let masks = frozen.crf_masks(&self.crf);
        for (matrix, frozen) in self.matrices().zip(masks) {
            matrix.cells.retain(|cell| !frozen[cell.index]);
        }
    }

    /// Learns from one sequence, and returns the gradient of its `emissions`.
    pub(super) fn learn(
        &mut self,
        emissions: &[Vec<f64>],
        targets: &[Target],
    ) -> Result<&[Vec<f64>], NoPath> {
        self.crf.loss(emissions, targets, &mut self.gradient)?;
        let tokens = emissions[0].len() / self.crf.transitions()[0].states();
        for (layer, matrix) in self.transitions.iter_mut().enumerate() {
            if let Some(scores) = matrix.step(tokens, &mut self.gradient.transitions[layer]) {
                self.crf.set_transitions(layer, scores);
            }
        }
        for (pair, matrix) in self.coupling_matrices.iter_mut().enumerate() {
            if let Some(scores) = matrix.step(tokens, &mut self.gradient.coupling_matrices[pair]) {
                self.crf.set_coupling_matrix(pair, scores);
            }
        }
        Ok(&self.gradient.emissions)
    }

    /// Adds the present scores to those that are averaged.
    pub(super) fn add_to_average(&mut self) {
        self.averaged_epochs += 1;
        for matrix in self.matrices() {
            matrix.sums.iter_mut().zip(&matrix.scores).for_each(|(sum, score)| *sum += score);
        }
    }

    /// The CRF with the averaged scores, multiplied by `scale`.
    pub(super) fn finish(mut self, scale: f64) -> Crf {
        let average = |matrix: &MatrixLearner| {
            matrix.sums.iter().map(|sum| sum * scale / self.averaged_epochs as f64).collect()
        };
        for (layer, matrix) in self.transitions.iter().enumerate() {
            self.crf.set_transitions(layer, average(matrix));
        }
        for (pair, matrix) in self.coupling_matrices.iter().enumerate() {
            self.crf.set_coupling_matrix(pair, average(matrix));
        }
        self.crf.map_transitions(|_, transitions| transitions.untied())
    }
}

/// One head's transitions, or one coupling matrix.
///
/// Each score is in effect the sum of two parameters: one for its cell, and one that it shares with the rest of its
/// group. So what is learnt of the transition from `B` to `I`, say, serves every type of span.
struct MatrixLearner {
    scores: Vec<f64>,
    /// The sum of each score at the ends of the averaged epochs.
    sums: Vec<f64>,
    /// The cells that are neither forbidden nor frozen.
    cells: Vec<TrainedCell>,
    /// For each group's shared parameter.
    groups: Vec<AdaGrad>,
    /// How many tokens it has seen since its last step.
    pending_tokens: usize,
}

struct TrainedCell {
    index: usize,
    group: usize,
    adagrad: AdaGrad,
    is_tied: bool,
}

impl MatrixLearner {
    /// `groups` gives the group of each of the `scores`.
    fn new(scores: &[f64], groups: impl Iterator<Item = usize>) -> Self {
        let adagrad = AdaGrad::new(INITIAL_SQUARES);
        let cells: Vec<TrainedCell> = (0..scores.len())
            .zip(groups)
            .filter(|&(index, _)| scores[index].is_finite())
            .map(|(index, group)| TrainedCell { index, group, adagrad, is_tied: false })
            .collect();
        let groups = vec![adagrad; cells.iter().map(|cell| cell.group + 1).max().unwrap_or(0)];
        Self { scores: scores.to_vec(), sums: vec![0.0; scores.len()], cells, groups, pending_tokens: 0 }
    }

    /// Lets the `tied` scores move only with their groups. Training never has a pair that is tied, so by themselves they would
    /// learn that such pairs never occur, which new sentences disprove.
    fn with_tied(mut self, tied: Range<usize>) -> Self {
        let cells = self.cells.iter_mut().filter(|cell| tied.contains(&cell.index));
        cells.for_each(|cell| cell.is_tied = true);
        self
    }

    /// Counts `tokens` more. If it is time for a step, it takes one, clears `gradient` and returns the new scores.
    fn step(&mut self, tokens: usize, gradient: &mut [f64]) -> Option<Vec<f64>> {
        self.pending_tokens += tokens;
        if self.pending_tokens * CELLS_PER_TOKEN < self.scores.len() {
            return None;
        }
        self.pending_tokens = 0;
        // For each group, first its gradient and then its step. The rate is applied below, to both steps at once.
        let mut shared = vec![0.0; self.groups.len()];
        self.cells.iter().for_each(|cell| shared[cell.group] += gradient[cell.index]);
        for (shared, adagrad) in shared.iter_mut().zip(&mut self.groups) {
            *shared = adagrad.step(1.0, *shared);
        }
        for TrainedCell { index, group, adagrad, is_tied } in &mut self.cells {
            let grad = std::mem::take(&mut gradient[*index]);
            let own = if *is_tied { 0.0 } else { adagrad.step(1.0, grad) };
            self.scores[*index] -= RATE * (own + shared[*group]);
        }
        Some(self.scores.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gradient_moves_its_cell_twice_and_the_rest_of_its_group_once() {
        let mut matrix = MatrixLearner::new(&[0.0, 0.0, f64::NEG_INFINITY, 0.0], [0, 0, 0, 1].into_iter());
        let mut gradient = [2.0, 0.0, 0.0, 0.0];
        let step = RATE * (2.0 / (INITIAL_SQUARES + 4.0).sqrt());
        assert_eq!(matrix.step(1, &mut gradient).unwrap(), [-2.0 * step, -step, f64::NEG_INFINITY, 0.0]);
        assert_eq!(gradient, [0.0; 4]);
    }

    #[test]
    fn a_large_matrix_waits_for_enough_tokens() {
        let mut gradient = [1.0; 3 * CELLS_PER_TOKEN];
        let mut matrix = MatrixLearner::new(&gradient, std::iter::repeat(0));
        let has_stepped = [2, 1, 2].map(|tokens| matrix.step(tokens, &mut gradient).is_some());
        assert_eq!(has_stepped, [false, true, false]);
    }
}
