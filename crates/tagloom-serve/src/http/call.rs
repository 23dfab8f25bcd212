//! A request as a route sees it.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use tagloom_corpus::quote;

use super::{Failure, Result};

/// The project of a path that names none.
pub(crate) const DEFAULT_PROJECT: &str = "default";

pub(crate) struct Call {
    /// The project that the path names with `/projects/NAME`.
    pub(crate) project: Option<String>,
    /// The `{id}` or `{number}` that ends the route.
    pub(crate) id: String,
    pub(super) query: String,
    pub(super) body: Vec<u8>,
}

impl Call {
    /// The project of a request that is not from an annotation tool.
    pub(crate) fn project(&self) -> &str {
        self.project.as_deref().unwrap_or(DEFAULT_PROJECT)
    }

    pub(crate) fn body(&self) -> &[u8] {
        &self.body
    }

    /// Parses the body. An error shows the `example` of what is expected.
    pub(crate) fn json<T: DeserializeOwned>(&self, example: &str) -> Result<T> {
        let body = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body);
        serde_json::from_slice(body).map_err(|error| {
            let cause: String = error.to_string().chars().take(300).collect();
            Failure::bad_request(
                format!("the body cannot be read: {cause}"),
                format!("send JSON in UTF-8, such as {example}"),
            )
        })
    }

    /// Refuses a query, for a route that takes none.
    pub(crate) fn no_query(&self) -> Result<()> {
        self.query([]).map(drop)
    }

    /// The values of the query parameters `names`. Any other parameter is an error.
    pub(crate) fn query<const N: usize>(&self, names: [&str; N]) -> Result<[Option<String>; N]> {
        let mut values = [const { None }; N];
        for (name, value) in form_urlencoded::parse(self.query.as_bytes()) {
            let index = names.iter().position(|known| *known == name).ok_or_else(|| {
                let fix = format!(
                    "it has {}; a project is named by starting the path with /projects/NAME",
                    tagloom_corpus::list(names)
                );
                Failure::bad_request(format!("this route has no parameter {}", quote(&name)), fix)
            })?;
            values[index] = Some(value.into_owned());
        }
        Ok(values)
    }
}

pub(crate) fn reply(status: StatusCode, json: &serde_json::Value) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], json.to_string()).into_response()
}
