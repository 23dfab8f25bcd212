//! The `bilstm` encoder: how words become a network's input, and its output each head's scores.

mod alphabet;
mod batches;
mod char_lm;
mod file;
mod lexicon;
mod networks;

pub(crate) use alphabet::Alphabet;
pub(crate) use batches::{BatchSize, by_length};
pub use char_lm::CharLm;
pub(crate) use file::{NetworksHeader, is_weight};
pub(crate) use lexicon::{Lexicon, Reading};
pub(crate) use networks::{Network, Networks, output_mix};
