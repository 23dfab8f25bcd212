//! The parameters of coupled chains, and the choice of algorithm for each coupling.

use crate::chain::{self, Chain};
use crate::coupling_matrices::{DirectedMatrix, layer_pairs, pair_position};
use crate::joint::{self, Joint};
use crate::lattice::Lattice;
use crate::n_best::best_path;
use crate::viterbi::ChainTrellis;
use crate::{
    Allowed, NoPath, Posterior, Pruning, Target, Transitions, belief_propagation, conditional, must_leave,
    pruning,
};

/// [`Coupling::Joint`] is exact up to this product of the layers' state counts. Past it, each token
/// keeps at most this many combinations of its likeliest states.
pub const STATE_BUDGET: usize = 512;

/// What the other layers add to layer `j`'s emission for state `a` at token `t`.
///
/// `y_k` is layer `k`'s state, `q_k = softmax(emissions_k[t])`, and `C_jk` is the coupling matrix of the two
/// layers. All but `Joint` are from Pfeiffer, Simpson and Gurevych (2020), *Low Resource Multi-Task Sequence
/// Tagging: Revisiting Dynamic Conditional Random Fields*, equations 1 to 6.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coupling {
    /// Nothing. This is the paper's single-task and multi-head model, which differ in the encoder.
    Independent,
    /// `Σ_{k≠j} C_jk[a, y_k]`. Each chain is trained given the others' states, and decoded by loopy
    /// belief propagation.
    Factorial,
    /// `Σ_{k≠j} q_k[y_k] · C_jk[a, y_k]`. Trained likewise; each chain is decoded given the others'
    /// marginals, repeatedly.
    Weighted,
    /// As `Weighted`, over `k < j`. Decoded by Viterbi, layer by layer.
    Cascaded,
    /// As `Factorial`, in one distribution over all layers, with its own likelihood and Viterbi.
    Joint,
}

/// The parameters of coupled chains.
///
/// Its methods take one `[tokens, states]` slice of emissions for each layer, and panic if there is no
/// token or if the shapes disagree.
#[derive(Debug, Clone)]
pub struct Crf {
    pub(crate) coupling: Coupling,
    pub(crate) transitions: Vec<Transitions>,
    /// For each of [`layer_pairs`], its matrix and the transpose.
    coupling_matrices: Vec<[DirectedMatrix; 2]>,
    /// The most combinations of states that `Joint` considers at one token.
    pub(crate) budget: usize,
    pub(crate) pruning: Pruning,
    /// See [`Crf::with_twin_states`]. Empty if no layer has them.
    pub(crate) has_twin_states: Vec<bool>,
}

/// The gradient of a loss.
#[derive(Debug, Clone, Default)]
pub struct Gradient {
    /// `[tokens, states]` for each layer. [`Crf::loss`] overwrites it.
    pub emissions: Vec<Vec<f64>>,
    /// For each layer, in the layout of [`Transitions`]. [`Crf::loss`] adds to it.
    pub transitions: Vec<Vec<f64>>,
    /// `[states_j, states_k]` for each of [`layer_pairs`]. [`Crf::loss`] adds to it.
    pub coupling_matrices: Vec<Vec<f64>>,
}

impl Crf {
    /// `coupling_matrices` has a finite `[states_j, states_k]` matrix for each of [`layer_pairs`], or none
    /// for independent layers.
    ///
    /// # Panics
    /// If the matrices do not fit the layers.
    pub fn new(coupling: Coupling, transitions: Vec<Transitions>, coupling_matrices: Vec<Vec<f64>>) -> Self {
        let states: Vec<usize> = transitions.iter().map(Transitions::states).collect();
        assert!(coupling_matrices.iter().map(Vec::len).eq(Self::coupling_matrix_sizes(coupling, &states)));
        let shaped = coupling_matrices.into_iter().zip(layer_pairs(states.len()));
        let coupling_matrices =
            shaped.map(|(matrix, (_, k))| DirectedMatrix::both_ways(matrix, states[k])).collect();
        Self {
            coupling,
            transitions,
            coupling_matrices,
            budget: STATE_BUDGET,
            pruning: Pruning::DEFAULT,
            has_twin_states: Vec::new(),
        }
    }

    /// Says of each layer whether all its states but the first come in pairs that stand for one label, which `q` must
    /// then count once. A BIOES chain in which [twins](crate::Bioes::twin) have equal scores is exactly a BIO chain.
    pub fn with_twin_states(self, has_twin_states: Vec<bool>) -> Self {
        Self { has_twin_states, ..self }
    }

