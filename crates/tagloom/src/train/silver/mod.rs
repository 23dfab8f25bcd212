//! Weighs what sources of silver labels say: how good each is, and what they amount to together.
//!
//! Each source is a layer that is observed, and errs in its own way. A sparse model of each source smooths its slips, and
//! stands in for it where it labelled nothing. For each head, a combiner then learns from the gold how far to trust
//! the sources, their models and a model of the gold itself.

mod claims;
mod combiner;
mod panel;
mod quality;
mod source_models;
mod witness;

pub(super) use panel::{Case, Panel, Ruling};
pub(super) use quality::report;
pub(super) use source_models::fit_source_models;
