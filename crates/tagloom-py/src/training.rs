//! Training and distilling.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use serde_json::Value;
use tagloom::Settings;
use tagloom::internal::{self, SETTINGS, SettingKind, TrainRequest};
use tagloom_corpus::ReadOptions;

use crate::input::{Input, PySource, read_options};
use crate::tagger::Model;
use crate::values::{raise, to_value};
use crate::work::Call;

/// The settings of a `--config` file, as JSON.
#[pyfunction]
pub fn config(path: PathBuf) -> PyResult<String> {
    Ok(Value::from(Settings::file_as_json(&path).map_err(raise)?).to_string())
}

/// For each keyword that a setting has in Python: its key, and whether its value is `names`, `names by key` or `other`.
#[pyfunction]
pub fn setting_keywords() -> HashMap<String, (&'static str, &'static str)> {
    let mut keywords = HashMap::new();
    for setting in SETTINGS.iter() {
        let form = match setting.kind {
            SettingKind::Names => "names",
            SettingKind::Table(SettingKind::Names) => "names by key",
            _ => "other",
        };
        for name in [setting.key.as_str()].into_iter().chain(setting.alias) {
            keywords.insert(name.replace('-', "_"), (setting.key.as_str(), form));
        }
    }
    keywords
}

pub fn read_settings(settings: &Bound<PyAny>) -> PyResult<Settings> {
    let Value::Object(table) = to_value(settings)? else {
        return Err(PyTypeError::new_err("settings must be a mapping"));
    };
    Settings::from_json(&table).map_err(raise)
}

/// `sources` are the training and the dev sentences. `old` is the model that the setting `init` stands for.
#[pyfunction]
pub fn train(
    call: &Call,
    sources: (PySource, Option<PySource>),
    flags: &Bound<PyAny>,
    settings: &Bound<PyAny>,
    old: Option<&Model>,
    checkpoints: Option<PathBuf>,
) -> PyResult<Model> {
    let mut settings = read_settings(settings)?;
    if let Some(folder) = checkpoints {
        settings = settings.checkpoints(folder);
    }
    let mut options = old.map_or_else(|| read_options(flags), |old| old.options(flags, true))?;
    settings.prepare(&mut options);
    let (sentences, dev) = sources;
    let sentences = sentences.into_input()?;
    let dev = dev.map(PySource::into_input).transpose()?;
    let old = old.map(|old| old.0.clone());
    call.run_on_threads(1, flags.py(), move |monitor, notes| {
        let corpus = sentences.corpus(&options, notes)?;
        options.default_columns.extend(corpus.columns.iter().map(|columns| columns.names.clone()));
        let dev = dev.map(|dev| dev.corpus(&options, notes)).transpose()?;
        let model = internal::train(TrainRequest {
            dev: dev.as_ref(),
            parent: old.as_ref().map(|old| old.model()),
            ..TrainRequest::new(&corpus, &settings, &options, monitor, notes)
        })?;
        Ok(Model(Arc::new(model.into())))
    })
}

/// `sources` are the text that the teacher labels, any gold sentences to learn from too, and any dev sentences.
#[pyfunction]
pub fn distil(
    call: &Call,
    teacher: &Model,
    sources: (PySource, Option<PySource>, Option<PySource>),
    flags: &Bound<PyAny>,
    settings: &Bound<PyAny>,
) -> PyResult<Model> {
    let settings = read_settings(settings)?;
    let (text, gold, dev) = sources;
    let options = ReadOptions { describes_other_files: true, ..teacher.options(flags, true)? };
    let text_options = ReadOptions { describes_other_files: true, ..teacher.options(flags, false)? };
    let gold = gold.map(PySource::into_input).transpose()?;
    let dev = dev.map(PySource::into_input).transpose()?;
    let text = text.into_input()?;
    let teacher = teacher.0.clone();
    call.run_on_threads(1, flags.py(), move |monitor, notes| {
        let corpus = |input: Option<Input>| input.map(|input| input.corpus(&options, notes)).transpose();
        let gold = corpus(gold)?;
        let dev = corpus(dev)?;
        // If there are labelled sentences, the reading flags describe those, and not the files of text.
        let text = match text {
            Input::Files(files) if gold.is_some() || dev.is_some() => {
                teacher.model().read_unlabelled(files, &options, notes)?
            }
            text => text.corpus(&text_options, notes)?,
        };
        let request = TrainRequest {
            dev: dev.as_ref(),
            ..TrainRequest::new(&text, &settings, &options, monitor, notes)
        };
        Ok(Model(Arc::new(internal::distil(teacher.model(), gold.as_ref(), request)?.into())))
    })
}
