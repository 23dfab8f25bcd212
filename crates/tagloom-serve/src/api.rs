//! The routes under `/v1`.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};
use tagloom::internal::TagOptions;
use tagloom_corpus::store::{Entry, Origin, SHARED, Store};
use tagloom_corpus::{Annotation, Notes, Record, Schema, Word, list, quote, read_values, to_json};

use crate::http::{Call, Failure, Result, reply};
use crate::projects::Stage;
use crate::served::Served;
use crate::update::{keep_other_layers, labelled_layers};
use crate::{Service, queue};

const SHAPE: &str = r#"{"sentences": ["Oda sailed to Velm."]}"#;
/// The most tags that one request may ask for, with those of `n_best`.
const MOST_TOKENS: usize = 500_000;
const MOST_SENTENCES: usize = 50_000;

fn ok(mut json: Value, notes: &Notes) -> Result<Response> {
    let warnings = notes.take();
    if !warnings.is_empty() {
        json["warnings"] = warnings.into();
    }
    Ok(reply(StatusCode::OK, &json))
}

fn too_much(what: &str, most: usize) -> Failure {
    Failure::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the request has more {what} than the limit of {most}"),
        "send it in several parts",
    )
}

fn read(sentences: Vec<Value>, options: &tagloom_corpus::ReadOptions, notes: &Notes) -> Result<Vec<Record>> {
    if sentences.len() > MOST_SENTENCES {
        return Err(too_much("sentences", MOST_SENTENCES));
    }
    Ok(read_values(sentences, "sentences", options, notes)?
        .into_iter()
        .map(|record| record.into_gold(options))
        .collect())
}

fn as_json(records: &[Record], served: Option<&Served>) -> Result<Vec<Value>> {
    let mut schema = Schema::of(records)?;
    served.iter().for_each(|served| served.model.declare(&mut schema));
    Ok(records.iter().map(|record| to_json(record, &schema)).collect())
}

fn number(name: &str, text: Option<String>, usual: u32, range: std::ops::RangeInclusive<u32>) -> Result<u32> {
    let Some(text) = text else { return Ok(usual) };
    text.trim().parse().ok().filter(|own| range.contains(own)).ok_or_else(|| {
        Failure::bad(
            format!("`{name}` is {}", quote(&text)),
            format!("give a whole number from {} to {}", range.start(), range.end()),
        )
    })
}

/// The project's model. Where the request names none and `default` has none, that of the only project that has.
fn model(service: &Service, call: &Call) -> Result<Arc<Served>> {
    service.model(call.project()).map(Ok).unwrap_or_else(|| {
        let trained = Vec::from_iter(service.projects.names().into_iter().filter_map(|name| Some((service.model(&name)?, name))));
        match &trained[..] {
            [(only, _)] if call.project.is_none() => Ok(only.clone()),
            _ => {
                let others = list(trained.iter().map(|(_, name)| name));
                let fix = format!("add annotations, or start the path with /projects/NAME; the projects with a model are {others}");
                Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, format!("the project {} has no model yet", quote(call.project())), fix))
            }
        }
    })
}

pub(crate) fn tag(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        sentences: Vec<Value>,
        #[serde(default)]
        keep_known: bool,
        n_best: Option<usize>,
    }
    let (Body { sentences, keep_known, n_best }, []) = (call.json(SHAPE)?, call.query([])?);
    let n_best = number("n_best", n_best.map(|own| own.to_string()), 0, 0..=1000)? as usize;
    let (served, notes) = (model(service, call)?, Notes::default());
    let mut records = read(sentences, &served.options, &notes)?;
    if records.iter().map(|record| record.tokens.len() * (1 + n_best)).sum::<usize>() > MOST_TOKENS {
        return Err(too_much("tokens", MOST_TOKENS / (1 + n_best)));
    }
    served.model.tag_all(&mut records, TagOptions { keep_known, n_best }, &notes)?;
    let mut answer = json!({"sentences": [], "model_version": served.version});
    answer["sentences"] = as_json(&records, Some(&served))?.into();
    ok(answer, &notes)
}

