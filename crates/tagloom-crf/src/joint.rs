//! Forward-backward over all layers at once.

use crate::kernels::{absorb, dot, exponentiate};
use crate::lattice::{Lattice, LatticeTrellis};
use crate::pairs::layer_pairs;
use crate::paths::best_paths;
use crate::{Crf, Gradient, NoPath, Target};

/// The distribution over the paths of a [`Lattice`], exact for its nodes. The recurrences are those of a
/// chain, with one tensor of nodes for each token.
pub(crate) struct Joint<'a> {
    pub(crate) lattice: Lattice<'a>,
    scores: Vec<Vec<f64>>,
    log_partition: f64,
    local: Vec<Vec<f64>>,
    alpha: Vec<Vec<f64>>,
    beta: Vec<Vec<f64>>,
}

fn times(mut a: Vec<f64>, b: &[f64]) -> Vec<f64> {
    a.iter_mut().zip(b).for_each(|(a, b)| *a *= b);
    a
}

impl<'a> Joint<'a> {
    pub(crate) fn new(lattice: Lattice<'a>, scores: Vec<Vec<f64>>) -> Result<Self, NoPath> {
        let shift: f64 = lattice.crf.transitions.iter().map(|layer| layer.shift()).sum();
        let mut log_partition = shift * (lattice.tokens() - 1) as f64;
        let (mut local, mut alpha): (Vec<Vec<f64>>, Vec<Vec<f64>>) = Default::default();
        for token in 0..lattice.tokens() {
            let mut factors = lattice.node_scores(token, &scores);
            let mut mass = match alpha.last() {
                Some(before) => {
                    lattice.steps(token).fold(before.clone(), |mass, step| step.sum_forward(&mass))
                }
                None => vec![1.0; factors.len()],
            };
            log_partition += exponentiate(&mut factors) + absorb(&mut mass, &mut factors)?.ln();
            local.push(factors);
            alpha.push(mass);
        }
        let mut beta = vec![vec![1.0; alpha[alpha.len() - 1].len()]];
        for token in (1..lattice.tokens()).rev() {
            let ahead = times(local[token].clone(), &beta[beta.len() - 1]);
            beta.push(lattice.steps(token).rev().fold(ahead, |ahead, step| step.sum_backward(&ahead)));
        }
        beta.reverse();
        Ok(Self { lattice, scores, log_partition, local, alpha, beta })
    }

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

    /// The forward mass at `token` of the paths whose `layer` is in a state that `counts` there, and that
    /// continue the mass `before` if it is given.
    pub(crate) fn advance(
        &self,
        before: Option<&[f64]>,
        token: usize,
        layer: usize,
        counts: impl Fn(usize) -> bool,
    ) -> Vec<f64> {
        let mut mass = match before {
            Some(before) => {
                let arriving =
                    self.lattice.steps(token).fold(before.to_vec(), |mass, step| step.sum_forward(&mass));
                times(arriving, &self.local[token])
            }
            None => self.alpha[token].clone(),
        };
        let (run, states) = self.lattice.runs(token, layer);
        mass.chunks_mut(run)
            .zip(states)
            .filter(|(_, state)| !counts(*state))
            .for_each(|(mass, _)| mass.fill(0.0));
        mass
    }

    /// The probability of the paths behind the forward `mass` at `token`.
    pub(crate) fn probability(&self, mass: &[f64], token: usize) -> f64 {
        dot(mass, &self.beta[token])
    }

    /// `layer`'s part of each of the `count` best paths through all layers.
    pub(crate) fn best_paths(&self, layer: usize, count: usize) -> Vec<Vec<usize>> {
        let mut paths = best_paths(&LatticeTrellis::new(&self.lattice, &self.scores), count);
        for (token, node) in paths.iter_mut().flat_map(|path| path.iter_mut().enumerate()) {
            *node = self.lattice.state(token, *node, layer);
        }
        paths
    }

    /// Adds `sign` times the expected count of each state, pair of states and move.
    fn add_expected_counts(&self, sign: f64, gradient: &mut Gradient) {
        let (lattice, crf) = (&self.lattice, self.lattice.crf);
        let pairs: Vec<_> = layer_pairs(crf.layers()).collect();
        for token in 0..lattice.tokens() {
            lattice.for_each_node(token, |node, states| {
                let count = sign * self.alpha[token][node] * self.beta[token][node];
                if count == 0.0 {
                    return;
                }
                for (layer, (&state, transitions)) in states.iter().zip(&crf.transitions).enumerate() {
                    gradient.emissions[layer][token * transitions.states() + state] += count;
                    lattice
                        .edges(token, transitions, state)
                        .for_each(|edge| gradient.transitions[layer][edge] += count);
                }
                for (of_pair, &(j, k)) in gradient.coupling_matrices.iter_mut().zip(&pairs) {
                    of_pair[states[j] * crf.states(k) + states[k]] += count;
                }
            });
            if token > 0 {
                self.add_move_counts(token, sign, &mut gradient.transitions);
            }
        }
    }

    /// A layer's moves lie between the forward mass that the layers before it have stepped, and the
    /// backward mass that the layers after it have.
    fn add_move_counts(&self, token: usize, sign: f64, of_moves: &mut [Vec<f64>]) {
        let mut masses = vec![self.alpha[token - 1].clone()];
        for step in self.lattice.steps(token).take(of_moves.len() - 1) {
            masses.push(step.sum_forward(&masses[masses.len() - 1]));
        }
        let mut ahead = times(self.local[token].clone(), &self.beta[token]);
        for ((step, mass), of_moves) in self.lattice.steps(token).zip(&masses).zip(of_moves).rev() {
            step.for_each_move(mass.len(), |index, from, to| {
                let through: f64 = mass[from].iter().zip(&ahead[to]).map(|(mass, ahead)| mass * ahead).sum();
                of_moves[index] += sign * step.transitions.weights()[index] * through;
            });
            ahead = step.sum_backward(&ahead);
        }
    }
}

/// `ln Z(scores + cost) - ln Z(allowed scores)` over all layers, with its gradient.
pub(crate) fn loss(
    crf: &Crf,
    scores: &[Vec<f64>],
    targets: &[Target],
    gradient: &mut Gradient,
) -> Result<f64, NoPath> {
    let lattice = crf.lattice(scores, targets)?;
    let allowed = Joint::new(lattice.restricted(targets)?, scores.to_vec())?;
    let all = Joint::new(
        lattice,
        scores.iter().zip(targets).map(|(scores, target)| target.with_cost(scores)).collect(),
    )?;
    allowed.add_expected_counts(-1.0, gradient);
    all.add_expected_counts(1.0, gradient);
    Ok(all.log_partition - allowed.log_partition)
}
