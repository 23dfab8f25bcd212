//! How far a network's training has come.

use serde::{Deserialize, Serialize};

/// With the weights and the optimiser's state, this is all that a training needs to resume.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The epochs that have ended.
    pub(super) epochs: usize,
    /// The weights with the lowest dev loss, or without a dev loss those after the last good epoch. Empty before an epoch
    /// has ended. A checkpoint has them as a tensor, and not in its header.
    #[serde(skip)]
    pub(super) kept_weights: Vec<f32>,
    /// The epoch, from 1, that those are from.
    pub(super) kept_epoch: usize,
    /// Their dev loss.
    pub(super) lowest_loss: Option<f64>,
    /// How often the rate has been lowered for want of a lower one.
    #[serde(default)]
    pub(super) decays: i32,
    /// Whether the loss or the weights stopped being finite.
    pub(super) has_diverged: bool,
    /// Whether training came to its end, and was not interrupted.
    pub(super) is_finished: bool,
}
