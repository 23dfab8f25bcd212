//! The public types. They wrap the internal ones, so that those can change.

mod corpus;
mod sentence;
mod tagger;

pub use corpus::{Corpus, ReadOptions};
pub use sentence::{Sentence, Span};
pub use tagger::{Scores, Tagger};
