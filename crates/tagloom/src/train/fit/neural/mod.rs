//! Fits networks end to end with their CRF, and pretrains language models of characters.
//!
//! [`setup`] reads what all networks of a training share. [`plan`] decides how each is trained: it builds an
//! [`objective`] on one of the [`specs`], and hands it to the training loop as a [`learner`]. [`descent`] takes the steps,
//! for those and for [`pretrain`], and saves a [`checkpoint`] now and then.

mod checkpoint;
mod descent;
mod inherited;
mod learner;
mod multitask;
mod objective;
mod plan;
mod pretrain;
mod progress;
mod schedule;
mod setup;
mod specs;

pub use checkpoint::remove_checkpoints;
pub(crate) use plan::NetworkPlan;
pub use pretrain::{PretrainedCharLm, Pretraining};
pub(crate) use setup::{NetworkSetup, encoding_work};