pub(crate) fn annotate(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        sentences: Vec<Value>,
        #[serde(default)]
        annotator: String,
    }
    let shape = r#"{"sentences": [{"tokens": ["Oda", "sailed"], "tags": {"ner": ["B-PER", "O"]}}]}"#;
    let (Body { sentences, annotator }, [], notes) = (call.json(shape)?, call.query([])?, Notes::default());
    // A layer that is named is replaced even by nothing, which is how a label is cleared.
    let named = |sentence: &Value| {
        let members =
            ["tags", "spans", "labels"].into_iter().filter_map(|member| sentence[member].as_object());
        Vec::from_iter(members.flat_map(|layers| layers.keys().map(Word::from)))
    };
    let (named, options) = (Vec::from_iter(sentences.iter().map(named)), service.reading());
    let entry = |record: Record| {
        if record.tokens.is_empty()
            || (record.labels.is_empty() && record.layers.values().all(Annotation::is_unknown))
        {
            let fix = "give it a text or tokens, and `tags`, `spans` or `labels`; texts to be annotated go to /v1/pool";
            return Err(record.place().error("this sentence has no labels", fix).into());
        }
        let id = record.id().filter(|id| !id.is_empty()).unwrap_or_else(|| record.identity());
        let id = if annotator.is_empty() { id } else { format!("{id}@{annotator}") };
        Ok(Entry { annotator: annotator.clone(), ..Entry::new(id, Origin::Api, vec![record]) })
    };
    let entries = read(sentences, &options, &notes)?.into_iter().map(entry).collect::<Result<Vec<_>>>()?;
    let ids = Vec::from_iter(entries.iter().map(|entry| entry.id.clone()));
    let updated = |store: &Store| {
        let (mut updated, mut latest) = (Vec::<Entry>::new(), HashMap::<String, usize>::new());
        for (mut entry, named) in entries.into_iter().zip(named) {
            let earlier = match latest.insert(entry.id.clone(), updated.len()) {
                Some(index) => updated[index].records.clone(),
                None => store.get(call.project(), &entry.id, &options)?,
            };
            let replaced = [named, labelled_layers(&entry.records[0])].concat();
            keep_other_layers(&mut entry, earlier, &replaced);
            updated.push(entry);
        }
        Ok(updated)
    };
    let mut answer = json!(service.annotate_with(call.project(), updated)?);
    answer["ids"] = ids.into();
    ok(answer, &notes)
}

pub(crate) fn annotations(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let [after, count] = call.query(["after", "n"])?;
    let (after, count) = (number("after", after, 0, 0..=u32::MAX)?, number("n", count, 100, 1..=1000)?);
    let page = service.store()?.page(call.project(), after.into(), count)?;
    Ok(reply(StatusCode::OK, &json!({"annotations": page})))
}

pub(crate) fn delete(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let ([], exists) = (call.query([])?, service.store()?.has(call.project(), &call.id)?);
    if exists {
        service.delete(call.project(), std::slice::from_ref(&call.id))?;
    }
    Ok(reply(StatusCode::OK, &json!({"deleted": exists})))
}

pub(crate) fn history(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let [id, after, count] = call.query(["id", "after", "n"])?;
    let (after, count) = (number("after", after, 0, 0..=u32::MAX)?, number("n", count, 100, 1..=1000)?);
    let versions = service.store()?.history(call.project(), id.as_deref(), after.into(), count)?;
    Ok(reply(StatusCode::OK, &json!({"versions": versions})))
}

fn version_number(call: &Call) -> Result<i64> {
    let [] = call.query([])?;
    number("number", Some(call.id.clone()), 0, 1..=u32::MAX).map(i64::from)
}

