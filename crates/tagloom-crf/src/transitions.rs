//! One layer's transition scores, prepared for inference.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use multiversion::multiversion;

use crate::step::{Pattern, Stepper, TiedStepper};
use crate::ties::{ROLES, Ties};
use crate::{Bioes, kernels};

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
    /// For each state, the shortest range that holds all of its successors. Empty if there are `ties`.
    successors: Vec<Range<usize>>,
    /// See [`Transitions::advantages_over`]. Only Viterbi needs them, and only for some leaders.
    advantages: Vec<OnceLock<Vec<f64>>>,
    /// If set, `transition` has a score for each own pair, then one for each two roles, and last a `-inf`.
    pub(crate) ties: Option<Arc<Ties>>,
    /// The span types, if it has the pattern of a span layer and a score for every pair.
    pub(crate) spans: Option<Bioes>,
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
        let between_states = &scores[2 * states..];
        let pattern = Pattern::of(&successors);
        let tied = pattern.filter(|_| !is_exact).and_then(|pattern| {
            let (ties, shared) = Ties::find(states, pattern.spans(), between_states)?;
            let own = Vec::from_iter(
                ties.pairs.iter().map(|&[from, to]| weights[(from as usize + 2) * states + to as usize]),
            );
            let is_finite = own.iter().all(|&weight| weight > 0.0)
                && shared.as_flattened().iter().all(|score| score.is_finite());
            is_finite
                .then(|| TiedStepper::new(ties.into(), shared, own.into_iter(), |score| weight(score, shift)))
        });
        let stepper =
            tied.map_or_else(|| Stepper::new(&weights[2 * states..], &successors, is_exact), Stepper::Tied);
        Self {
            states,
            scores,
            weights,
            shift,
            successors,
            advantages: vec![OnceLock::new(); states],
            spans: pattern.and_then(Pattern::spans),
            ties: None,
            stepper,
        }
    }

    /// Scores in the layout of `ties`.
    fn with_ties(states: usize, scores: Vec<f64>, ties: Arc<Ties>) -> Self {
        let shared_from = 2 * states + ties.pairs.len();
        assert_eq!(scores.len(), shared_from + ROLES * ROLES + 1);
        let mut weights = scores.clone();
        let shift = exponentiate(&mut weights);
        let shared =
            std::array::from_fn(|from| std::array::from_fn(|to| scores[shared_from + ROLES * from + to]));
        let own = weights[2 * states..shared_from].iter().copied();
        let stepper =
            Stepper::Tied(TiedStepper::new(ties.clone(), shared, own, |score| weight(score, shift)));
        Self {
            states,
            scores,
            weights,
            shift,
            successors: Vec::new(),
            advantages: Vec::new(),
            spans: None,
            ties: Some(ties),
            stepper,
        }
    }

    /// Other `scores` in the same layout.
    pub fn with_scores(&self, scores: Vec<f64>) -> Self {
        match &self.ties {
            Some(ties) => Self::with_ties(self.states, scores, ties.clone()),
            None => Self::new(self.states, scores),
        }
    }

    /// The same transitions for training, in which only the pairs `[from, to]` that are `seen`, or that differ from the rest
    /// already, have scores of their own. Its scores then have a shorter layout, which [`Transitions::cells`] describes.
    ///
    /// `None` if that would save no time.
    pub fn tied(&self, seen: impl Iterator<Item = [usize; 2]>) -> Option<Self> {
        let Stepper::Tied(tied) = &self.stepper else { return None };
        let ties = tied.ties.with_pairs(seen)?;
        let own = ties.pairs.iter().map(|&[from, to]| self.scores[self.index(from as usize, to as usize)]);
        let edges = self.scores[..2 * self.states].iter().copied();
        let scores =
            edges.chain(own).chain(tied.shared_scores.into_iter().flatten()).chain([f64::NEG_INFINITY]);
        Some(Self::with_ties(self.states, scores.collect(), ties.into()))
    }

    /// The same transitions with a score for every pair, as [`Transitions::new`] takes them.
    pub fn untied(self) -> Self {
        let Stepper::Tied(TiedStepper { ties, shared_scores, .. }) = &self.stepper else { return self };
        if self.ties.is_none() {
            return self;
        }
        let states = self.states;
        let mut scores = Vec::with_capacity(Self::size(states));
        scores.extend_from_slice(&self.scores[..2 * states]);
        let shared = |[from, to]: [usize; 2]| shared_scores[from][to];
        for from in 0..states {
            scores.extend((0..states).map(|to| ties.shared_by(from, to).map_or(f64::NEG_INFINITY, shared)));
        }
        for (&[from, to], &score) in ties.pairs.iter().zip(&self.scores[2 * states..]) {
            scores[(from as usize + 2) * states + to as usize] = score;
        }
        Self::new(states, scores)
    }

    /// The `(from, to)` of each of its scores, as in [`Transitions::layout`]. A score that several pairs share has the first
    /// states of their two roles, and is among [`Transitions::shared_indices`].
    pub fn cells(&self) -> impl Iterator<Item = (Option<usize>, Option<usize>)> {
        let tied = self.ties.iter().flat_map(|ties| {
            let own = ties.pairs.iter().map(|pair| pair.map(|state| state as usize));
            let shared = (0..=ROLES * ROLES)
                .map(|cell| [ties.example_of(0, cell / ROLES), ties.example_of(1, cell % ROLES)]);
            own.chain(shared).map(|[from, to]| (Some(from), Some(to)))
        });
        Self::layout(self.states)
            .take(if self.ties.is_some() { 2 * self.states } else { usize::MAX })
            .chain(tied)
    }

    /// Where the scores lie that several pairs share. The last is the `-inf` of all ill-formed pairs.
    pub fn shared_indices(&self) -> Range<usize> {
        self.ties.as_ref().map_or(0..0, |ties| 2 * self.states + ties.pairs.len()..self.scores.len())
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
    #[inline(always)]
    pub(crate) fn index(&self, from: usize, to: usize) -> usize {
        let Some(ties) = &self.ties else { return (from + 2) * self.states + to };
        let shared = || ties.shared_by(from, to).map_or(ROLES * ROLES, |[from, to]| ROLES * from + to);
        2 * self.states + ties.position(from, to).unwrap_or_else(|| ties.pairs.len() + shared())
    }

    /// As [`Transitions::index`], or where the score of ending in `from` lies if there is no `next` state.
    #[inline(always)]
    pub(crate) fn index_or_end(&self, from: usize, next: Option<usize>) -> usize {
        next.map_or(self.end_indices().start + from, |to| self.index(from, to))
    }

    /// For each state, the most by which any of its transitions beats that of the `leader` to the same state. It is infinite if
    /// the state has a successor that the leader lacks. A state that leaves a span open never competes with the leader.
    pub(crate) fn advantages_over(&self, leader: usize) -> &[f64] {
        self.advantages[leader].get_or_init(|| {
            let advantage = |from: usize| {
                let (to, indices) = self.successors_of(from);
                let rivals = &self.scores[self.index(leader, to.start)..];
                // A transition that both forbid gives NaN, which this skips.
                self.scores[indices]
                    .iter()
                    .zip(rivals)
                    .map(|(own, rival)| own - rival)
                    .fold(f64::NEG_INFINITY, f64::max)
            };
            let is_within_span = |from: usize| self.spans.is_some() && from % 2 == 1;
            (0..self.states)
                .map(|from| if is_within_span(from) { f64::NEG_INFINITY } else { advantage(from) })
                .collect()
        })
    }

    /// The states that may follow `from`, and where the scores of those transitions lie. It needs a score for every pair.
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

/// The weight of a finite `score`, as [`exponentiate`] gives it when the largest is `shift`.
fn weight(score: f64, shift: f64) -> f64 {
    (score - shift).max(-kernels::SCORE_RANGE).exp()
}

/// The kernel, compiled for each instruction set.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn exponentiate(scores: &mut [f64]) -> f64 {
    kernels::exponentiate(scores)
}
