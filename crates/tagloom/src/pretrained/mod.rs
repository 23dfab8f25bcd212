//! Pretrained transformers: where their files come from, and how words become their input.

mod archive;
mod config;
mod encoder;
mod hub;
mod name;
mod pieces;
mod sources;

pub(crate) use encoder::{Encoder, EncoderHeader};
pub use hub::{Download, watch_downloads};
pub(crate) use name::EncoderName;
