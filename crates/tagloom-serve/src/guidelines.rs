//! A project's layers and labels as annotators see them: in order, described, and each label with a key and a colour.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use tagloom::info::LayerKind;
use tagloom_corpus::scheme::OUTSIDE;
use tagloom_corpus::{Word, clean, holds_words, list, quote, same_name, spelling_among};

use crate::http::{Failure, Result};
use crate::inventory::Inventory;

/// The key of the store's memo that has them.
pub(crate) const GUIDELINES: &str = "guidelines";
/// The keys that labels get, in this order. The page needs the other letters.
const KEYS: &str = "1234567890qwertyuiopadfghjkzxcvm";
/// Each hue is this far from the one before, which keeps any number of them well apart.
const GOLDEN_ANGLE: usize = 137;
const FIRST_HUE: usize = 250;
pub(crate) const MAX_LABELS: usize = 2000;
const MAX_NAME: usize = 200;
const MAX_DESCRIPTION: usize = 10_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Guidelines {
    pub(crate) layers: Vec<Layer>,
    /// How many colours were given out.
    colours: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layer {
    pub(crate) name: Word,
    pub(crate) kind: LayerKind,
    pub(crate) multi_label: bool,
    pub(crate) description: String,
    /// Whether somebody made or edited it. If not, it is here only for as long as a model or an annotation has it.
    pub(crate) declared: bool,
    pub(crate) labels: Vec<Label>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Label {
    pub(crate) name: Word,
    pub(crate) description: String,
    pub(crate) key: Option<char>,
    pub(crate) hue: u16,
    pub(crate) declared: bool,
}

/// `name` as a layer or a label is spelt, if it is fit to be one.
pub(crate) fn checked_name(name: &str) -> Result<Word> {
    let name = clean(name);
    let fault = if name.is_empty() {
        "is empty"
    } else if name.chars().count() > MAX_NAME {
        &format!("is longer than the limit of {MAX_NAME} characters")
    } else if name.contains(char::is_control) {
        "has a tab or a line break"
    } else if name == "_" {
        "stands for an unknown label in files"
    } else {
        return Ok(name);
    };
    Err(Failure::bad_request(format!("the name {} {fault}", quote(&name)), "choose another"))
}

pub(crate) fn checked_description(description: String) -> Result<String> {
    if description.chars().count() > MAX_DESCRIPTION {
        let cause = format!("the description is longer than the limit of {MAX_DESCRIPTION} characters");
        return Err(Failure::bad_request(cause, "shorten it"));
    }
    Ok(description)
}

impl Layer {
    pub(crate) fn new(name: Word, kind: LayerKind) -> Self {
        Self {
            name,
            kind,
            multi_label: false,
            description: String::new(),
            declared: false,
            labels: Vec::new(),
        }
    }

    /// The place of the label that is spelt so, or else of the one that differs only in letter case.
    pub(crate) fn position(&self, label: &str) -> Option<usize> {
        let spelt = spelling_among(self.labels.iter().map(|label| &label.name), label)?;
        self.labels.iter().position(|label| label.name == *spelt)
    }

    /// `name` as a label of this layer, if it is fit to be one.
    pub(crate) fn checked_label(&self, name: &str) -> Result<Word> {
        let name = checked_name(name)?;
        if self.kind == LayerKind::Span && name == OUTSIDE {
            return Err(Failure::bad_request(
                "`O` stands for the words outside any span",
                "choose another name",
            ));
        }
        Ok(name)
    }

    fn free_key(&self) -> Option<char> {
        KEYS.chars().find(|&key| self.labels.iter().all(|label| label.key != Some(key)))
    }

    /// Puts `label` at `index`. It gets another key if its own is taken.
    pub(crate) fn insert(&mut self, index: usize, mut label: Label) {
        if label.key.is_some() && self.labels.iter().any(|other| other.key == label.key) {
            label.key = self.free_key();
        }
        self.labels.insert(index.min(self.labels.len()), label);
    }

    /// Gives the label at `index` a `key`, or none if that is empty. A label that had it gets the other's in exchange.
    pub(crate) fn set_key(&mut self, index: usize, key: &str) -> Result<()> {
        let key = match Vec::from_iter(key.to_lowercase().chars())[..] {
            [] => None,
            [key] if KEYS.contains(key) => Some(key),
            _ => {
                let fix =
                    "choose a digit, or a letter from a to z other than b, l, n and s, which the page uses";
                return Err(Failure::bad_request(format!("{} cannot be a label's key", quote(key)), fix));
            }
        };
        let old = self.labels[index].key;
        self.labels
            .iter_mut()
            .filter(|label| key.is_some() && label.key == key)
            .for_each(|label| label.key = old);
        self.labels[index].key = key;
        Ok(())
    }
}

impl Guidelines {
    pub(crate) fn position(&self, layer: &str) -> Option<usize> {
        self.layers.iter().position(|known| same_name(&known.name, &clean(layer)))
    }

    /// As [`Self::position`], with an error that lists the layers.
    pub(crate) fn find(&self, layer: &str) -> Result<usize> {
        self.position(layer).ok_or_else(|| {
            let fix = format!("its layers are {}", list(self.layers.iter().map(|layer| &layer.name)));
            Failure::not_found(format!("the project has no layer {}", quote(layer)), fix)
        })
    }

    /// Whether somebody has made this layer, or this label of it.
    pub(crate) fn declares(&self, layer: &str, label: Option<&str>) -> bool {
        self.position(layer).map(|index| &self.layers[index]).is_some_and(|layer| match label {
            None => layer.declared,
            Some(name) => layer.labels.iter().any(|label| label.declared && label.name == name),
        })
    }

    /// Returns the place of the layer `name`, which is made if it is new.
    pub(crate) fn declare_layer(&mut self, name: &str, kind: LayerKind) -> Result<usize> {
        let name = checked_name(name)?;
        let index = self.position(&name).unwrap_or(self.layers.len());
        if index == tagloom_corpus::limits::LAYERS {
            return Err(Failure::bad_request(
                format!("the project is at its limit of {index} layers"),
                "delete one",
            ));
        }
        self.layers.extend((index == self.layers.len()).then(|| Layer::new(name, kind)));
        let layer = &mut self.layers[index];
        if layer.kind != kind {
            let cause = format!("{} is a {} layer in this project", quote(&layer.name), layer.kind);
            return Err(Failure::conflict(cause, "give the new layer another name"));
        }
        layer.declared = true;
        Ok(index)
    }

    /// Returns the place of the label `name` in the layer at `index`. It is made if it is new.
    pub(crate) fn declare_label(&mut self, index: usize, name: &str) -> Result<usize> {
        let name = self.layers[index].checked_label(name)?;
        let place = self.layers[index].position(&name).unwrap_or(self.layers[index].labels.len());
        if place == MAX_LABELS {
            return Err(Failure::bad_request(
                format!("the layer is at its limit of {place} labels"),
                "delete one",
            ));
        }
        if place == self.layers[index].labels.len() {
            self.push_label(index, name);
        }
        let layer = &mut self.layers[index];
        layer.declared = true;
        layer.labels[place].declared = true;
        Ok(place)
    }

    fn push_label(&mut self, index: usize, name: Word) {
        let layer = &mut self.layers[index];
        let hue = ((FIRST_HUE + GOLDEN_ANGLE * self.colours) % 360) as u16;
        self.colours += 1;
        layer.insert(
            usize::MAX,
            Label { name, description: String::new(), key: layer.free_key(), hue, declared: false },
        );
    }

    /// Adds what only `inventory` has, after the rest, and drops what it lacks and nobody declared.
    pub(crate) fn follow(&mut self, inventory: &Inventory) {
        self.layers.retain(|layer| layer.declared || inventory.get(&layer.name).is_some());
        for (name, found) in &inventory.0 {
            let index = self.position(name).unwrap_or(self.layers.len());
            self.layers.extend((index == self.layers.len()).then(|| Layer::new(name.clone(), found.kind)));
            let layer = &mut self.layers[index];
            layer.kind = found.kind;
            layer.multi_label |= found.multi_label;
            layer.labels.retain(|label| label.declared || found.labels.contains(&label.name));
            let known = HashSet::<Word>::from_iter(layer.labels.iter().map(|label| label.name.clone()));
            // Lemmas are typed, and not chosen from a list.
            let room = if holds_words(name) { 0 } else { MAX_LABELS.saturating_sub(known.len()) };
            for label in found.labels.iter().filter(|label| !known.contains(*label)).take(room) {
                self.push_label(index, label.clone());
            }
        }
    }

    /// Adds what is declared to `inventory`.
    pub(crate) fn add_to(&self, inventory: &mut Inventory) {
        for layer in self.layers.iter().filter(|layer| layer.declared) {
            let labels = layer.labels.iter().filter(|label| label.declared).map(|label| label.name.as_str());
            inventory.add(&layer.name, layer.kind, labels, &[]).multi_label |= layer.multi_label;
        }
    }
}
