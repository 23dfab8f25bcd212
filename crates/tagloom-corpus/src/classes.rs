//! A record's classes, and how they relate to its token labels.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use unicode_normalization::UnicodeNormalization;

use crate::scheme::{OUTSIDE, Tag};
use crate::{Classes, Indicator, Notes, Record, Schema, Word, quote, same_name};

/// What a model says of a record in one sentence layer, beside its class.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClassPrediction {
    /// The probability that the class is right. For a set, that of the least sure choice for or against a class.
    pub confidence: Option<f32>,
    /// For a set, the probability of each class that is in it.
    pub by_class: IndexMap<Word, f32>,
    /// For classes other than the neutral one, each token's score from 0 to 1.
    pub evidence: IndexMap<Word, Vec<f32>>,
    /// The likeliest classes with their probabilities.
    pub n_best: Vec<(Word, f64)>,
}

impl ClassPrediction {
    /// The confidence in one of the record's classes.
    pub fn confidence_of(&self, class: &str) -> Option<f32> {
        self.by_class.get(class).copied().or(self.confidence)
    }
}

/// The entry for the layer `name`, in any letter case.
fn get_by_name<'a, T>(map: &'a IndexMap<Word, T>, name: &str) -> Option<(&'a Word, &'a T)> {
    map.get_key_value(name).or_else(|| map.iter().find(|(key, _)| same_name(key, name)))
}

/// The one of `labels` that a user means by `name`: itself, or else the same in another letter case.
pub fn spelling_among<'a>(labels: impl Iterator<Item = &'a Word> + Clone, name: &str) -> Option<&'a Word> {
    let name = crate::clean(name);
    labels
        .clone()
        .find(|label| **label == name)
        .or_else(|| labels.into_iter().find(|label| same_name(label, &name)))
}

/// `label` without what people vary in typing it: letter case, a final full stop and Unicode compatibility forms. A
/// label of one letter is left alone, since `A` and `a` may well be different labels.
pub(crate) fn plain_spelling(label: &str) -> String {
    match label.chars().filter(|character| character.is_alphabetic()).count() {
        0 | 1 => label.into(),
        _ => label.trim_end_matches('.').nfkc().flat_map(char::to_lowercase).collect(),
    }
}

/// Gives a class that was typed in several ways its commonest spelling.
pub(crate) fn join_spellings(records: &mut [Record], notes: &Notes) {
    let mut counts: BTreeMap<(Word, String), IndexMap<Word, usize>> = BTreeMap::new();
    let key = |layer: &Word, class: &Word| (layer.to_lowercase(), plain_spelling(class));
    for (layer, classes) in records.iter().flat_map(|record| &record.labels) {
        for class in classes.chosen() {
            *counts.entry(key(layer, class)).or_default().entry(class.clone()).or_default() += 1;
        }
    }
    for Record { labels, origin, .. } in records {
        for (layer, classes) in labels {
            let respell = |class: &Word| {
                let spellings = counts.get(&key(layer, class)).into_iter().flatten();
                let commonest =
                    spellings.rev().max_by_key(|(_, count)| **count).map_or(class, |(class, _)| class);
                if commonest != class {
                    let message =
                        format!("a class of {} is spelt in several ways, and read as one", quote(layer));
                    notes.add_example(&origin.place, &message, || {
                        format!("{} as {}", quote(class), quote(commonest))
                    });
                }
                commonest.clone()
            };
            if let Some(respelt) = classes.renamed(respell) {
                *classes = respelt;
            }
        }
    }
}

impl Record {
    /// Its class in a sentence layer that gives each record one, or in an [`Indicator`].
    pub fn label(&self, layer: &str) -> Option<&Word> {
        match Indicator::named(layer) {
            Some(Indicator { layer, class }) => self.classes(layer)?.has(class).map(Indicator::answer),
            None => self.classes(layer)?.only(),
        }
    }

    /// Its class or classes in a sentence layer.
    pub fn classes(&self, layer: &str) -> Option<&Classes> {
        get_by_name(&self.labels, layer).map(|(_, classes)| classes)
    }

    pub fn classes_mut(&mut self, layer: &str) -> Option<&mut Classes> {
        self.labels.iter_mut().find(|(name, _)| same_name(name, layer)).map(|(_, classes)| classes)
    }

    /// The classes that it is known to have in a sentence layer.
    pub fn chosen(&self, layer: &str) -> &[Word] {
        self.classes(layer).map_or(&[], Classes::chosen)
    }

