//! What a model says about itself.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tagloom_corpus::Word;

use super::{Model, by_layer, sentence_layers};
use crate::neural::Networks;
use crate::sparse::Strongest;

/// How a model was trained, and how good it was found to be.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Report {
    /// The version of tagloom that trained it.
    pub(crate) version: String,
    pub(crate) settings: Value,
    /// The keys of CoNLL-U's MISC column that its layers were read from.
    pub(crate) misc: Vec<Word>,
    pub(crate) sentences: usize,
    pub(crate) tokens: usize,
    pub(crate) epochs: usize,
    pub(crate) interrupted: bool,
    /// Whether a network's loss stopped being finite, so that an earlier epoch's weights were kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) diverged: bool,
    pub(crate) held_out: Option<HeldOut>,
    /// For each head, the couplings that were tried.
    pub(crate) candidates: Vec<Vec<Candidate>>,
    /// The first pass's features. Empty in a model from before there were reports.
    #[serde(default)]
    pub(crate) strongest: Strongest,
    /// What it learnt from without gold labels: by self-training, or as a student.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unlabelled: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) init: Option<Ancestry>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Text {
    pub(crate) sentences: usize,
    pub(crate) tokens: usize,
}

/// What the models that it went on from were trained on, together.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Ancestry {
    pub(crate) sentences: usize,
    pub(crate) tokens: usize,
    /// The layers that they had calibrated.
    pub(crate) calibrated: Vec<Word>,
}

impl Report {
    pub(crate) fn is_calibrated(&self, layer: &Word) -> bool {
        self.held_out.as_ref().is_some_and(|held_out| held_out.layers.contains_key(layer))
            || self.init.as_ref().is_some_and(|init| init.calibrated.contains(layer))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct HeldOut {
    /// `dev`, `cross-validation`, or `teacher` for cross-validation on a teacher's labels.
    pub(crate) method: String,
    pub(crate) sentences: usize,
    pub(crate) layers: IndexMap<Word, LayerReport>,
}

impl HeldOut {
    /// The scores of a model that went on from one with the `earlier` scores. A layer gets `fresh` ones only if
    /// enough of it was held out to say anything, and otherwise keeps those that it had.
    pub(crate) fn going_on(fresh: Option<Self>, earlier: Option<&Self>) -> Option<Self> {
        const FEWEST_SENTENCES: usize = 10;
        const FEWEST_LABELS: usize = 20;
        let fresh = fresh.filter(|fresh| fresh.sentences >= FEWEST_SENTENCES).and_then(|mut fresh| {
            let was_scored = |layer: &Word| earlier.is_some_and(|earlier| earlier.layers.contains_key(layer));
            fresh.layers.retain(|layer, scores| scores.support >= FEWEST_LABELS || !was_scored(layer));
            (!fresh.layers.is_empty()).then_some(fresh)
        });
        let Some(mut all) = earlier.cloned() else { return fresh };
        for scores in all.layers.values_mut() {
            scores
                .inherited
                .get_or_insert_with(|| Inherited { method: all.method.clone(), sentences: all.sentences });
        }
        let Some(fresh) = fresh else { return Some(all) };
        all.layers.extend(fresh.layers);
        Some(Self { layers: all.layers, ..fresh })
    }
}

/// How scores were found that are those of a model which this one went on from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Inherited {
    method: String,
    sentences: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LayerReport {
    pub(crate) precision: f64,
    pub(crate) recall: f64,
    pub(crate) f1: f64,
    pub(crate) accuracy: f64,
    pub(crate) support: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) inherited: Option<Inherited>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub(crate) coupling: crate::Coupling,
    /// On held-out sentences, if there were any.
    pub(crate) f1: Option<f64>,
    pub(crate) chosen: bool,
}

impl Model {
    /// What `tagloom info --json` prints.
    pub fn describe(&self) -> Value {
        let report = &self.report;
        let (mut layers, mut parts) = (Map::new(), self.calibrations.iter().zip(&report.candidates));
        for heads in by_layer(&self.heads) {
            let part = |(head, (calibration, candidates)): (
                &super::Head,
                (&super::Calibration, &Vec<Candidate>),
            )| {
                let coupling =
                    candidates.iter().find(|candidate| candidate.chosen).map(|candidate| candidate.coupling);
                let tried: Map<_, _> = candidates
                    .iter()
                    .map(|candidate| (candidate.coupling.to_string(), json!(candidate.f1)))
                    .collect();
                let threshold =
                    (head.is_span || head.background().is_some()).then_some(calibration.threshold);
                json!({"name": head.name, "labels": head.labels, "coupling": coupling, "tried": tried, "threshold": threshold})
            };
            let labels: std::collections::BTreeSet<&Word> =
                heads.iter().flat_map(|head| &head.labels).collect();
            let mut layer = json!({
                "kind": if heads[0].is_span { "span" } else { "tag" },
                "labels": labels,
                "calibrated": report.is_calibrated(&heads[0].layer),
                "heads": heads.iter().zip(parts.by_ref()).map(part).collect::<Vec<_>>(),
            });
            if let Some(own) = sentence_layers(&self.heads).find(|own| *own.name() == heads[0].layer) {
                let class = json!([layer["heads"][0]]);
                (layer["kind"], layer["heads"]) = ("sentence".into(), class);
                (layer["neutral"], layer["tie"]) = (json!(own.neutral()), json!(own.tied_layer()));
                layer["classifier"] = json!(own.classifier());
            }
            layers.insert(heads[0].layer.to_string(), layer);
        }
        json!({
            "format_version": self.format_version,
            "trained_with": report.version,
            "layers": layers,
            "inputs": self.featuriser.inputs,
            "features": self.featuriser.vocabulary.len(),
            "gazetteer_phrases": self.featuriser.gazetteer.len(),
            "settings": report.settings,
            "training": {"sentences": report.sentences, "tokens": report.tokens, "epochs": report.epochs, "interrupted": report.interrupted, "diverged": report.diverged, "unlabelled": report.unlabelled, "init": report.init},
            "networks": self.first_pass.networks().map(Networks::describe),
            "held_out": report.held_out,
        })
    }
}
