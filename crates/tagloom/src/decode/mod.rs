//! From a CRF's posterior to labels with confidence.
//!
//! [`Marginals`] keeps what a posterior says of one head. A [`Decoder`] turns those of all heads into the labels of a
//! record, for tagging and for held-out scores alike.

mod annotation;
mod calibration;
mod class_weights;
mod classes;
mod decoder;
mod known;
mod marginals;
mod n_best;

pub(crate) use calibration::{Calibration, Platt, logit, sigmoid};
pub(crate) use class_weights::ClassWeights;
pub use decoder::TagOptions;
pub(crate) use decoder::{Decoder, Details, SequenceLabels};
pub(crate) use marginals::{Marginals, SPAN_FLOOR, same_tag};
pub(crate) use n_best::{Ranking, best_tags};
