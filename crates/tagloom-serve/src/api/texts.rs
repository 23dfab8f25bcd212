//! Searching the texts, and reading and labelling one.

use std::sync::Arc;

use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};
use tagloom_corpus::store::{Entry, Origin, Store, StoredRecord};
use tagloom_corpus::{Notes, Place, Record, Schema, StoredReader, quote, to_json};
use tagloom_prelabel::folded_spelling;

use super::{as_json, named_layers, ok, parse_choice, parse_page, read_sentences, reply_with_warnings};
use crate::Service;
use crate::catalog::{State, Text, Version};
use crate::http::{Call, Failure, Result};
use crate::texts::{Filter, merged, no_such_text, parse_text_id, read_pooled, versions_of};
use crate::update::{keep_other_layers, labelled_layers};

const STATES: [(&str, State); 5] = [
    ("waiting", State::Waiting),
    ("skipped", State::Skipped),
    ("annotated", State::Annotated),
    ("disputed", State::Disputed),
    ("decided", State::Decided),
];
/// `/v1/history` has the older ones.
const MOST_EARLIER_VERSIONS: u32 = 50;

/// `GET /v1/texts`
pub(crate) fn search(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let [words, layer, label, annotator, state, skip, count] =
        call.query(["q", "layer", "label", "annotator", "state", "skip", "n"])?;
    let needle = folded_spelling(&words.unwrap_or_default());
    let filter = Filter { needle, layer, label, annotator, state: parse_choice("state", state, &STATES)? };
    ok(service.search(call.project(), &filter, parse_page(skip, count)?)?)
}

/// The labels of `version` as JSON, on the tokens of `record`.
fn labels_on(version: &Record, record: &Record) -> Result<Value> {
    let schema = Schema::of([version])?;
    Ok(to_json(&version.labels_on(record, &schema)?, &schema))
}

fn version_json(StoredRecord { row, record: version, .. }: &StoredRecord, record: &Record) -> Result<Value> {
    Ok(json!({
        "id": row.id,
        "annotator": row.annotator,
        "source": row.origin.name(),
        "ground_truth": row.is_ground_truth,
        "shared": row.is_shared(),
        "time": row.unix_time(),
        "record": labels_on(version, record)?,
    }))
}

/// Gives each of the store's `earlier` versions the one `record` that has this text, and drops those that have none.
fn history_json(earlier: Vec<Value>, record: &Record, reader: &StoredReader) -> Vec<Value> {
    let of_text = |mut version: Value| {
        let Value::Array(values) = version.as_object_mut()?.shift_remove("sentences")? else { return None };
        let mut records = values.into_iter().filter_map(|value| reader.read(value, Place::default()).ok());
        version["record"] =
            labels_on(&records.find(|old| old.text_hash() == record.text_hash())?, record).ok()?;
        Some(version)
    };
    earlier.into_iter().filter_map(of_text).collect()
}

/// What the project's model says of `record`, on its tokens unless it `may_split` them anew.
fn prediction(
    service: &Service,
    project: &str,
    record: &Record,
    may_split: bool,
) -> Result<Option<(Record, Value)>> {
    let Some(served) = service.model(project) else { return Ok(None) };
    let mut records = [record.clone()];
    service.unlabel(&mut records[0]);
    records[0].text.iter_mut().filter(|_| !may_split).for_each(|text| text.split_by = None);
    // A text that lacks the model's inputs can still be read and corrected.
    let Ok(()) = served.suggest(&mut records) else { return Ok(None) };
    let json = as_json(&records, Some(&served))?.remove(0);
    let [record] = records;
    Ok(Some((record, json)))
}

/// The text with this `hash` as the pool has it, or else as an `earlier` version does. So a deleted annotation keeps its
/// address, and can be brought back.
fn unannotated_record(
    hash: u64,
    pooled: Option<String>,
    earlier: &[Value],
    reader: &StoredReader,
) -> Option<Record> {
    let deleted = earlier.iter().filter_map(|version| version["sentences"].as_array()).flatten();
    let all = pooled.into_iter().chain(deleted.map(Value::to_string));
    all.filter_map(|json| read_pooled(&json, reader)).find(|record| record.text_hash() == hash)
}

