//! Raw text: tokens, sentences and character offsets.

mod align;
mod junk;
mod learn;
mod offsets;
mod sentences;
mod tokeniser;
mod word_hash;

pub use offsets::Offsets;
pub use tokeniser::Tokeniser;
