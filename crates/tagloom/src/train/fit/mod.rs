//! Fits the weights of a stage to examples, on all of them and without each fold.

mod context;
mod epochs;
mod neural;
mod predict;
mod seen_pairs;
mod sparse;
mod stages;

pub(super) use context::FitContext;
pub(super) use neural::{NetworkPlan, NetworkSetup, encoding_work};
pub use neural::{PretrainedCharLm, Pretraining, remove_checkpoints};
pub(super) use predict::predict;
pub(super) use sparse::{SparseTask, fit_sparse};
pub(super) use stages::{FirstStageTask, FoldModels, fit_stacked};
