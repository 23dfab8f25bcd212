//! Chooses the states that `Joint` keeps when all their combinations would be too many.

use crate::belief_propagation::propagate;
use crate::chain::Chain;
use crate::kernels::for_each_above;
use crate::lattice::Lattice;
use crate::{Crf, NoPath, Target};

/// The thresholds by which `Joint` chooses its states. Training always uses [`Pruning::CAUTIOUS`].
#[derive(Debug, Clone, Copy)]
pub struct Pruning {
    /// A state whose marginal is below this is dropped, even where the budget has room for it.
    min_marginal: f64,
    /// While the states are ranked, one with less than this share of its token's best belief is left out of
    /// the messages to the other layers.
    min_share: f64,
}

impl Pruning {
    pub const DEFAULT: Self = Self { min_marginal: 3e-3, min_share: 1e-3 };
    /// Keeps more states, and so is slower and nearer to exact.
    pub const CAUTIOUS: Self = Self { min_marginal: 5e-4, min_share: 0.0 };
}

/// One sweep of belief propagation is enough to rank the states.
const SWEEPS: usize = 1;

/// Keeps each token's likeliest states, as long as their combinations fit the budget. `targets` is empty
/// outside training.
///
/// One whole path that meets `targets` is always kept, so the lattice is never empty.
pub(crate) fn prune<'a>(
    crf: &'a Crf,
    emissions: &[Vec<f64>],
    targets: &[Target],
) -> Result<Lattice<'a>, NoPath> {
    let Pruning { min_marginal, min_share } =
        if targets.is_empty() { crf.pruning } else { Pruning::CAUTIOUS };
    let layers = crf.layers();
    // `[tokens, layers]`
    let mut kept: Vec<Vec<usize>> = vec![Vec::new(); crf.tokens(emissions) * layers];
    let mut marginals_by_layer = Vec::new();
    for (layer, emissions) in propagate(crf, emissions, SWEEPS, min_share)?.into_iter().enumerate() {
        let transitions = &crf.transitions[layer];
        let target = targets.get(layer);
        let with_cost = target.map_or_else(|| emissions.clone(), |target| target.with_cost(&emissions));
        let mut chain = Chain::new(with_cost, transitions)?;
        let mut marginals = chain.marginals();
        // The loss has two sums, over all paths and over the allowed ones. A state counts if either needs it.
        if let Some(target) = target.filter(|target| !target.allowed.is_unconstrained()) {
            chain = Chain::new(target.allowed.mask(emissions, transitions.states()), transitions)?;
            for (marginal, among_allowed) in marginals.iter_mut().zip(chain.marginals()) {
                *marginal = marginal.max(among_allowed);
            }
        }
        for (token, state) in chain.greedy_path().into_iter().enumerate() {
            kept[token * layers + layer].push(state);
        }
        marginals_by_layer.push(marginals);
    }
    fill_budget(crf, &mut kept, &marginals_by_layer, min_marginal);
    Ok(Lattice::new(crf, kept))
}

/// Adds states to `kept`, which comes with one for each token and layer. At each token, the states of all
/// layers compete by their marginals.
fn fill_budget(crf: &Crf, kept: &mut [Vec<usize>], marginals_by_layer: &[Vec<f64>], min_marginal: f64) {
    // A marginal, its layer and its state.
    let mut candidates: Vec<(f64, usize, usize)> = Vec::new();
    for (token, kept) in kept.chunks_exact_mut(crf.layers()).enumerate() {
        for (layer, marginals) in marginals_by_layer.iter().enumerate() {
            let row = &marginals[token * crf.states(layer)..][..crf.states(layer)];
            for_each_above(row, min_marginal, |state| {
                if state != kept[layer][0] {
                    candidates.push((row[state], layer, state));
                }
            });
        }
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut combinations = 1;
        for (_, layer, state) in candidates.drain(..) {
            let grown = combinations / kept[layer].len() * (kept[layer].len() + 1);
            if grown <= crf.budget {
                combinations = grown;
                kept[layer].push(state);
            }
        }
    }
}
