//! Label Studio's ML backend. Its requests hold secrets and addresses, which nothing here reads.

mod binding;
mod config;
mod events;

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use binding::{Binding, Bindings, rounded};
pub(crate) use events::{train, webhook};
use serde_json::{Map, Value, json};
use tagloom_corpus::{Notes, Record, read_values};

use crate::http::{Call, Failure, Result, reply};
use crate::served::Served;
use crate::{Service, log};

/// The memos of a project's configuration, and of the labels that it offers in each span layer.
const CONFIG: &str = "label-studio";
pub(crate) const OFFERED: &str = "label-studio-labels";
const NO_MODEL: &str = "tagloom-untrained";

struct Request {
    body: Value,
    /// Label Studio's number for the project, and our name.
    number: u64,
    project: String,
}

impl Request {
    fn read(call: &Call) -> Result<Self> {
        let body = Value::Object(call.json::<Map<_, _>>("Label Studio's requests")?);
        let of = |own: &Value| own.as_u64().or_else(|| own.as_str()?.split('.').next()?.parse().ok());
        let places = [
            &body["project"],
            &body["project"]["id"],
            &body["annotation"]["project"],
            &body["task"]["project"],
        ];
        let number = places.into_iter().find_map(of).unwrap_or(0);
        Ok(Self {
            body,
            number,
            project: call.project.clone().unwrap_or_else(|| format!("label-studio-{number}")),
        })
    }

    /// By the configuration in the request, or else in the last one that had any.
    fn bindings(&self, service: &Service) -> Result<Bindings> {
        let given = [&self.body["label_config"], &self.body["schema"], &self.body["project"]["label_config"]];
        let remembered = || service.store().ok()?.memo(&self.project, CONFIG).ok();
        let xml =
            given.into_iter().find(|own| own.is_string()).cloned().or_else(remembered).unwrap_or_default();
        let missing = || {
            Failure::bad(
                "the request has no labelling configuration",
                "connect this backend in the project's Model settings",
            )
        };
        let bindings = Bindings::new(service, &self.project, xml.as_str().ok_or_else(missing)?)?;
        if let Ok(mut store) = service.store_of(&self.project) {
            // Predictions must go on when the disk is full, and the next request brings these again.
            let _ = store.set_memo(&self.project, CONFIG, &xml);
            let _ = store.set_memo(&self.project, OFFERED, &bindings.offered());
        }
        Ok(bindings)
    }
}

fn version(served: Option<&Served>) -> &str {
    served.map_or(NO_MODEL, |served| &served.version)
}

pub(crate) fn setup(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let request = Request::read(call)?;
    let (bindings, served) = (request.bindings(service)?, service.model(&request.project));
    Ok(reply(
        StatusCode::OK,
        &json!({"model_version": version(served.as_deref()), "warnings": bindings.unserved}),
    ))
}

pub(crate) fn predict(service: &Arc<Service>, call: &Call) -> Result<Response> {
    const BATCH: usize = 256;
    let request = Request::read(call)?;
    let tasks = request.body["tasks"]
        .as_array()
        .ok_or_else(|| Failure::bad("the request has no list of `tasks`", "send one"))?;
    let (bindings, served) = (request.bindings(service)?, service.model(&request.project));
    let (texts, mut results, mut faults) = (bindings.by_text(), Vec::new(), Vec::new());
    for batch in tasks.chunks(BATCH) {
        let mut records = Vec::new();
        for (task, controls) in
            batch.iter().flat_map(|task| texts.iter().map(move |controls| (task, controls)))
        {
            let options = served.as_ref().map_or(&*UNPREPARED, |served| &served.options);
            let read = |text: String| {
                Ok(read_values(
                    vec![text.into()],
                    &format!("task {}", task["id"]),
                    options,
                    &Notes::default(),
                )?
                .remove(0))
            };
            records.push(controls[0].control.text(task).and_then(read).unwrap_or_else(|fault| {
                faults.push(fault);
                Record::default()
            }));
        }
        served.iter().try_for_each(|served| served.tag(&mut records))?;
        results.extend(
            records
                .chunks(texts.len())
                .map(|records| prediction(records, &texts, version(served.as_deref()))),
        );
    }
    // Label Studio drops every prediction unless each task has one, so a few bad tasks get empty ones.
    match faults.first() {
        Some(fault) if faults.len() == tasks.len() * texts.len() => return Err(fault.clone()),
        Some(fault) => log(&format!(
            "warning: project {}: {} texts get no prediction; {fault}",
            request.project,
            faults.len()
        )),
        None => {}
    }
    Ok(reply(StatusCode::OK, &json!({"results": results})))
}

static UNPREPARED: std::sync::LazyLock<tagloom_corpus::ReadOptions> =
    std::sync::LazyLock::new(Default::default);

/// That of one task, which has a record for each of the `texts`.
fn prediction(records: &[Record], texts: &[Vec<&Binding>], version: &str) -> Value {
    let (mut results, mut least) = (Vec::new(), None::<f32>);
    for (record, controls) in records.iter().zip(texts).filter(|(record, _)| !record.tokens.is_empty()) {
        for binding in controls {
            results.extend(binding.write(record));
            let tokens = record.layer(&binding.layer).into_iter().flat_map(|layer| &layer.confidence);
            let class = record.class_prediction(&binding.layer).and_then(|verdict| verdict.confidence);
            least = tokens.copied().chain(class).chain(least).reduce(f32::min);
        }
    }
    // Results that share an id would become one region.
    results
        .iter_mut()
        .enumerate()
        .for_each(|(index, result)| result["id"] = format!("tagloom{index}").into());
    // The least certain answer's score, so that sorting by it puts the doubtful tasks first.
    json!({"model_version": version, "score": rounded(least), "result": results})
}
