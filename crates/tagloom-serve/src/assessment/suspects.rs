//! The texts whose labels `audit` doubts most.

use tagloom::Settings;
use tagloom::internal::{Monitor, TrainRequest, audit};
use tagloom_corpus::{Notes, Record};

use crate::Service;
use crate::catalog::{State, Text};
use crate::http::Result;
use crate::learning::TrainingJob;

/// With fewer records, the models know too little to doubt anybody.
const FEWEST_RECORDS: usize = 20;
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

impl Suspects {
    pub(super) fn find(service: &Service, project: &str) -> Result<Option<Self>> {
        let revision = service.catalog(&*service.store()?)?.revision;
        let job = TrainingJob::read(service, project)?;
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

        let store = service.store()?;
        let catalog = service.catalog(&store)?;
        let texts = catalog.texts(project);
        let mut suspects = Self { all: Vec::new(), revision };
        let considered = LEAST_CONSIDERED.max(corpus.records.len() / 10);
        for finding in
            findings.into_iter().filter(|finding| finding.disagrees(&corpus.schema)).take(considered)
        {
            let text = finding.given.text_hash();
            let is_new = suspects.all.iter().all(|other| other.text != text);
            if is_new && texts.get(text).is_some_and(|text| suspects.applies_to(text)) {
                suspects.all.push(Suspect { text, doubt: finding.doubt, suggested: finding.suggested });
            }
            if suspects.all.len() == MOST {
                break;
            }
        }
        Ok(Some(suspects))
    }

    /// Whether `text` is as the audit saw it, and is neither decided nor in the queue already as a disagreement.
    pub(crate) fn applies_to(&self, text: Text) -> bool {
        text.state() == State::Annotated
            && text.versions().all(|version| version.row.revision <= self.revision)
    }
}
