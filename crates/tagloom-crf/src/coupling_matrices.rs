//! The coupling matrices, which score the states of two layers at the same token.

use crate::kernels::{add_scaled, exponentiate};

/// The pairs of layers `(j, k)` with `j < k`, in the order in which their `[states_j, states_k]` matrices are
/// kept.
pub fn layer_pairs(layers: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..layers).flat_map(|k| (0..k).map(move |j| (j, k)))
}

/// Where the matrix of two different layers lies among [`layer_pairs`].
pub(crate) fn pair_position(a: usize, b: usize) -> usize {
    a.max(b) * (a.max(b) - 1) / 2 + a.min(b)
}

/// A coupling matrix as one layer sees it when it informs the other:
/// `[states of the sender, states of the receiver]`.
#[derive(Debug, Clone, Default)]
pub(crate) struct DirectedMatrix {
    pub(crate) scores: Vec<f64>,
    /// `exp(scores)`, up to a factor.
    pub(crate) weights: Vec<f64>,
}

impl DirectedMatrix {
    /// `matrix`, which has `columns` columns, and its transpose.
    pub(crate) fn both_ways(matrix: Vec<f64>, columns: usize) -> [Self; 2] {
        let transposed = (0..columns).flat_map(|b| matrix[b..].iter().step_by(columns).copied()).collect();
        [matrix, transposed].map(|scores| {
            let mut weights = scores.clone();
            exponentiate(&mut weights);
            Self { scores, weights }
        })
    }
}

/// `totals[t] += rows[t] · matrix` for each token `t`, where `matrix` is `[inputs, outputs]`.
#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub(crate) fn add_products(totals: &mut [f64], rows: &[f64], matrix: &[f64], outputs: usize) {
    for (total, row) in totals.chunks_exact_mut(outputs).zip(rows.chunks_exact(matrix.len() / outputs)) {
        for (&factor, values) in row.iter().zip(matrix.chunks_exact(outputs)) {
            if factor != 0.0 {
                add_scaled(total, factor, values);
            }
        }
    }
}

/// `matrix += Σ_t left[t]ᵀ · right[t]`, where `matrix` has `columns` columns.
#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
pub(crate) fn add_outer_products(matrix: &mut [f64], left: &[f64], right: &[f64], columns: usize) {
    for (left, right) in left.chunks_exact(matrix.len() / columns).zip(right.chunks_exact(columns)) {
        for (&factor, total) in left.iter().zip(matrix.chunks_exact_mut(columns)) {
            if factor != 0.0 {
                add_scaled(total, factor, right);
            }
        }
    }
}