    /// The size of each matrix that `coupling` needs between layers with these numbers of states.
    pub fn coupling_matrix_sizes(coupling: Coupling, states: &[usize]) -> Vec<usize> {
        let coupled = if coupling == Coupling::Independent { 0 } else { states.len() };
        layer_pairs(coupled).map(|(j, k)| states[j] * states[k]).collect()
    }

    /// Replaces [`STATE_BUDGET`].
    pub fn with_budget(self, budget: usize) -> Self {
        Self { budget, ..self }
    }

    pub fn with_pruning(self, pruning: Pruning) -> Self {
        Self { pruning, ..self }
    }

    /// Replaces the transition scores of one layer.
    pub fn set_transitions(&mut self, layer: usize, scores: Vec<f64>) {
        self.transitions[layer] = self.transitions[layer].with_scores(scores);
    }

    /// Replaces each layer's transitions with what `change` makes of its index and of them. They keep their states.
    pub fn map_transitions(mut self, mut change: impl FnMut(usize, Transitions) -> Transitions) -> Self {
        let layers = std::mem::take(&mut self.transitions).into_iter().enumerate();
        Self { transitions: layers.map(|(layer, transitions)| change(layer, transitions)).collect(), ..self }
    }

    /// Replaces the matrix at `position` among [`layer_pairs`].
    pub fn set_coupling_matrix(&mut self, position: usize, matrix: Vec<f64>) {
        let (_, k) = layer_pairs(self.layers()).nth(position).expect("the pair exists");
        assert_eq!(matrix.len(), self.coupling_matrices[position][0].scores.len());
        self.coupling_matrices[position] = DirectedMatrix::both_ways(matrix, self.states(k));
    }

    pub fn coupling(&self) -> Coupling {
        self.coupling
    }

    pub fn transitions(&self) -> &[Transitions] {
        &self.transitions
    }

    /// The `[states_j, states_k]` matrix for each of [`layer_pairs`].
    pub fn coupling_matrices(&self) -> impl Iterator<Item = &[f64]> {
        self.coupling_matrices.iter().map(|[matrix, _]| matrix.scores.as_slice())
    }

    /// Whether the layers have too many combinations of states for `Joint` to be exact.
    pub fn prunes(&self) -> bool {
        let combinations =
            self.transitions.iter().fold(1, |product: usize, layer| product.saturating_mul(layer.states()));
        self.coupling == Coupling::Joint && self.layers() > 1 && combinations > self.budget
    }

    pub fn zero_gradient(&self) -> Gradient {
        Gradient {
            emissions: vec![Vec::new(); self.layers()],
            transitions: self.transitions.iter().map(|layer| vec![0.0; layer.scores().len()]).collect(),
            coupling_matrices: self.coupling_matrices().map(|matrix| vec![0.0; matrix.len()]).collect(),
        }
    }

    /// The loss of one sentence, whose gradient goes to `gradient`.
    ///
    /// For `Independent` and `Joint` it is the negative log-likelihood. For the rest it is the sum of each
    /// chain's, given the other layers. Unknown states are summed over.
    pub fn loss(
        &self,
        emissions: &[Vec<f64>],
        targets: &[Target],
        gradient: &mut Gradient,
    ) -> Result<f64, NoPath> {
        self.assert_shapes(emissions, targets.len());
        for (grad_emissions, emissions) in gradient.emissions.iter_mut().zip(emissions) {
            grad_emissions.clear();
            grad_emissions.resize(emissions.len(), 0.0);
        }
        match self.effective_coupling() {
            Coupling::Independent => self.chain_losses(emissions, targets, gradient),
            Coupling::Joint => {
                match targets.iter().position(|target| target.allowed.state_to_leave().is_some()) {
                    Some(layer) => must_leave::joint_loss(self, layer, emissions, targets, gradient),
                    None => joint::loss(self, emissions, targets, gradient),
                }
            }
            _ => conditional::loss(self, emissions, targets, gradient),
        }
    }

