//! Why a request gave no answer, and what is to be done about it.

use std::time::Duration;

use tagloom_corpus::{Error, printable};

/// Why one text stays unlabelled.
#[derive(Debug, Clone)]
pub(super) struct Reason {
    /// The same for all texts that fail alike, so that they get one warning.
    pub(super) cause: String,
    /// What the server said, without the key.
    pub(super) detail: String,
}

impl Reason {
    pub(super) fn new(cause: impl Into<String>, detail: &str) -> Self {
        const SHOWN: usize = 300;
        let detail = detail.trim();
        let cut = detail.char_indices().nth(SHOWN).map_or(detail.len(), |(byte, _)| byte);
        Self {
            cause: cause.into(),
            detail: printable(&detail[..cut]) + if cut < detail.len() { "…" } else { "" },
        }
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}{}{}", self.cause, if self.detail.is_empty() { "" } else { ": " }, self.detail)
    }
}

pub(super) enum Failure {
    /// Every request would fail so.
    Fatal(Error),
    /// No connection could be made.
    Unreachable(Reason),
    /// The server wants fewer requests, and may have said how long to wait.
    Limited(Reason, Option<Duration>),
    /// A fault that may pass, such as a timeout.
    Passing(Reason),
    /// This text got no usable reply, and asking again at once would only cost more.
    Unusable(Reason),
}
