//! Chooses the states that `Joint` keeps when all their combinations would be too many.

use crate::chain::{Chain, ChainTrellis};
use crate::lattice::Lattice;
use crate::paths::best_path;
use crate::propagation::propagate;
use crate::{Crf, NoPath, Target};

/// States less likely than this are dropped even where the budget has room for them.
const UNLIKELY: f64 = 5e-4;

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
    let (layers, tokens) = (crf.layers(), crf.tokens(scores));
    let mut kept: Vec<Vec<usize>> = vec![Vec::new(); tokens * layers];
    let mut beliefs = Vec::new();
    for (layer, mut scores) in propagate(crf, scores, SWEEPS)?.into_iter().enumerate() {
        let transitions = &crf.transitions[layer];
        let target = targets.get(layer);
        let rivals = target.map_or_else(|| scores.clone(), |target| target.with_cost(&scores));
        let mut belief = Chain::new(rivals, transitions)?.marginals();
        if let Some(target) = target.filter(|target| !target.allowed.is_free()) {
            scores = target.allowed.mask(scores, transitions.states());
            let wanted = Chain::new(scores.clone(), transitions)?.marginals();
            belief.iter_mut().zip(wanted).for_each(|(belief, wanted)| *belief = belief.max(wanted));
        }
        for (token, state) in best_path(&ChainTrellis::new(scores, transitions))?.into_iter().enumerate() {
            kept[token * layers + layer].push(state);
        }
        beliefs.push(belief);
    }

    let mut ranked: Vec<(f64, usize, usize)> = Vec::new();
    for (token, kept) in kept.chunks_exact_mut(layers).enumerate() {
        for (layer, belief) in beliefs.iter().enumerate() {
            let row = &belief[token * crf.states(layer)..][..crf.states(layer)];
            let likely = (0..row.len()).filter(|&state| row[state] > UNLIKELY && state != kept[layer][0]);
            ranked.extend(likely.map(|state| (row[state], layer, state)));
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
