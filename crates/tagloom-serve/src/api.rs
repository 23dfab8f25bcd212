//! The routes under `/v1`.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};
use tagloom_corpus::store::{Entry, Origin, SHARED, Store};
use tagloom_corpus::{Notes, ReadOptions, Record, Schema, Word, list, quote, read_values, to_json};

use crate::http::{Call, Failure, Result, reply};
use crate::projects::{Project, TrainingKind};
use crate::reload::ModelFile;
use crate::served::ServedModel;
use crate::update::{keep_other_layers, labelled_layers};
use crate::{Service, queue};

/// What an error shows as an example of a body.
const EXAMPLE: &str = r#"{"sentences": ["Oda sailed to Velm."]}"#;
/// The most tokens that one request may have tagged. Each sequence of `n_best` counts them again.
const MAX_TOKENS: usize = 500_000;
const MAX_SENTENCES: usize = 50_000;

fn reply_with_warnings(mut json: Value, notes: &Notes) -> Result<Response> {
    let warnings = notes.take();
    if !warnings.is_empty() {
        json["warnings"] = warnings.into();
    }
    Ok(reply(StatusCode::OK, &json))
}

fn over_limit(what: &str, limit: usize) -> Failure {
    Failure::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the request has more {what} than the limit of {limit}"),
        "send it in several parts",
    )
}

fn read_sentences(sentences: Vec<Value>, options: &ReadOptions, notes: &Notes) -> Result<Vec<Record>> {
    if sentences.len() > MAX_SENTENCES {
        return Err(over_limit("sentences", MAX_SENTENCES));
    }
    let records = read_values(sentences, "sentences", options, notes)?.into_iter();
    Ok(records
        .map(|record| record.into_gold(options))
        .inspect(|record| record.note_widened_spans(notes))
        .collect())
}

fn as_json(records: &[Record], served: Option<&ServedModel>) -> Result<Vec<Value>> {
    let mut schema = Schema::of(records)?;
    if let Some(served) = served {
        served.declare(&mut schema);
    }
    Ok(records.iter().map(|record| to_json(record, &schema)).collect())
}

/// Parses the parameter `name`, which is `default` if it is absent.
fn parse_number(name: &str, text: Option<String>, default: u32, range: RangeInclusive<u32>) -> Result<u32> {
    let Some(text) = text else { return Ok(default) };
    text.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
        Failure::bad_request(
            format!("`{name}` is {}", quote(&text)),
            format!("give a whole number from {} to {}", range.start(), range.end()),
        )
    })
}

/// The model to tag with. If the request names no project and `default` has no model, but exactly one other project
/// has, that one is used.
fn model_for(service: &Service, call: &Call) -> Result<Arc<ServedModel>> {
    if let Some(served) = service.model(call.project()) {
        return Ok(served);
    }
    let names = service.projects.names().into_iter();
    let trained = Vec::from_iter(names.filter_map(|name| Some((service.model(&name)?, name))));
    match &trained[..] {
        [(only, _)] if call.project.is_none() => Ok(only.clone()),
        _ => {
            let others = list(trained.iter().map(|(_, name)| name));
            let cause = format!("the project {} has no model yet", quote(call.project()));
            let fix = format!(
                "add annotations, or start the path with /projects/NAME; the projects with a model are {others}"
            );
            Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, cause, fix))
        }
    }
}

/// `POST /v1/tag`
pub(crate) fn tag(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct TagBody {
        sentences: Vec<Value>,
        #[serde(default)]
        keep_known: bool,
        n_best: Option<usize>,
    }
    let TagBody { sentences, keep_known, n_best } = call.json(EXAMPLE)?;
    call.no_query()?;
    let n_best = parse_number("n_best", n_best.map(|count| count.to_string()), 0, 0..=1000)? as usize;
    let served = model_for(service, call)?;
    let notes = Notes::default();
    let mut records = read_sentences(sentences, &served.options, &notes)?;
    if records.iter().map(|record| record.tokens.len() * (1 + n_best)).sum::<usize>() > MAX_TOKENS {
        return Err(over_limit("tokens", MAX_TOKENS / (1 + n_best)));
    }
    served.tag_with(&mut records, keep_known, n_best, &notes)?;
    service.count_answers(call.project(), &served, &records);
    // `json!` would copy the sentences, so they are moved in afterwards.
    let mut answer = json!({"sentences": [], "model_version": served.version});
    answer["sentences"] = as_json(&records, Some(&served))?.into();
    reply_with_warnings(answer, &notes)
}

/// The layers that a posted sentence names, even if it gives them no labels.
fn named_layers(sentence: &Value) -> Vec<Word> {
    let members = ["tags", "spans", "labels"].into_iter().filter_map(|member| sentence[member].as_object());
    members.flat_map(|layers| layers.keys().map(Word::from)).collect()
}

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
    Ok(reply(StatusCode::OK, &json!({"annotations": page})))
}

/// `DELETE /v1/annotations/{id}`
pub(crate) fn delete(service: &Arc<Service>, call: &Call) -> Result<Response> {
    call.no_query()?;
    let exists = service.store()?.has(call.project(), &call.id)?;
    if exists {
        service.delete(call.project(), std::slice::from_ref(&call.id))?;
    }
    Ok(reply(StatusCode::OK, &json!({"deleted": exists})))
}

