//! Fused neural operations on candle, and the networks that are made of them.
//!
//! **Internal to tagloom**: this crate's interface may change in any release.
//!
//! A network, such as [`BiLstm`] or [`LinearHead`], holds only its sizes. It lists the matrices that it needs
//! as [`ParamSpec`]s, and their values live apart from it in [`Parameters`]. One training step is:
//!
//! 1. Make a [`ForwardCtx`] over the parameters, and run the network's `forward` with it.
//! 2. Compute a loss from the output, such as [`crf_loss`].
//! 3. Get the loss's [`Gradients`] from [`ForwardCtx::gradients`], and give them to [`Adam::step`].
//!
//! Every tensor is a row-major `f32` matrix. A batch is never padded: its sequences lie one after another,
//! with a row for each *item* (a token, subword or character), and a list of their lengths goes with them.
//!
//! Results do not depend on the number of threads in the current rayon pool.

mod batch;
mod bilstm;
mod characters;
mod classifier;
mod context;
mod device;
mod gradients;
mod language_model;
mod linear_head;
mod ops;
mod optimiser;
mod parameters;
mod quantisation;
mod transformer;
mod word_prediction;

pub use batch::{NetworkOutput, SentenceIds};
pub use bilstm::{BiLstm, Dropout};
pub use candle_core::{Error, Result, Tensor};
pub use characters::CharSequence;
pub use classifier::{ClassLogits, Classifier, Pooling};
pub use context::ForwardCtx;
pub use device::{use_device, use_twins};
pub use gradients::Gradients;
pub use language_model::LanguageModel;
pub use linear_head::{FUSION, LinearHead};
pub use ops::{
    CrfBatch, CrfFailure, FrozenLinear, SparseMap, crf_loss, matrix, values, with_crf_weights,
    with_neighbours,
};
pub use optimiser::Adam;
pub use parameters::{Init, ParamSpec, Parameters};
pub use quantisation::Quantisation;
pub use transformer::{
    ADAPTER, Activation, Adapters, Architecture, FrozenPart, PRETRAINED, Positions, Sublayer, Transformer,
    Tuning, Variant, Windows,
};
pub use word_prediction::WordPrediction;
