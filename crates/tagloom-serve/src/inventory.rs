//! The layers and labels that a model or a project has, and which of them an annotation tool means.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::Serialize;
use tagloom::info::{LayerKind, ModelInfo};
use tagloom_corpus::scheme::OUTSIDE;
use tagloom_corpus::store::Origin;
use tagloom_corpus::{
    Annotation, Record, Result, Schema, Scheme, Span, Word, holds_words, quote, same_name, spelling_among,
};

#[derive(Debug, Clone, Serialize)]
pub(crate) struct LayerInfo {
    pub(crate) kind: LayerKind,
    pub(crate) labels: BTreeSet<Word>,
    /// Whether a record has any number of its classes.
    pub(crate) multi_label: bool,
    /// Where its annotations came from. A model's layers count as imported.
    #[serde(skip)]
    origins: BTreeSet<Origin>,
}

/// Layers by name. Names and labels are looked up whatever their case.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Inventory(pub(crate) IndexMap<Word, LayerInfo>);

/// A layer as an annotation tool describes it.
#[derive(Clone, Copy)]
pub(crate) struct LayerQuery<'a> {
    pub(crate) name: &'a str,
    pub(crate) is_class: bool,
    pub(crate) labels: &'a [Word],
}

impl LayerInfo {
    /// A layer needs a label to be learnt, and one that gives each record one class needs two.
    pub(crate) fn is_learnable(&self) -> bool {
        self.labels.len() > usize::from(self.kind == LayerKind::Sentence && !self.multi_label)
    }

    /// The layer's spelling of `label`, if it has that label.
    pub(crate) fn spelling(&self, label: &str) -> Option<&Word> {
        self.labels.get(label).or_else(|| spelling_among(self.labels.iter(), label))
    }
}

impl Inventory {
    pub(crate) fn of_model(info: &ModelInfo) -> Self {
        let layers = info.layers.iter().map(|(name, layer)| {
            let labels = layer.labels.iter().map(Word::from).collect();
            let multi_label = layer.sentence.as_ref().is_some_and(|sentence| sentence.multi_label);
            (
                name.into(),
                LayerInfo { kind: layer.kind, labels, multi_label, origins: [Origin::Import].into() },
            )
        });
        Self(layers.collect())
    }

    pub(crate) fn add_rules(&mut self, layer: &tagloom_prelabel::Layer) {
        self.add(&layer.name, LayerKind::Span, layer.labels.keys().map(Word::as_str), &[Origin::Import]);
    }

    pub(crate) fn get(&self, name: &str) -> Option<(&Word, &LayerInfo)> {
        self.0.get_key_value(name).or_else(|| self.0.iter().find(|(known, _)| same_name(known, name)))
    }