    /// The distribution over each layer's paths, given that they keep to `allowed`.
    pub fn infer(&self, emissions: Vec<Vec<f64>>, allowed: &[Allowed]) -> Result<Posterior<'_>, NoPath> {
        self.assert_shapes(&emissions, allowed.len());
        let masked = |(layer, emissions)| Allowed::mask(&allowed[layer], emissions, self.states(layer));
        let mask_all =
            |emissions: Vec<Vec<f64>>| emissions.into_iter().enumerate().map(masked).collect::<Vec<_>>();
        let chains = match self.effective_coupling() {
            Coupling::Independent => self.chains(mask_all(emissions))?,
            Coupling::Factorial => {
                let sweeps = belief_propagation::MAX_SWEEPS;
                self.chains(belief_propagation::propagate(self, &mask_all(emissions), sweeps, 0.0)?)?
            }
            Coupling::Weighted => conditional::infer_weighted(self, &emissions, allowed)?,
            Coupling::Cascaded => conditional::infer_cascaded(self, &emissions, allowed)?,
            Coupling::Joint => {
                let emissions = mask_all(emissions);
                let lattice = self.lattice(&emissions, &[])?;
                return Ok(Posterior::from_joint(Joint::new(lattice, emissions)?));
            }
        };
        Ok(Posterior::from_chains(chains))
    }

    /// Each layer's [`Posterior::viterbi`]. For independent layers this is faster, since it skips
    /// forward-backward.
    pub fn decode(&self, emissions: Vec<Vec<f64>>, allowed: &[Allowed]) -> Result<Vec<Vec<usize>>, NoPath> {
        if self.effective_coupling() != Coupling::Independent {
            let posterior = self.infer(emissions, allowed)?;
            return Ok((0..self.layers()).map(|layer| posterior.viterbi(layer)).collect());
        }
        self.assert_shapes(&emissions, allowed.len());
        let of_layer = |((emissions, allowed), layer): ((_, &Allowed), &Transitions)| {
            best_path(&ChainTrellis::new(allowed.mask(emissions, layer.states()), layer))
        };
        emissions.into_iter().zip(allowed).zip(&self.transitions).map(of_layer).collect()
    }

    /// The combinations of states that `Joint` considers; among them is a path that meets `targets`.
    pub(crate) fn lattice(&self, emissions: &[Vec<f64>], targets: &[Target]) -> Result<Lattice<'_>, NoPath> {
        if self.prunes() {
            return pruning::prune(self, emissions, targets);
        }
        let all = |cell| (0..self.states(cell % self.layers())).collect();
        Ok(Lattice::new(self, (0..self.tokens(emissions) * self.layers()).map(all).collect()))
    }

    /// The sum of each layer's loss as a chain by itself.
    pub(crate) fn chain_losses(
        &self,
        emissions: &[Vec<f64>],
        targets: &[Target],
        gradient: &mut Gradient,
    ) -> Result<f64, NoPath> {
        let Gradient { emissions: grad_emissions, transitions: grad_transitions, .. } = gradient;
        (0..self.layers())
            .map(|j| {
                let loss = if targets[j].allowed.state_to_leave().is_some() {
                    must_leave::chain_loss
                } else {
                    chain::loss
                };
                loss(
                    &emissions[j],
                    &self.transitions[j],
                    targets[j],
                    &mut grad_emissions[j],
                    &mut grad_transitions[j],
                )
            })
            .sum()
    }

    /// Runs forward-backward on each layer by itself.
    fn chains(&self, emissions: Vec<Vec<f64>>) -> Result<Vec<Chain<'_>>, NoPath> {
        emissions
            .into_iter()
            .zip(&self.transitions)
            .map(|(emissions, layer)| Chain::new(emissions, layer))
            .collect()
    }

    /// A single layer has nothing to be coupled to.
    fn effective_coupling(&self) -> Coupling {
        if self.layers() == 1 { Coupling::Independent } else { self.coupling }
    }

    fn assert_shapes(&self, emissions: &[Vec<f64>], labelled_layers: usize) {
        assert!(emissions.len() == self.layers() && labelled_layers == self.layers());
        let tokens = self.tokens(emissions);
        assert!(
            tokens > 0
                && emissions
                    .iter()
                    .enumerate()
                    .all(|(j, emissions)| emissions.len() == tokens * self.states(j))
        );
    }

    pub(crate) fn layers(&self) -> usize {
        self.transitions.len()
    }

    pub(crate) fn states(&self, layer: usize) -> usize {
        self.transitions[layer].states()
    }

    pub(crate) fn tokens(&self, emissions: &[Vec<f64>]) -> usize {
        emissions[0].len() / self.states(0)
    }

    /// The coupling matrix of two layers, as `[states of sender, states of receiver]`.
    pub(crate) fn matrix(&self, sender: usize, receiver: usize) -> &DirectedMatrix {
        &self.coupling_matrices[pair_position(sender, receiver)][usize::from(sender > receiver)]
    }
}
