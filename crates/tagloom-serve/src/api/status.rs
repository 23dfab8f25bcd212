//! A project's state in brief, which the page keeps asking for.

use std::sync::Arc;

use axum::response::Response;
use serde_json::{Value, json};
use tagloom_corpus::store::SHARED;

use super::ok;
use crate::Service;
use crate::http::{Call, Result};
use crate::projects::{Project, TrainingKind};
use crate::reload::ModelFile;
use crate::served::version_of;

/// The members `training` and `quality` of a status, from the project that trains the model.
///
/// The quality is `None` if the project has no model, and null if it has only a quick one.
fn training_and_quality(project: &Project) -> (Value, Option<Value>) {
    let state = if project.is_behind(TrainingKind::Quick) {
        "learning"
    } else if project.is_behind(TrainingKind::Thorough) {
        "assessing"
    } else {
        "idle"
    };
    let quality =
        project.served.as_ref().map(|_| json!(project.thorough.as_ref().map(|thorough| &thorough.quality)));
    (json!({"state": state, "error": project.error, "warnings": project.warnings}), quality)
}

/// The same for the project `name`, whichever model answers there.
pub(super) fn training_and_quality_of(service: &Service, name: &str) -> (Value, Option<Value>) {
    let of_project = service.projects.read(service.trained_as(name), training_and_quality);
    let (training, quality) = of_project.unwrap_or_else(|| training_and_quality(&Project::default()));
    (training, quality.or_else(|| service.first_model(name).map(|first| json!(first.quality()))))
}

/// `GET /v1/status`
pub(crate) fn status(service: &Arc<Service>, call: &Call) -> Result<Response> {
    call.no_query()?;
    let name = call.project();
    // This is read first, so that a new MODEL is never shown before the training that it has started.
    let reload = service.model_file.as_ref().map(ModelFile::state);
    // This is read before the model, so that a finished training is never shown beside the model that it replaced.
    let (training, quality) = training_and_quality_of(service, name);
    let (served, layers) = service.model_and_inventory(name);
    let mut status = json!({
        "project": name,
        "projects": service.projects.names(),
        "learns": service.learns(),
        "model_version": served.map(|served| served.version.clone()),
        "reload": reload,
        "layers": layers,
        "guidelines_version": version_of(json!(*service.saved_guidelines(name)).to_string()),
        "quality": quality,
        "training": training,
        "unserved": service.projects.read(name, |project| project.unserved.clone()).unwrap_or_default(),
    });
    if let Ok(mut store) = service.store() {
        let [size, waiting] = store.pool_counts(name)?;
        let catalog = service.catalog(&store)?;
        let shared = if name == SHARED { 0 } else { catalog.count(SHARED) };
        status["counts"] =
            json!({"annotations": catalog.count(name), "shared": shared, "pool": size, "waiting": waiting});
    }
    ok(status)
}
