//! INCEpTION's external recommender. Each layer and feature has a recommender of its own there, and all of a project's
//! share one model here.

mod document;
mod xml;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use document::Document;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tagloom_corpus::scheme::OUTSIDE;
use tagloom_corpus::store::{Entry, Origin, project_name};
use tagloom_corpus::{
    Annotation, Notes, Offsets, Record, Span, Word, clean, list, quote, spelling_among, uima_layer,
};
use xml::Suggestion;

use crate::http::{Call, Failure, Result, reply};
use crate::inventory::{Kind, Wish, predicted_spans};
use crate::{Service, log};

/// The memo of a project's recommenders. A document has all layers, whichever of them sends it.
const RECOMMENDERS: &str = "inception";

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Recommender {
    type_name: String,
    feature: String,
    /// Whether its annotations are on whole sentences.
    is_class: bool,
    /// The layer that the reader makes of it, and the one that it is learnt as.
    read_as: Word,
    layer: Word,
    /// The tags that this layer spells otherwise.
    spellings: BTreeMap<Word, Word>,
}

impl Recommender {
    fn short_name(&self) -> &str {
        self.type_name.rsplit('.').next().unwrap_or_default()
    }

    fn respell(&self, layer: &mut Annotation) {
        let respell =
            |label: &mut Word| self.spellings.get(label).into_iter().for_each(|own| label.clone_from(own));
        let Some(mut spans) = layer.spans.take() else {
            return layer.tags.iter_mut().flatten().for_each(respell);
        };
        spans.iter_mut().for_each(|span| respell(&mut span.label));
        let mut respelt = Annotation::of_spans(spans, layer.tags.len());
        respelt
            .tags
            .iter_mut()
            .zip(&layer.tags)
            .filter(|(_, old)| old.is_none())
            .for_each(|(tag, _)| *tag = None);
        *layer = respelt;
    }
}

struct Request {
    body: Value,
    project: String,
    recommender: Recommender,
    /// The project's others.
    others: Vec<Recommender>,
    /// Those of its type.
    features: Vec<String>,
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
    fn read(service: &Service, call: &Call) -> Result<Self> {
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
        let memo = service
            .store()
            .ok()
            .map(|store| store.memo(&project, RECOMMENDERS))
            .transpose()
            .map_err(Failure::of_store)?;
        let mut others: Vec<Recommender> =
            serde_json::from_value(memo.unwrap_or_default()).unwrap_or_default();
        others.retain(|own| own.read_as != read_as);

        let (inventory, is_class) = (service.inventory(&project), metadata["anchoringMode"] == "sentences");
        let is_taken = |layer: &Word| others.iter().any(|own| own.layer == layer);
        let mut layer =
            inventory.meant_by(Wish { name: &read_as, is_class, labels: &tags }, Origin::Inception, is_taken);
        // With nothing to learn and no tagset to go by, a model's only layer of that kind is what is meant.
        let kind = if is_class {
            Kind::Sentence
        } else if read_as == "pos" {
            Kind::Tag
        } else {
            Kind::Span
        };
        let alike = Vec::from_iter(inventory.0.iter().filter(|(_, own)| own.kind == kind));
        if let ([(only, _)], None, true) =
            (&alike[..], inventory.get(&layer), tags.is_empty() && !service.learns())
        {
            layer = (*only).clone();
        }
        if !service.learns() && inventory.get(&layer).is_none() {
            let cause = format!(
                "the model has no layer {}, nor one with its tags; it has {}",
                quote(&layer),
                list(inventory.0.keys())
            );
            return Err(Failure::bad(
                cause,
                "give the feature a tagset with the model's labels, or start tagloom with --store to learn it",
            ));
        }
        let spelling = |tag: &Word| {
            Some((
                tag.clone(),
                inventory.get(&layer)?.1.spelling(tag).filter(|own| !tags.contains(own))?.clone(),
            ))
        };
        let spellings = tags.iter().filter_map(spelling).collect();
        let recommender = Recommender {
            type_name: type_name.into(),
            feature: feature.into(),
            is_class,
            read_as,
            layer,
            spellings,
        };
        Ok(Self { body, project, recommender, others, features, tags })
    }

    /// What a tagged sentence suggests, in its own tokens.
    fn spans(&self, record: &Record) -> Vec<Span> {
        let layer = &self.recommender.layer;
        if self.recommender.is_class {
            let confidence = record.verdict(layer).and_then(|verdict| verdict.confidence);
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
        let (feature, label) =
            (&self.recommender.feature, spelling_among(self.tags.iter(), &span.label).unwrap_or(&span.label));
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
    let request = Request::read(service, call)?;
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
    let Request { body, project, recommender, mut others, .. } = Request::read(service, call)?;
    let documents = body["documents"]
        .as_array()
        .ok_or_else(|| Failure::bad("the request has no list of `documents`", "send one"))?;
    if service.learns() {
        others.push(recommender);
        others.sort_by(|a, b| a.read_as.cmp(&b.read_as));
        let (mut options, notes) = (service.reading(), Notes::default());
        options.wanted.extend(others.iter().map(|own| own.read_as.clone()));
        let entry = |document: &Value| {
            let records = Document::read(
                text(&document["xmi"], "documents.xmi")?,
                name_of(document),
                &options,
                &notes,
            )?
            .annotated(&others);
            let missing = || Failure::bad("a document has no `documentId`", "send it as INCEpTION does");
            let (number, annotator) = (
                plain(&document["documentId"]).ok_or_else(missing)?,
                plain(&document["userId"]).unwrap_or_default(),
            );
            Ok(Entry {
                annotator: annotator.clone(),
                ..Entry::new(format!("inception:{number}:{annotator}"), Origin::Inception, records)
            })
        };
        let entries = documents.iter().map(entry).collect::<Result<Vec<_>>>()?;
        service
            .store_of(&project)?
            .set_memo(&project, RECOMMENDERS, &json!(others))
            .map_err(Failure::of_store)?;
        let changes = service.annotate(&project, entries)?;
        for warning in notes.take().iter().filter(|_| changes.added + changes.replaced > 0) {
            log(&format!("warning: project {project}: {warning}"));
        }
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}
