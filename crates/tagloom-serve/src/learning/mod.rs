//! Retrains projects in the background, and swaps their models in.

mod lesson;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use lesson::Lesson;
use serde_json::{Value, json};
use tagloom::internal::Model;

use crate::http::{Failure, Result};
use crate::projects::Stage;
use crate::served::{Served, version_of};
use crate::{Service, log};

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
        self.base.as_ref().map(|(base, _)| base.version.as_str())
    }

    fn restore(&self, project: &str) -> Result<()> {
        let memo = self.store()?.memo(project, SAVED)?;
        if let Some(version) =
            memo["version"].as_str().filter(|_| memo["base"].as_str() == self.base_version())
        {
            let served = Arc::new(Served::new(Model::load(&self.model_path(project))?, version.into())?);
            let quality = quality(&served);
            self.projects.update(project, |own| {
                (own.served, own.thorough) = (Some(served.clone()), Some((served, quality)))
            });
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
        let (count, thorough_version) = (lesson.len(), version_of((&lesson.fingerprint, Stage::Thorough)));
        let thorough = self.projects.update(project, |own| {
            if own.revision == revision {
                own.inventory = lesson.inventory.clone();
            }
            own.thorough.as_ref().map(|(served, _)| served.clone())
        });
        let (mut warnings, mut saving) = (None, Ok(()));
        let served = match thorough.as_ref().filter(|own| own.version == thorough_version) {
            _ if count == 0 => None,
            Some(unchanged) => Some(unchanged.clone()),
            None => {
                let quick_version =
                    version_of((&lesson.fingerprint, thorough.as_ref().map(|own| &own.version)));
                let (mut model, notes) = lesson.train(self, stage)?;
                if stage == Stage::Quick {
                    thorough.iter().for_each(|own| model.calibrate_like(&own.model));
                } else {
                    (warnings, saving) = (Some(notes), self.save(project, &model, &thorough_version));
                }
                let served =
                    Served::new(model, if stage == Stage::Quick { quick_version } else { thorough_version })?;
                let how = if stage == Stage::Quick { "quickly" } else { "thoroughly" };
                let seconds = started.elapsed().as_secs_f64();
                log(&format!(
                    "Trained project {project} {how} on {count} records in {seconds:.1} s: {}.",
                    served.version
                ));
                Some(Arc::new(served))
            }
        };
        if served.is_none() && stage == Stage::Thorough {
            saving =
                self.store()?.set_memo(project, SAVED, &Value::Null).map(drop).map_err(Failure::of_store);
            let _ = std::fs::remove_file(self.model_path(project));
        }
        let assessed = served.clone().map(|served| (served.clone(), quality(&served)));
        self.projects.update(project, |own| {
            // Neither stage may undo what the other has learnt of later changes.
            if own.learnt[Stage::Quick as usize] <= revision
                && own.learnt[Stage::Thorough as usize] < revision
            {
                own.served = served;
            }
            own.learnt[stage as usize] = revision;
            if stage == Stage::Thorough {
                own.thorough = assessed;
                warnings.into_iter().for_each(|warnings| own.warnings = warnings);
            }
        });
        saving
    }

    fn save(&self, project: &str, model: &Model, version: &str) -> Result<()> {
        model.save(&self.model_path(project))?;
        self.store()?.set_memo(project, SAVED, &json!({"version": version, "base": self.base_version()}))?;
        Ok(())
    }
}

pub(crate) fn quality(served: &Served) -> Value {
    served.model.describe()["held_out"].take()
}
