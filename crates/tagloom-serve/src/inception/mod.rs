//! The routes of INCEpTION's external recommender. INCEpTION has a separate recommender for each layer and feature,
//! and here all those of a project share one model.

mod document;
mod recommender;
mod request;
mod xml;

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use document::Document;
use recommender::Recommender;
use request::{RecommenderRequest, as_id, required_text};
use serde_json::{Value, json};
use tagloom_corpus::store::{Entry, Origin};
use tagloom_corpus::{Notes, Offsets};
use xml::Suggestion;

use crate::http::{Call, Failure, Result, reply};
use crate::served::ServedModel;
use crate::{Service, log};

/// What messages call a document.
fn name_of(document: &Value) -> String {
    format!("document {}", as_id(&document["documentId"]).unwrap_or_default())
}

/// Tags the sentences of the request's document that overlap the range which the annotator is looking at.
fn suggestions(
    service: &Service,
    request: &RecommenderRequest,
    xmi: &str,
    served: &ServedModel,
) -> Result<Vec<Suggestion>> {
    let name = name_of(&request.body["document"]);
    let Document { text, sentences } = Document::read(xmi, name, &served.options, &Notes::default())?;
    let positions = Offsets::new(&text);
    let range = &request.body["metadata"]["range"];
    let [begin, end] = ["begin", "end"].map(|edge| range[edge].as_u64().map(|offset| offset as usize));
    let shown = positions.chars_of_utf16(&(begin.unwrap_or(0)..end.unwrap_or(usize::MAX)));
    let sentences =
        sentences.into_iter().filter(|(chars, _)| chars.start < shown.end && shown.start < chars.end);
    let (ranges, mut records): (Vec<_>, Vec<_>) = sentences.unzip();
    // INCEpTION accepts suggestions only on the document's tokens, so the model must not split the text again.
    for text in records.iter_mut().flat_map(|record| &mut record.text) {
        text.split_by = None;
    }
    served.tag(&mut records)?;
    service.count_answers(&request.project, served, &records);
    let mut suggestions = Vec::new();
    for (sentence, record) in ranges.into_iter().zip(&records) {
        let offsets = &record.text_or_joined().offsets;
        for span in request.spans(record) {
            let start = sentence.start + offsets[span.tokens.start].start;
            let end = sentence.start + offsets[span.tokens.end - 1].end;
            suggestions.push(request.suggestion(positions.utf16_of_chars(&(start..end)), &span));
        }
    }
    Ok(suggestions)
}

/// `POST /inception/predict`
pub(crate) fn predict(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let mut request = RecommenderRequest::read(call)?;
    let (served, inventory) = service.model_and_inventory(&request.project);
    request.bind(service, &inventory)?;
    let xmi = required_text(&request.body["document"]["xmi"], "document.xmi")?;
    let suggestions = match served {
        Some(served) if served.layers.get(&request.recommender.layer).is_some() => {
            suggestions(service, &request, xmi, &served)?
        }
        // INCEpTION may ask before the first training ends, and any error would be shown to the annotator.
        _ => Vec::new(),
    };
    let document = xml::with_suggestions(xmi, &request.recommender.type_name, &suggestions)?;
    Ok(reply(StatusCode::OK, &json!({"document": document})))
}

/// `POST /inception/train`, which stores the documents. The training follows in the background.
pub(crate) fn train(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let RecommenderRequest { body, project, mut recommender, mut tags, .. } = RecommenderRequest::read(call)?;
    let given = body["documents"]
        .as_array()
        .ok_or_else(|| Failure::bad_request("the request has no list of `documents`", "send one"))?;
    if !service.learns() {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let mut options = service.read_options();
    let notes = Notes::default();
    let known = Recommender::load_all(&*service.store_of(&project)?, &project)?;
    options.wanted.extend(known.iter().chain([&recommender]).map(|recommender| recommender.read_as.clone()));
    let read = |document: &Value| {
        Document::read(required_text(&document["xmi"], "documents.xmi")?, name_of(document), &options, &notes)
    };
    let documents = given.iter().map(read).collect::<Result<Vec<_>>>()?;
    // This request has no tagset, so the labels that annotators have used show which layer is meant.
    tags.extend(documents.iter().flat_map(|document| document.labels(&recommender)).collect::<BTreeSet<_>>());
    let mut store = service.store()?;
    let mut recommenders = Recommender::load_all(&store, &project)?;
    recommender.bind(&tags, &service.inventory(&project), &mut recommenders);
    Recommender::save_all(&mut store, &project, &recommenders)?;
    drop(store);

    let entry = |(given, document): (&Value, Document)| {
        let missing = || Failure::bad_request("a document has no `documentId`", "send it as INCEpTION does");
        let number = as_id(&given["documentId"]).ok_or_else(missing)?;
        let annotator = as_id(&given["userId"]).unwrap_or_default();
        let id = format!("inception:{number}:{annotator}");
        Ok(Entry { annotator, ..Entry::new(id, Origin::Inception, document.annotated(&recommenders)) })
    };
    let changes =
        service.annotate(&project, given.iter().zip(documents).map(entry).collect::<Result<_>>()?)?;
    // INCEpTION sends the same documents again and again, so warnings are logged only when something has changed.
    if changes.added + changes.replaced > 0 {
        for warning in notes.take() {
            log(&format!("warning: project {project}: {warning}"));
        }
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}
