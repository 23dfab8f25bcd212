//! The texts whose labels `audit` doubts most.

use std::collections::HashSet;

use tagloom::Settings;
use tagloom::internal::{Monitor, TrainRequest, audit};
use tagloom_corpus::{Notes, Record};

use super::{FEWEST_RECORDS, NICENESS};
use crate::Service;
use crate::catalog::{State, Text};
use crate::http::Result;
use crate::learning::{TrainingJob, at_priority};

/// Those that are decided make room for the next at the next audit.
const MOST: usize = 200;
/// The audit ranks every record. Only the first tenth of them count as likely mistakes, or else this many.
const LEAST_CONSIDERED: usize = 10;

pub(crate) struct Suspects {
    /// The most doubtful first.
    pub(crate) all: Vec<Suspect>,
    /// That of the catalog when the audit began.
    revision: u64,
}

pub(crate) struct Suspect {
    pub(crate) text: u64,
    pub(crate) doubt: f64,
    /// The labels of models that have not seen it.
    pub(crate) suggested: Record,
}

/// The suspects among the texts that are `undecided`.
fn suspects_of(
    service: &Service,
    job: &TrainingJob,
    mut undecided: HashSet<u64>,
) -> Result<Option<Vec<Suspect>>> {
    let corpus = job.corpus()?;
    if corpus.records.len() < FEWEST_RECORDS {
        return Ok(None);
    }
    // MODEL may have learnt these very mistakes, so the audit does without it.
    let settings = match job.first.base_model() {
        Some(base) => Settings::new().inputs(service.settings.input_layers(Some(base))),
        None => service.settings.clone(),
    };
    let (monitor, notes) = (Monitor::default(), Notes::default());
    let findings = audit(TrainRequest::new(&corpus, &settings, &job.options, &monitor, &notes))?;
    let disagreeing = findings.into_iter().filter(|finding| finding.disagrees(&corpus.schema));
    let suspects = disagreeing.take(LEAST_CONSIDERED.max(corpus.records.len() / 10)).map(|finding| Suspect {
        text: finding.given.text_hash(),
        doubt: finding.doubt,
        suggested: finding.suggested,
    });
    Ok(Some(suspects.filter(|suspect| undecided.remove(&suspect.text)).take(MOST).collect()))
}

impl Suspects {
    pub(super) fn find(service: &Service, project: &str) -> Result<Option<Self>> {
        let store = service.store()?;
        let catalog = service.catalog(&store)?;
        let texts = catalog.texts(project);
        let undecided =
            texts.iter().filter(|text| text.state() == State::Annotated).map(Text::hash).collect();
        let revision = catalog.revision;
        drop(catalog);
        drop(store);
        let job = TrainingJob::read(service, project)?;
        let all = at_priority(NICENESS, || suspects_of(service, &job, undecided))?;
        Ok(all.map(|all| Self { all, revision }))
    }

    /// Whether `text` is as the audit saw it, and is neither decided nor in the queue already as a disagreement.
    pub(crate) fn applies_to(&self, text: Text) -> bool {
        text.state() == State::Annotated
            && text.versions().all(|version| version.row.revision <= self.revision)
    }
}