/// `GET /v1/history`
pub(crate) fn history(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let [id, after, count] = call.query(["id", "after", "n"])?;
    let after = parse_number("after", after, 0, 0..=u32::MAX)?;
    let count = parse_number("n", count, 100, 1..=1000)?;
    let versions = service.store()?.history(call.project(), id.as_deref(), after.into(), count)?;
    Ok(reply(StatusCode::OK, &json!({"versions": versions})))
}

fn version_number(call: &Call) -> Result<i64> {
    call.no_query()?;
    parse_number("number", Some(call.id.clone()), 0, 1..=u32::MAX).map(i64::from)
}

/// `POST /v1/history/{number}`
pub(crate) fn restore(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let number = version_number(call)?;
    let missing = || {
        Failure::new(
            StatusCode::NOT_FOUND,
            format!("the project has no earlier version {number}"),
            "GET /v1/history lists them",
        )
    };
    let mut id = String::new();
    service.annotate_with(call.project(), |store| {
        let entry = store.earlier(call.project(), number, &service.read_options())?.ok_or_else(missing)?;
        id.clone_from(&entry.id);
        Ok(vec![entry])
    })?;
    Ok(reply(StatusCode::OK, &json!({"restored": id})))
}

/// `DELETE /v1/history/{number}`
pub(crate) fn forget(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let erased = service.store()?.forget(call.project(), version_number(call)?)?;
    Ok(reply(StatusCode::OK, &json!({"deleted": erased})))
}

/// `POST /v1/pool`
pub(crate) fn add_to_pool(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct AddToPoolBody {
        sentences: Vec<Value>,
    }
    let AddToPoolBody { sentences } = call.json(EXAMPLE)?;
    call.no_query()?;
    let notes = Notes::default();
    let records = read_sentences(sentences, &service.read_options(), &notes)?;
    let added = service.add_to_pool(call.project(), records.into_iter().map(Ok), |_, _| ())?;
    reply_with_warnings(json!({"added": added}), &notes)
}

/// `DELETE /v1/pool/{id}`
pub(crate) fn skip(service: &Arc<Service>, call: &Call) -> Result<Response> {
    call.no_query()?;
    let is_waiting = service.store()?.is_waiting(call.project(), &call.id)?;
    if is_waiting {
        service.store_of(call.project())?.skip(call.project(), std::slice::from_ref(&call.id))?;
    }
    Ok(reply(StatusCode::OK, &json!({"skipped": is_waiting})))
}

/// `GET /v1/next`
pub(crate) fn next(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let [count, annotator] = call.query(["n", "annotator"])?;
    let count = parse_number("n", count, 1, 1..=queue::MAX_TEXTS as u32)? as usize;
    let annotator = annotator.unwrap_or_default();
    let mut records = service.next_texts(call.project(), &annotator, count).map_err(Failure::blame_server)?;
    let ids = Vec::from_iter(records.iter().map(Record::identity));
    let served = service.model(call.project());
    if let Some(served) = &served {
        served.tag(&mut records).map_err(|error| Failure::from(error).blame_server())?;
    }
    let sentences = as_json(&records, served.as_deref())?;
    let version = served.as_ref().map(|served| &served.version);
    Ok(reply(StatusCode::OK, &json!({"sentences": sentences, "ids": ids, "model_version": version})))
}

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

/// `GET /v1/status`
pub(crate) fn status(service: &Arc<Service>, call: &Call) -> Result<Response> {
    call.no_query()?;
    let name = call.project();
    // This is read first, so that a new MODEL is never shown before the training that it has started.
    let reload = service.model_file.as_ref().map(ModelFile::state);
    // A project without annotations uses the shared project's model, and so shows that one's training.
    let has_annotations = service.projects.read(name, |project| project.has_annotations) == Some(true);
    let trained = if has_annotations { name } else { SHARED };
    // This is read before the model, so that a finished training is never shown beside the model that it replaced.
    let (training, quality) = service
        .projects
        .read(trained, training_and_quality)
        .unwrap_or_else(|| training_and_quality(&Project::default()));
    let quality = quality.or_else(|| service.first_models().answering().map(|base| json!(base.quality())));
    let (served, layers) = service.model_and_inventory(name);
    let mut status = json!({
        "project": name,
        "projects": service.projects.names(),
        "learns": service.learns(),
        "model_version": served.map(|served| served.version.clone()),
        "reload": reload,
        "layers": layers,
        "quality": quality,
        "training": training,
        "unserved": service.projects.read(name, |project| project.unserved.clone()).unwrap_or_default(),
    });
    if let Ok(mut store) = service.store() {
        let [size, waiting] = store.pool_counts(name)?;
        let shared = if name == SHARED { 0 } else { store.count(SHARED)? };
        status["counts"] =
            json!({"annotations": store.count(name)?, "shared": shared, "pool": size, "waiting": waiting});
    }
    Ok(reply(StatusCode::OK, &status))
}
