//! The folder of an experiment's results.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde_json::json;
use tagloom::Result;
use tagloom::internal::remove_checkpoints;
use tagloom_corpus::{Notes, Output, Place, list};

use super::run::read_json;
use super::{Outcome, Plan, Run, curves, summary, tables};
use crate::write_file;

const RESULTS: [&str; 4] = ["runs.jsonl", "results.md", "results.csv", "results.tex"];

/// Several processes may execute different runs into one folder.
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self(path.into())
    }

    /// Fails now if results could not be saved later. Unless `force` is set, it also does if they would replace a file
    /// that the `runs` read, or one that no experiment wrote.
    pub fn create(&self, runs: &[Run], force: bool) -> Result<()> {
        let is_result = |file: &PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            RESULTS.contains(&&*name)
                || (name.starts_with("curves-") && (name.ends_with(".svg") || name.ends_with(".png")))
        };
        let files = std::fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let replaced = Vec::from_iter(files.filter(is_result));
        let inputs: BTreeSet<&PathBuf> = runs
            .iter()
            .flat_map(|run| run.data.train.iter().chain(&run.data.dev).chain(&run.data.test))
            .collect();
        Output { path: &self.0, force }
            .spare(&replaced, &Vec::from_iter(inputs.into_iter().map(Into::into)))?;
        // An earlier experiment has left its tables beside its folder of runs.
        if let Some(file) = replaced.first().filter(|_| !force && !self.0.join("runs").is_dir()) {
            let fix = "give --out another folder, or add --force to replace it";
            return Err(Place::file(file.display())
                .error("this file is not an experiment's, and would be overwritten", fix)
                .into());
        }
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
        let versions: BTreeSet<&String> = outcomes.iter().flatten().map(|own| &own.version).collect();
        if versions.len() > 1 {
            let message = format!(
                "the runs are of several versions of tagloom, {}; a new folder would compare like with like",
                list(versions)
            );
            notes.add(&Place::file(self.0.display()), &message);
        }
        let corpora = summary::summarise(plan, &outcomes);
        let markdown = tables::markdown(&corpora, &plan.baseline);
        let contents = [
            lines.into(),
            markdown.clone().into(),
            tables::csv(&corpora),
            tables::latex(&corpora, &plan.baseline).into(),
        ];
        RESULTS
            .iter()
            .zip(contents)
            .try_for_each(|(name, content)| write_file(&self.0.join(name), content))?;
        curves::write(&corpora, &self.0)?;
        Ok(markdown)
    }
}
