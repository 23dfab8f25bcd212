//! One layer's transition scores, prepared for inference.

use std::ops::Range;

use multiversion::multiversion;

use crate::kernels;
use crate::step::Stepper;

/// The scores of starting in, ending in and going between the states of one layer.
///
/// Scores and their gradients are one flat slice: `start[states]`, `end[states]`, then
/// `transition[from, to]`.
#[derive(Debug, Clone)]
pub struct Transitions {
    states: usize,
    scores: Vec<f64>,
    /// `exp(score - shift)`, in the same layout.
    weights: Vec<f64>,
    /// The largest score.
    shift: f64,
    /// The highest score of `transition[from, to]` minus the lowest; infinite if one is forbidden.
    pub(crate) spread: f64,
    /// For each state, the shortest range that holds all of its successors.
    successors: Vec<Range<usize>>,
    /// Multiplies a vector by the weights of `transition[from, to]`.
    pub(crate) stepper: Stepper,
}

impl Transitions {
    /// Transitions whose sums run in single precision if the layer is large enough to gain from that.
    ///
    /// # Panics
    /// If `scores` does not have [`Transitions::size`] values.
    pub fn new(states: usize, scores: Vec<f64>) -> Self {
        Self::with_precision(states, scores, false)
    }

    /// As [`Transitions::new`], but all sums run in double precision.
    pub fn exact(states: usize, scores: Vec<f64>) -> Self {
        Self::with_precision(states, scores, true)
    }

    fn with_precision(states: usize, scores: Vec<f64>, is_exact: bool) -> Self {
        assert_eq!(scores.len(), Self::size(states));
        let is_allowed = |score: &f64| *score > f64::NEG_INFINITY;
        let successors: Vec<Range<usize>> = scores[2 * states..]
            .chunks_exact(states)
            .map(|row| {
                row.iter().position(is_allowed).unwrap_or(0)
                    ..row.iter().rposition(is_allowed).map_or(0, |i| i + 1)
            })
            .collect();
        let mut weights = scores.clone();
        let shift = exponentiate(&mut weights);
        let stepper = Stepper::new(&weights[2 * states..], &successors, is_exact);
        let between_states = &scores[2 * states..];
        let spread =
            kernels::max(between_states) - between_states.iter().copied().fold(f64::INFINITY, f64::min);
        Self { states, scores, weights, shift, spread, successors, stepper }
    }

    /// The number of scores for a layer with `states` states.
    pub fn size(states: usize) -> usize {
        states * (states + 2)
    }

    /// The scores of a chain that never changes its state: `-inf` for each change, and 0 for the rest. This
    /// is how a class of the whole sentence enters a CRF.
    pub fn constant(states: usize) -> Vec<f64> {
        let changes = |(from, to): (Option<usize>, Option<usize>)| from.zip(to).is_some_and(|(a, b)| a != b);
        Self::layout(states)
            .map(|transition| if changes(transition) { f64::NEG_INFINITY } else { 0.0 })
            .collect()
    }

    /// The `(from, to)` of each score in order. `None` is the start or the end of the sentence.
    pub fn layout(states: usize) -> impl Iterator<Item = (Option<usize>, Option<usize>)> {
        let all = move || (0..states).map(Some);
        let between_states = all().flat_map(move |from| all().map(move |to| (from, to)));
        all().map(|to| (None, to)).chain(all().map(|from| (from, None))).chain(between_states)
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

    /// `score - ln(weight)`, which is the same for all transitions.
    pub(crate) fn shift(&self) -> f64 {
        self.shift
    }

    /// Where the scores of starting in each state lie.
    pub(crate) fn start_indices(&self) -> Range<usize> {
        0..self.states
    }

    /// Where the scores of ending in each state lie.
    pub(crate) fn end_indices(&self) -> Range<usize> {
        self.states..2 * self.states
    }

    /// Where the score of the transition from `from` to `to` lies.
    pub(crate) fn index(&self, from: usize, to: usize) -> usize {
        (from + 2) * self.states + to
    }

    /// As [`Transitions::index`], or where the score of ending in `from` lies if there is no `next` state.
    #[inline(always)]
    pub(crate) fn index_or_end(&self, from: usize, next: Option<usize>) -> usize {
        next.map_or(self.end_indices().start + from, |to| self.index(from, to))
    }

    /// The states that may follow `from`, and where the scores of those transitions lie.
    #[inline(always)]
    pub(crate) fn successors_of(&self, from: usize) -> (Range<usize>, Range<usize>) {
        let to = self.successors[from].clone();
        (to.clone(), self.index(from, to.start)..self.index(from, to.end))
    }

    /// Where the scores lie that `path` collects: its start, its end, and then each transition.
    pub(crate) fn indices_along<'a>(&'a self, path: &'a [u32]) -> impl Iterator<Item = usize> + 'a {
        let start_and_end = [path[0] as usize, self.states + path[path.len() - 1] as usize];
        start_and_end
            .into_iter()
            .chain(path.windows(2).map(|pair| self.index(pair[0] as usize, pair[1] as usize)))
    }
}

/// The kernel, compiled for each instruction set.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn exponentiate(scores: &mut [f64]) -> f64 {
    kernels::exponentiate(scores)
}
