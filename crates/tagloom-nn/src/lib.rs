//! Fused neural operations on candle, and the networks that are made of them.
//!
//! **Internal to tagloom**: this crate's interface may change in any release.
//!
//! A network is a shape. Its weights are [`Parameters`], which a [`ForwardCtx`] reads for one batch and [`Adam`]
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

pub use bilstm::{BiLstm, Dropout, NetworkOutput, SentenceIds};
pub use candle_core::{Error, Result, Tensor};
pub use classifier::{ClassLogits, Classifier, Pooling};
pub use device::{use_device, use_twins};
pub use language_model::LanguageModel;
pub use ops::{CrfBatch, CrfFailure, FrozenLinear, SparseMap, crf_loss, matrix, values, with_crf_weights};
pub use optimiser::Adam;
pub use parameters::{Init, ParamSpec, Parameters};
pub use pass::{ForwardCtx, Gradients};
pub use probe::{FUSION, LinearHead};
pub use spelling::CharSequence;
pub use transformer::{ADAPTER, Adapters, Architecture, PRETRAINED, Sublayer, Transformer, Tuning, Windows};
pub use word_prediction::WordPrediction;
