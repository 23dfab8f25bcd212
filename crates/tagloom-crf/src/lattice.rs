//! The product of several chains, whose nodes are combinations of one state from each layer.
//!
//! A token's nodes form a row-major tensor with one axis for each layer. Transitions factor by layer,
//! so a step to the next token is one small matrix product for each axis: `S · Σ K` operations for
//! `S = Π K` nodes, in place of `S²`.

use std::ops::Range;

use crate::kernels::{add_scaled, raise_to};
use crate::n_best::Trellis;
use crate::{Crf, NoPath, Target, Transitions};

/// The combinations of states that `Joint` considers at each token: all, or those that pruning has kept.
pub(crate) struct Lattice<'a> {
    pub(crate) crf: &'a Crf,
    /// `[tokens, layers]`: the states along each axis.
    axes: Vec<Vec<usize>>,
}

/// One layer's part of a step between two tokens. It maps a tensor `[outer, from, inner]` to
/// `[outer, to, inner]`.
pub(crate) struct AxisStep<'a> {
    pub(crate) transitions: &'a Transitions,
    /// The layer's states before the step, and after it.
    from: &'a [usize],
    to: &'a [usize],
    /// The number of combinations of the later layers' states.
    inner: usize,
}

impl AxisStep<'_> {
    /// Calls `visit(index of the transition, its cells before the step, its cells after)` for each allowed
    /// transition and each of the outer blocks of a tensor that has `size_before` cells.
    #[inline(always)]
    pub(crate) fn for_each_transition(
        &self,
        size_before: usize,
        mut visit: impl FnMut(usize, Range<usize>, Range<usize>),
    ) {
        let inner = self.inner;
        let outer = size_before / (self.from.len() * inner);
        for (a, &from) in self.from.iter().enumerate() {
            for (b, &to) in self.to.iter().enumerate() {
                let index = self.transitions.index(from, to);
                if self.transitions.weights()[index] > 0.0 {
                    for block in 0..outer {
                        let before = (block * self.from.len() + a) * inner;
                        let after = (block * self.to.len() + b) * inner;
                        visit(index, before..before + inner, after..after + inner);
                    }
                }
            }
        }
    }

    fn size_after(&self, before: &[f64]) -> usize {
        before.len() / self.from.len() * self.to.len()
    }

    /// `after[o, to, i] = Σ_from before[o, from, i] · weight[from, to]`
    pub(crate) fn sum_forward(&self, before: &[f64]) -> Vec<f64> {
        self.sum(before, [self.from, self.to], |from, to| self.transitions.index(from, to))
    }

    /// `before[o, from, i] = Σ_to weight[from, to] · after[o, to, i]`
    pub(crate) fn sum_backward(&self, after: &[f64]) -> Vec<f64> {
        self.sum(after, [self.to, self.from], |to, from| self.transitions.index(from, to))
    }

    /// Maps `[outer, sources, inner]` to `[outer, targets, inner]`. `index(source, target)` finds a weight.
    #[inline(always)]
    fn sum(
        &self,
        inputs: &[f64],
        [sources, targets]: [&[usize]; 2],
        index: impl Fn(usize, usize) -> usize,
    ) -> Vec<f64> {
        let inner = self.inner;
        let weights = self.transitions.weights();
        let mut outputs = vec![0.0; inputs.len() / sources.len() * targets.len()];
        for (inputs, outputs) in
            inputs.chunks_exact(sources.len() * inner).zip(outputs.chunks_exact_mut(targets.len() * inner))
        {
            if inner == 1 {
                for (output, &target) in outputs.iter_mut().zip(targets) {
                    *output = sources
                        .iter()
                        .zip(inputs)
                        .map(|(&source, input)| weights[index(source, target)] * input)
                        .sum();
                }
                continue;
            }
            for (outputs, &target) in outputs.chunks_mut(inner).zip(targets) {
                for (inputs, &source) in inputs.chunks(inner).zip(sources) {
                    let weight = weights[index(source, target)];
                    if weight > 0.0 {
                        add_scaled(outputs, weight, inputs);
                    }
                }
            }
        }
        outputs
    }

    /// `after[o, to, i] = max_from (before[o, from, i] + score[from, to])`
    fn max_forward(&self, before: &[f64]) -> Vec<f64> {
        let scores = self.transitions.scores();
        let mut after = vec![f64::NEG_INFINITY; self.size_after(before)];
        self.for_each_transition(before.len(), |index, from, to| {
            raise_to(&mut after[to], scores[index], &before[from])
        });
        after
    }
}

impl<'a> Lattice<'a> {
    pub(crate) fn new(crf: &'a Crf, axes: Vec<Vec<usize>>) -> Self {
        Self { crf, axes }
    }

    /// The nodes that `targets` allow.
    pub(crate) fn restricted(&self, targets: &[Target]) -> Result<Self, NoPath> {
        let mut axes = self.axes.clone();
        for (cell, axis) in axes.iter_mut().enumerate() {
            axis.retain(|&state| targets[cell % targets.len()].allowed.permits(cell / targets.len(), state));
        }
        if axes.iter().any(Vec::is_empty) { Err(NoPath) } else { Ok(Self { crf: self.crf, axes }) }
    }

    pub(crate) fn tokens(&self) -> usize {
        self.axes.len() / self.crf.layers()
    }

    fn axes(&self, token: usize) -> &[Vec<usize>] {
        &self.axes[token * self.crf.layers()..][..self.crf.layers()]
    }

