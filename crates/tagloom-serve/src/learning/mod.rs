//! Retrains projects in the background, and swaps their models in.

mod lesson;
mod thorough;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use lesson::Lesson;
use serde_json::{Value, json};
use tagloom::internal::Model;
use tagloom_corpus::Corpus;

pub(crate) use thorough::Thorough;

use crate::http::{Failure, Result};
use crate::projects::Stage;
use crate::served::{Served, version_of};
use crate::{Service, lock, log};

/// The memo that says what the project's saved model is.
const SAVED: &str = "model";

impl Service {
    /// Serves the models that the store has, and starts the threads that keep them up to date.
    pub(crate) fn start_learning(self: &Arc<Self>) -> Result<()> {
        let projects = self.store()?.projects()?;
        for project in &projects {
            let lesson = Lesson::read(self, project);
            self.projects.update(project, |own| {
                own.inventory = lesson.as_ref().map(|own| own.inventory.clone()).unwrap_or_default()
            });
            if lesson.is_err() || lesson.is_ok_and(|lesson| lesson.has_own) {
                self.restore(project).unwrap_or_else(|error| {
                    log(&format!("warning: project {project} is trained again: {error}"))
                });
                self.projects.touch(project);
            }
        }
        for stage in [Stage::Quick, Stage::Thorough] {
            let service = self.clone();
            std::thread::spawn(move || service.keep_learning(stage));
        }
        Ok(())
    }

    fn base_version(&self) -> Option<&str> {
        self.base.as_ref().map(|base| base.version.as_str())
    }

    fn restore(&self, project: &str) -> Result<()> {
        let memo = self.store()?.memo(project, SAVED)?;
        if let Some(version) =
            memo["version"].as_str().filter(|_| memo["base"].as_str() == self.base_version())
        {
            let served = Arc::new(Served::new(Model::load(&self.model_path(project))?, version.into())?);
            let thorough = Thorough::new(served.clone(), None);
            self.projects.update(project, |own| (own.served, own.thorough) = (Some(served), Some(thorough)));
        }
        Ok(())
    }

    fn keep_learning(&self, stage: Stage) {
        // Only on Linux does a thread have a priority of its own, which the threads that it starts inherit.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(if stage == Stage::Thorough { 12 } else { 0 });
        loop {
            let (project, revision) = self.projects.next(stage);
            let outcome = catch_unwind(AssertUnwindSafe(|| self.learn(&project, revision, stage)));
            let error =
                outcome.unwrap_or_else(|_| Err(Failure::fault())).err().map(|error| error.to_string());
            let is_news = self.projects.update(&project, |own| {
                own.learnt[stage as usize] = revision;
                let is_latest = own.learnt.iter().all(|&learnt| learnt <= revision);
                is_latest && std::mem::replace(&mut own.error, error.clone()) != error
            });
            if let Some(error) = error.filter(|_| is_news) {
                log(&format!("warning: project {project} keeps its model, since training failed: {error}"));
            }
        }
    }

    fn learn(&self, project: &str, revision: u64, stage: Stage) -> Result<()> {
        let (started, lesson) = (Instant::now(), Lesson::read(self, project)?);
        let (corpus, version) = (lesson.corpus()?, version_of((&lesson.fingerprint, Stage::Thorough)));
        let last = self.projects.update(project, |own| {
            if own.revision == revision {
                own.inventory = lesson.inventory.clone();
            }
            own.thorough.clone()
        });
        let report = |how: &str, served: Served| {
            let (count, seconds) = (corpus.records.len(), started.elapsed().as_secs_f64());
            log(&format!(
                "Trained project {project} {how} on {count} records in {seconds:.1} s: {}.",
                served.version
            ));
            Some(Arc::new(served))
        };
        let (mut warnings, mut saving) = (None, Ok(()));
        let served = match last.as_ref().filter(|own| own.served.version == version) {
            _ if corpus.records.is_empty() => None,
            Some(unchanged) => Some(unchanged.served.clone()),
            None if stage == Stage::Quick => {
                let served = self.learn_quickly(&lesson, &corpus, last.as_deref())?;
                saving = self.save_first(project, &served.model);
                report("quickly", served)
            }
            None => {
                let (model, notes) = lesson.train(self, &corpus, self.base.as_deref(), stage)?;
                (warnings, saving) = (Some(notes), self.save(project, &model, &version));
                report("thoroughly", Served::new(model, version)?)
            }
        };
        if served.is_none() && stage == Stage::Thorough {
            saving = self.store()?.set_memo(project, SAVED, &Value::Null).map(drop).map_err(Failure::from);
            let _ = std::fs::remove_file(self.model_path(project));
        }
        // A model that is the last thorough one shows what that has learnt, also after a restart.
        let is_thorough = |own: &Arc<Served>| {
            stage == Stage::Thorough || last.iter().any(|last| Arc::ptr_eq(&last.served, own))
        };
        let thorough = served.clone().filter(is_thorough).map(|served| Thorough::new(served, Some(&corpus)));
        self.projects.update(project, |own| {
            // Neither stage may undo what the other has learnt of later changes.
            if own.learnt[Stage::Quick as usize] <= revision
                && own.learnt[Stage::Thorough as usize] < revision
            {
                own.served = served;
            }
            own.learnt[stage as usize] = revision;
            if stage == Stage::Thorough || (thorough.is_some() && own.learnt[Stage::Thorough as usize] == 0) {
                own.thorough = thorough;
            }
            warnings.into_iter().for_each(|warnings| own.warnings = warnings);
        });
        saving
    }

    /// Goes on from the `last` thorough model with what is new, or where that will not do, learns all in haste.
    fn learn_quickly(&self, lesson: &Lesson, corpus: &Corpus, last: Option<&Thorough>) -> Result<Served> {
        let continued =
            last.and_then(|own| lesson.train(self, &own.news(corpus)?, Some(&own.served), Stage::Quick).ok());
        let (mut model, _) =
            continued.map_or_else(|| lesson.train(self, corpus, self.base.as_deref(), Stage::Quick), Ok)?;
        last.iter().for_each(|own| model.calibrate_like(&own.served.model));
        Ok(Served::new(model, version_of((&lesson.fingerprint, last.map(|own| &own.served.version))))?)
    }

    /// Saves a quick model if the project has no file yet, in case the server stops before a thorough one is done.
    fn save_first(&self, project: &str, model: &Model) -> Result<()> {
        let (_saving, path) = (lock(&self.saving), self.model_path(project));
        if !path.exists() {
            self.store()?.set_memo(project, SAVED, &Value::Null)?;
            model.save(&path)?;
        }
        Ok(())
    }

    fn save(&self, project: &str, model: &Model, version: &str) -> Result<()> {
        let _saving = lock(&self.saving);
        model.save(&self.model_path(project))?;
        self.store()?.set_memo(project, SAVED, &json!({"version": version, "base": self.base_version()}))?;
        Ok(())
    }
}
