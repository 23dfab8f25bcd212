//! `GET /metrics`, in Prometheus's text format. No request can choose the value of a label, so the series stay few.

mod answers;
mod models;
mod requests;

use answers::Answers;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use prometheus::core::Collector;
use prometheus::{Registry, TextEncoder};
pub(crate) use requests::Requests;
use tagloom_corpus::Record;

use crate::Service;
use crate::http::{DEFAULT_PROJECT, Failure, Result};
use crate::served::ServedModel;

const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// Stands for the methods, routes and labels that get no series of their own.
const OTHER: &str = "(other)";

/// What a server has counted since it started.
pub(crate) struct Metrics {
    registry: Registry,
    pub(crate) requests: Requests,
    answers: Answers,
}

impl Default for Metrics {
    fn default() -> Self {
        let registry = Registry::new();
        Self { requests: Requests::new(&registry), answers: Answers::new(&registry), registry }
    }
}

/// Adds a new `metric` to `registry`. Only a name that is malformed or taken could fail, and all names are constants.
fn register<M: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("the metric's names are well formed");
    registry.register(Box::new(metric.clone())).expect("the metric is new");
    metric
}

impl Service {
    /// Counts the `records` that `served` has tagged for a client of `project`.
    pub(crate) fn count_answers(&self, project: &str, served: &ServedModel, records: &[Record]) {
        // A path may name any project at all, and only those of a store are limited in number.
        let is_stored = self.learns() && self.projects.read(project, |_| ()).is_some();
        self.metrics.answers.count(if is_stored { project } else { DEFAULT_PROJECT }, served, records);
    }
}

/// `GET /metrics`
pub(crate) fn scrape(service: &Service) -> Result<Response> {
    if let Some(served) = service.model(DEFAULT_PROJECT) {
        // Prometheus sees no increase in a counter's first sample, so they are shown while they are still zero.
        service.count_answers(DEFAULT_PROJECT, &served, &[]);
    }
    let families = [service.metrics.registry.gather(), models::describe(service).gather()].concat();
    let text = TextEncoder::new().encode_to_string(&families).map_err(|error| {
        let cause = format!("the metrics cannot be written: {error}");
        Failure::new(StatusCode::INTERNAL_SERVER_ERROR, cause, "please report it")
    })?;
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], text).into_response())
}
