//! Operations that run as one node of candle's graph. Each file's tests hold its plain twin, which is made
//! of candle's own operations.
//!
//! The kernels choose between AVX-512, AVX2 and NEON when they run.

pub(crate) mod adam;
#[cfg(test)]
mod check;
mod crf_loss;
mod cross_entropy;
mod dropout;
mod fused;
mod gemm;
mod linear;
mod lstm;
mod mix;

pub use crf_loss::{CrfBatch, CrfFailure, crf_loss, with_matrices};
pub(crate) use cross_entropy::cross_entropy;
pub(crate) use dropout::dropout;
pub(crate) use fused::{backward, change};
pub use fused::{matrix, values};
pub(crate) use linear::linear;
pub(crate) use lstm::{bilstm, bilstm_part};
pub use mix::Mix;
