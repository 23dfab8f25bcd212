//! The sources of silver labels, as corpora: reading them, and finding what each says of a text.

mod inventory;
mod read;
mod text;

pub(super) use inventory::{has_layer, has_layer_in, is_labelled, labels_in, new_labels};
pub(super) use read::{add_rules, read_sources};
pub(super) use text::SourceText;
