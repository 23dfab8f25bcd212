//! Chooses the states that `Joint` keeps when all their combinations would be too many.

use crate::chain::Chain;
use crate::kernels::for_each_above;
use crate::lattice::Lattice;

use crate::propagation::propagate;
use crate::{Crf, NoPath, Target};

/// How `Joint` chooses its states. Training is always cautious.
#[derive(Debug, Clone, Copy)]
pub struct Pruning {
    /// States less likely than this are dropped even where the budget has room for them.
    unlikely: f64,
    /// In ranking them, a state with less than this share of its token's best says nothing to the other layers.
    faint: f64,
}

impl Pruning {
    pub const DEFAULT: Self = Self { unlikely: 3e-3, faint: 1e-3 };
    pub const CAUTIOUS: Self = Self { unlikely: 5e-4, faint: 0.0 };
}

/// One sweep of belief propagation is enough to rank the states.
const SWEEPS: usize = 1;

/// Keeps each token's likeliest states, as long as their combinations fit the budget.
///
/// One whole path that meets `targets` is always kept, so the lattice is never empty.
pub(crate) fn prune<'a>(
    crf: &'a Crf,
    scores: &[Vec<f64>],
    targets: &[Target],
) -> Result<Lattice<'a>, NoPath> {
    let Pruning { unlikely, faint } = if targets.is_empty() { crf.pruning } else { Pruning::CAUTIOUS };
    let (layers, tokens) = (crf.layers(), crf.tokens(scores));
    let mut kept: Vec<Vec<usize>> = vec![Vec::new(); tokens * layers];
    let mut beliefs = Vec::new();
    for (layer, scores) in propagate(crf, scores, SWEEPS, faint)?.into_iter().enumerate() {
        let transitions = &crf.transitions[layer];
        let target = targets.get(layer);
        let rivals = target.map_or_else(|| scores.clone(), |target| target.with_cost(&scores));
        let mut chain = Chain::new(rivals, transitions)?;
        let mut belief = chain.marginals();
        if let Some(target) = target.filter(|target| !target.allowed.is_unconstrained()) {
            chain = Chain::new(target.allowed.mask(scores, transitions.states()), transitions)?;
            belief
                .iter_mut()
                .zip(chain.marginals())
                .for_each(|(belief, wanted)| *belief = belief.max(wanted));
        }
        for (token, state) in chain.likely_path().into_iter().enumerate() {
            kept[token * layers + layer].push(state);
        }
        beliefs.push(belief);
    }

    let mut ranked: Vec<(f64, usize, usize)> = Vec::new();
    for (token, kept) in kept.chunks_exact_mut(layers).enumerate() {
        for (layer, belief) in beliefs.iter().enumerate() {
            let row = &belief[token * crf.states(layer)..][..crf.states(layer)];
            for_each_above(row, unlikely, |state| {
                ranked.extend((state != kept[layer][0]).then_some((row[state], layer, state)))
            });
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut combinations = 1;
        for (_, layer, state) in ranked.drain(..) {
            let grown = combinations / kept[layer].len() * (kept[layer].len() + 1);
            if grown <= crf.budget {
                combinations = grown;
                kept[layer].push(state);
            }
        }
    }
    Ok(Lattice::new(crf, kept))
}
