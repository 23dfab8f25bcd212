//! Fits networks end to end with their CRF, and pretrains language models of characters.

mod checkpoint;
mod descent;
mod inherited;
mod multitask;
mod objective;
mod plan;
mod pretrain;
mod setup;
mod specs;
mod training;

pub use checkpoint::remove_checkpoints;
pub(crate) use plan::NetworkPlan;
pub use pretrain::{PretrainedCharLm, Pretraining};
pub(crate) use setup::{NetworkSetup, encoding_work};
