//! Stores and deletes annotations as Label Studio reports them, by webhook or for training.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};
use tagloom_corpus::store::{Entry, Origin, When, label_studio_key};
use tagloom_corpus::{Notes, read_values};

use super::BackendRequest;
use super::binding::Binding;
use crate::http::{Call, Failure, Result, reply};
use crate::{Service, log};

/// A member that holds one object or a list of them.
fn as_list(value: &Value) -> &[Value] {
    match value {
        Value::Array(values) => values,
        Value::Null => &[],
        single => std::slice::from_ref(single),
    }
}

/// The id of an object, which may be given in place of the object.
fn id_of(value: &Value) -> Option<u64> {
    value.as_u64().or(value["id"].as_u64())
}

/// Pairs each annotation of an event with its task: by the task's id, or else by position.
fn annotations_with_tasks(body: &Value) -> Result<Vec<(&Value, &Value)>> {
    let tasks = as_list(&body["task"]);
    let by_id: HashMap<_, _> = tasks.iter().map(|task| (id_of(task), task)).collect();
    let pairs = as_list(&body["annotation"]).iter().enumerate().map(|(index, annotation)| {
        let task = by_id.get(&id_of(&annotation["task"])).copied().or(tasks.get(index))?;
        Some((annotation, task))
    });
    pairs.collect::<Option<Vec<_>>>().filter(|pairs| !pairs.is_empty()).ok_or_else(|| {
        Failure::bad_request(
            "the event has no `annotation` with its `task`",
            "switch on Send payload in the project's webhook",
        )
    })
}

/// `POST /label-studio/webhook`
pub(crate) fn webhook(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let request = BackendRequest::read(call)?;
    let BackendRequest { body, project, .. } = &request;
    let keys = |members: [&str; 2]| {
        let ids = members.into_iter().flat_map(|member| as_list(&body[member])).filter_map(id_of);
        Vec::from_iter(ids.map(|id| label_studio_key(request.project_id, id)))
    };
    match body["action"].as_str().unwrap_or_default() {
        "START_TRAINING" => {
            service.register(project)?;
            service.projects.mark_changed(project);
        }
        _ if !service.learns() => {
            return Ok(reply(StatusCode::OK, &json!({"status": "ignored, since the server has no store"})));
        }
        action @ ("ANNOTATION_CREATED" | "ANNOTATIONS_CREATED" | "ANNOTATION_UPDATED") => {
            request.store(service, annotations_with_tasks(body)?, action == "ANNOTATION_UPDATED")?;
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

/// `POST /label-studio/train`. Start Training sends all annotated tasks here if a feature flag of Label Studio's is off.
pub(crate) fn train(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let request = BackendRequest::read(call)?;
    let tasks = as_list(&request.body["annotations"]).iter();
    request.store(
        service,
        tasks
            .flat_map(|task| as_list(&task["annotations"]).iter().map(move |annotation| (annotation, task)))
            .collect(),
        true,
    )?;
    Ok(reply(StatusCode::CREATED, &json!({"status": "ok"})))
}

impl BackendRequest {
    /// Stores annotations, each with its task. One that cannot be read fails the request, after the rest are stored,
    /// since Label Studio never sends an event again.
    fn store(&self, service: &Service, annotations: Vec<(&Value, &Value)>, is_update: bool) -> Result<()> {
        let bindings = self.bindings(service, &service.inventory(&self.project))?;
        let options = service.read_options();
        let notes = Notes::default();
        let texts = bindings.by_text();
        let entry = |(annotation, task): (&Value, &Value)| {
            let id = id_of(annotation).ok_or_else(|| {
                Failure::bad_request("an annotation has no `id`", "send it as Label Studio does")
            })?;
            let record = |controls: &Vec<&Binding>| {
                let mut record =
                    json!({"id": task["id"], "text": controls[0].control.text(task)?, "spans": {}});
                for binding in controls {
                    binding.read(as_list(&annotation["result"]), &mut record);
                }
                Ok(record)
            };
            // A task that the annotator skipped is stored without records.
            let is_skipped = annotation["was_cancelled"] == true;
            let records =
                if is_skipped { Vec::new() } else { texts.iter().map(record).collect::<Result<_>>()? };
            let records = read_values(records, &format!("annotation {id}"), &options, &notes)?;
            records.iter().for_each(|record| record.note_widened_spans(&notes));
            let time =
                [&annotation["updated_at"], &annotation["created_at"]].into_iter().find_map(Value::as_str);
            Ok(Entry {
                task: id_of(task).map(|task| label_studio_key(self.project_id, task)).unwrap_or_default(),
                annotator: id_of(&annotation["completed_by"])
                    .map(|user| user.to_string())
                    .unwrap_or_default(),
                is_ground_truth: annotation["ground_truth"] == true,
                when: When::At(time.map(String::from), 1 + u8::from(is_update)),
                ..Entry::new(label_studio_key(self.project_id, id), Origin::LabelStudio, records)
            })
        };
        let (entries, failures): (Vec<Result<Entry>>, Vec<_>) =
            annotations.into_iter().map(entry).partition(Result::is_ok);
        service.annotate(&self.project, entries.into_iter().flatten().collect())?;
        for warning in notes.take() {
            log(&format!("warning: project {}: {warning}", self.project));
        }
        failures.into_iter().try_for_each(|failure| failure.map(drop))
    }
}
