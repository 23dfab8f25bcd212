//! Loopy belief propagation between whole chains.

use multiversion::multiversion;

use crate::chain::Chain;
use crate::coupling_matrices::add_products;
use crate::kernels::{SCORE_RANGE, larger, ln, max, sum};
use crate::{Crf, NoPath};

/// The most times that each chain sends its messages when `Factorial` is decoded.
pub(crate) const MAX_SWEEPS: usize = 8;

/// Propagation stops early when no message, as a share of its token's total, changes by more than this.
const TOLERANCE: f64 = 1e-4;

/// Each layer's emissions, with the logarithms of the other layers' messages added.
///
/// ```text
/// message[k → j][t, a] ∝ Σ_b exp(C_kj[b, a]) · P_k(y[t] = b) / message[j → k][t, b]
/// ```
///
/// Exact where the graph has no loop, as for two layers of one token; otherwise approximate. A state `b` with
/// less than `min_share` of its token's best belief is left out of the sum. A sweep costs forward-backward
/// for each layer, and `O(tokens · states_j · states_k)` for each message.
pub(crate) fn propagate(
    crf: &Crf,
    emissions: &[Vec<f64>],
    sweeps: usize,
    min_share: f64,
) -> Result<Vec<Vec<f64>>, NoPath> {
    let layers = crf.layers();
    // `inbox[receiver][sender]` is `[tokens, states of the receiver]`, or empty until it is sent.
    let mut inbox: Vec<Vec<Vec<f64>>> = vec![vec![Vec::new(); layers]; layers];
    for _ in 0..sweeps {
        let mut has_converged = true;
        for sender in 0..layers {
            let informed = with_messages(&emissions[sender], &inbox[sender]);
            let beliefs = Chain::new(informed, &crf.transitions[sender])?.marginals();
            for receiver in (0..layers).filter(|&receiver| receiver != sender) {
                let cavity = cavity(&beliefs, &inbox[sender][receiver], crf.states(sender), min_share);
                let mut message = vec![0.0; emissions[receiver].len()];
                add_products(
                    &mut message,
                    &cavity,
                    &crf.matrix(sender, receiver).weights,
                    crf.states(receiver),
                );
                normalise_rows(&mut message, crf.states(receiver));

                let old = &mut inbox[receiver][sender];
                has_converged &= !old.is_empty()
                    && old.iter().zip(&message).all(|(old, new)| (old - new).abs() < TOLERANCE);
                *old = message;
            }
        }
        if has_converged {
            break;
        }
    }
    Ok(emissions.iter().zip(&inbox).map(|(emissions, messages)| with_messages(emissions, messages)).collect())
}

/// A layer's `beliefs` without the message that it has `received` from another, so that it does not echo that
/// back. Beliefs below `min_share` of their token's best become zero.
fn cavity(beliefs: &[f64], received: &[f64], states: usize, min_share: f64) -> Vec<f64> {
    let mut cavity = beliefs.to_vec();
    cavity.iter_mut().zip(received).for_each(|(belief, received)| *belief /= received);
    if min_share > 0.0 {
        for row in cavity.chunks_exact_mut(states) {
            let floor = min_share * max(row);
            row.iter_mut().for_each(|belief| *belief = if *belief < floor { 0.0 } else { *belief });
        }
    }
    cavity
}

/// Makes each row sum to 1, and raises each weight to at least `exp(-SCORE_RANGE)`, so that one can divide by
/// it.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn normalise_rows(message: &mut [f64], states: usize) {
    let floor = (-SCORE_RANGE).exp();
    for row in message.chunks_exact_mut(states) {
        let scale = 1.0 / sum(row);
        row.iter_mut().for_each(|weight| *weight = larger(floor, *weight * scale));
    }
}

/// `emissions + Σ ln message`, over the `messages` that have been sent.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn with_messages(emissions: &[f64], messages: &[Vec<f64>]) -> Vec<f64> {
    let mut emissions = emissions.to_vec();
    // Each message is at least `exp(-SCORE_RANGE)`, so a product of four cannot underflow, and they share a
    // logarithm.
    for messages in messages.chunks(4) {
        let mut sent = messages.iter().filter(|message| !message.is_empty());
        let Some(mut product) = sent.next().cloned() else { continue };
        for message in sent {
            product.iter_mut().zip(message).for_each(|(product, weight)| *product *= weight);
        }
        emissions.iter_mut().zip(product).for_each(|(emission, weight)| *emission += ln(weight));
    }
    emissions
}
