//! The couplings of Pfeiffer, Simpson and Gurevych (2020), in which each chain is conditioned on the other
//! layers.
//!
//! Layer `k` sends each token a message `w_k` over its states, and layer `j` adds `Σ_k w_k · C_kj` to its
//! emissions, where `C_kj` is their coupling matrix.
//!
//! ```text
//! q_k = softmax(emissions_k)      the likelihood of each state, from the token alone
//! r_k = a distribution over the states of layer k
//! w_k = r_k                       for Factorial
//! w_k = r_k ⊙ q_k                 for Weighted and Cascaded
//! ```
//!
//! In training, `r_k` is `q_k` renormalised over the allowed states, and so one-hot where the label is known.
//! In decoding, it is the chain's marginals or its best path. Messages are `[tokens, states]`.

use crate::chain::Chain;
use crate::coupling_matrices::{add_outer_products, add_products, pair_position};
use crate::kernels::{add_scaled, dot, softmax};
use crate::n_best::best_path;
use crate::viterbi::ChainTrellis;
use crate::{Allowed, Coupling, Crf, Gradient, NoPath, Target};

/// How often [`infer_weighted`] updates each layer.
const ROUNDS: usize = 4;

/// How many states stand for each label of `layer` but its first.
fn copies(crf: &Crf, layer: usize) -> f64 {
    if crf.has_twin_states.get(layer) == Some(&true) { 2.0 } else { 1.0 }
}

/// The softmax of each token's `emissions`, in which twin states share their label's probability.
fn shared_softmax(crf: &Crf, layer: usize, mut emissions: Vec<f64>) -> Vec<f64> {
    let lead = copies(crf, layer).ln();
    for row in emissions.chunks_exact_mut(crf.states(layer)) {
        row[0] += lead;
        softmax(row);
    }
    emissions
}

/// `q`, from what [`shared_softmax`] gives: each state has the whole probability of its label.
fn likelihood(crf: &Crf, layer: usize, mut shares: Vec<f64>) -> Vec<f64> {
    let copies = copies(crf, layer);
    for row in shares.chunks_exact_mut(crf.states(layer)) {
        row[1..].iter_mut().for_each(|share| *share *= copies);
    }
    shares
}

