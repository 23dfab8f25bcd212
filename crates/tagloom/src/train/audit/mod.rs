//! Finds the likeliest mistakes in a corpus's labels, and applies their corrections.

mod corrections;
mod cross_validation;
mod doubt;
mod finding;
mod lemmas;
mod of_model;

pub use corrections::{apply_corrections, correction_options};
pub use cross_validation::audit;
pub use finding::Finding;
