//! The layers of a model and their coupling.

use crate::chain::{self, Chain, ChainTrellis};
use crate::joint::{self, Joint};
use crate::lattice::Lattice;
use crate::pairs::{Directed, layer_pairs, pair_position};
use crate::paths::best_path;
use crate::{
    Allowed, NoPath, Posterior, Pruning, Target, Transitions, conditional, leaving, propagation, pruning,
};

/// [`Coupling::Joint`] is exact up to this product of the layers' state counts. Past it, each token
/// keeps at most this many combinations of its likeliest states.
pub const STATE_BUDGET: usize = 512;

/// What the other layers add to layer `j`'s score for state `a` at token `t`.
///
/// `y_k` is layer `k`'s state and `q_k = softmax(scores_k[t])`. All but `Joint` are from Pfeiffer,
/// Simpson and Gurevych (2020), *Low Resource Multi-Task Sequence Tagging: Revisiting Dynamic
/// Conditional Random Fields*, equations 1 to 6.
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
/// Its methods take one `[tokens, states]` slice of scores for each layer, and panic if there is no
/// token or if the shapes disagree.
#[derive(Debug, Clone)]
pub struct Crf {
    pub(crate) coupling: Coupling,
    pub(crate) transitions: Vec<Transitions>,
    pairs: Vec<[Directed; 2]>,
    pub(crate) budget: usize,
    pub(crate) pruning: Pruning,
}

/// The gradient of a loss.
#[derive(Debug, Clone, Default)]
pub struct Gradient {
    /// `[tokens, states]` for each layer. [`Crf::loss`] overwrites it.
    pub emissions: Vec<Vec<f64>>,
    /// For each layer, in the layout of [`Transitions`]. [`Crf::loss`] adds to it.
    pub transitions: Vec<Vec<f64>>,
    /// For each pair of layers. [`Crf::loss`] adds to it.
    pub coupling_matrices: Vec<Vec<f64>>,
}

impl Crf {
    /// `pairs` has a finite matrix for each of [`layer_pairs`], or none for independent layers.
    ///
    /// # Panics
    /// If the matrices do not fit the layers.
    pub fn new(coupling: Coupling, transitions: Vec<Transitions>, pairs: Vec<Vec<f64>>) -> Self {
        let states: Vec<usize> = transitions.iter().map(Transitions::states).collect();
        assert!(pairs.iter().map(Vec::len).eq(Self::coupling_matrix_sizes(coupling, &states)));
        let shaped = pairs.into_iter().zip(layer_pairs(states.len()));
        let pairs = shaped.map(|(matrix, (_, k))| Directed::both_ways(matrix, states[k])).collect();
        Self { coupling, transitions, pairs, budget: STATE_BUDGET, pruning: Pruning::DEFAULT }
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
        self.transitions[layer] = Transitions::new(self.states(layer), scores);
    }

    /// Replaces the matrix at `position` among [`layer_pairs`].
    pub fn set_coupling_matrix(&mut self, position: usize, matrix: Vec<f64>) {
        let (_, k) = layer_pairs(self.layers()).nth(position).expect("the pair exists");
        assert_eq!(matrix.len(), self.pairs[position][0].scores.len());
        self.pairs[position] = Directed::both_ways(matrix, self.states(k));
    }

    pub fn coupling(&self) -> Coupling {
        self.coupling
    }

    pub fn transitions(&self) -> &[Transitions] {
        &self.transitions
    }

    pub fn coupling_matrices(&self) -> impl Iterator<Item = &[f64]> {
        self.pairs.iter().map(|[matrix, _]| matrix.scores.as_slice())
    }

    /// Whether the layers have too many combinations of states for `Joint` to be exact.
    pub fn prunes(&self) -> bool {
        let states =
            self.transitions.iter().fold(1, |product: usize, layer| product.saturating_mul(layer.states()));
        self.coupling == Coupling::Joint && self.layers() > 1 && states > self.budget
    }

    pub fn zero_gradient(&self) -> Gradient {
        Gradient {
            emissions: vec![Vec::new(); self.layers()],
            transitions: self.transitions.iter().map(|layer| vec![0.0; layer.scores().len()]).collect(),
            coupling_matrices: self.coupling_matrices().map(|matrix| vec![0.0; matrix.len()]).collect(),
        }
    }

    /// The loss of one sentence: the negative log-likelihood for `Independent` and `Joint`, and the
    /// sum of each chain's, given the other layers, for the rest. Unknown states are summed over.
    pub fn loss(
        &self,
        scores: &[Vec<f64>],
        targets: &[Target],
        gradient: &mut Gradient,
    ) -> Result<f64, NoPath> {
        self.check(scores, targets.len());
        for (of_scores, scores) in gradient.emissions.iter_mut().zip(scores) {
            of_scores.clear();
            of_scores.resize(scores.len(), 0.0);
        }
        match self.effective_coupling() {
            Coupling::Independent => self.chain_losses(scores, targets, gradient),
            Coupling::Joint => {
                match targets.iter().position(|target| target.allowed.state_to_leave().is_some()) {
                    Some(layer) => leaving::loss(self, layer, scores, targets, gradient),
                    None => joint::loss(self, scores, targets, gradient),
                }
            }
            _ => conditional::loss(self, scores, targets, gradient),
        }
    }

