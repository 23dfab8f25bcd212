//! Forward-backward over all layers at once, and the loss that it gives.

use crate::coupling_matrices::layer_pairs;
use crate::kernels::{absorb, dot, exponentiate};
use crate::lattice::{Lattice, LatticeTrellis};
use crate::n_best::best_paths;
use crate::{Crf, Gradient, NoPath, Target};

/// The distribution over the paths of a [`Lattice`], exact for its nodes.
///
/// The recurrences are those of a [`Chain`](crate::chain::Chain), with nodes in place of states. So
/// `potentials`, `alpha` and `beta` are `[tokens][nodes of that token]`. With `K` states on each axis, a
/// token costs `Π K · Σ K`.
pub(crate) struct Joint<'a> {
    pub(crate) lattice: Lattice<'a>,
    /// `[tokens, states]` for each layer. They are kept for Viterbi.
    emissions: Vec<Vec<f64>>,
    log_partition: f64,
    potentials: Vec<Vec<f64>>,
    alpha: Vec<Vec<f64>>,
    beta: Vec<Vec<f64>>,
}

/// `a ⊙ b`
fn product(mut a: Vec<f64>, b: &[f64]) -> Vec<f64> {
    a.iter_mut().zip(b).for_each(|(a, b)| *a *= b);
    a
}

impl<'a> Joint<'a> {
    pub(crate) fn new(lattice: Lattice<'a>, emissions: Vec<Vec<f64>>) -> Result<Self, NoPath> {
        let shift: f64 = lattice.crf.transitions.iter().map(|layer| layer.shift()).sum();
        let mut log_partition = shift * (lattice.tokens() - 1) as f64;
        let mut potentials: Vec<Vec<f64>> = Vec::new();
        let mut alpha: Vec<Vec<f64>> = Vec::new();
        for token in 0..lattice.tokens() {
            let mut node_potentials = lattice.node_scores(token, &emissions);
            let mut mass = match alpha.last() {
                Some(before) => {
                    lattice.axis_steps(token).fold(before.clone(), |mass, step| step.sum_forward(&mass))
                }
                None => vec![1.0; node_potentials.len()],
            };
            log_partition +=
                exponentiate(&mut node_potentials) + absorb(&mut mass, &mut node_potentials)?.ln();
            potentials.push(node_potentials);
            alpha.push(mass);
        }
        let mut beta = vec![vec![1.0; alpha[alpha.len() - 1].len()]];
        for token in (1..lattice.tokens()).rev() {
            let ahead = product(potentials[token].clone(), &beta[beta.len() - 1]);
            beta.push(lattice.axis_steps(token).rev().fold(ahead, |ahead, step| step.sum_backward(&ahead)));
        }
        beta.reverse();
        Ok(Self { lattice, emissions, log_partition, potentials, alpha, beta })
    }

    /// The probability of each of `layer`'s states, as `[tokens, states]`. It is 0 for a state that was
    /// pruned.
    pub(crate) fn marginals(&self, layer: usize) -> Vec<f64> {
        let states = self.lattice.crf.states(layer);
        let mut marginals = vec![0.0; self.lattice.tokens() * states];
        for (token, row) in marginals.chunks_exact_mut(states).enumerate() {
            let (run, states) = self.lattice.runs(token, layer);
            for ((alpha, beta), state) in
                self.alpha[token].chunks(run).zip(self.beta[token].chunks(run)).zip(states)
            {
                row[state] += alpha.iter().zip(beta).map(|(alpha, beta)| alpha * beta).sum::<f64>();
            }
        }
        marginals
    }

