//! INCEpTION's external recommender. Each layer and feature has a recommender of its own there, and all of a project's
//! share one model here.

mod document;
mod recommender;
mod xml;

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use document::Document;
use recommender::Recommender;
use serde_json::{Map, Value, json};
use tagloom_corpus::scheme::OUTSIDE;
use tagloom_corpus::store::{Entry, Origin, project_name};
use tagloom_corpus::{Notes, Offsets, Record, Span, Word, clean, list, quote, spelling_among, uima_layer};
use xml::Suggestion;

use crate::http::{Call, Failure, Result, reply};
use crate::inventory::{Kind, predicted_spans};
use crate::{Service, log};

struct Request {
    body: Value,
    project: String,
    recommender: Recommender,
    /// Those of its type.
    features: Vec<String>,
    /// Its tagset, which a request for training lacks.
    tags: Vec<Word>,
}

fn text<'a>(value: &'a Value, name: &str) -> Result<&'a str> {
    value
        .as_str()
        .ok_or_else(|| Failure::bad(format!("the request has no `{name}`"), "send it as INCEpTION does"))
}

/// A name or number of INCEpTION's.
fn plain(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| value.as_number().map(ToString::to_string))
}

impl Request {
    fn read(call: &Call) -> Result<Self> {
        let body = Value::Object(call.json::<Map<_, _>>("INCEpTION's requests")?);
        let metadata = &body["metadata"];
        let (type_name, feature) =
            (text(&metadata["layer"], "metadata.layer")?, text(&metadata["feature"], "metadata.feature")?);
        let numbered =
            || project_name(&format!("inception-{}", plain(&metadata["projectId"]).unwrap_or("0".into())));
        let project = call.project.clone().map_or_else(numbered, Ok)?;
        let refusal = |why: &str| {
            let cause = format!(
                "tagloom cannot serve the feature {} of {}: {why}",
                quote(feature),
                quote(type_name.rsplit('.').next().unwrap_or_default())
            );
            Failure::bad(cause, "choose the feature that holds the labels of a span layer")
        };
        let features = xml::features(text(&body["typeSystem"], "typeSystem")?, type_name)?;
        let features = features.ok_or_else(|| refusal("the type system has no span layer of that name"))?;
        let is_name = |name: &str| {
            name.starts_with(char::is_alphabetic)
                && name.chars().all(|own| own.is_alphanumeric() || own == '_')
        };
        let read_as = match uima_layer(type_name, feature) {
            _ if features.iter().any(|own| ["Governor", "referenceType"].contains(&own.as_str())) => {
                Err("it is a relation or a chain")
            }
            _ if !features.iter().any(|own| own == feature) => Err("the layer has no such feature"),
            Some(layer) if type_name.split('.').chain([feature]).all(is_name) => Ok(layer),
            _ => Err("it is not a feature that tagloom reads"),
        };
        let read_as = read_as.map_err(refusal)?;

        let is_own = |target: &Value| target["type"] == type_name && target["feature"] == feature;
        let tagsets = body["tagsets"].as_array().into_iter().flatten();
        let tagsets =
            tagsets.filter(|own| own["targets"].as_array().is_some_and(|targets| targets.iter().any(is_own)));
        let tags = Vec::from_iter(
            tagsets
                .filter_map(|own| own["tags"].as_array())
                .flatten()
                .filter_map(|own| own["tag"].as_str())
                .map(clean),
        );
        let recommender =
            Recommender::new(type_name, feature, metadata["anchoringMode"] == "sentences", read_as);
        Ok(Self { body, project, recommender, features, tags })
    }

    /// Binds its recommender to a layer, to suggest from.
    fn bind(&mut self, service: &Service) -> Result<()> {
        let (inventory, recommender) = (service.inventory(&self.project), &mut self.recommender);
        if service.learns() {
            let mut store = service.store_of(&self.project)?;
            let mut all = Recommender::all(&store, &self.project)?;
            recommender.bind(&self.tags, &inventory, &mut all);
            // Suggestions must go on when the disk is full, and the next request brings the tagset again.
            let _ = Recommender::remember(&mut store, &self.project, &all);
            return Ok(());
        }
        recommender.bind(&self.tags, &inventory, &mut Vec::new());
        if inventory.get(&recommender.layer).is_some() {
            return Ok(());
        }
        let kind = match recommender.read_as.as_str() {
            _ if recommender.is_class => Kind::Sentence,
            "pos" => Kind::Tag,
            _ => Kind::Span,
        };
        match &Vec::from_iter(inventory.0.iter().filter(|(_, layer)| layer.kind == kind))[..] {
            // With nothing to learn and no tagset to go by, a model's only layer of that kind is what is meant.
            [(only, _)] if self.tags.is_empty() => recommender.layer.clone_from(only),
            _ => {
                let cause = format!(
                    "the model has no layer {}, nor one with its tags; it has {}",
                    quote(&recommender.layer),
                    list(inventory.0.keys())
                );
                let fix = "give the feature a tagset with the model's labels, or start tagloom with --store to learn it";
                return Err(Failure::bad(cause, fix));
            }
        }
        Ok(())
    }

