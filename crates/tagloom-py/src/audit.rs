//! Finding mistakes in labels, and applying their corrections.

use pyo3::prelude::*;
use tagloom::internal::{self, TrainRequest};
use tagloom_corpus::{ReadOptions, to_json_text};

use crate::input::{PySource, read_options};
use crate::tagger::Model;
use crate::training::read_settings;
use crate::work::Call;

/// The doubtful records of `source` as JSON, the most doubtful first. `old` is the model that the setting `init` stands for.
#[pyfunction]
pub fn audit(
    call: &Call,
    source: PySource,
    flags: &Bound<PyAny>,
    settings: &Bound<PyAny>,
    old: Option<&Model>,
) -> PyResult<Vec<String>> {
    let settings = read_settings(settings)?;
    let mut options = old.map_or_else(|| read_options(flags), |old| old.options(flags, true))?;
    settings.prepare(&mut options);
    let input = source.into_input()?;
    let old = old.map(|old| old.0.clone());
    call.run_on_threads(1, flags.py(), move |monitor, notes| {
        let corpus = input.corpus(&options, notes)?;
        options.default_columns.extend(corpus.columns.iter().map(|columns| columns.names.clone()));
        let findings = internal::audit(TrainRequest {
            parent: old.as_ref().map(|old| old.model()),
            ..TrainRequest::new(&corpus, &settings, &options, monitor, notes)
        })?;
        Ok(findings.iter().map(|finding| to_json_text(&finding.with_members(), &corpus.schema)).collect())
    })
}

/// `sources` are a corpus and some corrected records of it. Returns the corpus with their labels, as JSON.
#[pyfunction]
pub fn apply_corrections(
    call: &Call,
    sources: (PySource, PySource),
    flags: &Bound<PyAny>,
) -> PyResult<Vec<String>> {
    let options = ReadOptions { needs_all: true, ..read_options(flags)? };
    let (corpus, corrected) = (sources.0.into_input()?, sources.1.into_input()?);
    call.run_on_threads(1, flags.py(), move |_, notes| {
        let mut corpus = corpus.corpus(&options, notes)?;
        let corrected = corrected.corpus(&internal::correction_options(&corpus), notes)?;
        internal::apply_corrections(&mut corpus, &corrected, notes)?;
        Ok(corpus.records.iter().map(|record| to_json_text(record, &corpus.schema)).collect())
    })
}
