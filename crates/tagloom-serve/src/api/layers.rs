//! Reading and editing the guidelines.

use std::collections::HashMap;
use std::sync::Arc;

use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};
use tagloom::info::LayerKind;
use tagloom_corpus::store::Store;
use tagloom_corpus::{quote, same_name};

use super::ok;
use crate::Service;
use crate::catalog::Texts;
use crate::guidelines::{Guidelines, Label, Layer, checked_description};
use crate::http::{Call, Failure, Result};

/// In how many texts a layer is known, and each of its labels stands. The layer itself has the key `None`.
fn usage<'a>(texts: &'a Texts, layer: &str) -> HashMap<Option<&'a str>, usize> {
    let mut counts = HashMap::new();
    let mut keys = Vec::new();
    for text in texts.iter() {
        for found in text.standing_layers().filter(|found| same_name(&found.name, layer)) {
            keys.extend(found.labels.iter().map(|label| Some(label.as_str())).chain([None]));
        }
        keys.sort_unstable();
        keys.dedup();
        keys.drain(..).for_each(|key| *counts.entry(key).or_default() += 1);
    }
    counts
}

fn layer_json(layer: &Layer, texts: Option<&Texts>) -> Value {
    let usage = texts.map(|texts| usage(texts, &layer.name)).unwrap_or_default();
    let count = |label| usage.get(&label).copied().unwrap_or(0);
    let labels = layer.labels.iter().map(|Label { name, description, key, hue, .. }| {
        json!({"name": name, "description": description, "key": key, "hue": hue, "texts": count(Some(name))})
    });
    json!({
        "name": layer.name,
        "kind": layer.kind,
        "multi_label": layer.multi_label,
        "description": layer.description,
        "texts": count(None),
        "labels": Value::from_iter(labels),
    })
}

fn answer(
    service: &Service,
    store: Option<&Store>,
    project: &str,
    guidelines: &Guidelines,
) -> Result<Response> {
    let catalog = store.map(|store| service.catalog(store)).transpose()?;
    let texts = catalog.as_ref().map(|catalog| catalog.texts(project));
    let layers = guidelines.layers.iter().map(|layer| layer_json(layer, texts.as_ref()));
    ok(json!({"layers": Value::from_iter(layers)}))
}

/// `GET /v1/layers`
pub(crate) fn list(service: &Arc<Service>, call: &Call) -> Result<Response> {
    call.no_query()?;
    let project = call.project();
    let mut store = service.store_of(project).ok();
    let guidelines = service.guidelines(project);
    if let Some(store) = &mut store {
        // Saving them keeps the keys and colours of labels that only a model or an import has. On a full disk they are
        // shown all the same.
        let _ = service.save_guidelines(store, project, &guidelines);
    }
    answer(service, store.as_deref(), project, &guidelines)
}

fn edit(
    service: &Service,
    call: &Call,
    change: impl FnOnce(&mut Guidelines) -> Result<()>,
) -> Result<Response> {
    call.no_query()?;
    let project = call.project();
    let mut store = service.store_of(project)?;
    let mut guidelines = service.guidelines(project);
    change(&mut guidelines)?;
    service.save_guidelines(&mut store, project, &guidelines)?;
    answer(service, Some(&store), project, &guidelines)
}

/// `POST /v1/layers`
pub(crate) fn set_layer(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct LayerBody {
        name: String,
        kind: LayerKind,
        #[serde(default)]
        multi_label: bool,
        description: Option<String>,
    }
    let LayerBody { name, kind, multi_label, description } =
        call.json(r#"{"name": "ner", "kind": "span"}"#)?;
    if multi_label && kind != LayerKind::Sentence {
        return Err(Failure::bad_request(
            format!("{} has no classes", quote(&name)),
            "leave `multi_label` out",
        ));
    }
    edit(service, call, |guidelines| {
        let index = guidelines.declare_layer(&name, kind)?;
        let layer = &mut guidelines.layers[index];
        layer.multi_label |= multi_label;
        if let Some(description) = description {
            layer.description = checked_description(description)?;
        }
        Ok(())
    })
}

/// `POST /v1/labels`
pub(crate) fn set_label(service: &Arc<Service>, call: &Call) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct LabelBody {
        layer: String,
        name: String,
        description: Option<String>,
        key: Option<String>,
        hue: Option<u16>,
    }
    let LabelBody { layer, name, description, key, hue } = call.json(r#"{"layer": "ner", "name": "PER"}"#)?;
    edit(service, call, |guidelines| {
        let index = guidelines.find(&layer)?;
        let place = guidelines.declare_label(index, &name)?;
        let layer = &mut guidelines.layers[index];
        key.iter().try_for_each(|key| layer.set_key(place, key.trim()))?;
        let label = &mut layer.labels[place];
        label.hue = hue.map_or(label.hue, |hue| hue % 360);
        if let Some(description) = description {
            label.description = checked_description(description)?;
        }
        Ok(())
    })
}
