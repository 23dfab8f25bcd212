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
use super::{Call, Failure, Result, page};
use crate::{Service, api, inception, label_studio, metrics};

type Handler = fn(&Arc<Service>, &Call) -> Result<Response>;

const ROUTES: [(MethodFilter, &str, Handler); 36] = [
    (MethodFilter::POST, "/v1/tag", api::tag::tag),
    (MethodFilter::GET, "/v1/status", api::status::status),
    (MethodFilter::POST, "/v1/annotations", api::annotations::annotate),
    (MethodFilter::GET, "/v1/annotations", api::annotations::annotations),
    (MethodFilter::DELETE, "/v1/annotations/{id}", api::annotations::delete),
    (MethodFilter::GET, "/v1/history", api::annotations::history),
    (MethodFilter::POST, "/v1/history/{number}", api::annotations::restore),
    (MethodFilter::DELETE, "/v1/history/{number}", api::annotations::forget),
    (MethodFilter::POST, "/v1/pool", api::pool::add),
    (MethodFilter::DELETE, "/v1/pool/{id}", api::pool::skip),
    (MethodFilter::POST, "/v1/pool/{id}", api::pool::unskip),
    (MethodFilter::GET, "/v1/next", api::pool::next),
    (MethodFilter::GET, "/v1/texts", api::texts::search),
    (MethodFilter::GET, "/v1/texts/{id}", api::texts::read),
    (MethodFilter::PUT, "/v1/texts/{id}", api::texts::label),
    (MethodFilter::GET, "/v1/layers", api::layers::list),
    (MethodFilter::POST, "/v1/layers", api::layers::set_layer),
    (MethodFilter::POST, "/v1/labels", api::layers::set_label),
    (MethodFilter::POST, "/v1/renames", api::changes::rename),
    (MethodFilter::POST, "/v1/phrases", api::changes::label_phrase),
    (MethodFilter::GET, "/v1/changes", api::changes::list),
    (MethodFilter::DELETE, "/v1/changes/{number}", api::changes::undo),
    (MethodFilter::POST, "/v1/uploads", api::uploads::upload),
    (MethodFilter::GET, "/v1/downloads/annotations", api::downloads::annotations),
    (MethodFilter::GET, "/v1/downloads/model", api::downloads::model),
    (MethodFilter::GET, "/v1/downloads/spans", api::downloads::spans),
    (MethodFilter::GET, "/v1/review", api::review::queue),
    (MethodFilter::POST, "/v1/settings", api::review::set),
    (MethodFilter::GET, "/v1/annotators", api::overview::annotators),
    (MethodFilter::GET, "/v1/overview", api::overview::overview),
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

/// The path, content type and content of each answer that never changes. No limit holds these up.
const FILES: [(&str, &str, &str); 4] = [
    ("/health", JSON, r#"{"status":"ok"}"#),
    ("/label-studio/health", JSON, r#"{"status":"UP"}"#),
    ("/openapi.json", JSON, include_str!("../../openapi.json")),
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
];

/// `path`, if it is that of a route.
pub(super) fn known(path: &str) -> Option<&'static str> {
    ROUTES
        .iter()
        .map(|route| route.1)
        .chain(FILES.iter().chain(page::FILES).map(|file| file.0))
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
    for (path, content_type, content) in FILES.into_iter().chain(page::FILES.iter().copied()) {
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
    let max_bytes = match path {
        "/v1/uploads" => limits::MAX_UPLOAD,
        _ if path.starts_with("/v1/") => limits::MAX_BODY,
        _ => limits::MAX_TOOL_BODY,
    };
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
        let files = FILES.iter().map(|file| file.0).chain([METRICS]).map(|path| (MethodFilter::GET, path));
        let routes = Vec::from_iter(ROUTES.map(|route| (route.0, route.1)).into_iter().chain(files));
        assert_eq!(described.len(), routes.len());
        for route in &routes {
            assert!(described.contains(route), "{}", route.1);
        }
    }
}
