//! Runs a model over gold sentences, and gathers all that the page says about them.

use std::borrow::Cow;

use indexmap::IndexMap;
use tagloom::Result;
use tagloom::internal::{Finding, Model};
use tagloom_corpus::{Classes, Corpus, Criteria, Notes, Record, Schema, Scores};

use super::findings::Findings;

/// What a model does on labelled sentences.
pub(super) struct Evaluation {
    pub(super) scores: Scores,
    /// By layer.
    pub(super) findings: IndexMap<String, Findings>,
    /// If it was trained on most of them: the most doubtful records in which held-out models disagree, with those errors.
    pub(super) audited: Option<Vec<DoubtfulRecord>>,
}

pub(super) struct DoubtfulRecord {
    pub(super) doubt: f64,
    /// By layer.
    pub(super) findings: IndexMap<String, Findings>,
}

/// How many doubtful records are shown.
const MAX_DOUBTFUL: usize = 50;

/// Adds what `predicted`, which has this `schema`, gets wrong of `record` in the model's layers.
fn compare(
    model: &Model,
    record: &Record,
    predicted: &Record,
    schema: &Schema,
    findings: &mut IndexMap<String, Findings>,
) {
    for layer in model.layers() {
        if let Some(prediction) = predicted.class_prediction(layer) {
            if let Some(classes) = record.classes(layer).zip(predicted.classes(layer)) {
                let findings = findings.entry(layer.to_string()).or_default();
                match classes {
                    (Classes::One(gold), Classes::One(found)) => {
                        findings.add_class(predicted, [gold, found], prediction)
                    }
                    sets => {
                        findings.add_class_sets(predicted, sets.into(), schema.class_set(layer), prediction)
                    }
                }
            }
        } else if let Some(gold_layer) = record.layer(layer)
            && !gold_layer.is_unknown()
            && let Some(predicted_layer) = predicted.layer(layer)
        {
            let findings = findings.entry(layer.to_string()).or_default();
            if schema.is_span(layer) {
                findings.add_spans(record, gold_layer, predicted_layer);
            } else {
                findings.add_tags(record, gold_layer, predicted_layer);
            }
        }
    }
}

impl Evaluation {
    pub(super) fn new(model: &Model, gold: &Corpus, criteria: &Criteria, notes: &Notes) -> Result<Self> {
        let mut findings: IndexMap<String, Findings> = IndexMap::new();
        let scores = model.evaluate_each(
            gold,
            criteria,
            tagloom::TagOptions::new(),
            notes,
            |(record, _), (predicted, schema), _| {
                // Gold spans that are given as character offsets are drawn on the model's tokens.
                let mut record = Cow::Borrowed(record);
                if record.tokens != predicted.tokens {
                    record.to_mut().split_again(model.tokeniser())?;
                }
                compare(model, &record, predicted, schema, &mut findings);
                Ok(())
            },
        )?;
        let with_errors = |Finding { doubt, given, suggested, .. }: Finding| {
            let mut findings = IndexMap::new();
            compare(model, &given, &suggested, &gold.schema, &mut findings);
            DoubtfulRecord { doubt, findings }
        };
        let audited = model.audit_if_learnt(gold, notes).map(|found| {
            let disputed = found.into_iter().filter(|finding| finding.disagrees(&gold.schema));
            disputed.take(MAX_DOUBTFUL).map(with_errors).collect()
        });
        Ok(Self { scores, findings, audited })
    }
}
