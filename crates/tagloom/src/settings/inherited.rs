//! The settings of a training that goes on from a model, or learns from one.

use serde_json::Value;

use super::Values;
use crate::model::{Model, sentence_layers};
use crate::{Error, Result};

/// They shape the model's weights, so they cannot change.
const FIXED: [&str; 13] = [
    "split",
    "max-vectors",
    "features",
    "encoder",
    "coupling",
    "tune",
    "characters",
    "embedding",
    "hidden",
    "depth",
    "training",
    "blend",
    "classifier",
];

impl Values {
    fn recorded(described: &Value) -> Result<Self> {
        serde_json::from_value(described.clone()).map_err(|error| {
            Error::new(format!("the model's settings cannot be read: {error}"), "train it again")
        })
    }

    /// These settings, for the layers of `teacher`.
    pub(crate) fn taught_by(&self, teacher: &Model) -> Result<Self> {
        if self.init.is_some() || !self.unlabelled.is_empty() {
            return Err(Error::new("a student has no `init` and no `unlabelled`", "leave them out"));
        }
        let (Self { aux, inputs, features, group, split, .. }, mut own) =
            (Self::recorded(&teacher.report.settings)?, self.clone());
        let differences = [
            ("inputs", !own.inputs.is_empty() && own.inputs != inputs),
            ("features", !own.features.is_empty() && own.features != features),
            ("split", own.split.is_some() && own.split != split),
        ];
        if let Some((key, _)) = differences.iter().find(|(_, differs)| *differs) {
            return Err(Error::new(format!("a student has its teacher's `{key}`"), "leave that setting out"));
        }
        if own.layers.is_empty() {
            own.layers = teacher.layers().map(ToString::to_string).collect();
        }
        let is_taught = |layer: &str| own.layers.iter().any(|name| tagloom_corpus::same_name(name, layer));
        for sentence in sentence_layers(&teacher.heads).filter(|sentence| is_taught(sentence.name())) {
            let tied = sentence.tied_layer().filter(|layer| is_taught(layer));
            for (pairs, value) in [(&mut own.neutral, sentence.neutral()), (&mut own.tie, tied)] {
                if let Some(value) = value {
                    pairs.entry(sentence.name().to_string()).or_insert(value.to_string());
                }
            }
        }
        Ok(Self {
            aux: if own.aux.is_empty() { aux } else { own.aux },
            inputs,
            features,
            group: if own.group.is_empty() { group } else { own.group },
            split,
            ..own
        })
    }

    /// These settings, with the gaps filled by those that a model has `recorded`.
    pub(crate) fn inheriting(&self, recorded: &Value) -> Result<Self> {
        let old = Self::recorded(recorded)?;
        let given = self.clone();
        let is_other_encoder = given.encoder.is_some() && Some(given.shown_encoder()) != old.encoder;
        let values = Self {
            inherits: true,
            encoder: if is_other_encoder { Some(given.shown_encoder()) } else { old.encoder },
            coupling: given.coupling.or(old.coupling),
            aux: if given.aux.is_empty() { old.aux } else { given.aux },
            inputs: old.inputs,
            features: if given.features.is_empty() { old.features } else { given.features },
            group: old.group.into_iter().chain(given.group).collect(),
            split: given.split.or(old.split),
            tie: old.tie.into_iter().chain(given.tie).collect(),
            neutral: old.neutral.into_iter().chain(given.neutral).collect(),
            classifier: given.classifier.or(old.classifier),
            loss: old.loss.into_iter().chain(given.loss).collect(),
            tune: given.tune.or(old.tune),
            max_vectors: given.max_vectors.or(old.max_vectors),
            characters: given.characters.or(old.characters),
            embedding: given.embedding.or(old.embedding),
            hidden: given.hidden.or(old.hidden),
            depth: given.depth.or(old.depth),
            dropout: given.dropout.or(old.dropout),
            word_dropout: given.word_dropout.or(old.word_dropout),
            batch: given.batch.or(old.batch),
            learning_rate: given.learning_rate.or(old.learning_rate),
            training: given.training.or(old.training),
            patience: given.patience.or(old.patience),
            blend: given.blend.or(old.blend),
            ..given
        };
        let refusal = |key: &str| {
            let old = recorded[key].as_str().map_or_else(|| recorded[key].to_string(), String::from);
            let old = if recorded[key].is_null() { "the default" } else { &old };
            Error::new(
                format!("this model's `{key}` is {}, which cannot change", tagloom_corpus::printable(old)),
                "leave that setting out, or train without --init",
            )
        };
        if is_other_encoder {
            return Err(refusal("encoder"));
        }
        if self.preset.is_some() {
            // What a preset chooses would otherwise give way to the model's settings, and be ignored.
            let alone = Self {
                inherits: true,
                encoder: self.encoder.as_ref().and(values.encoder.clone()),
                ..self.clone()
            };
            let chosen = alone.describe(alone.check()?.as_ref());
            if let Some(key) =
                ["encoder", "training", "classifier"].into_iter().find(|key| chosen[key] != recorded[key])
            {
                return Err(refusal(key));
            }
        }
        let described = values.describe(values.check()?.as_ref());
        FIXED.iter().find(|&&key| described[key] != recorded[key]).map_or(Ok(values), |key| Err(refusal(key)))
    }
}
