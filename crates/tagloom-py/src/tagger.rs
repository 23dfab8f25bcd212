//! A trained model.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tagloom::Result;
use tagloom::internal::{self, Monitor, TagOptions, suggest};
use tagloom_corpus::{Notes, Output, OutputKind, Place, ReadOptions, Record, Schema, to_json_text};

use crate::corpora::Scoring;
use crate::input::{Argument, Input, read_options};
use crate::work::Call;

/// Records are tagged together up to about this many tokens.
const BATCH_TOKENS: usize = 20_000;
/// Starting a thread takes as long as tagging about this many tokens.
const TOKENS_PER_THREAD: usize = 64;

#[pyclass(frozen, module = "tagloom._native")]
pub struct Model(pub Arc<internal::Model>);

impl Model {
    fn loaded(model: internal::Model) -> Result<Self> {
        model.load_encoders().map(|()| Self(Arc::new(model)))
    }

    pub fn options(&self, flags: &Bound<PyAny>, reads_labels: bool) -> PyResult<ReadOptions> {
        let mut options = read_options(flags)?;
        self.0.prepare(&mut options, reads_labels);
        Ok(options)
    }
}

fn size(record: &Record) -> usize {
    record.tokens.len() + 1
}

/// Each record with the model's answers, as JSON.
fn tagged(
    model: &internal::Model,
    records: Vec<Record>,
    options: TagOptions,
    monitor: &Monitor,
    notes: &Notes,
) -> Result<Vec<String>> {
    monitor.plan(records.iter().map(size).sum());
    let (mut records, mut schema, mut lines) = (records.into_iter(), Schema::default(), Vec::new());
    model.declare(&mut schema);
    while records.len() > 0 && !monitor.is_stopped() {
        let (mut batch, mut tokens) = (Vec::new(), 0);
        while let Some(record) = (tokens < BATCH_TOKENS).then(|| records.next()).flatten() {
            tokens += size(&record);
            batch.push(record);
        }
        model.tag_all(&mut batch, options, notes)?;
        for record in &batch {
            schema.observe(record)?;
            lines.push(to_json_text(record, &schema));
        }
        monitor.advance(tokens);
    }
    Ok(lines)
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python, call: &Call, path: PathBuf) -> PyResult<Self> {
        call.run(py, move |_, _| Self::loaded(internal::Model::load(&path)?))
    }

    #[staticmethod]
    fn from_bytes(py: Python, call: &Call, bytes: PyBackedBytes) -> PyResult<Self> {
        call.run(py, move |_, _| Self::loaded(internal::Model::from_bytes(&bytes, &Place::default(), true)?))
    }

    fn save(&self, py: Python, call: &Call, path: PathBuf, force: bool) -> PyResult<()> {
        let model = self.0.clone();
        call.run_on(1, py, move |_, _| {
            Output { path: &path, force }.check(OutputKind::Model, &[])?;
            model.save(&path)
        })
    }

    fn to_bytes(&self, py: Python, call: &Call) -> PyResult<Vec<u8>> {
        let model = self.0.clone();
        call.run_on(1, py, move |_, _| model.to_bytes())
    }

    fn describe(&self) -> String {
        self.0.describe().to_string()
    }

    fn tag(
        &self,
        call: &Call,
        source: Argument,
        flags: &Bound<PyAny>,
        keep_known: bool,
        n_best: usize,
    ) -> PyResult<Vec<String>> {
        let (model, options) = (self.0.clone(), self.options(flags, keep_known)?);
        let input = source.read(&options, &call.notes)?;
        let threads = match &input {
            Input::Records(_, records) => 1 + records.iter().map(size).sum::<usize>() / TOKENS_PER_THREAD,
            Input::Files(_) => usize::MAX,
        };
        call.run_on(threads, flags.py(), move |monitor, notes| {
            tagged(&model, input.records(&options, notes)?, TagOptions { keep_known, n_best }, monitor, notes)
        })
    }

    fn evaluate(
        &self,
        call: &Call,
        gold: Argument,
        flags: &Bound<PyAny>,
        scoring: Scoring,
    ) -> PyResult<String> {
        let (model, options) = (self.0.clone(), self.options(flags, true)?);
        let gold = gold.read(&options, &call.notes)?;
        call.run(flags.py(), move |monitor, notes| {
            let gold = gold.corpus(&options, notes)?;
            monitor.plan(gold.records.len());
            let scores = model.evaluate_each(&gold, &scoring.into(), notes, |_, _| {
                monitor.advance(1);
                let stopped = || Place::default().error("interrupted", "run it again").into();
                if monitor.is_stopped() { Err(stopped()) } else { Ok(()) }
            })?;
            Ok(scores.to_json().to_string())
        })
    }

    /// The places in the pool of the chosen records, and those records tagged.
    fn suggest(
        &self,
        call: &Call,
        sources: (Argument, Argument),
        flags: &Bound<PyAny>,
        count: usize,
    ) -> PyResult<(Vec<usize>, Vec<String>)> {
        let (model, mut options) = (self.0.clone(), self.options(flags, false)?);
        options.describes_other_files = true;
        let ((pool, exclude), of_excluded) = (sources, options.for_other_files());
        let (pool, exclude) =
            (pool.read(&options, &call.notes)?, exclude.read(&of_excluded, &Notes::default())?);
        call.run(flags.py(), move |monitor, notes| {
            let (pool, exclude) =
                (pool.records(&options, notes)?, exclude.records(&of_excluded, &Notes::default())?);
            let chosen = suggest(&model, &pool, &exclude, count, notes)?;
            let records = chosen.iter().map(|&index| pool[index].clone()).collect();
            Ok((chosen, tagged(&model, records, TagOptions::default(), monitor, notes)?))
        })
    }
}