/// `a ⊙ b`
fn product(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

/// The layers on which `receiver` is conditioned.
fn senders(crf: &Crf, receiver: usize) -> impl Iterator<Item = usize> {
    let end = if crf.coupling == Coupling::Cascaded { receiver } else { crf.layers() };
    (0..end).filter(move |&sender| sender != receiver)
}

/// `emissions + Σ_k w_k · C_kj` for `j = layer`.
fn conditioned(crf: &Crf, layer: usize, emissions: &[f64], messages: &[Vec<f64>]) -> Vec<f64> {
    let mut emissions = emissions.to_vec();
    for sender in senders(crf, layer) {
        add_products(&mut emissions, &messages[sender], &crf.matrix(sender, layer).scores, crf.states(layer));
    }
    emissions
}

/// The pseudo-likelihood: the sum of each chain's loss, given the other layers' messages. Its gradient also
/// passes through the messages, to the emissions of the layers that sent them.
pub(crate) fn loss(
    crf: &Crf,
    emissions: &[Vec<f64>],
    targets: &[Target],
    gradient: &mut Gradient,
) -> Result<f64, NoPath> {
    // Each message is the product of one or two softmaxes, which its gradient needs.
    let (mut messages, mut softmaxes) = (Vec::new(), Vec::new());
    for (layer, emissions) in emissions.iter().enumerate() {
        let states = crf.states(layer);
        let among_allowed =
            shared_softmax(crf, layer, targets[layer].allowed.mask(emissions.clone(), states));
        if crf.coupling == Coupling::Factorial {
            messages.push(among_allowed.clone());
            softmaxes.push(vec![among_allowed]);
        } else {
            let among_all = shared_softmax(crf, layer, emissions.clone());
            messages.push(product(&among_allowed, &likelihood(crf, layer, among_all.clone())));
            softmaxes.push(vec![among_allowed, among_all]);
        }
    }
    let totals: Vec<_> =
        (0..crf.layers()).map(|layer| conditioned(crf, layer, &emissions[layer], &messages)).collect();
    let loss = crf.chain_losses(&totals, targets, gradient)?;

    let grad_messages = backward_through_coupling(crf, &messages, gradient);
    for (layer, grad_emissions) in gradient.emissions.iter_mut().enumerate() {
        let states = crf.states(layer);
        for (token, grad_emissions) in grad_emissions.chunks_exact_mut(states).enumerate() {
            let row = token * states..(token + 1) * states;
            // For each softmax p in the message w: ∂L/∂emissions = u ⊙ w - p · (u · w), where u = ∂L/∂w.
            let (u, w) = (&grad_messages[layer][row.clone()], &messages[layer][row.clone()]);
            for p in &softmaxes[layer] {
                add_scaled(grad_emissions, 1.0, &product(u, w));
                add_scaled(grad_emissions, -dot(u, w), &p[row.clone()]);
            }
        }
    }
    Ok(loss)
}

/// The backward pass of [`conditioned`] for all layers, given the gradient of its results in
/// `gradient.emissions`. Adds the gradient of the coupling matrices to `gradient`, and returns that of the
/// `messages`.
fn backward_through_coupling(crf: &Crf, messages: &[Vec<f64>], gradient: &mut Gradient) -> Vec<Vec<f64>> {
    let mut grad_messages: Vec<Vec<f64>> = messages.iter().map(|message| vec![0.0; message.len()]).collect();
    for (layer, grad_total) in gradient.emissions.iter().enumerate() {
        for sender in senders(crf, layer) {
            let transposed = &crf.matrix(layer, sender).scores;
            add_products(&mut grad_messages[sender], grad_total, transposed, crf.states(sender));
            // The stored matrix has the states of the earlier layer as its rows.
            let (left, right) = if sender < layer {
                (&messages[sender], grad_total)
            } else {
                (grad_total, &messages[sender])
            };
            let grad_matrix = &mut gradient.coupling_matrices[pair_position(sender, layer)];
            add_outer_products(grad_matrix, left, right, crf.states(sender.max(layer)));
        }
    }
    grad_messages
}

/// Inference for `Weighted`: updates each chain in turn, with the latest marginals of the others as their
/// `r_k`.
pub(crate) fn infer_weighted<'a>(
    crf: &'a Crf,
    emissions: &[Vec<f64>],
    allowed: &[Allowed],
) -> Result<Vec<Chain<'a>>, NoPath> {
    let of_layer =
        |layer: usize| likelihood(crf, layer, shared_softmax(crf, layer, emissions[layer].clone()));
    let likelihoods = Vec::from_iter((0..crf.layers()).map(of_layer));
    let mut messages: Vec<Vec<f64>> = emissions.iter().map(|emissions| vec![0.0; emissions.len()]).collect();
    let mut chains = Vec::new();
    for _ in 0..ROUNDS {
        chains.clear();
        for layer in 0..crf.layers() {
            let total = conditioned(crf, layer, &emissions[layer], &messages);
            let chain = Chain::new(allowed[layer].mask(total, crf.states(layer)), &crf.transitions[layer])?;
            messages[layer] = product(&chain.marginals(), &likelihoods[layer]);
            chains.push(chain);
        }
    }
    Ok(chains)
}

/// Inference for `Cascaded`: each chain is conditioned on the best paths of those before it.
pub(crate) fn infer_cascaded<'a>(
    crf: &'a Crf,
    emissions: &[Vec<f64>],
    allowed: &[Allowed],
) -> Result<Vec<Chain<'a>>, NoPath> {
    let mut messages = Vec::new();
    let mut chains = Vec::new();
    for (layer, transitions) in crf.transitions.iter().enumerate() {
        let states = transitions.states();
        let total = allowed[layer].mask(conditioned(crf, layer, &emissions[layer], &messages), states);
        let path = best_path(&ChainTrellis::new(total.clone(), transitions))?;
        let mut one_hot = vec![0.0; total.len()];
        for (token, state) in path.into_iter().enumerate() {
            one_hot[token * states + state] = 1.0;
        }
        let among_all = shared_softmax(crf, layer, emissions[layer].clone());
        messages.push(product(&one_hot, &likelihood(crf, layer, among_all)));
        chains.push(Chain::new(total, transitions)?);
    }
    Ok(chains)
}