    /// The forward mass, on each node of `token`, of the paths whose state in `layer` `is_wanted` there. If
    /// the mass `before` is given, for the token before, only the paths that continue it count.
    pub(crate) fn advance(
        &self,
        before: Option<&[f64]>,
        token: usize,
        layer: usize,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Vec<f64> {
        let mut mass = match before {
            Some(before) => {
                let arriving = self
                    .lattice
                    .axis_steps(token)
                    .fold(before.to_vec(), |mass, step| step.sum_forward(&mass));
                product(arriving, &self.potentials[token])
            }
            None => self.alpha[token].clone(),
        };
        let (run, states) = self.lattice.runs(token, layer);
        for (mass, state) in mass.chunks_mut(run).zip(states) {
            if !is_wanted(state) {
                mass.fill(0.0);
            }
        }
        mass
    }

    /// The probability of the paths that make up the forward `mass` at `token`.
    pub(crate) fn probability(&self, mass: &[f64], token: usize) -> f64 {
        dot(mass, &self.beta[token])
    }

    /// `layer`'s part of each of the `count` best paths through all layers.
    pub(crate) fn best_paths(&self, layer: usize, count: usize) -> Vec<Vec<usize>> {
        let mut paths = best_paths(&LatticeTrellis::new(&self.lattice, &self.emissions), count);
        for (token, node) in paths.iter_mut().flat_map(|path| path.iter_mut().enumerate()) {
            *node = self.lattice.state(token, *node, layer);
        }
        paths
    }

    /// Adds `sign` times the gradient of `ln Z`: the expected count of each state, pair of states and
    /// transition.
    fn add_expected_counts(&self, sign: f64, gradient: &mut Gradient) {
        let lattice = &self.lattice;
        let crf = lattice.crf;
        let pairs: Vec<_> = layer_pairs(crf.layers()).collect();
        for token in 0..lattice.tokens() {
            lattice.for_each_node(token, |node, states| {
                let count = sign * self.alpha[token][node] * self.beta[token][node];
                if count == 0.0 {
                    return;
                }
                for (layer, (&state, transitions)) in states.iter().zip(&crf.transitions).enumerate() {
                    gradient.emissions[layer][token * transitions.states() + state] += count;
                    for index in lattice.boundary_indices(token, transitions, state) {
                        gradient.transitions[layer][index] += count;
                    }
                }
                for (grad_matrix, &(j, k)) in gradient.coupling_matrices.iter_mut().zip(&pairs) {
                    grad_matrix[states[j] * crf.states(k) + states[k]] += count;
                }
            });
            if token > 0 {
                self.add_transition_counts(token, sign, &mut gradient.transitions);
            }
        }
    }

    /// Adds `sign` times the expected count of each transition into `token`.
    ///
    /// A step is taken one layer at a time. So a layer's transitions lie between the forward mass that has
    /// been stepped through the layers before it, and the backward mass that has been stepped through the
    /// layers after it.
    fn add_transition_counts(&self, token: usize, sign: f64, grad_transitions: &mut [Vec<f64>]) {
        let mut masses = vec![self.alpha[token - 1].clone()];
        for step in self.lattice.axis_steps(token).take(grad_transitions.len() - 1) {
            masses.push(step.sum_forward(&masses[masses.len() - 1]));
        }
        let mut ahead = product(self.potentials[token].clone(), &self.beta[token]);
        for ((step, mass), grad_transitions) in
            self.lattice.axis_steps(token).zip(&masses).zip(grad_transitions).rev()
        {
            step.for_each_transition(mass.len(), |index, from, to| {
                let through: f64 = mass[from].iter().zip(&ahead[to]).map(|(mass, ahead)| mass * ahead).sum();
                grad_transitions[index] += sign * step.transitions.weights()[index] * through;
            });
            ahead = step.sum_backward(&ahead);
        }
    }
}

/// `ln Z(emissions + cost) - ln Z(allowed emissions)` over all layers. Adds its gradient to `gradient`.
pub(crate) fn loss(
    crf: &Crf,
    emissions: &[Vec<f64>],
    targets: &[Target],
    gradient: &mut Gradient,
) -> Result<f64, NoPath> {
    let lattice = crf.lattice(emissions, targets)?;
    let allowed = Joint::new(lattice.restricted(targets)?, emissions.to_vec())?;
    let all = Joint::new(
        lattice,
        emissions.iter().zip(targets).map(|(emissions, target)| target.with_cost(emissions)).collect(),
    )?;
    allowed.add_expected_counts(-1.0, gradient);
    all.add_expected_counts(1.0, gradient);
    Ok(all.log_partition - allowed.log_partition)
}
