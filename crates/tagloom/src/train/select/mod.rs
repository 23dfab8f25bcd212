//! Model selection: fits the candidates for each head, and lets held-out sentences choose and calibrate them.

mod assessment;
mod calibrate;
mod class_sets;
mod cross_predictions;
mod first_stage;
mod held_out;
mod informants;
mod long_spans;
mod new_types;
mod score;
mod self_training;
mod silver_choice;
mod silver_training;
mod span_types;
mod stacking;
mod trainer;

pub(super) use calibrate::{Calibrated, calibrate};
pub(super) use cross_predictions::{CrossPrediction, cross_predictions};
pub(super) use first_stage::fit_first_stage;
pub(super) use long_spans::discount_long_spans;
pub(super) use span_types::add_span_classifiers;
pub(super) use stacking::{choose_stages, fit_stacked_stages};
pub(super) use trainer::Trainer;
