//! How far a project has come, who did it, and how well.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::response::Response;
use serde::Serialize;
use serde_json::json;
use tagloom_corpus::store::Origin;

use super::ok;
use super::status::training_and_quality_of;
use crate::Service;
use crate::catalog::{State, Text, Texts};
use crate::http::{Call, Result};
use crate::texts::parse_text_id;

#[derive(Default, Serialize)]
struct Work<'a> {
    name: &'a str,
    texts: usize,
    tokens: usize,
    decisions: usize,
    /// When they last stored anything, in milliseconds since 1970.
    last: Option<i64>,
}

/// Each annotator's work, the largest first.
fn work<'a>(texts: &'a Texts) -> Vec<Work<'a>> {
    let mut by_name: BTreeMap<&str, Work> = BTreeMap::new();
    for version in texts.iter().flat_map(|text| text.versions()) {
        let stored = &version.row.stored;
        if stored.origin == Origin::Import {
            continue;
        }
        let work = by_name.entry(&stored.annotator).or_default();
        work.name = &stored.annotator;
        work.last = work.last.max(stored.unix_time());
        if stored.origin == Origin::Review {
            work.decisions += 1;
        } else {
            work.texts += 1;
            work.tokens += version.part.tokens;
        }
    }
    let mut all = Vec::from_iter(by_name.into_values());
    all.sort_by_key(|work| std::cmp::Reverse(work.texts));
    all
}

/// `GET /v1/annotators`
pub(crate) fn annotators(service: &Arc<Service>, call: &Call) -> Result<Response> {
    call.no_query()?;
    let store = service.store()?;
    ok(json!({"annotators": work(&service.catalog(&store)?.texts(call.project()))}))
}

/// `GET /v1/overview`
pub(crate) fn overview(service: &Arc<Service>, call: &Call) -> Result<Response> {
    call.no_query()?;
    let project = call.project();
    let mut store = service.store_of(project)?;
    let estimate = service.curve(project);
    let mut curve = json!(estimate);
    curve["result"] = json!(estimate.result.as_deref());
    let (training, quality) = training_and_quality_of(service, project);
    let agreement =
        service.projects.read(service.trained_as(project), |project| project.assessment.agreement.clone());

    let [_, waiting] = store.pool_counts(project)?;
    let skipped = store.skipped(project)?;
    let catalog = service.catalog(&store)?;
    let texts = catalog.texts(project);
    let in_state = |state| texts.iter().filter(|text| text.state() == state).count();
    let is_unannotated = |id: &&String| parse_text_id(id).is_ok_and(|hash| texts.get(hash).is_none());
    let is_imported =
        |text: &Text| text.versions().all(|version| version.row.stored.origin == Origin::Import);
    ok(json!({
        "texts": {
            "annotated": texts.iter().count(),
            "imported": texts.iter().filter(is_imported).count(),
            "disputed": in_state(State::Disputed),
            "decided": in_state(State::Decided),
            "skipped": skipped.iter().filter(is_unannotated).count(),
            "waiting": waiting,
        },
        "annotators": work(&texts),
        "agreement": *agreement.unwrap_or_default(),
        "training": training,
        "quality": quality,
        "curve": curve,
    }))
}
