//! From outcomes to what a paper shows.
//!
//! [`summary`] chooses settings on dev and averages over seeds, with p-values from [`significance`]. [`tables`] and
//! [`curves`] show that summary, and [`remarks`] what it leaves out.

pub(super) mod curves;
mod escape;
mod remarks;
mod significance;
pub(super) mod summary;
pub(super) mod tables;
