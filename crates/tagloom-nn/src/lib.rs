//! Fused neural operations on candle, and the networks that are made of them.
//!
//! **Internal to tagloom**: this crate's interface may change in any release.
//!
//! A network is a shape. Its weights are [`Parameters`], which a [`Pass`] reads for one batch and [`Adam`]
//! steps by that pass's [`Gradients`]. Every tensor is a row-major `f32` matrix. A batch is never padded:
//! its sequences lie one after another, a row for each item, beside a list of their lengths.
//!
//! Results do not depend on the number of threads in the current rayon pool.

mod bilstm;
mod classifier;
mod device;
mod language_model;
mod ops;
mod optimiser;
mod parameters;
mod pass;
mod probe;
mod spelling;
mod transformer;
mod word_prediction;

pub use bilstm::{BiLstm, Dropout, Output, Sentence};
pub use candle_core::{Error, Result, Tensor};
pub use classifier::{Classifier, Logits, Pooling};
pub use device::{use_device, use_twins};
pub use language_model::LanguageModel;
pub use ops::{CrfBatch, CrfFailure, Frozen, Mix, crf_loss, matrix, values, with_matrices};
pub use optimiser::Adam;
pub use parameters::{Parameters, Part, Start};
pub use pass::{Gradients, Pass};
pub use probe::{FUSION, Probe};
pub use spelling::Spelling;
pub use transformer::{ADAPTER, Adapters, Architecture, PRETRAINED, Sublayer, Transformer, Tuning, Windows};
pub use word_prediction::WordPrediction;