    /// The distribution over each layer's paths, given that they keep to `allowed`.
    pub fn infer(&self, scores: Vec<Vec<f64>>, allowed: &[Allowed]) -> Result<Posterior<'_>, NoPath> {
        self.check(&scores, allowed.len());
        let masked = |(layer, scores)| Allowed::mask(&allowed[layer], scores, self.states(layer));
        let mask_all = |scores: Vec<Vec<f64>>| scores.into_iter().enumerate().map(masked).collect::<Vec<_>>();
        let chains = match self.effective_coupling() {
            Coupling::Independent => self.chains(mask_all(scores))?,
            Coupling::Factorial => {
                self.chains(propagation::propagate(self, &mask_all(scores), propagation::SWEEPS, 0.0)?)?
            }
            Coupling::Weighted => conditional::iterate(self, &scores, allowed)?,
            Coupling::Cascaded => conditional::cascade(self, &scores, allowed)?,
            Coupling::Joint => {
                let scores = mask_all(scores);
                let lattice = self.lattice(&scores, &[])?;
                return Ok(Posterior::of_joint(Joint::new(lattice, scores)?));
            }
        };
        Ok(Posterior::of_chains(chains))
    }

    /// Each layer's [`Posterior::viterbi`], without the sums where they are not needed.
    pub fn decode(&self, scores: Vec<Vec<f64>>, allowed: &[Allowed]) -> Result<Vec<Vec<usize>>, NoPath> {
        if self.effective_coupling() != Coupling::Independent {
            let posterior = self.infer(scores, allowed)?;
            return Ok((0..self.layers()).map(|layer| posterior.viterbi(layer)).collect());
        }
        self.check(&scores, allowed.len());
        let of_layer = |((scores, allowed), layer): ((_, &Allowed), &Transitions)| {
            best_path(&ChainTrellis::new(allowed.mask(scores, layer.states()), layer))
        };
        scores.into_iter().zip(allowed).zip(&self.transitions).map(of_layer).collect()
    }

    /// The combinations of states that `Joint` considers; among them is a path that meets `targets`.
    pub(crate) fn lattice(&self, scores: &[Vec<f64>], targets: &[Target]) -> Result<Lattice<'_>, NoPath> {
        if self.prunes() {
            return pruning::prune(self, scores, targets);
        }
        let all = |cell| (0..self.states(cell % self.layers())).collect();
        Ok(Lattice::new(self, (0..self.tokens(scores) * self.layers()).map(all).collect()))
    }

    pub(crate) fn chain_losses(
        &self,
        scores: &[Vec<f64>],
        targets: &[Target],
        gradient: &mut Gradient,
    ) -> Result<f64, NoPath> {
        let Gradient { emissions: of_scores, transitions: of_moves, .. } = gradient;
        (0..self.layers())
            .map(|j| {
                let loss = if targets[j].allowed.state_to_leave().is_some() {
                    leaving::chain_loss
                } else {
                    chain::loss
                };
                loss(&scores[j], &self.transitions[j], targets[j], &mut of_scores[j], &mut of_moves[j])
            })
            .sum()
    }

    fn chains(&self, scores: Vec<Vec<f64>>) -> Result<Vec<Chain<'_>>, NoPath> {
        scores.into_iter().zip(&self.transitions).map(|(scores, layer)| Chain::new(scores, layer)).collect()
    }

    fn effective_coupling(&self) -> Coupling {
        if self.layers() == 1 { Coupling::Independent } else { self.coupling }
    }

    fn check(&self, scores: &[Vec<f64>], labelled_layers: usize) {
        assert!(scores.len() == self.layers() && labelled_layers == self.layers());
        let tokens = self.tokens(scores);
        assert!(
            tokens > 0
                && scores.iter().enumerate().all(|(j, scores)| scores.len() == tokens * self.states(j))
        );
    }

    pub(crate) fn layers(&self) -> usize {
        self.transitions.len()
    }

    pub(crate) fn states(&self, layer: usize) -> usize {
        self.transitions[layer].states()
    }

    pub(crate) fn tokens(&self, scores: &[Vec<f64>]) -> usize {
        scores[0].len() / self.states(0)
    }

    pub(crate) fn pair(&self, sender: usize, receiver: usize) -> &Directed {
        &self.pairs[pair_position(sender, receiver)][usize::from(sender > receiver)]
    }
}
