//! From a plan to runs, and from their results to tables and curves.
//!
//! A [`Plan`] gives [`Run`]s. A run describes all that it needs, so it can be executed anywhere, and is
//! known by a hash of that. A [`Folder`] keeps each finished run under that hash, which is all that
//! resuming, or changing a plan, takes.

mod curves;
mod data;
mod execute;
mod folder;
mod plan;
mod run;
mod schedule;
mod search;
mod significance;
mod summary;
mod systems;
mod tables;

pub use data::Data;
pub use folder::Folder;
pub use plan::Plan;
pub use run::{Outcome, Run};
pub use schedule::execute_all;
