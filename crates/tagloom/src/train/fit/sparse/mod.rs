//! Fits sparse weights and their CRF.

mod crf_learner;
mod training;

pub(crate) use training::{SparseTask, fit_sparse};
