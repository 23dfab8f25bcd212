//! Storing, listing and deleting annotations, and their earlier versions.

use std::collections::HashMap;
use std::sync::Arc;

use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};
use tagloom_corpus::store::{Entry, Origin, Store};
use tagloom_corpus::{Notes, Record};

use super::{named_layers, number_in_path, ok, parse_number, read_sentences, reply_with_warnings};
use crate::Service;
use crate::http::{Call, Failure, Result};
use crate::update::{keep_other_layers, labelled_layers};

/// A posted record as an entry of the store. Its id is the record's, or else comes from its text.
fn posted_entry(record: Record, annotator: &str) -> Result<Entry> {
    if record.tokens.is_empty() || !record.is_labelled() {
        let fix =
            "give it a text or tokens, and `tags`, `spans` or `labels`; texts to be annotated go to /v1/pool";
        return Err(record.place().error("this sentence has no labels", fix).into());
    }
    let id = record.id().filter(|id| !id.is_empty()).unwrap_or_else(|| record.identity());
    let id = if annotator.is_empty() { id } else { format!("{id}@{annotator}") };
    Ok(Entry { annotator: annotator.into(), ..Entry::new(id, Origin::Api, vec![record]) })
}

/// `POST /v1/annotations`
pub(crate) fn annotate(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct AnnotateBody {
        sentences: Vec<Value>,
        #[serde(default)]
        annotator: String,
    }
    let example = r#"{"sentences": [{"tokens": ["Oda", "sailed"], "tags": {"ner": ["B-PER", "O"]}}]}"#;
    let AnnotateBody { sentences, annotator } = call.json(example)?;
    call.no_query()?;
    // Naming a layer replaces it even if no labels are given, which is how a client clears a label.
    let named = Vec::from_iter(sentences.iter().map(named_layers));
    let options = service.read_options();
    let notes = Notes::default();
    let records = read_sentences(sentences, &options, &notes)?.into_iter();
    let entries = records.map(|record| posted_entry(record, &annotator)).collect::<Result<Vec<_>>>()?;
    let ids = Vec::from_iter(entries.iter().map(|entry| entry.id.clone()));
    let merge_with_stored = |store: &Store| {
        let mut merged: Vec<Entry> = Vec::new();
        // An id may occur twice in one request. The second then builds on the first, not on the store's version.
        let mut index_of_id: HashMap<String, usize> = HashMap::new();
        for (mut entry, named) in entries.into_iter().zip(named) {
            let earlier = match index_of_id.insert(entry.id.clone(), merged.len()) {
                Some(index) => merged[index].records.clone(),
                None => store.get(call.project(), &entry.id, &options)?,
            };
            service.modernise(call.project(), entry.records.iter_mut())?;
            let replaced = [named, labelled_layers(&entry.records[0])].concat();
            keep_other_layers(&mut entry, earlier, &replaced);
            merged.push(entry);
        }
        Ok(merged)
    };
    let mut answer = json!(service.annotate_with(call.project(), merge_with_stored)?);
    answer["ids"] = ids.into();
    reply_with_warnings(answer, &notes)
}

/// `GET /v1/annotations`
pub(crate) fn annotations(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let [after, count] = call.query(["after", "n"])?;
    let after = parse_number("after", after, 0, 0..=u32::MAX)?;
    let count = parse_number("n", count, 100, 1..=1000)?;
    let page = service.store()?.page(call.project(), after.into(), count)?;
    ok(json!({"annotations": page}))
}

/// `DELETE /v1/annotations/{id}`
pub(crate) fn delete(service: &Arc<Service>, call: &Call) -> Result<Response> {
    call.no_query()?;
    let exists = service.store()?.has(call.project(), &call.id)?;
    if exists {
        service.delete(call.project(), std::slice::from_ref(&call.id))?;
    }
    ok(json!({"deleted": exists}))
}

/// `GET /v1/history`
pub(crate) fn history(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let [id, after, count] = call.query(["id", "after", "n"])?;
    let after = parse_number("after", after, 0, 0..=u32::MAX)?;
    let count = parse_number("n", count, 100, 1..=1000)?;
    let versions = service.store()?.history(call.project(), id.as_deref(), after.into(), count)?;
    ok(json!({"versions": versions}))
}

/// `POST /v1/history/{number}`
pub(crate) fn restore(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let number = number_in_path(call)?;
    let missing = || {
        Failure::not_found(
            format!("the project has no earlier version {number}"),
            "GET /v1/history lists them",
        )
    };
    let mut id = String::new();
    service.annotate_with(call.project(), |store| {
        let mut entry =
            store.earlier(call.project(), number, &service.read_options())?.ok_or_else(missing)?;
        service.modernise(call.project(), entry.records.iter_mut())?;
        id.clone_from(&entry.id);
        Ok(vec![entry])
    })?;
    ok(json!({"restored": id}))
}

/// `DELETE /v1/history/{number}`
pub(crate) fn forget(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let erased = service.store()?.forget(call.project(), number_in_path(call)?)?;
    ok(json!({"deleted": erased}))
}
