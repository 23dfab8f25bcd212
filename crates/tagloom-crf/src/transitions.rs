//! One layer's transition scores, prepared for inference.

use std::ops::Range;

use multiversion::multiversion;

use crate::kernels;
use crate::steps::Steps;

/// The scores of starting in, ending in and moving between the states of one layer.
///
/// Scores and their gradients are one flat slice: `first[states]`, `last[states]`, then
/// `moves[from, to]`.
#[derive(Debug, Clone)]
pub struct Transitions {
    states: usize,
    scores: Vec<f64>,
    /// `exp(score - shift)`, in the same layout.
    weights: Vec<f64>,
    shift: f64,
    /// How far the best move's score lies above the worst's.
    pub(crate) spread: f64,
    /// For each state, the shortest range that holds all of its successors.
    successors: Vec<Range<usize>>,
    pub(crate) steps: Steps,
}

impl Transitions {
    /// # Panics
    /// If `scores` does not have [`Transitions::size`] values.
    pub fn new(states: usize, scores: Vec<f64>) -> Self {
        Self::with(states, scores, false)
    }

    /// As [`Transitions::new`], whose sums over many states are in single precision, but always in double.
    pub fn exact(states: usize, scores: Vec<f64>) -> Self {
        Self::with(states, scores, true)
    }

    fn with(states: usize, scores: Vec<f64>, is_exact: bool) -> Self {
        assert_eq!(scores.len(), Self::size(states));
        let possible = |score: &f64| *score > f64::NEG_INFINITY;
        let successors: Vec<Range<usize>> = scores[2 * states..]
            .chunks_exact(states)
            .map(|row| {
                row.iter().position(possible).unwrap_or(0)
                    ..row.iter().rposition(possible).map_or(0, |i| i + 1)
            })
            .collect();
        let mut weights = scores.clone();
        let shift = exponentiate(&mut weights);
        let steps = Steps::new(&weights[2 * states..], &successors, is_exact);
        let moves = &scores[2 * states..];
        let spread = kernels::max(moves) - moves.iter().copied().fold(f64::INFINITY, f64::min);
        Self { states, scores, weights, shift, spread, successors, steps }
    }

    /// The number of scores for a layer with `states` states.
    pub fn size(states: usize) -> usize {
        states * (states + 2)
    }

    /// The scores of a chain that never changes its state, which is how a class of the whole sentence enters a CRF:
    /// 0 for each allowed move, and `-inf` for the others.
    pub fn constant(states: usize) -> Vec<f64> {
        let changes = |(from, to): (Option<usize>, Option<usize>)| from.zip(to).is_some_and(|(a, b)| a != b);
        Self::layout(states).map(|move_| if changes(move_) { f64::NEG_INFINITY } else { 0.0 }).collect()
    }

    /// The `(from, to)` of each score in order; `None` is the edge of the sentence.
    pub fn layout(states: usize) -> impl Iterator<Item = (Option<usize>, Option<usize>)> {
        let all = move || (0..states).map(Some);
        let moves = all().flat_map(move |from| all().map(move |to| (from, to)));
        all().map(|to| (None, to)).chain(all().map(|from| (from, None))).chain(moves)
    }

    pub fn states(&self) -> usize {
        self.states
    }

    pub fn scores(&self) -> &[f64] {
        &self.scores
    }

    pub(crate) fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// What the log of each weight lacks of its score.
    pub(crate) fn shift(&self) -> f64 {
        self.shift
    }

    pub(crate) fn first(&self) -> Range<usize> {
        0..self.states
    }

    pub(crate) fn last(&self) -> Range<usize> {
        self.states..2 * self.states
    }

    pub(crate) fn index(&self, from: usize, to: usize) -> usize {
        (from + 2) * self.states + to
    }

    /// The states that may follow `from`, and where the scores of those moves lie.
    #[inline(always)]
    pub(crate) fn moves_from(&self, from: usize) -> (Range<usize>, Range<usize>) {
        let to = self.successors[from].clone();
        (to.clone(), self.index(from, to.start)..self.index(from, to.end))
    }

    /// Where the score of each step of `path` lies, from its start to its end.
    pub(crate) fn steps<'a>(&'a self, path: &'a [u32]) -> impl Iterator<Item = usize> + 'a {
        let edges = [path[0] as usize, self.states + path[path.len() - 1] as usize];
        edges.into_iter().chain(path.windows(2).map(|pair| self.index(pair[0] as usize, pair[1] as usize)))
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn exponentiate(scores: &mut [f64]) -> f64 {
    kernels::exponentiate(scores)
}
