//! The learning rate at each step and for each matrix, and when to stop early.

use tagloom_nn::{ADAPTER, PRETRAINED};

use super::objective::CRF_WEIGHTS;
use crate::settings::{TrainingMethod, Tune};

/// The usual [`Schedule::max_norm`], which is that of Pfeiffer et al.
pub(super) const MAX_NORM: f32 = 5.0;
pub(super) const PLATEAU: usize = 3;

/// A linear warm-up, and then a constant or linearly falling rate.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub(super) peak_rate: f32,
    /// The steps over which the rate rises from zero.
    pub(super) warm_up: u64,
    /// The step at which it has fallen to zero again, if it falls.
    pub(super) end: Option<u64>,
    /// How many epochs may pass without a lower dev loss.
    pub(super) patience: usize,
    /// What the rate is multiplied by after each epoch that is more than [`PLATEAU`] past the best.
    pub(super) decay: f32,
    /// A gradient with a larger norm is scaled down to it.
    pub(super) max_norm: f32,
    /// What the rate of the matrix with this name is multiplied by.
    pub(super) lr_scale: fn(&str) -> f32,
}

impl Schedule {
    /// For this `step`, from 0.
    pub(super) fn rate(&self, step: u64) -> f32 {
        let rising = (step + 1) as f32 / self.warm_up.max(1) as f32;
        let falling =
            |end: u64| end.saturating_sub(step) as f32 / end.saturating_sub(self.warm_up).max(1) as f32;
        self.peak_rate * rising.min(1.0).min(self.end.map_or(1.0, falling))
    }
}

/// The [`Schedule::lr_scale`] of a tagger; `tune` is `None` for a BiLSTM. Tables of which a batch touches little must
/// learn faster than dense layers, and new weights faster than pretrained ones.
///
/// The first tuning of an encoder `has_trained_head`. A later one may have new labels to learn.
pub(super) fn tagger_lr_scale(
    tune: Option<Tune>,
    training: TrainingMethod,
    has_trained_head: bool,
) -> fn(&str) -> f32 {
    match (tune, training) {
        (None, TrainingMethod::Paper) => |_| 1.0,
        (None, TrainingMethod::Margin) => of_bilstm,
        (Some(Tune::Frozen | Tune::Adapters), _) => of_new_weights_on_encoder,
        (Some(Tune::Top), _) if has_trained_head => |name| of_tuned_encoder(name, 1.0),
        (Some(Tune::Top | Tune::Full), _) => |name| of_tuned_encoder(name, 6.0),
    }
}

fn of_tuned_encoder(name: &str, head_scale: f32) -> f32 {
    if name.starts_with(PRETRAINED) { 1.0 } else { head_scale * of_new_weights_on_encoder(name) }
}

fn of_bilstm(name: &str) -> f32 {
    match name {
        CRF_WEIGHTS => 5.0,
        "words" => 10.0,
        // Stacked `tanh` layers saturate at the full rate.
        _ if name.starts_with("classifier") || name.starts_with("predict") => 0.25,
        _ => 1.0,
    }
}

fn of_new_weights_on_encoder(name: &str) -> f32 {
    match name {
        CRF_WEIGHTS => 100.0,
        // This is the table of side features.
        "clues" => 20.0,
        _ if name.starts_with(ADAPTER) => 6.0,
        _ => 1.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_rises_over_the_warm_up_and_then_stays_or_falls() {
        let rates = |end| {
            let schedule = Schedule {
                peak_rate: 0.5,
                warm_up: 4,
                end,
                patience: 2,
                decay: 1.0,
                max_norm: MAX_NORM,
                lr_scale: |_| 1.0,
            };
            Vec::from_iter((0..8).map(|step| schedule.rate(step)))
        };
        assert_eq!(rates(None), [0.125, 0.25, 0.375, 0.5, 0.5, 0.5, 0.5, 0.5]);
        assert_eq!(rates(Some(8)), [0.125, 0.25, 0.375, 0.5, 0.5, 0.375, 0.25, 0.125]);
    }
}
