//! Translates between a project's controls and tagloom's layers.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tagloom_corpus::store::Origin;
use tagloom_corpus::{Offsets, Record, Word, clean, list, quote, same_name};

use super::config::{Config, Control, Label};
use crate::Service;
use crate::http::{Failure, Result};
use crate::inventory::{Layer, Wish, predicted_spans};

/// A control with the layer that it stands for.
pub(super) struct Binding {
    pub(super) control: Control,
    pub(super) layer: Word,
    /// For each of the control's labels, what the layer calls it.
    labels: Vec<Word>,
    /// And each of the layer's labels that the control has another name for.
    saved: BTreeMap<Word, String>,
}

/// The controls that can be served, and why the others cannot.
pub(super) struct Bindings {
    pub(super) all: Vec<Binding>,
    pub(super) unserved: Vec<String>,
}

impl Bindings {
    /// Fails, with all the reasons, unless some control can be served.
    pub(super) fn new(service: &Service, project: &str, xml: &str) -> Result<Self> {
        let (Config { controls, mut unserved }, inventory) =
            (Config::parse(xml)?, service.inventory(project));
        let mut all: Vec<Binding> = Vec::new();
        for control in &controls {
            let names = Vec::from_iter(control.labels.iter().flat_map(|label| label.names.clone()));
            // Controls on one text may divide a layer's span types among them, but never share one.
            let is_taken = |layer: &Word| {
                let rivals =
                    |other: &&Binding| other.layer == layer && other.control.target == control.target;
                let clashes = |other: &Binding| {
                    control.is_class
                        || other.labels.iter().any(|own| names.iter().any(|name| same_name(own, name)))
                };
                all.iter().filter(rivals).any(clashes)
                    || controls.iter().any(|other| same_name(&other.name, layer) && control.is_class)
            };
            let wish = Wish { name: &control.name, is_class: control.is_class, labels: &names };
            let name = inventory.meant_by(wish, Origin::LabelStudio, is_taken);
            let layer = inventory.get(&name).map(|(_, layer)| layer);
            let binding = Binding::new(control.clone(), name, layer);
            let missing =
                control.labels.iter().filter(|label| !binding.saved.values().any(|own| *own == label.saved));
            let (missing, shown) = (Vec::from_iter(missing.map(|label| &label.saved)), quote(&control.name));
            match layer {
                _ if service.learns() => {}
                Some(_) if missing.is_empty() => {}
                Some(_) if missing.len() < control.labels.len() => {
                    unserved.push(format!("in {shown}, the model never predicts {}", list(missing)));
                }
                _ => {
                    let layers = inventory
                        .0
                        .iter()
                        .map(|(name, layer)| format!("{} has {}", quote(name), list(&layer.labels)));
                    let layers = Vec::from_iter(layers).join("; ");
                    unserved.push(format!(
                        "{shown} is not served: the model has none of its labels, {} ({layers})",
                        list(missing)
                    ));
                    continue;
                }
            }
            all.push(binding);
        }
        service.report_unserved(project, &unserved);
        if all.is_empty() {
            let why = if unserved.is_empty() {
                "it has no <Labels> or <Choices>".into()
            } else {
                unserved.join("; ")
            };
            let fix = "put <Labels> or <Choices> on a <Text>, with the model's labels as values or predicted_values, or start tagloom with --store to learn new ones";
            return Err(Failure::bad(
                format!("tagloom cannot serve this labelling configuration: {why}"),
                fix,
            ));
        }
        Ok(Self { all, unserved })
    }

    /// The controls of each `<Text>`.
    pub(super) fn by_text(&self) -> Vec<Vec<&Binding>> {
        let mut texts: indexmap::IndexMap<&str, Vec<&Binding>> = Default::default();
        self.all.iter().for_each(|own| texts.entry(&own.control.target).or_default().push(own));
        texts.into_values().collect()
    }

    /// The labels that annotators can choose in each span layer.
    pub(super) fn offered(&self) -> Value {
        let mut offered: BTreeMap<&Word, Vec<&Word>> = BTreeMap::new();
        self.all
            .iter()
            .filter(|own| !own.control.is_class)
            .for_each(|own| offered.entry(&own.layer).or_default().extend(&own.labels));
        json!(offered)
    }
}

