//! The folder of an experiment's results.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::json;
use tagloom::Result;
use tagloom::internal::remove_checkpoints;
use tagloom_corpus::{Notes, Place, list};

use super::run::read_json;
use super::{Outcome, Plan, Run, curves, summary, tables};
use crate::write_file;

/// Several processes may execute different runs into one folder.
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self(path.into())
    }

    /// Fails now if results could not be saved later.
    pub fn create(&self) -> Result<()> {
        std::fs::create_dir_all(self.0.join("runs")).map_err(|error| {
            let cause = format!("the folder cannot be made: {error}");
            Place::file(self.0.display()).error(cause, "give --out a folder that you can write to").into()
        })
    }

    fn file(&self, run: &Run, extension: &str) -> PathBuf {
        self.0.join("runs").join(run.id()).with_extension(extension)
    }

    pub fn has(&self, run: &Run) -> bool {
        self.file(run, "json").is_file()
    }

    /// Executes `run`, and saves its outcome.
    pub fn execute(&self, run: &Run, threads: Option<usize>) -> Result<Outcome> {
        let checkpoints = self.file(run, "checkpoint");
        let result =
            run.execute(threads, &checkpoints).and_then(|outcome| self.save(&outcome).map(|()| outcome));
        remove_checkpoints(&checkpoints);
        result
    }

    pub fn save(&self, outcome: &Outcome) -> Result<()> {
        write_file(&self.file(&outcome.run, "json"), format!("{}\n", json!(outcome)))
    }

    /// The saved outcome of `run`, under the names that it has now.
    fn load(&self, run: &Run) -> Result<Outcome> {
        let outcome =
            read_json(&self.file(run, "json"), "a finished run", "remove the file, and it is run again")?;
        Ok(Outcome { run: run.clone(), ..outcome })
    }

    /// Writes the list of runs, the tables and the curves for what is finished of `plan`, and returns the tables
    /// in Markdown. `failures` has the message for each run that failed, by id.
    pub fn summarise(
        &self,
        plan: &Plan,
        failures: &HashMap<String, String>,
        notes: &Notes,
    ) -> Result<String> {
        let (mut lines, mut outcomes) = (String::new(), Vec::new());
        for run in &plan.runs {
            let outcome = self.has(run).then(|| self.load(run)).transpose()?;
            let mut line = outcome.as_ref().map_or_else(
                || json!(run),
                |own| json!(Outcome { counts: Default::default(), ..own.clone() }),
            );
            if outcome.is_none() {
                line["id"] = run.id().into();
                line["error"] = failures.get(&run.id()).map_or("not run", String::as_str).into();
            }
            lines += &format!("{line}\n");
            outcomes.push(outcome);
        }
        let versions: std::collections::BTreeSet<&String> =
            outcomes.iter().flatten().map(|own| &own.version).collect();
        if versions.len() > 1 {
            let message = format!(
                "the runs are of several versions of tagloom, {}; a new folder would compare like with like",
                list(versions)
            );
            notes.add(&Place::file(self.0.display()), &message);
        }
        let corpora = summary::summarise(plan, &outcomes);
        let markdown = tables::markdown(&corpora, &plan.baseline);
        write_file(&self.0.join("runs.jsonl"), lines)?;
        write_file(&self.0.join("results.md"), &markdown)?;
        write_file(&self.0.join("results.csv"), tables::csv(&corpora))?;
        write_file(&self.0.join("results.tex"), tables::latex(&corpora, &plan.baseline))?;
        curves::write(&corpora, &self.0)?;
        Ok(markdown)
    }
}
