//! The description of one training with its scoring, and the id that it is stored under.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tagloom::internal::{Setting, find_setting};
use tagloom::{Result, Settings};
use tagloom_corpus::{Place, printable, read_text};
use xxhash_rust::xxh3::xxh3_64;

use super::data::Data;
use super::settings::{SHARE_KEY, SettingsMap, describe};

/// The version of the JSON of runs and outcomes. How [`Run::id`] is computed is part of the format: if that
/// changed, no stored run would be found, and all would be run again.
pub(super) const FORMAT_VERSION: u64 = 1;

/// A share of sentences, in millionths, so that it can be the key of a map.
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

/// All that is needed to train one model and score it, on any machine that has the files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub format_version: u64,
    /// `corpus` and `system` name its place in the tables. Its result does not depend on them.
    pub corpus: String,
    pub system: String,
    /// Those of its settings that the search chose.
    pub searched: SettingsMap,
    /// The number of training sentences; `None` is all.
    pub size: Option<usize>,
    pub seed: u64,
    /// Whether its `token-labels` are one of the plan's `shares`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_shares: bool,
    /// The fold that it is tested on, from 1, if the corpus has no test set.
    pub fold: Option<usize>,
    pub settings: SettingsMap,
    pub data: Data,
    /// The checksum of every file that it reads.
    pub checksum: String,
}

/// Reads a run or an outcome, unless it is of a later format. `what` and `fix` are for the error message.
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
        for (key, value) in &mut settings {
            if find_setting(key).is_some_and(Setting::names_files) {
                *value = Value::Null;
            }
        }
        let mut identity =
            json!([self.checksum, self.data.identity(), self.size, self.seed, self.fold, settings]);
        identity.sort_all_objects();
        format!("{:016x}", xxh3_64(identity.to_string().as_bytes()))
    }

    /// The share of its sentences that have token labels, if its plan says.
    pub(super) fn share(&self) -> Option<Share> {
        self.settings.get(SHARE_KEY).and_then(Value::as_f64).filter(|_| self.is_of_shares).map(Share::new)
    }

    /// The settings to train with, its seed and size included.
    pub(super) fn to_settings(&self) -> Result<Settings> {
        let settings = Settings::from_json(&self.settings)?.seed(self.seed);
        Ok(match self.size {
            Some(size) => settings.sample(size),
            None => settings,
        })
    }
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.size.map_or("all".into(), |size| size.to_string());
        let mut text = format!("{}, {size} sentences, {}, seed {}", self.corpus, self.system, self.seed);
        if let Some(share) = self.share() {
            text += &format!(", token labels on {}%", share.percent());
        }
        if let Some(fold) = self.fold {
            text += &format!(", fold {fold}");
        }
        if !self.searched.is_empty() {
            text += &format!(" ({})", describe(&self.searched));
        }
        out.write_str(&printable(&text))
    }
}