impl Binding {
    fn new(control: Control, name: Word, layer: Option<&Layer>) -> Self {
        let (mut labels, mut saved) = (Vec::new(), BTreeMap::new());
        for Label { saved: own, names } in &control.labels {
            // A spelling that is exactly another label's is that one's.
            let is_free = |found: &&Word| {
                *found == own.as_str() || control.labels.iter().all(|other| other.saved != found.as_str())
            };
            let known = Vec::from_iter(names.iter().filter_map(|name| layer?.spelling(name)).filter(is_free));
            labels.push(known.first().map_or_else(|| clean(own), |&own| own.clone()));
            saved.extend(known.into_iter().map(|label| (label.clone(), own.clone())));
        }
        Self { control, layer: name, labels, saved }
    }

    fn layers_label(&self, saved: &str) -> Word {
        self.control
            .labels
            .iter()
            .position(|label| label.saved == saved)
            .map_or_else(|| clean(saved), |index| self.labels[index].clone())
    }

    fn controls_label(&self, label: &str) -> Option<String> {
        let own = || {
            self.labels
                .iter()
                .position(|own| own == label)
                .map(|index| self.control.labels[index].saved.clone())
        };
        self.saved.get(label).cloned().or_else(own).or(self.control.labels.is_empty().then(|| label.into()))
    }

    /// Adds what an annotator's `results` say in this control to a record of tagloom's JSON.
    pub(super) fn read(&self, results: &[Value], record: &mut Value) {
        let (mut spans, mut classes) = (Vec::new(), Vec::new());
        for value in
            results.iter().filter(|own| own["from_name"] == self.control.name).map(|own| &own["value"])
        {
            let labels = |key: &str| {
                value[key]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                    .map(|own| self.layers_label(own))
            };
            let span = |label| json!({"start_char": value["start"], "end_char": value["end"], "text": value["text"], "label": label});
            spans.extend(labels("labels").map(span));
            classes.extend(labels("choices"));
        }
        classes.sort();
        if !self.control.is_class {
            let layer = &mut record["spans"][self.layer.as_str()];
            *layer = layer.as_array().into_iter().flatten().cloned().chain(spans).collect();
        } else if !classes.is_empty() {
            record["labels"][self.layer.as_str()] = classes.join("+").into();
        }
    }

    /// This control's results for a tagged `record`.
    pub(super) fn write(&self, record: &Record) -> Vec<Value> {
        let result = |kind: &str, value: Value, score: Option<f32>| json!({"from_name": self.control.name, "to_name": self.control.target, "type": kind, "value": value, "score": rounded(score)});
        if self.control.is_class {
            let Some(class) = record.label(&self.layer) else { return Vec::new() };
            let parts = || {
                class
                    .split('+')
                    .filter(|_| self.control.is_multiple)
                    .filter_map(|own| self.controls_label(own))
                    .collect()
            };
            let whole = self
                .controls_label(class)
                .filter(|_| !(self.control.is_multiple && self.control.labels.is_empty()));
            let choices: Vec<String> = whole.map_or_else(parts, |own| vec![own]);
            let score = record.class_prediction(&self.layer).and_then(|verdict| verdict.confidence);
            return Vec::from_iter(
                (!choices.is_empty()).then(|| result("choices", json!({"choices": choices}), score)),
            );
        }
        let text = record.text_or_joined();
        let (positions, spans) =
            (Offsets::new(&text.content), record.layer(&self.layer).map(predicted_spans));
        let of_span = |span: tagloom_corpus::Span| {
            let (chars, label) = (
                text.offsets[span.tokens.start].start..text.offsets[span.tokens.end - 1].end,
                self.controls_label(&span.label)?,
            );
            let value = json!({"start": chars.start, "end": chars.end, "text": positions.get(&chars), "labels": [label]});
            Some(result("labels", value, span.confidence))
        };
        spans.into_iter().flatten().filter_map(of_span).collect()
    }
}

pub(super) fn rounded(score: Option<f32>) -> f64 {
    (f64::from(score.unwrap_or(0.0)) * 1e4).round() / 1e4
}
