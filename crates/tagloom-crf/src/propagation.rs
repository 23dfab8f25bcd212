//! Loopy belief propagation between whole chains.

use multiversion::multiversion;

use crate::chain::Chain;
use crate::kernels::{SCORE_RANGE, larger, ln, max, sum};
use crate::pairs::add_products;
use crate::{Crf, NoPath};

/// The most times that each chain sends its messages when `Factorial` is decoded.
pub(crate) const SWEEPS: usize = 8;

/// Propagation stops early when no message, as a share of its token's total, moves by more than this.
const CONVERGED: f64 = 1e-4;

/// Each layer's scores with the other layers' messages added.
///
/// ```text
/// message[k → j][t, a] ∝ Σ_b exp(C_kj[b, a]) · P_k(y[t] = b) / message[j → k][t, b]
/// ```
///
/// Exact where the graph has no loop, as for two layers of one token; otherwise approximate. A state with less than the
/// share `faint` of its token's best is left out of the sum.
pub(crate) fn propagate(
    crf: &Crf,
    scores: &[Vec<f64>],
    sweeps: usize,
    faint: f64,
) -> Result<Vec<Vec<f64>>, NoPath> {
    let layers = crf.layers();
    // `inbox[receiver][sender]`; empty until it is sent.
    let mut inbox: Vec<Vec<Vec<f64>>> = vec![vec![Vec::new(); layers]; layers];
    for _ in 0..sweeps {
        let mut settled = true;
        for sender in 0..layers {
            let marginals =
                Chain::new(informed(&scores[sender], &inbox[sender]), &crf.transitions[sender])?.marginals();
            for receiver in (0..layers).filter(|&receiver| receiver != sender) {
                let mut cavity = marginals.clone();
                cavity.iter_mut().zip(&inbox[sender][receiver]).for_each(|(belief, heard)| *belief /= heard);
                for row in cavity.chunks_exact_mut(crf.states(sender)).filter(|_| faint > 0.0) {
                    let floor = faint * max(row);
                    row.iter_mut().for_each(|belief| *belief = if *belief < floor { 0.0 } else { *belief });
                }
                let mut message = vec![0.0; scores[receiver].len()];
                add_products(
                    &mut message,
                    &cavity,
                    &crf.pair(sender, receiver).weights,
                    crf.states(receiver),
                );
                normalise_rows(&mut message, crf.states(receiver));

                let old = &mut inbox[receiver][sender];
                settled &= !old.is_empty()
                    && old.iter().zip(&message).all(|(old, new)| (old - new).abs() < CONVERGED);
                *old = message;
            }
        }
        if settled {
            break;
        }
    }
    Ok(scores.iter().zip(&inbox).map(|(scores, messages)| informed(scores, messages)).collect())
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn normalise_rows(message: &mut [f64], states: usize) {
    let floor = (-SCORE_RANGE).exp();
    for row in message.chunks_exact_mut(states) {
        let scale = 1.0 / sum(row);
        row.iter_mut().for_each(|weight| *weight = larger(floor, *weight * scale));
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn informed(scores: &[f64], messages: &[Vec<f64>]) -> Vec<f64> {
    let mut scores = scores.to_vec();
    // Each message is at least `exp(-SCORE_RANGE)`, so four can share a logarithm.
    for messages in messages.chunks(4) {
        let mut sent = messages.iter().filter(|message| !message.is_empty());
        let Some(mut product) = sent.next().cloned() else { continue };
        for message in sent {
            product.iter_mut().zip(message).for_each(|(product, weight)| *product *= weight);
        }
        scores.iter_mut().zip(product).for_each(|(score, weight)| *score += ln(weight));
    }
    scores
}
