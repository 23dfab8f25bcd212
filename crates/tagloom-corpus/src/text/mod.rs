//! Raw text: tokens, sentences and character offsets.

mod align;
mod learn;
mod offsets;
mod sentences;
mod tokeniser;

pub use offsets::Offsets;
pub use tokeniser::Tokeniser;
