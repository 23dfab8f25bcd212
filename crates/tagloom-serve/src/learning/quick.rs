//! The quickest way to a model that knows a project's latest change: as corrections, or by a short training.

use std::sync::Arc;

use tagloom::internal::Model;
use tagloom_corpus::store::SHARED;
use tagloom_corpus::{Corpus, Record};

use super::{TrainedModel, TrainingJob};
use crate::Service;
use crate::http::Result;
use crate::projects::{Project, TrainingKind};

/// The models that a quick one may be made from.
pub(super) struct PossibleParents {
    /// The project's last thorough model, or until it has one the shared project's.
    pub(super) thorough: Option<Arc<TrainedModel>>,
    /// Its last quick training, which may know newer labels.
    quick: Option<Arc<TrainedModel>>,
    /// Whether silver labels or rules are learnt too.
    has_sources: bool,
}

impl PossibleParents {
    pub(super) fn of(service: &Service, job: &TrainingJob) -> Self {
        let find = |name: &str, kept: fn(&Project) -> &Option<Arc<TrainedModel>>| {
            service
                .projects
                .read(name, |project| kept(project).clone())
                .flatten()
                .filter(|last| last.suits(job))
        };
        let thorough = |name| find(name, |project| &project.thorough);
        Self {
            thorough: thorough(&job.project).or_else(|| thorough(SHARED)),
            quick: find(&job.project, |project| &project.quick),
            has_sources: !service.sources.silver.is_empty() || !job.setup.rules.is_empty(),
        }
    }

    /// A model that lacks only a few records of `corpus`, with its version and those records.
    pub(super) fn correctable(
        &self,
        job: &TrainingJob,
        corpus: &Corpus,
    ) -> Option<(Model, String, Vec<Record>)> {
        let first = || Some(TrainedModel::new(job.first.answering()?.clone(), None, None));
        let is_slow = self.has_sources || job.first.base.is_some();
        [self.thorough.clone().or_else(first), self.quick.clone()].into_iter().flatten().find_map(|last| {
            let new = last.corrections(corpus, &job.inventory, is_slow)?;
            Some((last.served.model.clone()?, last.served.version.clone(), new))
        })
    }

    /// Continues the thorough model with just the new records. If that fails or would save little time, it trains on all
    /// records without cross-validation: from the model of the sources, if there is one.
    pub(super) fn train(&self, service: &Service, job: &TrainingJob, corpus: &Corpus) -> Result<Model> {
        let last = self.thorough.as_deref();
        let continued = last.and_then(|last| {
            let new = last.new_records(corpus, self.has_sources)?;
            job.train(service, &new, Some(&last.served), TrainingKind::Quick).ok()
        });
        let first = job.first.answering().filter(|first| first.model.is_some()).map(Arc::as_ref);
        let (mut model, _) =
            continued.map_or_else(|| job.train(service, corpus, first, TrainingKind::Quick), Ok)?;
        if let Some(thorough) = last.and_then(|last| last.served.model.as_ref()) {
            model.calibrate_like(thorough);
        }
        Ok(model)
    }
}