pub(crate) fn restore(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let (number, mut id) = (version_number(call)?, String::new());
    let missing = || {
        Failure::new(
            StatusCode::NOT_FOUND,
            format!("the project has no earlier version {number}"),
            "GET /v1/history lists them",
        )
    };
    service.annotate_with(call.project(), |store| {
        let entry = store.earlier(call.project(), number, &service.reading())?.ok_or_else(missing)?;
        id.clone_from(&entry.id);
        Ok(vec![entry])
    })?;
    Ok(reply(StatusCode::OK, &json!({"restored": id})))
}

pub(crate) fn forget(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let erased = service.store()?.forget(call.project(), version_number(call)?)?;
    Ok(reply(StatusCode::OK, &json!({"deleted": erased})))
}

pub(crate) fn add_to_pool(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        sentences: Vec<Value>,
    }
    let (Body { sentences }, [], notes) = (call.json(SHAPE)?, call.query([])?, Notes::default());
    let records = read(sentences, &service.reading(), &notes)?;
    ok(json!({"added": service.add_to_pool(call.project(), records.into_iter().map(Ok), |_, _| ())?}), &notes)
}

pub(crate) fn skip(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let ([], waits) = (call.query([])?, service.store()?.is_waiting(call.project(), &call.id)?);
    if waits {
        service.store_of(call.project())?.skip(call.project(), std::slice::from_ref(&call.id))?;
    }
    Ok(reply(StatusCode::OK, &json!({"skipped": waits})))
}

pub(crate) fn next(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let [count, annotator] = call.query(["n", "annotator"])?;
    let count = number("n", count, 1, 1..=queue::MOST as u32)? as usize;
    let mut records =
        service.next(call.project(), &annotator.unwrap_or_default(), count).map_err(Failure::of_server)?;
    let (served, ids) = (service.model(call.project()), Vec::from_iter(records.iter().map(Record::identity)));
    served
        .iter()
        .try_for_each(|served| served.tag(&mut records))
        .map_err(|error| Failure::from(error).of_server())?;
    let version = served.as_ref().map(|served| &served.version);
    Ok(reply(
        StatusCode::OK,
        &json!({"sentences": as_json(&records, served.as_deref())?, "ids": ids, "model_version": version}),
    ))
}

pub(crate) fn status(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let ([], project) = (call.query([])?, call.project());
    // Read before the model, so that a finished training is never shown beside the model that it replaced.
    let trainer =
        if service.projects.read(project, |own| own.has_own) == Some(true) { project } else { SHARED };
    let training = service.projects.read(trainer, |own| {
        let state = [(Stage::Quick, "learning"), (Stage::Thorough, "assessing")]
            .into_iter()
            .find(|(stage, _)| own.is_behind(*stage));
        let training =
            json!({"state": state.map_or("idle", |own| own.1), "error": own.error, "warnings": own.warnings});
        (training, own.served.as_ref().map(|_| own.thorough.as_ref().map(|own| own.quality.clone())))
    });
    let (training, quality) =
        training.unwrap_or_else(|| (json!({"state": "idle", "error": null, "warnings": []}), None));
    let quality = quality.unwrap_or_else(|| service.base.as_ref().map(|base| base.quality()));
    let mut status = json!({
        "project": project,
        "projects": service.projects.names(),
        "learns": service.learns(),
        "model_version": service.model(project).map(|served| served.version.clone()),
        "layers": service.inventory(project),
        "quality": quality,
        "training": training,
        "unserved": service.projects.read(project, |own| own.unserved.clone()).unwrap_or_default(),
    });
    if let Ok(mut store) = service.store() {
        let [size, waiting] = store.pool_counts(project)?;
        let shared = if project == SHARED { 0 } else { store.count(SHARED)? };
        status["counts"] =
            json!({"annotations": store.count(project)?, "shared": shared, "pool": size, "waiting": waiting});
    }
    Ok(reply(StatusCode::OK, &status))
}