    /// What the model said of a sentence layer, if it was predicted.
    pub fn class_prediction(&self, layer: &str) -> Option<&ClassPrediction> {
        get_by_name(&self.class_predictions, layer).map(|(_, prediction)| prediction)
    }

    /// Sets what [`Record::label`] gives.
    pub fn set_label(&mut self, layer: &str, class: Word, prediction: Option<ClassPrediction>) {
        let Some(indicator) = Indicator::named(layer) else {
            return self.set_classes(layer, Classes::One(class), prediction);
        };
        let mut classes = self.classes(indicator.layer).cloned().unwrap_or(Classes::several([]));
        classes.answer([(indicator.class.into(), Some(class == Indicator::answer(true)))]);
        self.set_classes(indicator.layer, classes, prediction);
    }

    /// Sets a sentence layer, in the place and under the spelling that it already has.
    pub fn set_classes(&mut self, layer: &str, classes: Classes, prediction: Option<ClassPrediction>) {
        let layer = get_by_name(&self.labels, layer).map_or(layer.into(), |(name, _)| name.clone());
        self.class_predictions.retain(|name, _| !same_name(name, &layer));
        self.class_predictions.extend(prediction.map(|prediction| (layer.clone(), prediction)));
        self.labels.insert(layer, classes);
    }

    /// Each token's tag or span type in `layer`, or `O`. `None` where that is unknown.
    pub fn token_labels(&self, layer: &str, schema: &Schema) -> Option<Vec<Option<&str>>> {
        let annotation = self.layer(layer).filter(|annotation| !annotation.is_unknown())?;
        let is_span = schema.is_span(layer);
        let labels = annotation.tags.iter().map(|tag| match Tag::parse(tag.as_ref()?) {
            Some(Tag::Inside { label, .. }) if is_span => Some(label),
            _ => tag.as_deref(),
        });
        Some(labels.collect())
    }

    /// Whether any token is not `O` in `layer`; `None` if unknown labels leave that open.
    pub fn has_labels_in(&self, layer: &str) -> Option<bool> {
        let tags = &self.layer(layer)?.tags;
        let has_any = tags.iter().flatten().any(|tag| tag != OUTSIDE);
        (has_any || tags.iter().all(Option::is_some)).then_some(has_any)
    }
}

/// Maps each label of the token layer to the class that it is evidence for, which is never the `neutral` one.
///
/// That is the class with the label's name; failing that, the only class whose name starts with it (`pos`, `positive`);
/// and failing that, the class in whose sentences the label is most frequent.
pub fn classes_of_labels(
    records: &[&Record],
    schema: &Schema,
    [sentence_layer, token_layer]: [&Word; 2],
    neutral: Option<&Word>,
) -> BTreeMap<Word, Word> {
    // The sentences of each class whose tokens are labelled, and how many of those have each label.
    let mut sizes: BTreeMap<&Word, usize> = BTreeMap::new();
    let mut counts: BTreeMap<&str, BTreeMap<&Word, usize>> = BTreeMap::new();
    for record in records {
        let classes = record.chosen(sentence_layer).iter().filter(|class| Some(*class) != neutral);
        let labels = record.token_labels(token_layer, schema);
        for class in classes.clone() {
            *sizes.entry(class).or_default() += usize::from(labels.is_some());
        }
        for label in labels.into_iter().flatten().flatten().collect::<BTreeSet<_>>() {
            let by_class = counts.entry(label).or_default();
            for class in classes.clone() {
                *by_class.entry(class).or_default() += 1;
            }
        }
    }
    counts.remove(OUTSIDE);
    let class_of = |(label, counts): (&str, BTreeMap<&Word, usize>)| {
        let start = label.to_lowercase();
        let mut started =
            sizes.keys().filter(|class| start.len() >= 3 && class.to_lowercase().starts_with(&start));
        let by_start = started.next().copied().filter(|_| started.next().is_none());
        let rate = |class: &Word| counts.get(class).map_or(0.0, |&count| count as f64 / sizes[class] as f64);
        let commonest = || sizes.keys().copied().max_by(|a, b| rate(a).total_cmp(&rate(b)));
        let class = spelling_among(sizes.keys().copied(), label).or(by_start).or_else(commonest)?;
        Some((label.into(), class.clone()))
    };
    counts.into_iter().filter_map(class_of).collect()
}
