//! Runs a model over gold sentences, and gathers all that the page says about them.

use std::borrow::Cow;

use indexmap::IndexMap;
use tagloom::Result;
use tagloom::internal::{Evaluated, Model};
use tagloom_corpus::{Corpus, Criteria, Notes, Scores};

use super::findings::Findings;

/// What a model does on labelled sentences.
pub(super) struct Evaluation {
    pub(super) scores: Scores,
    /// By layer.
    pub(super) findings: IndexMap<String, Findings>,
    /// A warning, if the model was trained on some of the sentences.
    pub(super) overlap: Option<String>,
}

impl Evaluation {
    pub(super) fn new(model: &Model, gold: &Corpus, criteria: &Criteria, notes: &Notes) -> Result<Self> {
        let mut findings: IndexMap<String, Findings> = IndexMap::new();
        let Evaluated { scores, overlap } =
            model.evaluate_each(gold, criteria, notes, |(record, _), (predicted, schema)| {
                // Gold spans that are given as character offsets are drawn on the model's tokens.
                let mut record = Cow::Borrowed(record);
                if record.tokens != predicted.tokens {
                    record.to_mut().split_again(model.tokeniser())?;
                }
                for layer in model.layers() {
                    if let Some(prediction) = predicted.class_prediction(layer) {
                        if let Some(classes) = record.label(layer).zip(predicted.label(layer)) {
                            let findings = findings.entry(layer.to_string()).or_default();
                            findings.add_class(predicted, classes.into(), prediction);
                        }
                    } else if let Some(gold_layer) = record.layer(layer)
                        && !gold_layer.is_unknown()
                        && let Some(predicted_layer) = predicted.layer(layer)
                    {
                        let findings = findings.entry(layer.to_string()).or_default();
                        if schema.is_span(layer) {
                            findings.add_spans(&record, gold_layer, predicted_layer);
                        } else {
                            findings.add_tags(&record, gold_layer, predicted_layer);
                        }
                    }
                }
                Ok(())
            })?;
        Ok(Self { scores, findings, overlap })
    }
}
