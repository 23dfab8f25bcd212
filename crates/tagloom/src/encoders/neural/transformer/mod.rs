//! Pretrained transformers: where their files come from, and how words become their input.

mod archive;
mod config;
mod encoder;
mod hub;
mod pieces;
mod sources;

pub(crate) use encoder::{EncoderHeader, PretrainedEncoder};
pub use hub::{Download, watch_downloads};
