//! Silver labels from rules.
//!
//! **Internal to tagloom**: this crate's interface may change in any release.
//!
//! 1. [`Rules::read`] makes a source. It says which [`Layer`]s it gives.
//! 2. [`Layer::clear`] takes the input's own labels out of a record, with a warning.
//! 3. [`Rules::label`] labels one record.
//! 4. A [`Tally`] counts what was found.

mod layer;
mod lexicon;
mod rules;
mod spelling;
mod tally;

pub use layer::{Kind, Layer};
pub use rules::Rules;
pub use tally::Tally;
