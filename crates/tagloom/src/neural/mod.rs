//! The encoders that are networks: how words become their input, and their output each head's scores.

mod alphabet;
mod batches;
mod char_lm;
mod encoders;
mod file;
mod lexicon;
mod networks;
mod seats;
mod shape;

pub(crate) use alphabet::Alphabet;
pub(crate) use batches::{BatchSize, by_length};
pub use char_lm::CharLm;
pub(crate) use encoders::Encoders;
pub(crate) use file::{NetworksHeader, is_weight};
pub(crate) use lexicon::{Lexicon, Reading};
pub(crate) use networks::{Network, Networks, output_count, output_mix};
pub(crate) use seats::Seat;
pub(crate) use shape::Shape;
