//! The one error type.

use tagloom_corpus::{ErrorKind, Place};

/// Why something failed. Its message gives the file and line where there are any, the cause and a fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(Box<tagloom_corpus::Error>);

/// A result with tagloom's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Place::default().error(cause, fix).into()
    }

    pub(crate) fn internal(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Place::default().error(cause, fix).of_kind(ErrorKind::Internal).into()
    }

    #[doc(hidden)]
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    #[doc(hidden)]
    pub fn io_kind(&self) -> Option<std::io::ErrorKind> {
        self.0.io_kind
    }

    /// The same error at `place`, unless it has a place already.
    #[doc(hidden)]
    pub fn at(mut self, place: &Place) -> Self {
        if self.0.place.file.is_empty() {
            self.0.place = place.clone();
        }
        self
    }
}

#[doc(hidden)]
impl From<tagloom_corpus::Error> for Error {
    fn from(error: tagloom_corpus::Error) -> Self {
        Self(Box::new(error))
    }
}

#[doc(hidden)]
impl From<tagloom_nn::Error> for Error {
    fn from(error: tagloom_nn::Error) -> Self {
        Self::internal(format!("the network failed: {error}"), "this is a fault in tagloom; please report it")
    }
}
