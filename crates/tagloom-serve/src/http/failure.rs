//! Why a request was not answered.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub(super) status: StatusCode,
    message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub(crate) fn new(status: StatusCode, cause: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self { status, message: format!("{}\nhelp: {}", cause.as_ref(), fix.as_ref()) }
    }

    pub(crate) fn bad(cause: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause, fix)
    }

    /// After a panic.
    pub(crate) fn fault() -> Self {
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "tagloom has a fault",
            "please report it, with the server's log",
        )
    }

    pub(crate) fn of_store(error: tagloom_corpus::Error) -> Self {
        let is_full = error.fix == tagloom_corpus::store::NO_ROOM;
        let status =
            if is_full { StatusCode::INSUFFICIENT_STORAGE } else { StatusCode::INTERNAL_SERVER_ERROR };
        Self { status, message: error.to_string() }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl From<tagloom::Error> for Failure {
    fn from(error: tagloom::Error) -> Self {
        Self { status: StatusCode::BAD_REQUEST, message: error.to_string() }
    }
}

impl From<tagloom_corpus::Error> for Failure {
    fn from(error: tagloom_corpus::Error) -> Self {
        tagloom::Error::from(error).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = super::reply(self.status, &json!({"error": {"message": self.message}}));
        let headers = response.headers_mut();
        match self.status {
            StatusCode::UNAUTHORIZED => {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"tagloom\""))
            }
            StatusCode::TOO_MANY_REQUESTS => {
                headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"))
            }
            _ => None,
        };
        response.extensions_mut().insert(self);
        response
    }
}
