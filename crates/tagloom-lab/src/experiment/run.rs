//! One training with its scoring, and what comes of it.

use std::fmt;
use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tagloom::{Result, Settings};
use tagloom_corpus::{Place, printable, read_text};
use xxhash_rust::xxh3::xxh3_64;

use super::data::Data;

/// That of descriptions and outcomes. [`Run::id`] is part of it: were it to change, stored runs would be run again.
pub(super) const FORMAT_VERSION: u64 = 1;

/// Settings as a `--config` file has them.
pub(super) type Table = Map<String, Value>;

/// The keys of the settings that name files.
pub(super) const FILE_SETTINGS: [&str; 5] = ["gazetteer", "vectors", "char-lm", "unlabelled", "init"];

/// The key of the setting that a plan's `shares` give.
pub(super) const SHARE: &str = "token-labels";

/// A share of sentences, in millionths.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Share(u32);

impl Share {
    fn new(fraction: f64) -> Self {
        Self((fraction * 1e6).round() as u32)
    }

    pub(super) fn fraction(self) -> f64 {
        f64::from(self.0) / 1e6
    }

    pub(super) fn percent(self) -> f64 {
        f64::from(self.0) / 1e4
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub format_version: u64,
    /// Its place in the tables, on which its result does not depend.
    pub corpus: String,
    pub system: String,
    /// Those of its settings that the search chose.
    pub searched: Table,
    /// The number of training sentences; `None` is all.
    pub size: Option<usize>,
    pub seed: u64,
    /// Whether its `token-labels` are one of the plan's `shares`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_shares: bool,
    /// From 1, if the corpus has no test set.
    pub fold: Option<usize>,
    pub settings: Table,
    pub data: Data,
    /// Of every file that it reads.
    pub checksum: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub id: String,
    #[serde(flatten)]
    pub run: Run,
    /// That of the tagloom that executed it.
    pub version: String,
    pub seconds: f64,
    /// The model's settings, defaults included, and how much it trained on.
    pub model: Value,
    /// The layers that are not auxiliary.
    pub layers: Vec<String>,
    /// Each layer's scores, as `tagloom eval --json` gives them.
    pub dev: Value,
    pub test: Value,
    pub warnings: Vec<String>,
    /// For each layer and test record: how many labels are gold, predicted and correct.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub counts: IndexMap<String, Vec<[u32; 3]>>,
}

/// Reads a description or an outcome.
pub(super) fn read_json<T: serde::de::DeserializeOwned>(path: &Path, what: &str, fix: &str) -> Result<T> {
    let place = Place::file(path.display());
    let malformed = |error: serde_json::Error| {
        place.at(error.line()).error(format!("this is not {what}: {}", printable(&error.to_string())), fix)
    };
    let value: Value = serde_json::from_str(&read_text(path)?).map_err(malformed)?;
    if value["format_version"].as_u64().is_some_and(|version| version > FORMAT_VERSION) {
        return Err(place
            .error("this run is from a later tagloom", "upgrade tagloom to a newer version")
            .into());
    }
    Ok(serde_json::from_value(value).map_err(malformed)?)
}

impl Run {
    /// Reads one line of `--dry-run --json`, or the file of a finished run.
    pub fn read(path: &Path) -> Result<Self> {
        read_json(
            path,
            "the description of one run",
            "give one line of `tagloom experiment PLAN --dry-run --json`",
        )
    }

    /// A hash of all that the result depends on. Files count by their content, and not by their paths.
    pub fn id(&self) -> String {
        let mut settings = self.settings.clone();
        for name in FILE_SETTINGS {
            settings.get_mut(name).into_iter().for_each(|paths| *paths = Value::Null);
        }
        let mut identity =
            json!([self.checksum, self.data.reading(), self.size, self.seed, self.fold, settings]);
        identity.sort_all_objects();
        format!("{:016x}", xxh3_64(identity.to_string().as_bytes()))
    }

    /// The share of its sentences that have token labels, if its plan says.
    pub(super) fn share(&self) -> Option<Share> {
        self.settings.get(SHARE).and_then(Value::as_f64).filter(|_| self.is_of_shares).map(Share::new)
    }

    pub(super) fn to_settings(&self) -> Result<Settings> {
        let settings = Settings::from_json(self.settings.clone().into())?.seed(self.seed);
        Ok(self.size.into_iter().fold(settings, Settings::sample))
    }
}

/// As in `hidden 256, depth 2`.
pub(super) fn describe(settings: &Table) -> String {
    let pair = |(name, value): (&String, &Value)| {
        format!("{name} {}", value.as_str().map_or_else(|| value.to_string(), String::from))
    };
    settings.iter().map(pair).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.size.map_or("all".into(), |size| size.to_string());
        let mut text = format!("{}, {size} sentences, {}, seed {}", self.corpus, self.system, self.seed);
        text.extend(self.share().map(|share| format!(", token labels on {}%", share.percent())));
        text.extend(self.fold.map(|fold| format!(", fold {fold}")));
        text.extend((!self.searched.is_empty()).then(|| format!(" ({})", describe(&self.searched))));
        out.write_str(&printable(&text))
    }
}
