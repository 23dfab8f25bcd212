//! Operations that run as one node of candle's graph. Each has a plain twin that is made of candle's own
//! operations: in [`plain`] if a GPU runs it, and otherwise in its file's tests.
//!
//! The kernels choose between AMX, AVX-512, AVX2 and NEON when they run.

pub(crate) mod adam;
mod attention;
#[cfg(test)]
mod check;
mod crf_loss;
mod cross_entropy;
mod dropout;
mod frozen;
mod frozen_tail;
mod fused;
mod gelu;
mod gemm;
mod linear;
mod lstm;
mod mix;
mod norm;
pub(crate) mod plain;
mod pool;
mod tanh;

pub(crate) use attention::attention;
pub use crf_loss::{CrfBatch, CrfFailure, crf_loss, with_crf_weights};
pub(crate) use cross_entropy::cross_entropy;
pub(crate) use dropout::dropout;
pub use frozen::FrozenLinear;
pub(crate) use frozen_tail::frozen_tail;
pub(crate) use fused::{backward, change};
pub use fused::{matrix, values};
pub(crate) use gelu::gelu;
pub(crate) use gemm::add;
pub(crate) use linear::linear;
pub(crate) use lstm::{bilstm, bilstm_part};
pub use mix::SparseMap;
pub(crate) use norm::{norm, standardise};
pub(crate) use pool::pool;
pub(crate) use tanh::tanh;