    /// Calls `visit(node, its state in each layer)` for each node of `token`, in order.
    #[inline(always)]
    pub(crate) fn for_each_node(&self, token: usize, mut visit: impl FnMut(usize, &[usize])) {
        let axes = self.axes(token);
        // An odometer over the axes, whose last digit turns fastest.
        let mut digits = vec![0; axes.len()];
        let mut states: Vec<usize> = axes.iter().map(|axis| axis[0]).collect();
        for node in 0..axes.iter().map(Vec::len).product() {
            visit(node, &states);
            for (layer, axis) in axes.iter().enumerate().rev() {
                digits[layer] = if digits[layer] + 1 == axis.len() { 0 } else { digits[layer] + 1 };
                states[layer] = axis[digits[layer]];
                if digits[layer] > 0 {
                    break;
                }
            }
        }
    }

    /// The nodes of `token` come in runs that share their state in `layer`. Returns the length of a run, and
    /// the state of each run in turn, as an endless cycle.
    pub(crate) fn runs(&self, token: usize, layer: usize) -> (usize, impl Iterator<Item = usize>) {
        let axes = self.axes(token);
        (axes[layer + 1..].iter().map(Vec::len).product(), axes[layer].iter().copied().cycle())
    }

    /// The state that `node` of `token` has in `layer`.
    pub(crate) fn state(&self, token: usize, node: usize, layer: usize) -> usize {
        let axes = self.axes(token);
        let inner: usize = axes[layer + 1..].iter().map(Vec::len).product();
        axes[layer][node / inner % axes[layer].len()]
    }

    /// The score of each node of `token`: the emissions of its states, the coupling of each pair of them, and
    /// the scores of starting or ending in them if the sentence does so there.
    pub(crate) fn node_scores(&self, token: usize, emissions: &[Vec<f64>]) -> Vec<f64> {
        let crf = self.crf;
        let axes = self.axes(token);
        // The tensor grows by one axis for each layer.
        let mut nodes = vec![0.0];
        for (layer, (axis, transitions)) in axes.iter().zip(&crf.transitions).enumerate() {
            let state_score = |&state: &usize| {
                let boundaries =
                    self.boundary_indices(token, transitions, state).map(|index| transitions.scores()[index]);
                emissions[layer][token * transitions.states() + state] + boundaries.sum::<f64>()
            };
            let state_scores = Vec::from_iter(axis.iter().map(state_score));
            let mut grown = Vec::with_capacity(nodes.len() * axis.len());
            for before in &nodes {
                grown.extend(state_scores.iter().map(|score| before + score));
            }
            // Add the coupling with each earlier layer, whose state is the same for `run` old nodes in a row.
            let mut run = nodes.len();
            for (earlier, states) in axes[..layer].iter().enumerate() {
                run /= states.len();
                for (cells, state) in grown.chunks_mut(run * axis.len()).zip(states.iter().cycle()) {
                    let row = &crf.matrix(earlier, layer).scores[state * transitions.states()..];
                    cells.iter_mut().zip(axis.iter().cycle()).for_each(|(cell, &state)| *cell += row[state]);
                }
            }
            nodes = grown;
        }
        nodes
    }

    /// Where the scores of starting and ending in `state` lie, if the sentence does so at `token`.
    pub(crate) fn boundary_indices(
        &self,
        token: usize,
        transitions: &Transitions,
        state: usize,
    ) -> impl Iterator<Item = usize> {
        let start = (token == 0).then(|| transitions.start_indices().start + state);
        let end = (token + 1 == self.tokens()).then(|| transitions.end_indices().start + state);
        start.into_iter().chain(end)
    }

    /// The step from the token before to `token`, as one step for each layer.
    pub(crate) fn axis_steps(
        &self,
        token: usize,
    ) -> impl DoubleEndedIterator<Item = AxisStep<'_>> + ExactSizeIterator {
        let (from, to) = (self.axes(token - 1), self.axes(token));
        self.crf.transitions.iter().enumerate().map(move |(layer, transitions)| AxisStep {
            transitions,
            from: &from[layer],
            to: &to[layer],
            inner: from[layer + 1..].iter().map(Vec::len).product(),
        })
    }
}

/// The table of Viterbi over a lattice: the best score of a path up to each node of each token.
pub(crate) struct LatticeTrellis<'a> {
    lattice: &'a Lattice<'a>,
    best: Vec<Vec<f64>>,
}

impl<'a> LatticeTrellis<'a> {
    pub(crate) fn new(lattice: &'a Lattice<'a>, emissions: &[Vec<f64>]) -> Self {
        let mut best: Vec<Vec<f64>> = Vec::new();
        for token in 0..lattice.tokens() {
            let mut nodes = lattice.node_scores(token, emissions);
            if let Some(before) = best.last() {
                let arriving =
                    lattice.axis_steps(token).fold(before.clone(), |best, step| step.max_forward(&best));
                add_scaled(&mut nodes, 1.0, &arriving);
            }
            best.push(nodes);
        }
        Self { lattice, best }
    }
}

impl Trellis for LatticeTrellis<'_> {
    fn tokens(&self) -> usize {
        self.best.len()
    }

    fn scores_before(&self, token: usize, next: Option<usize>) -> Vec<f64> {
        let mut scores = self.best[token].clone();
        if let Some(next) = next {
            let layers = &self.lattice.crf.transitions;
            let to: Vec<usize> =
                (0..layers.len()).map(|layer| self.lattice.state(token + 1, next, layer)).collect();
            self.lattice.for_each_node(token, |node, from| {
                scores[node] += layers
                    .iter()
                    .enumerate()
                    .map(|(j, layer)| layer.scores()[layer.index(from[j], to[j])])
                    .sum::<f64>();
            });
        }
        scores
    }
}
