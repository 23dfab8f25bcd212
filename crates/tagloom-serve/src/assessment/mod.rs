//! What takes many trainings to find out. It is worked out in the background, and only when somebody asks.

mod curve;
mod suspects;

use std::sync::{Arc, Mutex};

pub(crate) use curve::Curve;
use serde::Serialize;
use serde_json::{Map, Value, json};
pub(crate) use suspects::Suspects;
use tagloom_corpus::Corpus;

use crate::http::Result;
use crate::learning::at_priority;
use crate::{Service, lock};

/// With fewer records, models know too little to draw a curve or to doubt anybody.
const FEWEST_RECORDS: usize = 20;
/// Once it has read the store, an assessment gives way to everything else.
const NICENESS: i32 = 19;

/// Each assessment holds a copy of its project's corpus, so they take turns.
static TURN: Mutex<()> = Mutex::new(());

#[derive(Default)]
pub(crate) struct Assessment {
    curve: Estimate<Curve>,
    pub(crate) suspects: Estimate<Suspects>,
    /// For each layer that several have labelled, their agreement and each one's quality.
    pub(crate) agreement: Arc<Map<String, Value>>,
    agreement_revision: u64,
}

/// The last result of some work, which may be of an earlier revision of the project.
#[derive(Serialize)]
pub(crate) struct Estimate<T> {
    #[serde(skip)]
    pub(crate) result: Option<Arc<T>>,
    /// Why the last attempt failed.
    error: Option<String>,
    is_running: bool,
    /// That of the last attempt.
    #[serde(skip)]
    revision: Option<u64>,
}

impl<T> Default for Estimate<T> {
    fn default() -> Self {
        Self { result: None, error: None, is_running: false, revision: None }
    }
}

impl Assessment {
    /// Every training merges the annotators anyway, and so finds these. `corpus` is of this `revision`.
    pub(crate) fn note_annotators(&mut self, corpus: &Corpus, revision: u64) {
        if revision < self.agreement_revision {
            return;
        }
        let layers = corpus.agreement.iter().map(|(layer, agreement)| {
            let annotators = corpus.quality.get(layer).cloned().unwrap_or_default();
            (
                layer.to_string(),
                json!({"records": agreement.records, "f1": agreement.f1(), "annotators": annotators}),
            )
        });
        self.agreement = Map::from_iter(layers).into();
        self.agreement_revision = revision;
    }

    /// Drops the results, which have names that are gone.
    pub(crate) fn forget(&mut self) {
        (self.curve.result, self.suspects.result) = (None, None);
    }
}

impl Service {
    pub(crate) fn curve(self: &Arc<Self>, project: &str) -> Estimate<Curve> {
        self.estimate(project, |assessment| &mut assessment.curve, Curve::measure)
    }

    pub(crate) fn suspects(self: &Arc<Self>, project: &str) -> Estimate<Suspects> {
        self.estimate(project, |assessment| &mut assessment.suspects, Suspects::find)
    }

    /// The estimate in this `slot` as it is now. If the project has changed since, the `work` starts again.
    fn estimate<T: Send + Sync + 'static>(
        self: &Arc<Self>,
        name: &str,
        slot: fn(&mut Assessment) -> &mut Estimate<T>,
        work: fn(&Service, &str) -> Result<Option<T>>,
    ) -> Estimate<T> {
        let (now, is_due) = self.projects.update(name, |project| {
            let estimate = slot(&mut project.assessment);
            let is_due = !estimate.is_running && estimate.revision != Some(project.revision);
            estimate.is_running |= is_due;
            (Estimate { result: estimate.result.clone(), error: estimate.error.clone(), ..*estimate }, is_due)
        });
        if is_due {
            let (service, name) = (self.clone(), name.to_owned());
            std::thread::spawn(move || {
                let _turn = lock(&TURN);
                let revision = service.projects.update(&name, |project| project.revision);
                let outcome = at_priority(0, || work(&service, &name));
                service.projects.update(&name, |project| {
                    let error = outcome.as_ref().err().map(ToString::to_string);
                    let result =
                        outcome.ok().flatten().filter(|_| revision >= project.renamed_at).map(Arc::new);
                    *slot(&mut project.assessment) =
                        Estimate { result, error, is_running: false, revision: Some(revision) };
                });
            });
        }
        now
    }
}
