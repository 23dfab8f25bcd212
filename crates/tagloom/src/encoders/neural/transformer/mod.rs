//! Pretrained transformers: where their files come from, and how words become their input.
//!
//! [`sources`] gathers an encoder's [`files`], from a folder or the [`hub`], and [`config`], [`tokenizer_files`] and
//! [`weights`] read them. What differs between BERT and its relatives is in [`families`]. An [`encoder`] gives each word a
//! vector, a model has one or more [`encoders`], and [`spec`] puts a linear head on them.

mod config;
mod encoder;
mod encoders;
mod families;
mod files;
mod gains;
mod hub;
mod inputs;
mod loaded;
mod sources;
mod spec;
mod subwords;
mod tokenizer_files;
mod weights;

pub(crate) use encoder::{EncoderHeader, PretrainedEncoder};
pub(crate) use encoders::PretrainedEncoders;
pub(crate) use gains::{EdgeGains, Gains};
pub use hub::{Download, watch_downloads};
pub(crate) use inputs::TransformerInputs;
pub(crate) use spec::TransformerSpec;
pub use weights::read_torch_weights;
