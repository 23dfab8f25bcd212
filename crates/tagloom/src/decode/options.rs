//! What a caller may ask of tagging.

use super::Demand;

/// How to tag. The default predicts every label afresh, and lists no alternatives.
#[derive(Debug, Clone, Copy, Default)]
pub struct TagOptions {
    pub(crate) keep_known: bool,
    pub(crate) n_best: usize,
    pub(crate) demand: Option<Demand>,
}

impl TagOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to keep the labels that the input has, and tag around them.
    pub fn keep_known(self, keep_known: bool) -> Self {
        Self { keep_known, ..self }
    }

    /// Also lists this many of each layer's likeliest sequences of tags, or of its classes.
    pub fn n_best(self, n_best: usize) -> Self {
        Self { n_best, ..self }
    }
}