    /// What a tagged sentence suggests, in its own tokens.
    fn spans(&self, record: &Record) -> Vec<Span> {
        let layer = &self.recommender.layer;
        if self.recommender.is_class {
            let confidence = record.class_prediction(layer).and_then(|verdict| verdict.confidence);
            let class = record.label(layer).filter(|class| *class != OUTSIDE);
            return Vec::from_iter(
                class.map(|class| Span { confidence, ..Span::new(0..record.tokens.len(), class) }),
            );
        }
        let spans = record.layer(layer).map(predicted_spans).unwrap_or_default();
        if self.body["metadata"]["anchoringMode"] != "singleToken" {
            return spans;
        }
        spans
            .into_iter()
            .flat_map(|span| {
                span.tokens.clone().map(move |token| Span { tokens: token..token + 1, ..span.clone() })
            })
            .collect()
    }

    fn suggestion(&self, units: std::ops::Range<usize>, span: &Span) -> Suggestion {
        let Recommender { feature, tags, .. } = &self.recommender;
        let label = spelling_among(self.tags.iter(), &span.label)
            .or_else(|| spelling_among(tags.iter(), &span.label))
            .unwrap_or(&span.label);
        let mut features = vec![
            (feature.clone(), label.to_string()),
            (format!("{feature}_score"), format!("{:.4}", span.confidence.unwrap_or(0.0))),
            ("inception_internal_predicted".into(), "true".into()),
        ];
        // A reader refuses a feature that its type system lacks.
        features.retain(|(name, _)| self.features.contains(name));
        Suggestion { units, features }
    }
}

fn name_of(document: &Value) -> String {
    format!("document {}", plain(&document["documentId"]).unwrap_or_default())
}

pub(crate) fn predict(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let mut request = Request::read(call)?;
    request.bind(service)?;
    let (document, mut suggestions) = (&request.body["document"], Vec::new());
    let xmi = text(&document["xmi"], "document.xmi")?;
    // INCEpTION may ask before the first training ends, and any error would be shown to the annotator.
    if let Some(served) =
        service.model(&request.project).filter(|own| own.layers.get(&request.recommender.layer).is_some())
    {
        let Document { text, sentences } =
            Document::read(xmi, name_of(document), &served.options, &Notes::default())?;
        let (positions, range) = (Offsets::new(&text), &request.body["metadata"]["range"]);
        let [begin, end] = ["begin", "end"].map(|edge| range[edge].as_u64().map(|own| own as usize));
        let shown = positions.chars_of_utf16(&(begin.unwrap_or(0)..end.unwrap_or(usize::MAX)));
        let sentences =
            sentences.into_iter().filter(|(chars, _)| chars.start < shown.end && shown.start < chars.end);
        let (places, mut records): (Vec<_>, Vec<_>) = sentences.unzip();
        // The document's own tokens are the only ones that INCEpTION takes.
        records.iter_mut().flat_map(|record| &mut record.text).for_each(|text| text.split_by = None);
        served.tag(&mut records)?;
        for (place, record) in places.into_iter().zip(&records) {
            let offsets = &record.text_or_joined().offsets;
            for span in request.spans(record) {
                let chars = place.start + offsets[span.tokens.start].start
                    ..place.start + offsets[span.tokens.end - 1].end;
                suggestions.push(request.suggestion(positions.utf16_of_chars(&chars), &span));
            }
        }
    }
    Ok(reply(
        StatusCode::OK,
        &json!({"document": xml::with_suggestions(xmi, &request.recommender.type_name, &suggestions)?}),
    ))
}

pub(crate) fn train(service: &Arc<Service>, call: &Call) -> Result<Response> {
    let Request { body, project, mut recommender, mut tags, .. } = Request::read(call)?;
    let given = body["documents"]
        .as_array()
        .ok_or_else(|| Failure::bad("the request has no list of `documents`", "send one"))?;
    if !service.learns() {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let (mut options, notes) = (service.reading(), Notes::default());
    let known = Recommender::all(&*service.store_of(&project)?, &project)?;
    options.wanted.extend(known.iter().chain([&recommender]).map(|own| own.read_as.clone()));
    let read = |document: &Value| {
        Document::read(text(&document["xmi"], "documents.xmi")?, name_of(document), &options, &notes)
    };
    let documents = given.iter().map(read).collect::<Result<Vec<_>>>()?;
    // This request has no tagset, so the labels that annotators have used show which layer is meant.
    tags.extend(documents.iter().flat_map(|document| document.labels(&recommender)).collect::<BTreeSet<_>>());
    let mut store = service.store()?;
    let mut all = Recommender::all(&store, &project)?;
    recommender.bind(&tags, &service.inventory(&project), &mut all);
    Recommender::remember(&mut store, &project, &all)?;
    drop(store);

    let entry = |(given, document): (&Value, Document)| {
        let missing = || Failure::bad("a document has no `documentId`", "send it as INCEpTION does");
        let (number, annotator) =
            (plain(&given["documentId"]).ok_or_else(missing)?, plain(&given["userId"]).unwrap_or_default());
        Ok(Entry {
            annotator: annotator.clone(),
            ..Entry::new(
                format!("inception:{number}:{annotator}"),
                Origin::Inception,
                document.annotated(&all),
            )
        })
    };
    let changes =
        service.annotate(&project, given.iter().zip(documents).map(entry).collect::<Result<_>>()?)?;
    for warning in notes.take().iter().filter(|_| changes.added + changes.replaced > 0) {
        log(&format!("warning: project {project}: {warning}"));
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}
