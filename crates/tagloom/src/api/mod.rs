//! The public types. They wrap the internal ones, so that those can change.

mod comparison;
mod corpus;
mod device;
mod scores;
mod sentence;
mod tagger;

pub use comparison::{Comparison, compare};
pub use corpus::{Corpus, ReadOptions};
pub use device::use_device;
pub use scores::Scores;
pub use sentence::{Sentence, Span};
pub use tagger::{TaggedBatch, Tagger};
