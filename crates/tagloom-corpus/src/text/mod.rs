//! Raw text: tokens, sentences and character offsets.

mod align;
mod boundaries;
mod edges;
mod invisible;
mod junk;
mod learn;
mod offsets;
mod script;
mod seam;
mod sentences;
mod tokeniser;
mod uncuttable;
mod word_hash;
mod written;

pub use boundaries::{Passage, WordBoundaries, shows_word_boundaries};
pub(crate) use edges::cut_at_gold_seams;
pub use invisible::is_blank;
pub(crate) use invisible::is_invisible;
pub use offsets::Offsets;
pub(crate) use script::is_unspaced;
pub use tokeniser::Tokeniser;
pub use uncuttable::uncuttable_tokens;
