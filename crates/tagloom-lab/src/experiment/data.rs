//! A corpus's files, and the training, dev and test sentences that a run takes from them.

use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tagloom::internal::divide_into_folds;
use tagloom::{Result, Settings};
use tagloom_corpus::{Corpus, Notes, ReadOptions, Source, checksum};
use xxhash_rust::xxh3::Xxh3;

use super::plan::one_or_many;
use crate::is_set;

const USUAL_FOLDS: usize = 5;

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
    encoding: Option<String>,
    empty: Option<Empty>,
    annotator: Option<String>,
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
    pub(super) settings: super::run::Table,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Empty {
    Negative,
    Unknown,
}

/// A list, or one text with commas as on the command line.
fn names<'de, D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Vec<String>, D::Error> {
    let texts: Vec<String> = one_or_many(input)?;
    Ok(texts.iter().flat_map(|text| text.split(',')).map(|name| name.trim().into()).collect())
}

pub(super) struct Splits {
    pub(super) train: Corpus,
    pub(super) dev: Corpus,
    pub(super) test: Corpus,
    pub(super) options: ReadOptions,
}

impl Data {
    pub(super) fn fold_count(&self) -> usize {
        self.folds.unwrap_or(USUAL_FOLDS)
    }

    /// What decides a run's sentences besides the content of the files: only what is set, so that a later
    /// version may have more fields.
    pub(super) fn reading(&self) -> Value {
        let is_divided = self.dev.is_empty() || self.test.is_empty();
        let (train, dev, test, folds) =
            (Vec::new(), Vec::new(), Vec::new(), is_divided.then(|| self.fold_count()));
        let mut fields = serde_json::json!(Self { train, dev, test, folds, ..self.clone() });
        fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| is_set(value)));
        fields
    }

    pub fn options(&self) -> Result<ReadOptions> {
        let mut options = tagloom::ReadOptions::new().columns(&self.columns);
        options = self.from.iter().try_fold(options, |options, name| options.format(name))?;
        options = self.encoding.iter().try_fold(options, |options, name| options.encoding(name))?;
        options =
            self.empty.iter().fold(options, |options, own| options.empty_is_unknown(*own == Empty::Unknown));
        options = self.annotator.iter().fold(options, |options, name| options.annotator(name));
        options = self.project.iter().fold(options, |options, name| options.project(name));
        options = self.misc.iter().fold(options, |options, key| options.misc(key));
        options = self
            .label_names
            .iter()
            .fold(options, |options, (layer, names)| options.label_names(layer, names));
        Ok(options.into_inner())
    }

    /// Without a test set, `fold` of the training files is that. Without a dev set, the next fold is.
    pub(super) fn read(&self, fold: Option<usize>, settings: &Settings, notes: &Notes) -> Result<Splits> {
        let mut options = self.options()?;
        settings.prepare(&mut options);
        let read = |paths: &[PathBuf], options: &ReadOptions| {
            Corpus::read(paths.iter().cloned().map(Source::Path).collect(), options, notes)
        };
        let whole = read(&self.train, &options)?;
        options.usual_columns.extend(whole.columns.iter().map(|columns| columns.names.clone()));
        let given = |paths: &Vec<PathBuf>| (!paths.is_empty()).then(|| read(paths, &options)).transpose();
        let (dev, test) = match (given(&self.dev)?, given(&self.test)?) {
            (Some(dev), Some(test)) => return Ok(Splits { train: whole, dev, test, options }),
            incomplete => incomplete,
        };
        let folds = divide_into_folds(&whole, self.fold_count(), notes)?;
        let test_fold = test.is_none().then(|| fold.unwrap_or(1).saturating_sub(1));
        let dev_fold = dev.is_none().then(|| test_fold.map_or(0, |fold| (fold + 1) % self.fold_count()));
        let without_records = Corpus { records: Vec::new(), ..whole.clone() };
        let part = |keeps: &dyn Fn(Option<usize>) -> bool| {
            let kept = whole.records.iter().zip(&folds).filter(|(_, fold)| keeps(Some(**fold)));
            Corpus { records: kept.map(|(record, _)| record.clone()).collect(), ..without_records.clone() }
        };
        Ok(Splits {
            train: part(&|fold| fold != test_fold && fold != dev_fold),
            dev: dev.unwrap_or_else(|| part(&|fold| fold == dev_fold)),
            test: test.unwrap_or_else(|| part(&|fold| fold == test_fold)),
            options,
        })
    }
}

/// Hashes files, each of them once.
#[derive(Default)]
pub(super) struct Checksums(HashMap<PathBuf, u64>);

impl Checksums {
    /// Of the files of `data` and of `settings`, each in its role.
    pub(super) fn of(&mut self, data: &Data, settings: &Settings) -> Result<String> {
        let (mut hasher, named) =
            (Xxh3::new(), settings.files().cloned().chain(settings.encoder_folders()).collect());
        for paths in [&data.train, &data.dev, &data.test, &named] {
            hasher.update(&(paths.len() as u64).to_le_bytes());
            for path in paths {
                if !self.0.contains_key(path) {
                    self.0.insert(path.clone(), checksum(path)?);
                }
                hasher.update(&self.0[path].to_le_bytes());
            }
        }
        Ok(format!("{:016x}", hasher.digest()))
    }
}
