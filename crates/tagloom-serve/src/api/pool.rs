//! The texts that wait: adding, skipping, and choosing the next.

use std::sync::Arc;

use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};
use tagloom_corpus::{Notes, Record};

use super::{EXAMPLE, as_json, ok, parse_number, read_sentences, reply_with_warnings};
use crate::Service;
use crate::http::{Call, Failure, Result};
use crate::queue::{self, Asker};
use crate::second_opinions::awaiting_second;
use crate::texts::parse_text_id;

/// `POST /v1/pool`
pub(crate) fn add(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct AddToPoolBody {
        sentences: Vec<Value>,
    }
    let AddToPoolBody { sentences } = call.json(EXAMPLE)?;
    call.no_query()?;
    let notes = Notes::default();
    let records = read_sentences(sentences, &service.read_options(), &notes)?;
    let pooled = service.add_to_pool(call.project(), records.into_iter().map(Ok), |_, _| ())?;
    reply_with_warnings(json!(pooled), &notes)
}

/// `DELETE /v1/pool/{id}`
pub(crate) fn skip(service: &Arc<Service>, call: &Call) -> Result<Response> {
    call.no_query()?;
    let project = call.project();
    let mut store = service.store()?;
    let mut is_offered = store.is_waiting(project, &call.id)?;
    if let Some(hash) = parse_text_id(&call.id).ok().filter(|_| !is_offered) {
        is_offered =
            !awaiting_second(&store, project, &service.catalog(&store)?.text(project, hash))?.is_empty();
    }
    if is_offered {
        drop(store);
        store = service.store_of(project)?;
        store.skip(project, std::slice::from_ref(&call.id))?;
    }
    ok(json!({"skipped": is_offered}))
}

/// `POST /v1/pool/{id}`
pub(crate) fn unskip(service: &Arc<Service>, call: &Call) -> Result<Response> {
    call.no_query()?;
    let project = call.project();
    let mut store = service.store_of(project)?;
    store.unskip(project, &call.id)?;
    service.projects.update(project, |project| project.queue.forget_ranking());
    ok(json!({"waiting": store.is_waiting(project, &call.id)?}))
}

/// `GET /v1/next`
pub(crate) fn next(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let [count, annotator, client] = call.query(["n", "annotator", "client"])?;
    let count = parse_number("n", count, 1, 1..=queue::MAX_TEXTS as u32)? as usize;
    let asker = Asker {
        annotator: annotator.as_deref().unwrap_or_default(),
        client: client.as_deref().unwrap_or_default(),
    };
    let [mut records, mut waiting] =
        service.next_texts(call.project(), asker, count).map_err(Failure::blame_server)?;
    // The model has learnt the first annotator's labels, so its suggestions would be theirs.
    let second_opinions = records.len();
    let ids = Vec::from_iter(records.iter().chain(&waiting).map(Record::identity));
    let served = service.model(call.project());
    if let Some(served) = &served {
        served.suggest(&mut waiting).map_err(|error| Failure::from(error).blame_server())?;
    }
    records.extend(waiting);
    let sentences = as_json(&records, served.as_deref())?;
    let version = served.as_ref().map(|served| &served.version);
    ok(
        json!({"sentences": sentences, "ids": ids, "second_opinions": second_opinions, "model_version": version}),
    )
}
