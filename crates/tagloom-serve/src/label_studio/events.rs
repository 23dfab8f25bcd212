//! What Label Studio says of annotations.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};
use tagloom_corpus::store::{Entry, Origin, When, label_studio_key};
use tagloom_corpus::{Notes, read_values};

use super::Request;
use super::binding::Binding;
use crate::http::{Call, Failure, Result, reply};
use crate::{Service, log};

/// A member that holds one object or a list of them.
fn each(value: &Value) -> &[Value] {
    match value {
        Value::Array(values) => values,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// The number of an object that may be given by just that.
fn number(value: &Value) -> Option<u64> {
    value.as_u64().or(value["id"].as_u64())
}

pub(crate) fn webhook(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let request = Request::read(call)?;
    let Request { body, project, .. } = &request;
    let keys = |members: [&str; 2]| {
        let numbers = members.into_iter().flat_map(|member| each(&body[member])).filter_map(number);
        Vec::from_iter(numbers.map(|own| label_studio_key(request.number, own)))
    };
    match body["action"].as_str().unwrap_or_default() {
        "START_TRAINING" => {
            drop(service.store_of(project)?);
            service.projects.touch(project);
        }
        _ if !service.learns() => {
            return Ok(reply(StatusCode::OK, &json!({"status": "ignored, since the server has no store"})));
        }
        action @ ("ANNOTATION_CREATED" | "ANNOTATIONS_CREATED" | "ANNOTATION_UPDATED") => {
            let (tasks, annotations) = (each(&body["task"]), each(&body["annotation"]));
            let by_number: HashMap<_, _> = tasks.iter().map(|task| (number(task), task)).collect();
            let with_task = |(index, annotation): (usize, _)| {
                let annotation: &Value = annotation;
                Some((annotation, by_number.get(&number(&annotation["task"])).copied().or(tasks.get(index))?))
            };
            let pairs: Option<Vec<_>> = annotations.iter().enumerate().map(with_task).collect();
            let missing = || {
                Failure::bad(
                    "the event has no `annotation` with its `task`",
                    "switch on Send payload in the project's webhook",
                )
            };
            request.store(
                service,
                pairs.filter(|own| !own.is_empty()).ok_or_else(missing)?,
                action == "ANNOTATION_UPDATED",
            )?;
        }
        "ANNOTATIONS_DELETED" | "ANNOTATION_DELETED" => {
            service.delete(project, &keys(["annotations", "annotation"]))?
        }
        "TASKS_DELETED" => {
            let mut ids = Vec::new();
            for task in keys(["tasks", "task"]) {
                ids.extend(service.store()?.ids_of_task(project, &task)?);
            }
            service.delete(project, &ids)?;
        }
        _ => return Ok(reply(StatusCode::OK, &json!({"status": "ignored"}))),
    }
    Ok(reply(StatusCode::CREATED, &json!({"status": "ok"})))
}

/// Where a feature flag of Label Studio's is off, Start Training sends all annotated tasks here.
pub(crate) fn train(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let request = Request::read(call)?;
    let tasks = each(&request.body["annotations"]).iter();
    request.store(
        service,
        tasks.flat_map(|task| each(&task["annotations"]).iter().map(move |own| (own, task))).collect(),
        true,
    )?;
    Ok(reply(StatusCode::CREATED, &json!({"status": "ok"})))
}

impl Request {
    /// Stores annotations, each with its task. One that cannot be read fails the request, after the rest are stored,
    /// since Label Studio never sends an event again.
    fn store(&self, service: &Service, annotations: Vec<(&Value, &Value)>, is_update: bool) -> Result<()> {
        let (bindings, options, notes) = (self.bindings(service)?, service.reading(), Notes::default());
        let texts = bindings.by_text();
        let entry = |(annotation, task): (&Value, &Value)| {
            let id = number(annotation)
                .ok_or_else(|| Failure::bad("an annotation has no `id`", "send it as Label Studio does"))?;
            let record = |controls: &Vec<&Binding>| {
                let mut record =
                    json!({"id": task["id"], "text": controls[0].control.text(task)?, "spans": {}});
                controls.iter().for_each(|binding| binding.read(each(&annotation["result"]), &mut record));
                Ok(record)
            };
            let records = texts
                .iter()
                .filter(|_| annotation["was_cancelled"] != true)
                .map(record)
                .collect::<Result<_>>()?;
            let records = read_values(records, &format!("annotation {id}"), &options, &notes)?;
            let time =
                [&annotation["updated_at"], &annotation["created_at"]].into_iter().find_map(Value::as_str);
            Ok(Entry {
                task: number(task).map(|own| label_studio_key(self.number, own)).unwrap_or_default(),
                annotator: number(&annotation["completed_by"]).map(|own| own.to_string()).unwrap_or_default(),
                is_ground_truth: annotation["ground_truth"] == true,
                when: When::At(time.map(String::from), 1 + u8::from(is_update)),
                ..Entry::new(label_studio_key(self.number, id), Origin::LabelStudio, records)
            })
        };
        let (entries, faults): (Vec<Result<Entry>>, Vec<_>) =
            annotations.into_iter().map(entry).partition(Result::is_ok);
        service.annotate(&self.project, entries.into_iter().flatten().collect())?;
        notes.take().iter().for_each(|warning| log(&format!("warning: project {}: {warning}", self.project)));
        faults.into_iter().try_for_each(|fault| fault.map(drop))
    }
}
