//! Scores the types of a span as a whole, by ridge regression on the spans of the training data.
//!
//! A CRF learns types token by token, and mostly from its mistakes, of which few sentences soon leave none. This learns from
//! every span, and from nothing else. With few labels, the two together type more spans rightly than either does.

mod classifier;
mod pooling;
mod ridge;

pub(crate) use classifier::{SpanClassifier, TypedSpan};
pub(crate) use pooling::pooled;
