//! Every route. `openapi.json` describes them.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use percent_encoding::percent_decode_str;

use super::guard::{Reached, Target, guard};
use super::limits::{self, Limits};
use super::{Call, Failure, Result};
use crate::{Service, api, inception, label_studio, metrics};

type Handler = fn(&Arc<Service>, &Call) -> Result<Response>;

const ROUTES: [(MethodFilter, &str, Handler); 17] = [
    (MethodFilter::POST, "/v1/tag", api::tag),
    (MethodFilter::GET, "/v1/status", api::status),
    (MethodFilter::POST, "/v1/annotations", api::annotate),
    (MethodFilter::GET, "/v1/annotations", api::annotations),
    (MethodFilter::DELETE, "/v1/annotations/{id}", api::delete),
    (MethodFilter::GET, "/v1/history", api::history),
    (MethodFilter::POST, "/v1/history/{number}", api::restore),
    (MethodFilter::DELETE, "/v1/history/{number}", api::forget),
    (MethodFilter::POST, "/v1/pool", api::add_to_pool),
    (MethodFilter::DELETE, "/v1/pool/{id}", api::skip),
    (MethodFilter::GET, "/v1/next", api::next),
    (MethodFilter::POST, "/label-studio/setup", label_studio::setup),
    (MethodFilter::POST, "/label-studio/predict", label_studio::predict),
    (MethodFilter::POST, "/label-studio/webhook", label_studio::webhook),
    (MethodFilter::POST, "/label-studio/train", label_studio::train),
    (MethodFilter::POST, "/inception/predict", inception::predict),
    (MethodFilter::POST, "/inception/train", inception::train),
];

/// No limit holds this route up, since an overloaded server is the one that must be watched.
const METRICS: &str = "/metrics";

const JSON: &str = "application/json";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The path, content type and content of each answer that never changes. No limit holds these up.
const FILES: [(&str, &str, &str); 8] = [
    ("/health", JSON, r#"{"status":"ok"}"#),
    ("/label-studio/health", JSON, r#"{"status":"UP"}"#),
    ("/openapi.json", JSON, include_str!("../../openapi.json")),
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("../../page/page.css")),
    ("/page.js", SCRIPT, include_str!("../../page/page.js")),
    ("/editor.js", SCRIPT, include_str!("../../page/editor.js")),
    ("/sentence.js", SCRIPT, include_str!("../../page/sentence.js")),
];

/// `path`, if it is that of a route.
pub(super) fn known(path: &str) -> Option<&'static str> {
    ROUTES
        .iter()
        .map(|route| route.1)
        .chain(FILES.map(|file| file.0))
        .chain([METRICS])
        .find(|known| *known == path)
}

pub(super) fn router(service: Arc<Service>, token: Option<String>) -> Router {
    let mut routes = Router::new();
    let limits = Arc::new(Limits::new());
    for (method, path, handler) in ROUTES {
        let service = service.clone();
        let limits = limits.clone();
        let endpoint = move |request: Request| async move {
            let mut response = answer(request, path, handler, service, &limits).await.into_response();
            response.extensions_mut().insert(Reached(path));
            response
        };
        routes = routes.route(path, on(method, endpoint));
    }
    for (path, content_type, content) in FILES {
        routes =
            routes.route(path, get(move || async move { ([(header::CONTENT_TYPE, content_type)], content) }));
    }
    let scraped = service.clone();
    routes = routes.route(METRICS, get(move || async move { metrics::scrape(&scraped) }));
    let refuse = |status, cause: &'static str, fix: &'static str| {
        move |request: Request| async move {
            limits::discard(request.into_body());
            Failure::new(status, cause, fix)
        }
    };
    let elsewhere = "Label Studio's backend is under /label-studio and INCEpTION's recommender under /inception; /openapi.json lists all routes";
    let routes = routes
        .fallback(refuse(StatusCode::NOT_FOUND, "there is no such route", elsewhere))
        .method_not_allowed_fallback(refuse(
            StatusCode::METHOD_NOT_ALLOWED,
            "this route takes another method",
            "see /openapi.json",
        ));
    // The guard rewrites the path, so it must come before routing.
    Router::new()
        .fallback_service(routes)
        .layer(axum::middleware::from_fn_with_state((service, Arc::new(token)), guard))
}

/// Reads the body within the limits, and runs `handler` on a thread that may block.
async fn answer(
    request: Request,
    path: &str,
    handler: Handler,
    service: Arc<Service>,
    limits: &Limits,
) -> Result<Response> {
    let (mut head, mut body) = request.into_parts();
    let max_bytes = if path.starts_with("/v1/") { limits::MAX_BODY } else { limits::MAX_TOOL_BODY };
    let read = limits.read(&mut body, max_bytes).await;
    let (body, permits) = read.inspect_err(|_| limits::discard(body))?;
    let id = percent_decode_str(head.uri.path().rsplit('/').next().unwrap_or_default())
        .decode_utf8_lossy()
        .into_owned();
    let project = head.extensions.remove::<Target>().and_then(|target| target.project);
    let call = Call { project, id, query: head.uri.query().unwrap_or_default().into(), body };
    let work = tokio::task::spawn_blocking(move || {
        let _permits = permits;
        handler(&service, &call)
    });
    work.await.unwrap_or_else(|_| Err(Failure::internal()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_description_has_just_these_routes() {
        let description: serde_json::Value = serde_json::from_str(FILES[2].2).unwrap();
        let mut described = Vec::new();
        for (path, methods) in description["paths"].as_object().unwrap() {
            let methods = methods
                .as_object()
                .unwrap()
                .keys()
                .map(|name| name.to_uppercase().parse::<axum::http::Method>().unwrap());
            described.extend(methods.map(|method| (MethodFilter::try_from(method).unwrap(), path.as_str())));
        }
        let files =
            FILES[..4].iter().map(|file| file.0).chain([METRICS]).map(|path| (MethodFilter::GET, path));
        let routes = Vec::from_iter(ROUTES.map(|route| (route.0, route.1)).into_iter().chain(files));
        assert_eq!(described.len(), routes.len());
        for route in &routes {
            assert!(described.contains(route), "{}", route.1);
        }
    }
}