/// `GET /v1/texts/{id}`
pub(crate) fn read(service: &Arc<Service>, call: &Call) -> Result<Response> {
    call.no_query()?;
    let (project, id) = (call.project(), call.id.as_str());
    let hash = parse_text_id(id)?;
    let suspects =
        service.projects.read(project, |project| project.assessment.suspects.result.clone()).flatten();
    let store = service.store()?;
    let catalog = service.catalog(&store)?;
    let texts = catalog.text(project, hash);
    let text = texts.get(hash);
    let unannotated = if store.is_skipped(project, id)? { State::Skipped } else { State::Waiting };
    let state = text.map_or(unannotated, Text::state);
    let suspect = suspects.as_ref().filter(|suspects| text.is_some_and(|text| suspects.applies_to(text)));
    let suspect = suspect.and_then(|suspects| suspects.all.iter().find(|suspect| suspect.text == hash));
    let snapshot = store.snapshot_of(text.into_iter().flat_map(Text::numbers))?;
    let ids = Vec::from_iter(
        text.into_iter().flat_map(Text::versions).map(|version| version.row.stored.id.as_str()),
    );
    let earlier = store.history_of_text(project, id, &ids, MOST_EARLIER_VERSIONS)?;
    let pooled = store.pooled(project, id)?;
    drop(catalog);
    drop(store);

    let (options, reader) = (service.read_options(), service.stored_reader());
    let mut answer = json!({"id": id, "state": state, "versions": [], "prediction": null, "audit": null});
    let versions = versions_of(&snapshot, hash, &options);
    let record = if let Some((record, schema)) = merged(versions.clone(), &options)? {
        answer["record"] = to_json(&record, &schema);
        answer["versions"] =
            versions.iter().map(|version| version_json(version, &record)).collect::<Result<_>>()?;
        answer["prediction"] = json!(prediction(service, project, &record, false)?.map(|(_, json)| json));
        if let Some(suspect) = suspect {
            answer["audit"] =
                json!({"doubt": suspect.doubt, "record": labels_on(&suspect.suggested, &record)?});
        }
        record
    } else {
        let mut record =
            unannotated_record(hash, pooled, &earlier, &reader).ok_or_else(|| no_such_text(id))?;
        service.unlabel(&mut record);
        let unlabelled = to_json(&record, &Schema::of([&record])?);
        (record, answer["record"]) =
            prediction(service, project, &record, true)?.unwrap_or((record, unlabelled));
        record
    };
    answer["history"] = history_json(earlier, &record, &reader).into();
    ok(answer)
}

/// The entry that `annotator` stores for a text: a decision, or else their own annotation, whatever id that has so far.
fn entry_for(versions: &[Version], record: Record, annotator: &str, is_decision: bool) -> Entry {
    let text = record.identity();
    let is_own = |version: &&Version| {
        let stored = &version.row.stored;
        stored.origin == Origin::Api && stored.annotator == annotator && !stored.is_shared()
    };
    let (id, origin) = match versions.iter().find(is_own) {
        _ if is_decision => (format!("review:{text}"), Origin::Review),
        Some(own) => (own.row.stored.id.clone(), Origin::Api),
        None if annotator.is_empty() => (text, Origin::Api),
        None => (format!("{text}@{annotator}"), Origin::Api),
    };
    Entry {
        annotator: annotator.into(),
        is_ground_truth: is_decision,
        ..Entry::new(id, origin, vec![record])
    }
}

/// `PUT /v1/texts/{id}`
pub(crate) fn label(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct LabelBody {
        record: Value,
        #[serde(default)]
        annotator: String,
        #[serde(default)]
        ground_truth: bool,
        replaces: Option<String>,
    }
    let example =
        r#"{"record": {"tokens": ["Oda", "sailed"], "tags": {"ner": ["B-PER", "O"]}}, "annotator": "ann"}"#;
    let LabelBody { record, annotator, ground_truth, replaces } = call.json(example)?;
    call.no_query()?;
    let project = call.project();
    let named = named_layers(&record);
    let (options, notes) = (service.read_options(), Notes::default());
    let mut record = read_sentences(vec![record], &options, &notes)?.remove(0);
    let hash = parse_text_id(&call.id)?;
    if record.text_hash() != hash {
        let cause = format!("the record's text has the id {}", quote(&record.identity()));
        return Err(Failure::bad_request(cause, "send the text as it came, with other labels"));
    }
    // A layer that is stored as unknown would overrule an import's.
    record.layers.retain(|_, layer| !layer.is_unknown());
    if !record.is_labelled() {
        return Err(Failure::bad_request("nothing is labelled in this text", "give it a label, or skip it"));
    }
    let mut id = String::new();
    let entries = |store: &Store| {
        service.modernise(project, [&mut record].into_iter())?;
        let replaced = [named, labelled_layers(&record)].concat();
        let catalog = service.catalog(store)?;
        let texts = catalog.text(project, hash);
        let versions = Vec::from_iter(texts.iter().flat_map(Text::versions));
        let mut entry = entry_for(&versions, record, &annotator, ground_truth);
        let is_of_this_text = |other: &String| {
            versions
                .iter()
                .any(|version| version.row.stored.id == *other && version.row.stored.origin == Origin::Api)
        };
        entry.supersedes = replaces.filter(is_of_this_text).filter(|other| *other != entry.id);
        let earlier = store.get(project, &entry.id, &options)?;
        keep_other_layers(&mut entry, earlier, &replaced);
        id.clone_from(&entry.id);
        Ok(vec![entry])
    };
    service.annotate_with(project, entries)?;
    service.projects.update(project, |project| project.queue.release(&call.id));
    reply_with_warnings(json!({"id": id}), &notes)
}
