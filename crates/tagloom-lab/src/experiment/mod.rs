//! From a plan to runs, and from their results to tables and curves.
//!
//! A [`Plan`] gives [`Run`]s. A run describes all that it needs, so it can be executed anywhere, and is
//! known by a hash of that. A [`Folder`] keeps each finished run under that hash, which is all that
//! resuming, or changing a plan, takes.
//!
//! The modules are declared in the order to read them. Each imports only from those before it.

// What a run is.
mod settings;

mod data;

mod checksums;

mod run;

// From a plan's file to runs.
mod plan;

// From a run to its outcome.
mod outcome;

mod execute;

// From outcomes to tables and curves.
mod results;

// Where all that is stored, and which thread does what.
mod folder;

mod schedule;

pub use data::Data;
pub use folder::Folder;
pub use outcome::{Outcome, warning_kind};
pub use plan::Plan;
pub use run::Run;
pub use schedule::execute_all;
