//! Decides which layers are learnt, by which heads, and how classes are tied to their evidence.
//!
//! The sentence layers are chosen first, since they decide which records stay whole as sequences. The heads are then
//! planned from those sequences.

mod class_layers;
mod class_sets;
mod evidence;
mod heads;
mod layer_heads;
mod layer_names;
mod neutral;
mod with_sources;

pub(super) use class_layers::class_layer_names;
pub(super) use class_sets::fit_classes;
pub(super) use layer_heads::label_limit;
pub(super) use layer_names::resolve_token_layers;
pub(super) use with_sources::Inventory;
