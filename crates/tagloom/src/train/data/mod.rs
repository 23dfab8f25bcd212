//! The examples of a training: each sequence with its features and the states that its labels allow.

mod choices;
mod coverage;
mod dataset;
mod dev;
mod example;
mod folds;
mod joined;
mod neighbours;
mod plan;
mod silver;

pub(super) use coverage::Coverage;
pub(super) use dataset::{Dataset, new_featuriser};
pub(super) use example::{Choices, Example, Instance, Targets, records, size_of};
pub use folds::divide_into_folds;
pub(super) use folds::{Split, fold_count};
pub(super) use silver::{Sources, untied};
