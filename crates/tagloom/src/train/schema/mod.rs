//! Decides which layers are learnt, by which heads, and how classes are tied to their evidence.

mod class_layers;
mod heads;
mod ties;

pub(super) use class_layers::{choose_class_layers, names};
pub(super) use heads::{check_reading_options, plan_heads, resolve};
