//! An experiment whose runs are executed elsewhere. Runs and outcomes travel as JSON.

use std::collections::HashMap;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::json;
use tagloom_lab::experiment::{Folder, Outcome, Plan, Run};

use crate::values::raise;
use crate::work::Call;

fn from_another_version(error: serde_json::Error) -> PyErr {
    PyValueError::new_err(format!(
        "a run cannot be read: {error}\nhelp: install the same tagloom on every node"
    ))
}

#[pyclass(frozen, module = "tagloom._native")]
pub struct Experiment {
    plan: Plan,
    folder: Folder,
}

#[pymethods]
impl Experiment {
    #[new]
    fn new(
        py: Python,
        call: &Call,
        plan: PathBuf,
        out: PathBuf,
        data: Option<PathBuf>,
        force: bool,
    ) -> PyResult<Self> {
        call.run_on(1, py, move |_, _| {
            let (plan, folder) = (Plan::read(&plan, data.as_deref())?, Folder::new(&out));
            folder.create(&plan.runs, force).map(|()| Self { plan, folder })
        })
    }

    /// The id and the description of each run that is still to do.
    fn pending(&self) -> Vec<(String, String)> {
        self.plan.pending(Some(&self.folder)).iter().map(|run| (run.id(), json!(run).to_string())).collect()
    }

    /// Returns the run's warnings.
    fn save(&self, outcome: &str) -> PyResult<Vec<String>> {
        let outcome: Outcome = serde_json::from_str(outcome).map_err(from_another_version)?;
        self.folder.save(&outcome).map(|()| outcome.warnings).map_err(raise)
    }

    fn summarise(&self, py: Python, call: &Call, failures: HashMap<String, String>) -> PyResult<String> {
        py.detach(|| self.folder.summarise(&self.plan, &failures, &call.notes)).map_err(raise)
    }
}

#[pyfunction]
pub fn execute(py: Python, call: &Call, run: &str, threads: usize, checkpoints: PathBuf) -> PyResult<String> {
    let run: Run = serde_json::from_str(run).map_err(from_another_version)?;
    call.run_on(1, py, move |_, _| Ok(json!(run.execute(Some(threads), &checkpoints)?).to_string()))
}
