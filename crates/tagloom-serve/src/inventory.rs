//! The layers and labels that a model or a project has, and which of them an annotation tool means.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tagloom::internal::Model;
use tagloom_corpus::scheme::OUTSIDE;
use tagloom_corpus::store::Origin;
use tagloom_corpus::{
    Annotation, Record, Result, Schema, Scheme, Span, Word, quote, same_name, spelling_among,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Span,
    Tag,
    Sentence,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Layer {
    pub(crate) kind: Kind,
    pub(crate) labels: BTreeSet<Word>,
    /// Where its annotations came from. A model's count as imported.
    #[serde(skip)]
    origins: BTreeSet<Origin>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Inventory(pub(crate) IndexMap<Word, Layer>);

/// What an annotation tool asks for.
#[derive(Clone, Copy)]
pub(crate) struct Wish<'a> {
    pub(crate) name: &'a str,
    pub(crate) is_class: bool,
    pub(crate) labels: &'a [Word],
}

impl Layer {
    /// Its own spelling of `label`.
    pub(crate) fn spelling(&self, label: &str) -> Option<&Word> {
        self.labels.get(label).or_else(|| spelling_among(self.labels.iter(), label))
    }
}

impl Inventory {
    pub(crate) fn of_model(model: &Model) -> Self {
        let mut layers: IndexMap<Word, Layer> =
            serde_json::from_value(model.describe()["layers"].take()).unwrap_or_default();
        layers.values_mut().for_each(|layer| layer.origins = [Origin::Import].into());
        Self(layers)
    }

    pub(crate) fn get(&self, name: &str) -> Option<(&Word, &Layer)> {
        self.0.get_key_value(name).or_else(|| self.0.iter().find(|(own, _)| same_name(own, name)))
    }

    fn add<'a>(
        &mut self,
        name: &Word,
        kind: Kind,
        labels: impl Iterator<Item = &'a str>,
        origins: &[Origin],
    ) {
        let name = self.get(name).map_or(name, |(own, _)| own).clone();
        let layer =
            self.0.entry(name).or_insert(Layer { kind, labels: BTreeSet::new(), origins: BTreeSet::new() });
        layer.labels.extend(labels.map(Word::from));
        layer.origins.extend(origins);
    }

    /// `schema` has seen `record`.
    pub(crate) fn observe(&mut self, record: &Record, schema: &Schema, origin: Origin) {
        for (name, annotation) in &record.layers {
            let tags = annotation.tags.iter().flatten().map(Word::as_str);
            if schema.is_span(name) {
                self.add(
                    name,
                    Kind::Span,
                    record.spans(annotation).iter().map(|span| span.label.as_str()),
                    &[origin],
                );
            } else if tags.clone().any(|tag| tag != OUTSIDE) {
                self.add(name, Kind::Tag, tags, &[origin]);
            }
        }
        for (name, class) in &record.labels {
            self.add(name, Kind::Sentence, [class.as_str()].into_iter(), &[origin]);
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (name, Layer { kind, labels, origins }) in &other.0 {
            self.add(name, *kind, labels.iter().map(Word::as_str), &Vec::from_iter(origins.iter().copied()));
        }
    }

    /// The same without the layer of this `name`, if nothing but `tool` has labelled it.
    pub(crate) fn without_layer_of(&self, name: &str, tool: Origin) -> Self {
        let mut others = self.clone();
        others.0.retain(|other, layer| {
            !same_name(other, name) || layer.origins.iter().any(|origin| *origin != tool)
        });
        others
    }

    /// The layer that `tool` means: the one of that name, or else the one from elsewhere that has most of its labels, or
    /// else a new one. The tool's other layers are not meant, however alike their labels are.
    pub(crate) fn meant_by(
        &self,
        Wish { name, is_class, labels }: Wish,
        tool: Origin,
        is_taken: impl Fn(&Word) -> bool,
    ) -> Word {
        let fits = |layer: &Layer| (layer.kind == Kind::Sentence) == is_class;
        let namesake = self.get(name);
        if let Some((name, _)) = namesake.filter(|(_, layer)| fits(layer)) {
            return name.clone();
        }
        let others = self.0.iter().filter(|(name, layer)| {
            fits(layer) && !is_taken(name) && layer.origins.iter().any(|own| *own != tool)
        });
        let shared = |layer: &Layer| {
            labels.iter().filter(|label| *label != OUTSIDE && layer.spelling(label).is_some()).count()
        };
        match others.rev().max_by_key(|(_, layer)| shared(layer)).filter(|(_, layer)| shared(layer) > 0) {
            Some((name, _)) => name.clone(),
            None if namesake.is_some() => {
                format!("{name}_{}", if is_class { "class" } else { "spans" }).into()
            }
            None => name.into(),
        }
    }

    /// Gives the layers of `records` the kinds that they have here, or refuses them, since one annotation that fits
    /// no other would fail every later training.
    pub(crate) fn conform<'a>(&self, records: impl Iterator<Item = &'a mut Record>) -> Result<Schema> {
        let mut schema = Schema::default();
        for record in records {
            let names = record
                .layers
                .keys()
                .map(|name| (name, false))
                .chain(record.labels.keys().map(|name| (name, true)));
            for (name, is_class) in names {
                if self.get(name).is_some_and(|(_, layer)| (layer.kind == Kind::Sentence) != is_class) {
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
                if layer.kind == Kind::Span {
                    schema.declare(name, tagloom_corpus::LayerKind::Span(Scheme::Bio));
                } else if let Some(spans) = annotation.spans.take() {
                    let rest = layer.labels.get(OUTSIDE).cloned();
                    annotation.tags.iter_mut().for_each(|tag| *tag = tag.as_ref().and(rest.clone()));
                    spans.into_iter().for_each(|span| annotation.tags[span.tokens].fill(Some(span.label)));
                }
            }
            schema.observe(record)?;
        }
        schema.check().map(|()| schema)
    }
}

/// The predictions of a token layer as spans. In a layer of tags, each tag but `O` is one.
pub(crate) fn predicted_spans(annotation: &Annotation) -> Vec<Span> {
    let of_tag = |(token, tag): (usize, &Option<Word>)| {
        let label = tag.as_ref().filter(|tag| *tag != OUTSIDE)?;
        Some(Span {
            confidence: annotation.confidence.get(token).copied(),
            ..Span::new(token..token + 1, label)
        })
    };
    annotation
        .spans
        .clone()
        .unwrap_or_else(|| annotation.tags.iter().enumerate().filter_map(of_tag).collect())
}
