//! Pretrained transformers: where their files come from, and how words become their input.
//!
//! [`hub`] and [`sources`] find an encoder's files, which [`config`], [`subwords`] and [`archive`] read. What differs
//! between BERT and its relatives is in [`families`]. An [`encoder`] gives each word a vector, a model has one or more
//! [`encoders`], and [`spec`] puts a linear head on them.

mod archive;
mod config;
mod encoder;
mod encoders;
mod families;
mod gains;
mod hub;
mod inputs;
mod loaded;
mod sources;
mod spec;
mod subwords;

pub(crate) use encoder::{EncoderHeader, PretrainedEncoder};
pub(crate) use encoders::PretrainedEncoders;
pub(crate) use gains::Gains;
pub use hub::{Download, watch_downloads};
pub(crate) use inputs::TransformerInputs;
pub(crate) use spec::TransformerSpec;
