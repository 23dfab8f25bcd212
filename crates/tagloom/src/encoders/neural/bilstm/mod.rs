//! What only a BiLSTM reads.

mod alphabet;
pub(super) mod char_lm;

pub(crate) use alphabet::Alphabet;
pub use char_lm::CharLm;
