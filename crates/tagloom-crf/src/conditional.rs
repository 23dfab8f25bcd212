//! The paper's couplings, in which each chain is conditioned on the other layers.
//!
//! Layer `k` sends each token a vector `w_k`, and layer `j` adds `Σ_k w_k · C_kj` to its scores. With
//! `r_k` the belief about `k`'s state and `q_k = softmax(scores_k)`, `w_k` is `r_k` for `Factorial` and
//! `r_k ⊙ q_k` otherwise. In training, `r_k` is `q_k` renormalised over the allowed states: one-hot
//! where the label is known.

use crate::chain::{Chain, ChainTrellis};
use crate::kernels::{add_scaled, dot, softmax};
use crate::pairs::{add_outer_products, add_products, pair_position};
use crate::paths::best_path;
use crate::{Allowed, Coupling, Crf, Gradient, NoPath, Target};

/// How often [`iterate`] updates each layer.
const ROUNDS: usize = 4;

fn softmax_rows(mut scores: Vec<f64>, states: usize) -> Vec<f64> {
    scores.chunks_exact_mut(states).for_each(softmax);
    scores
}

fn product(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

fn senders(crf: &Crf, receiver: usize) -> impl Iterator<Item = usize> {
    let end = if crf.coupling == Coupling::Cascaded { receiver } else { crf.layers() };
    (0..end).filter(move |&sender| sender != receiver)
}

fn conditioned(crf: &Crf, layer: usize, scores: &[f64], sent: &[Vec<f64>]) -> Vec<f64> {
    let mut scores = scores.to_vec();
    for sender in senders(crf, layer) {
        add_products(&mut scores, &sent[sender], &crf.pair(sender, layer).scores, crf.states(layer));
    }
    scores
}

pub(crate) fn loss(
    crf: &Crf,
    scores: &[Vec<f64>],
    targets: &[Target],
    gradient: &mut Gradient,
) -> Result<f64, NoPath> {
    // Each `w_k` is a product of one or two softmaxes.
    let (mut softmaxes, mut sent) = (Vec::new(), Vec::new());
    for (layer, scores) in scores.iter().enumerate() {
        let states = crf.states(layer);
        let belief = softmax_rows(targets[layer].allowed.mask(scores.clone(), states), states);
        if crf.coupling == Coupling::Factorial {
            sent.push(belief.clone());
            softmaxes.push(vec![belief]);
        } else {
            let likelihood = softmax_rows(scores.clone(), states);
            sent.push(product(&belief, &likelihood));
            softmaxes.push(vec![belief, likelihood]);
        }
    }
    let totals: Vec<_> =
        (0..crf.layers()).map(|layer| conditioned(crf, layer, &scores[layer], &sent)).collect();
    let loss = crf.chain_losses(&totals, targets, gradient)?;

    let mut of_sent: Vec<Vec<f64>> = sent.iter().map(|sent| vec![0.0; sent.len()]).collect();
    for (layer, of_total) in gradient.emissions.iter().enumerate() {
        for sender in senders(crf, layer) {
            add_products(&mut of_sent[sender], of_total, &crf.pair(layer, sender).scores, crf.states(sender));
            let (left, right) =
                if sender < layer { (&sent[sender], of_total) } else { (of_total, &sent[sender]) };
            let of_pair = &mut gradient.coupling_matrices[pair_position(sender, layer)];
            add_outer_products(of_pair, left, right, crf.states(sender.max(layer)));
        }
    }
    // For each softmax p in w: ∂L/∂score = u ⊙ w - p · (u · w), where u = ∂L/∂w.
    for (layer, of_scores) in gradient.emissions.iter_mut().enumerate() {
        let states = crf.states(layer);
        for (token, of_scores) in of_scores.chunks_exact_mut(states).enumerate() {
            let row = token * states..(token + 1) * states;
            let (u, w) = (&of_sent[layer][row.clone()], &sent[layer][row.clone()]);
            for p in &softmaxes[layer] {
                add_scaled(of_scores, 1.0, &product(u, w));
                add_scaled(of_scores, -dot(u, w), &p[row.clone()]);
            }
        }
    }
    Ok(loss)
}

/// Decodes `Weighted`: updates each chain in turn, with the others' marginals as beliefs.
pub(crate) fn iterate<'a>(
    crf: &'a Crf,
    scores: &[Vec<f64>],
    allowed: &[Allowed],
) -> Result<Vec<Chain<'a>>, NoPath> {
    let likelihoods: Vec<_> =
        (0..crf.layers()).map(|j| softmax_rows(scores[j].clone(), crf.states(j))).collect();
    let mut sent: Vec<Vec<f64>> = scores.iter().map(|scores| vec![0.0; scores.len()]).collect();
    let mut chains = Vec::new();
    for _ in 0..ROUNDS {
        chains.clear();
        for layer in 0..crf.layers() {
            let total =
                allowed[layer].mask(conditioned(crf, layer, &scores[layer], &sent), crf.states(layer));
            let chain = Chain::new(total, &crf.transitions[layer])?;
            sent[layer] = product(&chain.marginals(), &likelihoods[layer]);
            chains.push(chain);
        }
    }
    Ok(chains)
}

/// Decodes `Cascaded`: each chain is conditioned on the best paths of those before it.
pub(crate) fn cascade<'a>(
    crf: &'a Crf,
    scores: &[Vec<f64>],
    allowed: &[Allowed],
) -> Result<Vec<Chain<'a>>, NoPath> {
    let (mut sent, mut chains) = (Vec::new(), Vec::new());
    for (layer, transitions) in crf.transitions.iter().enumerate() {
        let states = transitions.states();
        let total = allowed[layer].mask(conditioned(crf, layer, &scores[layer], &sent), states);
        let mut chosen = vec![0.0; total.len()];
        for (token, state) in
            best_path(&ChainTrellis::new(total.clone(), transitions))?.into_iter().enumerate()
        {
            chosen[token * states + state] = 1.0;
        }
        sent.push(product(&chosen, &softmax_rows(scores[layer].clone(), states)));
        chains.push(Chain::new(total, transitions)?);
    }
    Ok(chains)
}