    pub(crate) fn add<'a>(
        &mut self,
        name: &Word,
        kind: LayerKind,
        labels: impl Iterator<Item = &'a str>,
        origins: &[Origin],
    ) -> &mut LayerInfo {
        let name = self.get(name).map_or(name, |(known, _)| known).clone();
        let layer = self.0.entry(name).or_insert(LayerInfo {
            kind,
            labels: BTreeSet::new(),
            multi_label: false,
            origins: BTreeSet::new(),
        });
        layer.labels.extend(labels.map(Word::from));
        layer.origins.extend(origins);
        layer
    }

    /// Adds the layers and labels of `record`, which `schema` must have observed.
    pub(crate) fn observe(&mut self, record: &Record, schema: &Schema, origin: Origin) {
        for (name, annotation) in &record.layers {
            let tags = annotation.tags.iter().flatten().map(Word::as_str);
            if schema.is_span(name) {
                self.add(
                    name,
                    LayerKind::Span,
                    record.spans(annotation).iter().map(|span| span.label.as_str()),
                    &[origin],
                );
            } else if tags.clone().any(|tag| tag != OUTSIDE) {
                self.add(name, LayerKind::Tag, tags, &[origin]);
            }
        }
        for (name, classes) in &record.labels {
            self.add(name, LayerKind::Sentence, classes.chosen().iter().map(Word::as_str), &[origin])
                .multi_label |= classes.only().is_none();
        }
    }

    /// Whether it has all layers and labels of `other`. Lemmas do not count as labels, since any sentence may have a new one.
    pub(crate) fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|(name, layer)| {
            self.get(name).is_some_and(|(_, own)| holds_words(name) || own.labels.is_superset(&layer.labels))
        })
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (name, LayerInfo { kind, labels, multi_label, origins }) in &other.0 {
            let origins = Vec::from_iter(origins.iter().copied());
            self.add(name, *kind, labels.iter().map(Word::as_str), &origins).multi_label |= multi_label;
        }
    }

    /// A copy without the layer of this `name`, unless something other than `tool` has labelled that layer.
    pub(crate) fn without_layer_of(&self, name: &str, tool: Origin) -> Self {
        let mut others = self.clone();
        others.0.retain(|other, layer| {
            !same_name(other, name) || layer.origins.iter().any(|origin| *origin != tool)
        });
        others
    }

    /// Chooses the layer that `tool` means, and returns its name. In order of preference, that is:
    ///
    /// 1. the layer of the same name and kind;
    /// 2. the layer that shares the most labels, among those that are not `is_taken` and that something other than
    ///    `tool` has labelled. The tool's other layers are distinct from this one, however alike their labels are;
    /// 3. a new layer.
    pub(crate) fn resolve(
        &self,
        LayerQuery { name, is_class, labels }: LayerQuery,
        tool: Origin,
        is_taken: impl Fn(&Word) -> bool,
    ) -> Word {
        let fits = |layer: &LayerInfo| (layer.kind == LayerKind::Sentence) == is_class;
        let same_named = self.get(name);
        if let Some((name, _)) = same_named.filter(|(_, layer)| fits(layer)) {
            return name.clone();
        }
        let others = self.0.iter().filter(|(name, layer)| {
            fits(layer) && !is_taken(name) && layer.origins.iter().any(|origin| *origin != tool)
        });
        let shared_labels = |layer: &LayerInfo| {
            labels.iter().filter(|label| *label != OUTSIDE && layer.spelling(label).is_some()).count()
        };
        match others
            .rev()
            .max_by_key(|(_, layer)| shared_labels(layer))
            .filter(|(_, layer)| shared_labels(layer) > 0)
        {
            Some((name, _)) => name.clone(),
            None if same_named.is_some() => {
                format!("{name}_{}", if is_class { "class" } else { "spans" }).into()
            }
            None => name.into(),
        }
    }

    /// Converts the layers of `records` to the kinds that they have here, and returns their schema.
    ///
    /// A layer that cannot be converted is refused, since one such annotation would fail every later training.
    pub(crate) fn conform<'a>(&self, records: impl Iterator<Item = &'a mut Record>) -> Result<Schema> {
        let mut schema = Schema::default();
        for record in records {
            let names = record
                .layers
                .keys()
                .map(|name| (name, false))
                .chain(record.labels.keys().map(|name| (name, true)));
            for (name, is_class) in names {
                if self.get(name).is_some_and(|(_, layer)| (layer.kind == LayerKind::Sentence) != is_class) {
                    let cause = format!(
                        "{} labels {} in this project",
                        quote(name),
                        if is_class { "tokens" } else { "whole sentences" }
                    );
                    return Err(record.place().error(cause, "give this layer another name"));
                }
            }
            for (name, annotation) in &mut record.layers {
                let Some((_, layer)) = self.get(name) else { continue };
                if layer.kind == LayerKind::Span {
                    schema.declare(name, tagloom_corpus::LayerKind::Span(Scheme::Bio));
                } else if let Some(spans) = annotation.spans.take() {
                    // The tool sent spans for a layer of plain tags. Known tokens outside them get `O`, if it is a tag.
                    let outside = layer.labels.get(OUTSIDE).cloned();
                    for tag in &mut annotation.tags {
                        *tag = tag.as_ref().and(outside.clone());
                    }
                    for span in spans {
                        annotation.tags[span.tokens].fill(Some(span.label));
                    }
                }
            }
            schema.observe(record)?;
        }
        schema.check().map(|()| schema)
    }
}

/// The predictions of a token layer as spans. In a layer of tags, each tag but `O` is a span of one token.
pub(crate) fn predicted_spans(annotation: &Annotation) -> Vec<Span> {
    let span_of_tag = |(token, tag): (usize, &Option<Word>)| {
        let label = tag.as_ref().filter(|tag| *tag != OUTSIDE)?;
        Some(Span {
            confidence: annotation.confidence.get(token).copied(),
            ..Span::new(token..token + 1, label)
        })
    };
    annotation
        .spans
        .clone()
        .unwrap_or_else(|| annotation.tags.iter().enumerate().filter_map(span_of_tag).collect())
}
