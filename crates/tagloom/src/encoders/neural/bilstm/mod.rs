//! What only a BiLSTM reads: words, characters, word vectors and a pretrained language model of characters.

mod alphabet;
mod char_lm;
mod inputs;
mod word_vectors;

pub(crate) use alphabet::Alphabet;
pub use char_lm::CharLm;
pub(crate) use inputs::BiLstmInputs;
pub(super) use inputs::BiLstmInputsHeader;
