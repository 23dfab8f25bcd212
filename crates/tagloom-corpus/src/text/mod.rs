//! Raw text: tokens, sentences and character offsets.

mod align;
mod junk;
mod learn;
mod offsets;
mod rule;
mod sentences;
mod tokeniser;

pub use offsets::Offsets;
pub use tokeniser::Tokeniser;
