//! Inference in coupled conditional random fields, on plain slices of scores.
//!
//! **Internal to tagloom**: this crate's interface may change in any release.
//!
//! A sentence has one chain of states for each layer. The caller gives each layer's *emissions*, the score of
//! each state at each token, as a row-major `[tokens, states]` slice. A [`Crf`] adds the [`Transitions`]
//! within each layer, and the *coupling matrices*, which score the states of two layers at the same token.
//! [`Crf::loss`] gives a loss with its gradient, and [`Crf::infer`] a [`Posterior`] with marginals, span
//! probabilities and best paths. [`Allowed`] says what is known of the labels, in training and in tagging
//! alike.
//!
//! # Numbers
//!
//! A *score* is a logarithm, and `-inf` forbids a state or a transition. A *weight* is the exponential of a
//! score. Sums run on weights that are rescaled at each token, so no sentence is too long.
//!
//! A finite score more than [`SCORE_RANGE`] below its best rival counts as exactly that far below. Within
//! that range, "exact" means to rounding error: that of single precision in the larger chains of
//! [`Transitions::new`], and that of double precision in those of [`Transitions::exact`].
//!
//! # Where to read
//!
//! `crf.rs` picks the algorithm for each [`Coupling`]:
//!
//! | coupling | loss | inference |
//! | --- | --- | --- |
//! | `Independent` | `chain.rs` | `chain.rs`, `viterbi.rs` |
//! | `Factorial` | `conditional.rs` | `belief_propagation.rs` |
//! | `Weighted`, `Cascaded` | `conditional.rs` | `conditional.rs` |
//! | `Joint` | `joint.rs`, over a `lattice.rs` that `pruning.rs` may thin out | the same |

mod allowed;
mod belief_propagation;
mod bioes;
mod chain;
mod conditional;
mod coupling_matrices;
mod crf;
mod joint;
mod kernels;
mod lattice;
mod must_leave;
mod n_best;
mod posterior;
mod pruning;
mod step;
mod ties;
mod transitions;
mod viterbi;

pub use allowed::{Allowed, Target};
pub use bioes::{Bioes, Role};
pub use coupling_matrices::layer_pairs;
pub use crf::{Coupling, Crf, Gradient, STATE_BUDGET};
pub use kernels::{SCORE_RANGE, for_each_above};
pub use posterior::{Posterior, SpanProbability};
pub use pruning::Pruning;
pub use transitions::Transitions;

/// No path of states has any weight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("no well-formed sequence of labels fits the known labels and the scores")]
pub struct NoPath;
