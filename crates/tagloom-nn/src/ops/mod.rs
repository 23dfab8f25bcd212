//! Fused operations: each runs as one node of candle's graph, with a hand-written backward pass.
//!
//! Each has a *plain twin*, which computes the same from candle's own operations. The twin is in [`plain`] if
//! a GPU runs it, and otherwise in the tests of the operation's file. `fused.rs` shows how an operation joins
//! the graph.
//!
//! The kernels choose between AMX, AVX-512, AVX2 and NEON when they run.

pub(crate) mod adam;
mod attention;
#[cfg(test)]
pub(crate) mod check;
mod crf_loss;
mod cross_entropy;
mod dropout;
mod frozen_attention;
mod frozen_layer;
mod frozen_linear;
mod fused;
mod gelu;
mod gemm;
mod layer_norm;
mod linear;
mod lstm;
mod neighbours;
pub(crate) mod plain;
mod pool;
mod sparse_map;
mod standardise;
mod tanh;

pub(crate) use attention::attention;
pub use crf_loss::{CrfBatch, CrfFailure, crf_loss, with_crf_weights};
pub(crate) use cross_entropy::cross_entropy;
pub(crate) use dropout::dropout;
pub(crate) use frozen_layer::FrozenLayer;
pub use frozen_linear::FrozenLinear;
pub(crate) use fused::{backward, edit_in_place};
pub use fused::{matrix, values};
pub(crate) use gelu::gelu;
#[cfg(test)]
pub(crate) use gemm::recording::{has_integer_products, record_integer_products};
pub(crate) use gemm::{add, is_fp32_forced};
pub(crate) use layer_norm::layer_norm;
pub(crate) use linear::linear;
pub(crate) use lstm::{BACKWARD, FORWARD, bilstm, bilstm_spec, select_state_pairs, select_states};
pub(crate) use neighbours::neighbours;
pub use neighbours::with_neighbours;
pub(crate) use pool::mean_pool;
pub use sparse_map::SparseMap;
pub(crate) use standardise::standardise;
pub(crate) use tanh::tanh;
