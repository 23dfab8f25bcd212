//! A sentence with the labels that one run of a training learns from it.

use std::ops::Deref;

use tagloom_crf::Allowed;

use super::data::Example;

/// The labels are the example's own, or partly a teacher's.
#[derive(Clone, Copy)]
pub(super) struct Lesson<'a> {
    pub(super) example: &'a Example<'a>,
    /// For each head.
    pub(super) wanted: &'a [Allowed],
}

impl<'a> Lesson<'a> {
    /// With no teacher's labels.
    pub(super) fn known(example: &'a Example<'a>) -> Self {
        Self { example, wanted: &example.allowed }
    }

    /// With the labels that run `run` is taught. A single teacher serves all runs.
    pub(super) fn of_run(example: &'a Example<'a>, run: usize) -> Self {
        Self {
            example,
            wanted: example.taught.get(run).or(example.taught.last()).unwrap_or(&example.allowed),
        }
    }
}

impl<'a> Deref for Lesson<'a> {
    type Target = Example<'a>;

    fn deref(&self) -> &Example<'a> {
        self.example
    }
}
