//! Label Studio's tasks.

use indexmap::IndexMap;
use serde_json::Value;

use super::object::Object;
use crate::carried::Carried;
use crate::error::{list, quote};
use crate::read::Context;
use crate::read::char_spans::{self, CharSpan};
use crate::store::label_studio_key;
use crate::{Record, Result, Span, ToolMetadata, Word, clean};

/// The `model_version` of the predictions that tagloom writes.
pub(crate) const MODEL_VERSION: &str = "tagloom";

/// Reads a task as its first annotation, with any others as [`ToolMetadata::other_versions`].
pub(super) fn read(mut task: Object, context: &Context) -> Result<Record> {
    let mut data = task.object("data")?;
    let mut annotations = task.list("annotations")?.or(task.list("completions")?).unwrap_or_default();
    // Other models' predictions are never gold. tagloom's are read, so that a file which it wrote can be read back.
    let predictions = task.list("predictions")?.unwrap_or_default();
    let is_predicted = annotations.is_empty();
    if is_predicted {
        annotations
            .extend(predictions.into_iter().rfind(|prediction| prediction["model_version"] == MODEL_VERSION));
    }
    let key_of = |id: Option<&Value>| Some(label_studio_key(task.get("project")?.as_u64()?, id?.as_u64()?));
    let task_key = key_of(task.get("id"));
    let keys: Vec<_> = annotations
        .iter()
        .map(|annotation| Some([key_of(annotation.get("id"))?, task_key.clone()?]))
        .collect();
    let carried = Carried::take(&mut data.members, &task.place)?;
    let key = text_key(&data, &annotations)?;
    let text = data.string(&key)?.unwrap_or_default();
    let mut unlabelled = char_spans::new_record(text, &carried, &task.place, context)?;
    if let Some(id) = task.take("id") {
        unlabelled.extra.insert("id".into(), id);
    }
    if let Some(meta) = task.take("meta").filter(|meta| meta.as_object().is_none_or(|meta| !meta.is_empty()))
    {
        unlabelled.extra.insert("meta".into(), meta);
    }
    unlabelled.extra.extend(data.members);
    if key != "text" {
        unlabelled.extra.insert("text_key".into(), key.into());
    }
    let scope: Word = if carried.layers.is_some() { "".into() } else { task.place.file.as_ref().into() };
    let names = carried.layers.clone().unwrap_or_default();

    let mut versions = Vec::new();
    let mut set_aside = super::UNANNOTATED;
    for (annotation, keys) in annotations.into_iter().zip(keys) {
        let mut annotation = task.as_object("annotations", annotation)?;
        if annotation.is_set("was_cancelled") || annotation.is_set("skipped") {
            set_aside = "a skipped task is left out";
            continue;
        }
        if versions.len() == crate::limits::ANNOTATORS {
            return Err(task.place.error(
                format!("the task has more annotations than the limit of {}", versions.len()),
                "export fewer",
            ));
        }
        let mut record = unlabelled.clone();
        add_results(&mut record, annotation.list("result")?.unwrap_or_default(), &task, &names, context)?;
        record.origin.tool = Some(Box::new(ToolMetadata {
            annotator: annotator(&annotation),
            is_ground_truth: annotation.is_set("ground_truth"),
            keys: keys.filter(|_| !is_predicted),
            scope: scope.clone(),
            ..ToolMetadata::default()
        }));
        carried.clone().restore(&mut record);
        versions.push(record);
    }
    if is_predicted && !versions.is_empty() {
        context.notes.add(
            &task.place,
            "a task has no annotation, so the labels that tagloom wrote as its prediction are read",
        );
    }
    let mut versions = versions.into_iter();
    let Some(mut record) = versions.next() else {
        unlabelled.origin.tool =
            Some(Box::new(ToolMetadata { set_aside: Some(set_aside), ..ToolMetadata::default() }));
        carried.restore(&mut unlabelled);
        return Ok(unlabelled);
    };
    record.origin.tool.get_or_insert_default().other_versions = versions.collect();
    Ok(record)
}

/// `completed_by` is a user's number, or an object with that and an email address.
fn annotator(annotation: &Object) -> Word {
    let user = annotation.get("completed_by").unwrap_or(&Value::Null);
    let names = [&user["email"], &user["id"], user];
    names.into_iter().find_map(|name| annotation.as_label("completed_by", name).ok()).unwrap_or_default()
}

/// The member of `data` that holds the text. Only the project's configuration says which it is, and an export lacks
/// that. So this prefers one that contains a span's text, then one that results point to, then `text`, then the
/// longest.
fn text_key(data: &Object, annotations: &[Value]) -> Result<String> {
    let results = || annotations.iter().filter_map(|annotation| annotation["result"].as_array()).flatten();
    let strings = || data.members.iter().filter_map(|(key, value)| Some((key, value.as_str()?)));
    let copy =
        results().filter_map(|result| result["value"]["text"].as_str()).find(|copy| !copy.contains("\\n"));
    let is_target = |key: &str| results().any(|result| result["to_name"] == key);
    let rank = |(key, text): &(&String, &str)| {
        (
            copy.is_some_and(|copy| text.contains(copy)),
            is_target(key),
            key.eq_ignore_ascii_case("text"),
            text.len(),
        )
    };
    let best = strings().max_by_key(rank).map(|(key, _)| key.clone());
    best.ok_or_else(|| {
        data.place.error(
            format!("the task's `data` has no text among {}", list(data.members.keys())),
            "export a project that labels text, as JSON",
        )
    })
}

/// Sets the spans and classes of one annotation. The `layers` are set even if they have no spans.
fn add_results(
    record: &mut Record,
    results: Vec<Value>,
    task: &Object,
    layers: &[Word],
    context: &Context,
) -> Result<()> {
    let mut layers: IndexMap<Word, Vec<CharSpan>> =
        layers.iter().take(crate::limits::LAYERS).map(|name| (name.clone(), Vec::new())).collect();
    for result in results {
        let mut result = task.as_object("result", result)?;
        let kind = result.string("type")?.unwrap_or_default().trim().to_lowercase();
        let name = result.string("from_name")?;
        let mut value = result.object("value")?;
        let chars =
            if ["labels", "choices"].contains(&kind.as_str()) { value.range("start", "end")? } else { None };
        match (kind.as_str(), name.as_deref().map(clean), chars) {
            ("labels" | "choices", None, _) => return Err(result.missing("a result's `from_name`")),
            ("labels", _, None) => return Err(value.missing("a span's `start`")),
            ("labels" | "choices", Some(layer), chars) => {
                let labels = value.list(&kind)?.ok_or_else(|| value.missing(&quote(&kind)))?;
                let labels =
                    labels.iter().map(|label| value.as_label(&kind, label)).collect::<Result<Vec<_>>>()?;
                let Some(chars) = chars else {
                    super::set_class(record, &layer, labels, context);
                    continue;
                };
                if labels.is_empty() {
                    context.notes.add(&task.place, "a region without a label is left out");
                }
                let text = value.string("text")?;
                let raw_spans = labels.iter().map(|label| CharSpan {
                    span: Span::of_chars(chars.clone(), label),
                    text: text.clone(),
                    line: task.place.line,
                });
                layers.entry(layer).or_default().extend(raw_spans);
                if layers.len() > crate::limits::LAYERS {
                    return Err(crate::limits::too_many_layers(&task.place));
                }
            }
            _ => context.notes.add_example(
                &task.place,
                "a result that is neither labels nor choices is passed over",
                || quote(&kind),
            ),
        }
    }
    char_spans::set_all(record, layers, context)
}
