//! Inference in coupled conditional random fields, on plain score slices.
//!
//! **Internal to tagloom**: this crate's interface may change in any release.
//!
//! A sentence has one chain of states for each layer. The caller gives each layer's scores as a
//! row-major `[tokens, states]` slice, and a [`Crf`] adds the transitions within layers and the
//! matrices between them. [`Crf::loss`] gives a loss with its gradient, and [`Crf::infer`] a
//! [`Posterior`] with marginals, span probabilities and best paths.
//!
//! All scores are logarithms, and `-inf` forbids a state or a move. Sums run on rescaled
//! probabilities, so no sentence is too long. A finite score more than [`SCORE_RANGE`] below its best
//! rival counts as exactly that far below; within that range "exact" means to rounding error, which is that of single
//! precision in the chains of [`Transitions::new`], and of double in those of [`Transitions::exact`].

mod allowed;
mod bioes;
mod chain;
mod conditional;
mod crf;
mod joint;
mod kernels;
mod lattice;
mod leaving;
mod moves;
mod pairs;
mod paths;
mod posterior;
mod propagation;
mod pruning;
mod steps;
mod transitions;

pub use allowed::{Allowed, Target};
pub use bioes::{Bioes, Role};
pub use crf::{Coupling, Crf, Gradient, STATE_BUDGET};
pub use kernels::{SCORE_RANGE, for_each_above};
pub use pairs::layer_pairs;
pub use posterior::{Posterior, SpanProbability};
pub use pruning::Pruning;
pub use transitions::Transitions;

/// No path of states has any weight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("no well-formed sequence of labels fits the known labels and the scores")]
pub struct NoPath;
