//! Translates between a project's controls and tagloom's layers.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tagloom_corpus::store::Origin;
use tagloom_corpus::{Offsets, Record, Span, Word, clean, list, quote, same_name};

use super::config::{Control, LabellingConfig};
use crate::Service;
use crate::http::{Failure, Result};
use crate::inventory::{Inventory, LayerInfo, LayerQuery, predicted_spans};

/// A control with the layer that it stands for.
pub(super) struct Binding {
    pub(super) control: Control,
    pub(super) layer: Word,
    /// For each of the control's labels, what the layer calls it.
    labels: Vec<Word>,
    /// For each of the layer's labels that the control has, the name under which Label Studio saves it.
    saved: BTreeMap<Word, String>,
}

/// The controls that can be served, and why the others cannot.
pub(super) struct Bindings {
    pub(super) all: Vec<Binding>,
    pub(super) unserved: Vec<String>,
}

/// Chooses the layer for `control`, which is one of `controls`, given the bindings of those before it.
fn choose_layer(control: &Control, controls: &[Control], bound: &[Binding], inventory: &Inventory) -> Word {
    let names = Vec::from_iter(control.labels.iter().flat_map(|label| label.names.clone()));
    // Controls on one text may divide a layer's span types among them, but never share a type or a class.
    let clashes = |other: &Binding| {
        control.is_class || other.labels.iter().any(|label| names.iter().any(|name| same_name(label, name)))
    };
    let is_taken = |layer: &Word| {
        let is_rival = |other: &&Binding| other.layer == layer && other.control.target == control.target;
        bound.iter().filter(is_rival).any(clashes)
            || (control.is_class && controls.iter().any(|other| same_name(&other.name, layer)))
    };
    let query = LayerQuery { name: &control.name, is_class: control.is_class, labels: &names };
    inventory.resolve(query, Origin::LabelStudio, is_taken)
}

/// The layers of `inventory` with their labels, for a message.
fn describe_layers(inventory: &Inventory) -> String {
    let layers =
        inventory.0.iter().map(|(name, layer)| format!("{} has {}", quote(name), list(&layer.labels)));
    Vec::from_iter(layers).join("; ")
}

