//! The sources of silver labels, as corpora: reading them, and finding what each says of a text.

mod inventory;
mod read;
mod rules;
mod text;

pub(super) use inventory::{labels_in, new_labels};
pub(super) use read::read_sources;
pub(super) use rules::cited_rules;
pub(super) use text::SourceText;
