//! One audited record, and how it is written for people to correct.

use serde_json::{Map, Value, json};
use tagloom_corpus::{Annotation, Classes, Record, Schema, Word};

/// What the name of a layer is followed by, where its suggested labels stand beside the given ones.
pub(super) const SUGGESTED: &str = "_suggested";

/// A record whose labels may be wrong.
#[derive(Debug, Clone)]
pub struct Finding {
    /// That of the record in its corpus.
    pub index: usize,
    /// From 0 to 1. It ranks the records, and is not the probability of a mistake.
    pub doubt: f64,
    /// The record, split as the models read it.
    pub given: Record,
    /// Its tokens, with the labels of models that have not seen them.
    pub suggested: Record,
}

impl Finding {
    /// Whether the models suggest any label other than one that is given. `schema` is that of the corpus.
    pub fn disagrees(&self, schema: &Schema) -> bool {
        let Self { given, suggested, .. } = self;
        let differs = |(name, of_model): (&Word, &Annotation)| {
            given.layer(name).is_some_and(|layer| {
                let tags =
                    if schema.is_span(name) { given.bio_tags(layer) } else { layer.tags.as_slice().into() };
                tags.iter().zip(&of_model.tags).any(|(a, b)| a.is_some() && b.is_some() && a != b)
            })
        };
        let has_other_class = |(name, of_model): (&Word, &Classes)| {
            given.classes(name).is_some_and(|own| {
                let known = of_model.chosen().iter().filter(|class| own.has(class).is_some());
                known.ne(own.chosen())
            })
        };
        suggested.layers.iter().any(differs) || suggested.labels.iter().any(has_other_class)
    }

    /// The given record, with the members `doubt` and `suggested`. One without an `id` gets its number in the corpus.
    pub fn with_members(&self) -> Record {
        let mut record = self.numbered();
        let tags = self.suggested.layers.iter().map(|(name, layer)| (name.to_string(), json!(layer.tags)));
        let classes = self.suggested.labels.iter().map(|(name, class)| (name.to_string(), json!(class)));
        record.extra.insert("doubt".into(), json!((self.doubt * 1e6).round() / 1e6));
        record.extra.insert("suggested".into(), Value::Object(Map::from_iter(tags.chain(classes))));
        record
    }

    /// The given record, with a layer of suggested labels after each of its own. Confidence is kept if it `is_shown`.
    pub fn side_by_side(&self, is_shown: bool) -> Record {
        let mut record = self.numbered();
        for (name, given) in std::mem::take(&mut record.layers) {
            let suggested = self.suggested.layer(&name).cloned().map(|mut layer| {
                if !is_shown {
                    layer.confidence.clear();
                    layer.spans.iter_mut().flatten().for_each(|span| span.confidence = None);
                }
                (name.clone() + SUGGESTED, layer)
            });
            record.layers.extend([(name, given)].into_iter().chain(suggested));
        }
        for (name, given) in std::mem::take(&mut record.labels) {
            let suggested =
                self.suggested.classes(&name).map(|class| (name.clone() + SUGGESTED, class.clone()));
            record.labels.extend([(name, given)].into_iter().chain(suggested));
        }
        record
    }

    fn numbered(&self) -> Record {
        let mut record = Record { starts_document: false, ..self.given.clone() };
        record.extra.entry("id").or_insert(json!(self.index + 1));
        record
    }
}