impl Bindings {
    /// Binds the controls of the configuration `xml`. Fails, with all the reasons, unless some control can be served.
    pub(super) fn new(service: &Service, project: &str, xml: &str, inventory: &Inventory) -> Result<Self> {
        let LabellingConfig { controls, mut unserved } = LabellingConfig::parse(xml)?;
        let mut all: Vec<Binding> = Vec::new();
        for control in &controls {
            let name = choose_layer(control, &controls, &all, inventory);
            let layer = inventory.get(&name).map(|(_, layer)| layer);
            let binding = Binding::new(control.clone(), name, layer);
            let missing = binding.missing_labels();
            let shown = quote(&control.name);
            match layer {
                // With a store, whatever is missing can be learnt.
                _ if service.learns() => {}
                Some(_) if missing.is_empty() => {}
                Some(_) if missing.len() < control.labels.len() => {
                    unserved.push(format!("in {shown}, the model never predicts {}", list(missing)));
                }
                _ => {
                    unserved.push(format!(
                        "{shown} is not served: the model has none of its labels, {} ({})",
                        list(missing),
                        describe_layers(inventory)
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
            return Err(Failure::bad_request(
                format!("tagloom cannot serve this labelling configuration: {why}"),
                fix,
            ));
        }
        Ok(Self { all, unserved })
    }

    /// The controls of each `<Text>`.
    pub(super) fn by_text(&self) -> Vec<Vec<&Binding>> {
        let mut texts: indexmap::IndexMap<&str, Vec<&Binding>> = Default::default();
        for binding in &self.all {
            texts.entry(&binding.control.target).or_default().push(binding);
        }
        texts.into_values().collect()
    }

    /// The labels that annotators can choose in each span layer.
    pub(super) fn offered(&self) -> Value {
        let mut offered: BTreeMap<&Word, Vec<&Word>> = BTreeMap::new();
        for binding in self.all.iter().filter(|binding| !binding.control.is_class) {
            offered.entry(&binding.layer).or_default().extend(&binding.labels);
        }
        json!(offered)
    }
}

impl Binding {
    fn new(control: Control, name: Word, layer: Option<&LayerInfo>) -> Self {
        let mut labels = Vec::new();
        let mut saved = BTreeMap::new();
        for label in &control.labels {
            // A label of the layer that exactly matches another label of the control belongs to that one.
            let is_free = |found: &&Word| {
                *found == label.saved.as_str()
                    || control.labels.iter().all(|other| other.saved != found.as_str())
            };
            let known =
                Vec::from_iter(label.names.iter().filter_map(|name| layer?.spelling(name)).filter(is_free));
            labels.push(known.first().map_or_else(|| clean(&label.saved), |&first| first.clone()));
            saved.extend(known.into_iter().map(|known| (known.clone(), label.saved.clone())));
        }
        Self { control, layer: name, labels, saved }
    }

    /// The control's labels that the layer does not have.
    fn missing_labels(&self) -> Vec<&String> {
        let labels = self.control.labels.iter().map(|label| &label.saved);
        labels.filter(|label| !self.saved.values().any(|saved| saved == *label)).collect()
    }

    /// What the layer calls a label of the control.
    fn to_layer_label(&self, saved: &str) -> Word {
        let index = self.control.labels.iter().position(|label| label.saved == saved);
        index.map_or_else(|| clean(saved), |index| self.labels[index].clone())
    }

    /// What the control calls a label of the layer, if it has it. One whose labels come with each task takes any.
    fn to_control_label(&self, label: &str) -> Option<String> {
        let by_position = || {
            let index = self.labels.iter().position(|known| known == label)?;
            Some(self.control.labels[index].saved.clone())
        };
        self.saved.get(label).cloned().or_else(by_position).or(self
            .control
            .labels
            .is_empty()
            .then(|| label.into()))
    }

    /// Adds what an annotator's `results` say in this control to a record of tagloom's JSON.
    pub(super) fn read(&self, results: &[Value], record: &mut Value) {
        let mut spans = Vec::new();
        let mut classes = Vec::new();
        for result in results.iter().filter(|result| result["from_name"] == self.control.name) {
            let value = &result["value"];
            let labels = |key: &str| {
                let saved = value[key].as_array().into_iter().flatten().filter_map(Value::as_str);
                saved.map(|label| self.to_layer_label(label))
            };
            let span = |label| json!({"start_char": value["start"], "end_char": value["end"], "text": value["text"], "label": label});
            spans.extend(labels("labels").map(span));
            classes.extend(labels("choices"));
        }
        if !self.control.is_class {
            // Another control may have added spans to the same layer.
            let layer = &mut record["spans"][self.layer.as_str()];
            *layer = layer.as_array().into_iter().flatten().cloned().chain(spans).collect();
        } else if self.control.is_multiple {
            record["labels"][self.layer.as_str()] = json!(classes);
        } else if let Some(class) = classes.first() {
            record["labels"][self.layer.as_str()] = json!(class);
        }
    }

    /// This control's results for a tagged `record`.
    pub(super) fn write(&self, record: &Record) -> Vec<Value> {
        if self.control.is_class {
            Vec::from_iter(self.class_result(record))
        } else {
            self.span_results(record)
        }
    }

    fn result(&self, kind: &str, value: Value, score: Option<f32>) -> Value {
        let Control { name, target, .. } = &self.control;
        json!({"from_name": name, "to_name": target, "type": kind, "value": value, "score": rounded(score)})
    }

    fn class_result(&self, record: &Record) -> Option<Value> {
        let (classes, prediction) = (record.classes(&self.layer)?, record.class_prediction(&self.layer)?);
        let Control { is_multiple, labels, .. } = &self.control;
        let confidence = |class: &&Word| prediction.confidence_of(class).unwrap_or(0.0);
        let chosen = match is_multiple {
            true => classes.members(|class| !labels.is_empty() && self.to_control_label(class).is_some()),
            false => Vec::from_iter(
                classes.chosen().iter().max_by(|a, b| confidence(a).total_cmp(&confidence(b))).cloned(),
            ),
        };
        let choices = Vec::from_iter(chosen.iter().filter_map(|class| self.to_control_label(class)));
        let score = prediction.confidence;
        (!choices.is_empty()).then(|| self.result("choices", json!({"choices": choices}), score))
    }

    fn span_results(&self, record: &Record) -> Vec<Value> {
        let text = record.text_or_joined();
        let positions = Offsets::new(&text.content);
        let result = |span: Span| {
            let chars = text.offsets[span.tokens.start].start..text.offsets[span.tokens.end - 1].end;
            let label = self.to_control_label(&span.label)?;
            let value = json!({"start": chars.start, "end": chars.end, "text": positions.get(&chars), "labels": [label]});
            Some(self.result("labels", value, span.confidence))
        };
        let spans = record.layer(&self.layer).map(predicted_spans).unwrap_or_default();
        spans.into_iter().filter_map(result).collect()
    }
}

/// A confidence with four decimals, or 0 if there is none.
pub(super) fn rounded(score: Option<f32>) -> f64 {
    (f64::from(score.unwrap_or(0.0)) * 1e4).round() / 1e4
}
