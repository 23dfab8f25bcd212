//! Silver labels from rules and from language models.
//!
//! **Internal to tagloom**: this crate's interface may change in any release.
//!
//! 1. [`Rules::read`] or [`Llm::new`] makes a source. It says which [`Layer`]s it gives.
//! 2. [`Rules::label`] labels one record; call [`Layer::clear`] first for a warning of the labels that it replaces.
//!    [`Llm::label_all`] does both for many records at once.
//! 3. A [`Tally`] counts what was found.

mod citation;
mod layer;
mod lexicon;
mod llm;
mod rules;
mod spelling;
mod tally;

pub use layer::{Kind, Layer};
pub use llm::{Llm, LlmSettings, Progress, Shortfall};
pub use rules::{DEFAULT_LAYER, Rules};
pub use spelling::{find_spelling, folded_spelling};
pub use tally::Tally;
