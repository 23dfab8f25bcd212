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
use crate::guidelines::{Guidelines, Label, Layer, checked_description};
use crate::http::{Call, Failure, Result};

/// In how many texts each layer is known, and each of its labels stands. Layers are given by their places.
type Usage<'a> = HashMap<(usize, Option<&'a str>), (usize, Option<u64>)>;

fn answer(
    service: &Service,
    store: Option<&Store>,
    project: &str,
    guidelines: &Guidelines,
) -> Result<Response> {
    let catalog = store.map(|store| service.catalog(store)).transpose()?;
    let texts = catalog.as_ref().map(|catalog| catalog.texts(project));
    let mut usage = Usage::new();
    for text in texts.iter().flat_map(|texts| texts.iter()) {
        for layer in text.standing_layers() {
            let Some(index) = guidelines.layers.iter().position(|known| same_name(&known.name, &layer.name))
            else {
                continue;
            };
            for label in layer.labels.iter().map(|label| Some(label.as_str())).chain([None]) {
                let (count, last_text) = usage.entry((index, label)).or_default();
                *count += usize::from(last_text.replace(text.hash()) != Some(text.hash()));
            }
        }
    }
    let layers = guidelines.layers.iter().enumerate().map(|(index, Layer { name, kind, multi_label, description, labels, .. })| {
        let texts = |label| usage.get(&(index, label)).map_or(0, |(count, _)| *count);
        let labels = Value::from_iter(labels.iter().map(|Label { name, description, key, hue, .. }| {
            json!({"name": name, "description": description, "key": key, "hue": hue, "texts": texts(Some(name))})
        }));
        json!({"name": name, "kind": kind, "multi_label": multi_label, "description": description, "texts": texts(None), "labels": labels})
    });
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
