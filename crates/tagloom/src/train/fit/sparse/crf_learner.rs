//! Trains the CRF's own parameters beside sparse weights: the transitions and the matrices between layers.

use tagloom_crf::{Crf, Gradient, NoPath, Target};

use crate::labels::Head;

/// A table is stepped once it has seen a token for this many of its cells, so that a large one costs no
/// more than the tokens do.
const CELLS_PER_TOKEN: usize = 64;
/// AdaGrad's rate, and the sum of squares that it starts from.
const RATE: f64 = 0.1;
const INITIAL_SQUARES: f64 = 0.01;
/// The sum that an earlier training is taken to have left.
const TRAINED_SQUARES: f64 = 10.0;

/// Scores that AdaGrad trains. Each may also share a weight with the others of its class.
struct Table {
    scores: Vec<f64>,
    sums: Vec<f64>,
    /// The index, class and sum of squared gradients of each score that is not forbidden.
    cells: Vec<(usize, usize, f64)>,
    class_squares: Vec<f64>,
    pending_tokens: usize,
}

impl Table {
    fn new(scores: Vec<f64>, classes: impl Iterator<Item = usize>) -> Self {
        let cells: Vec<_> = classes
            .zip(&scores)
            .enumerate()
            .filter(|(_, (_, score))| score.is_finite())
            .map(|(index, (class, _))| (index, class, INITIAL_SQUARES))
            .collect();
        let class_squares = vec![INITIAL_SQUARES; cells.iter().map(|cell| cell.1 + 1).max().unwrap_or(0)];
        Self { sums: vec![0.0; scores.len()], scores, cells, class_squares, pending_tokens: 0 }
    }

    /// Counts `tokens` more, and if it is time steps by `gradient`, clears it and returns the new scores.
    fn step(&mut self, tokens: usize, gradient: &mut [f64]) -> Option<Vec<f64>> {
        self.pending_tokens += tokens;
        if self.pending_tokens * CELLS_PER_TOKEN < self.scores.len() {
            return None;
        }
        self.pending_tokens = 0;
        let mut shared = vec![0.0; self.class_squares.len()];
        self.cells.iter().for_each(|&(index, class, _)| shared[class] += gradient[index]);
        for (slope, squares) in shared.iter_mut().zip(&mut self.class_squares) {
            *squares += *slope * *slope;
            *slope /= squares.sqrt();
        }
        for (index, class, squares) in &mut self.cells {
            let slope = std::mem::take(&mut gradient[*index]);
            *squares += slope * slope;
            self.scores[*index] -= RATE * (slope / squares.sqrt() + shared[*class]);
        }
        Some(self.scores.clone())
    }
}

pub(super) struct CrfLearner {
    crf: Crf,
    gradient: Gradient,
    transitions: Vec<Table>,
    pairs: Vec<Table>,
    averaged_epochs: usize,
}

impl CrfLearner {
    /// `crf` is where the learning of `heads` starts.
    pub(super) fn new(crf: Crf, heads: &[&Head]) -> Self {
        let transitions = (heads.iter().zip(crf.transitions()))
            .map(|(head, moves)| Table::new(moves.scores().to_vec(), head.transition_classes()))
            .collect();
        let pairs =
            crf.coupling_matrices().map(|matrix| Table::new(matrix.to_vec(), std::iter::repeat(0))).collect();
        Self { gradient: crf.zero_gradient(), crf, transitions, pairs, averaged_epochs: 0 }
    }

    /// Shortens the steps, as if it had been trained for long: the longer, the smaller the new tokens' `share`.
    pub(super) fn slow_down(&mut self, share: f64) {
        let squares = TRAINED_SQUARES / share.max(1e-3);
        for table in self.transitions.iter_mut().chain(&mut self.pairs) {
            let is_new = table.cells.iter().all(|cell| table.scores[cell.0] == 0.0);
            table.class_squares.fill(if is_new { TRAINED_SQUARES } else { squares });
            let learnt = table.cells.iter_mut().filter(|cell| table.scores[cell.0] != 0.0);
            learnt.for_each(|cell| cell.2 = squares);
        }
    }

    /// Stops training the cells that are `held`, in the transitions and then in the matrices between layers.
    pub(super) fn hold(&mut self, held: &[Vec<bool>]) {
        for (table, held) in self.transitions.iter_mut().chain(&mut self.pairs).zip(held) {
            table.cells.retain(|cell| !held[cell.0]);
        }
    }

    /// Learns from one sentence, and returns the gradient of its scores.
    pub(super) fn learn(&mut self, scores: &[Vec<f64>], targets: &[Target]) -> Result<&[Vec<f64>], NoPath> {
        self.crf.loss(scores, targets, &mut self.gradient)?;
        let tokens = scores[0].len() / self.crf.transitions()[0].states();
        for (layer, (table, gradient)) in
            self.transitions.iter_mut().zip(&mut self.gradient.transitions).enumerate()
        {
            table
                .step(tokens, gradient)
                .into_iter()
                .for_each(|scores| self.crf.set_transitions(layer, scores));
        }
        for (pair, (table, gradient)) in
            self.pairs.iter_mut().zip(&mut self.gradient.coupling_matrices).enumerate()
        {
            table
                .step(tokens, gradient)
                .into_iter()
                .for_each(|matrix| self.crf.set_coupling_matrix(pair, matrix));
        }
        Ok(&self.gradient.emissions)
    }

    pub(super) fn add_to_average(&mut self) {
        self.averaged_epochs += 1;
        for table in self.transitions.iter_mut().chain(&mut self.pairs) {
            table.sums.iter_mut().zip(&table.scores).for_each(|(sum, score)| *sum += score);
        }
    }

    /// The averaged parameters, multiplied by `scale`.
    pub(super) fn finish(mut self, scale: f64) -> Crf {
        let average =
            |table: &Table| table.sums.iter().map(|sum| sum * scale / self.averaged_epochs as f64).collect();
        self.transitions
            .iter()
            .enumerate()
            .for_each(|(layer, table)| self.crf.set_transitions(layer, average(table)));
        self.pairs
            .iter()
            .enumerate()
            .for_each(|(pair, table)| self.crf.set_coupling_matrix(pair, average(table)));
        self.crf
    }
}
