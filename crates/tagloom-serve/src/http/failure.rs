//! Why a request was not answered.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tagloom_corpus::ErrorKind;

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

    /// The same for work that read nothing of the request, so that the caller cannot be to blame.
    pub(crate) fn of_server(self) -> Self {
        let status = if self.status == StatusCode::BAD_REQUEST {
            StatusCode::INTERNAL_SERVER_ERROR
        } else {
            self.status
        };
        Self { status, ..self }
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
        let status = match error.kind() {
            // A request names no file, so one that the system refuses is the server's own.
            ErrorKind::Input if error.io_kind().is_none() => StatusCode::BAD_REQUEST,
            ErrorKind::NoRoom => StatusCode::INSUFFICIENT_STORAGE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, message: error.to_string() }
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
