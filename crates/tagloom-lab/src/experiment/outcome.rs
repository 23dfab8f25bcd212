//! What comes of a run, as it is stored.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::run::Run;

/// For each test record, how many labels of one layer are `[gold, predicted, correct]`.
pub(super) type RecordCounts = Vec<[u32; 3]>;

/// A finished run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub id: String,
    #[serde(flatten)]
    pub run: Run,
    /// The version of tagloom that executed it.
    pub version: String,
    pub seconds: f64,
    /// The model's settings, defaults included, and how much it trained on.
    pub model: Value,
    /// The layers that the tables show: those that are not auxiliary.
    pub layers: Vec<String>,
    /// Each layer's scores, as `tagloom eval --json` gives them.
    pub dev: Value,
    pub test: Value,
    pub warnings: Vec<String>,
    /// By layer. They are kept for each record because the significance test resamples records.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub counts: IndexMap<String, RecordCounts>,
}

/// What a warning has in common with those of other runs on its corpus, which differ from it only in their details.
pub fn warning_kind(warning: &str) -> String {
    warning.split([':', '`']).take(2).collect()
}
