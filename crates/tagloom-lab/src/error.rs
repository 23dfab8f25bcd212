//! Errors that are made before their file is known.

use tagloom_corpus::Place;

/// An error without a place. A caller that knows the file adds it.
pub(crate) fn error(cause: impl Into<String>, fix: impl Into<String>) -> tagloom::Error {
    Place::default().error(cause, fix).into()
}
