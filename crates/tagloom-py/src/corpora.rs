//! Reading, writing and scoring, which need no model.

use std::collections::HashMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use tagloom_corpus::{
    Criteria, Destination, Format, Output, OutputKind, Place, Scores, Writer, clean, list, quote,
    to_json_text,
};

use crate::input::{Argument, Input, read_options};
use crate::values::raise;
use crate::work::Call;

/// The flags `--strict`, `--neutral` and `--evidence`.
#[derive(FromPyObject)]
pub struct Scoring(bool, HashMap<String, String>, HashMap<String, String>);

impl From<Scoring> for Criteria {
    fn from(Scoring(strict, neutral, evidence): Scoring) -> Self {
        let [neutral, evidence] = [neutral, evidence]
            .map(|pairs| pairs.iter().map(|(layer, value)| (clean(layer), clean(value))).collect());
        Self { strict, neutral, evidence }
    }
}

#[pyfunction]
pub fn read(py: Python, call: &Call, source: Argument, flags: &Bound<PyAny>) -> PyResult<Vec<String>> {
    let options = tagloom_corpus::ReadOptions { needs_all: true, ..read_options(flags)? };
    let input = source.read(&options, &call.notes)?;
    call.run_on(1, py, move |_, notes| {
        let corpus = input.corpus(&options, notes)?;
        Ok(corpus.records.iter().map(|record| to_json_text(record, &corpus.schema)).collect())
    })
}

#[pyfunction]
pub fn write(
    py: Python,
    call: &Call,
    source: Argument,
    path: PathBuf,
    format: Option<&str>,
    force: bool,
) -> PyResult<()> {
    let unknown = |name: &str| {
        let names = list(Format::all().filter(|own| own.is_writable()).map(Format::name));
        raise(
            Place::default()
                .error(format!("{} is not a format", quote(name)), format!("choose one of {names}")),
        )
    };
    let named = format.map(|name| Format::from_name(name).ok_or_else(|| unknown(name))).transpose()?;
    let format =
        named.or(Format::from_path(&path).filter(|own| *own != Format::Text)).unwrap_or(Format::Jsonl);
    let options = tagloom_corpus::ReadOptions { needs_all: true, ..Default::default() };
    let input = source.read(&options, &call.notes)?;
    call.run_on(1, py, move |monitor, notes| {
        let output = Output { path: &path, force };
        if named.is_none() {
            output.check_extension()?;
        }
        output
            .check(OutputKind::Labels(format), if let Input::Files(files) = &input { files } else { &[] })?;
        let (corpus, place) = (input.corpus(&options, notes)?, Place::file(path.display()));
        let write = || {
            let mut writer = Writer::new(format, Destination::Path(path), notes)?;
            corpus.records.iter().try_for_each(|record| writer.write(record, &corpus.schema))?;
            if monitor.is_stopped() { Ok(()) } else { writer.finish() }
        };
        Ok(write().map_err(|error| place.cannot_read(error))?)
    })
}

#[pyfunction]
pub fn score(
    py: Python,
    call: &Call,
    sources: (Argument, Argument),
    flags: &Bound<PyAny>,
    scoring: Scoring,
) -> PyResult<String> {
    let (gold, predicted) = sources;
    let of_gold = tagloom_corpus::ReadOptions { seeks_classes: true, ..read_options(flags)? };
    let mut options =
        tagloom_corpus::ReadOptions { keeps_evidence: true, describes_other_files: true, ..of_gold.clone() };
    let (gold, predicted) = (gold.read(&of_gold, &call.notes)?, predicted.read(&options, &call.notes)?);
    call.run_on(1, py, move |_, notes| {
        let mut gold = gold.corpus(&of_gold, notes)?;
        options.usual_columns.extend(gold.columns.iter().map(|columns| columns.names.clone()));
        let predicted = predicted.corpus(&options, notes)?;
        gold.adopt_names(&predicted)?;
        Ok(Scores::of_corpora(&gold, &predicted, &scoring.into(), notes)?.to_json().to_string())
    })
}
