//! A corpus's files, and the training, dev and test sentences that a run takes from them.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tagloom::internal::divide_into_folds;
use tagloom::{Result, Settings};
use tagloom_corpus::{Corpus, LabelMap, Notes, ReadOptions, Source};

use super::settings::SettingsMap;
use crate::json::{is_set, one_or_many};

const DEFAULT_FOLDS: usize = 5;

/// One corpus of a plan: its files, and how to read them.
///
/// Apart from the files, `folds` and `evidence`, the fields are the reading flags of the same names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Data {
    #[serde(deserialize_with = "one_or_many")]
    pub(super) train: Vec<PathBuf>,
    #[serde(deserialize_with = "one_or_many")]
    pub(super) dev: Vec<PathBuf>,
    #[serde(deserialize_with = "one_or_many")]
    pub(super) test: Vec<PathBuf>,
    pub(super) folds: Option<usize>,
    from: Option<String>,
    #[serde(deserialize_with = "names")]
    columns: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
    spans: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offsets: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
    #[serde(deserialize_with = "label_rules", skip_serializing_if = "IndexMap::is_empty")]
    map: IndexMap<String, String>,
    #[serde(alias = "skip_bad", skip_serializing_if = "std::ops::Not::not")]
    skip_bad: bool,
    encoding: Option<String>,
    empty: Option<Empty>,
    annotator: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    merge: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<String>,
    #[serde(deserialize_with = "names")]
    misc: Vec<String>,
    #[serde(alias = "label_names")]
    label_names: IndexMap<String, Vec<String>>,
    /// As `eval --evidence`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(super) evidence: IndexMap<String, String>,
    /// For a corpus in a plan: the settings of all its runs.
    #[serde(skip_serializing)]
    pub(super) settings: SettingsMap,
}

/// What a record without spans means.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Empty {
    Negative,
    Unknown,
}

/// Deserialises names from a list, or from one text with commas as on the command line.
fn names<'de, D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Vec<String>, D::Error> {
    let texts: Vec<String> = one_or_many(input)?;
    Ok(texts.iter().flat_map(|text| text.split(',')).map(|name| name.trim().into()).collect())
}

/// Deserialises `--map` from a table of new names, or from rules as on the command line.
fn label_rules<'de, D: serde::Deserializer<'de>>(
    input: D,
) -> std::result::Result<IndexMap<String, String>, D::Error> {
    use serde::de::Error;
    let rules: Vec<String> = match Value::deserialize(input)? {
        table @ Value::Object(_) => {
            let table = IndexMap::<String, Option<String>>::deserialize(table).map_err(Error::custom)?;
            return Ok(table.into_iter().map(|(old, new)| (old, new.unwrap_or_default())).collect());
        }
        rules => one_or_many(rules).map_err(Error::custom)?,
    };
    let split = |rule: &String| LabelMap::split_rule(rule).map(|(old, new)| (old.into(), new.into()));
    rules.iter().map(|rule| split(rule).map_err(|error| Error::custom(error.cause))).collect()
}

/// The sentences of one run, and the options that they were read with.
pub(super) struct Splits {
    pub(super) train: Corpus,
    pub(super) dev: Corpus,
    pub(super) test: Corpus,
    pub(super) options: ReadOptions,
}

impl Data {
    pub(super) fn fold_count(&self) -> usize {
        self.folds.unwrap_or(DEFAULT_FOLDS)
    }

    /// The fields that decide a run's sentences, besides the content of the files. They go into the run's id.
    ///
    /// Fields that are not set are left out, so that adding a field in a later version changes no stored id.
    pub(super) fn identity(&self) -> Value {
        let uses_folds = self.dev.is_empty() || self.test.is_empty();
        let mut fields = serde_json::json!(Self {
            train: Vec::new(),
            dev: Vec::new(),
            test: Vec::new(),
            folds: uses_folds.then(|| self.fold_count()),
            ..self.clone()
        });
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|_, value| is_set(value));
        }
        fields
    }

    /// Checks the reading flags, and turns them into options.
    pub fn options(&self) -> Result<ReadOptions> {
        let mut options = tagloom::ReadOptions::new().columns(&self.columns).skip_bad(self.skip_bad);
        if let Some(name) = &self.text {
            options = options.text(name);
        }
        for name in &self.spans {
            options = options.spans(name);
        }
        if let Some(unit) = &self.offsets {
            options = options.offsets(unit)?;
        }
        if let Some(unit) = &self.unit {
            options = options.unit(unit)?;
        }
        for (old, new) in &self.map {
            options = options.map(old, new)?;
        }
        if let Some(name) = &self.from {
            options = options.format(name)?;
        }
        if let Some(name) = &self.encoding {
            options = options.encoding(name)?;
        }
        if let Some(meaning) = self.empty {
            options = options.empty_is_unknown(meaning == Empty::Unknown);
        }
        if let Some(name) = &self.annotator {
            options = options.annotator(name);
        }
        if let Some(how) = &self.merge {
            options = options.merge(how)?;
        }
        if let Some(name) = &self.project {
            options = options.project(name);
        }
        for key in &self.misc {
            options = options.misc(key);
        }
        for (layer, names) in &self.label_names {
            options = options.label_names(layer, names);
        }
        Ok(options.into_inner())
    }

    /// Reads the files, and cuts any set that is missing out of the training files.
    ///
    /// A missing test set is the fold numbered `fold`, from 1. A missing dev set is the fold after the test fold,
    /// or the first if there is no test fold.
    pub(super) fn read(&self, fold: Option<usize>, settings: &Settings, notes: &Notes) -> Result<Splits> {
        let mut options = self.options()?;
        settings.prepare(&mut options);
        let read = |paths: &[PathBuf], options: &ReadOptions| {
            Corpus::read(paths.iter().cloned().map(Source::Path).collect(), options, notes)
        };
        let whole = read(&self.train, &options)?;
        options.default_columns.extend(whole.columns.iter().map(|columns| columns.names.clone()));
        let read_if_given =
            |paths: &Vec<PathBuf>| (!paths.is_empty()).then(|| read(paths, &options)).transpose();
        let (dev, test) = match (read_if_given(&self.dev)?, read_if_given(&self.test)?) {
            (Some(dev), Some(test)) => return Ok(Splits { train: whole, dev, test, options }),
            incomplete => incomplete,
        };
        let folds = divide_into_folds(&whole, self.fold_count(), notes)?;
        let test_fold = test.is_none().then(|| fold.unwrap_or(1).saturating_sub(1));
        let dev_fold = dev.is_none().then(|| test_fold.map_or(0, |fold| (fold + 1) % self.fold_count()));
        let without_records = Corpus { records: Vec::new(), ..whole.clone() };
        let folds_where = |keeps: &dyn Fn(Option<usize>) -> bool| {
            let kept = whole.records.iter().zip(&folds).filter(|(_, fold)| keeps(Some(**fold)));
            Corpus { records: kept.map(|(record, _)| record.clone()).collect(), ..without_records.clone() }
        };
        Ok(Splits {
            train: folds_where(&|fold| fold != test_fold && fold != dev_fold),
            dev: dev.unwrap_or_else(|| folds_where(&|fold| fold == dev_fold)),
            test: test.unwrap_or_else(|| folds_where(&|fold| fold == test_fold)),
            options,
        })
    }
}
