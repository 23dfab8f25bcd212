//! The records from which word boundaries and lemma rules are learnt, before any head is planned.

use std::borrow::Cow;

use tagloom_corpus::{Corpus, Notes, Record};

use super::job::{Job, TrainRequest};
use super::{schema, sequences};
use crate::Result;

/// The records of `corpus` that came with their tokens. Of a gold corpus that is sampled, only the sample: the words of
/// the rest would flatter a learning curve.
pub(super) fn tokenised_records<'a>(job: &Job, corpus: &'a Corpus) -> Result<Vec<Cow<'a, Record>>> {
    if job.config.sample.is_none() || !std::ptr::eq(corpus, job.corpus) {
        return Ok(corpus.records.iter().filter(|record| !record.is_raw()).map(Cow::Borrowed).collect());
    }
    // The training itself reads the same sequences again, and warns of their faults then.
    let job = Job { request: TrainRequest { notes: &Notes::default(), ..job.request }, ..job.clone() };
    let class_layers = schema::Inventory::new(&job)?.class_layers(&job)?;
    let mut sample = sequences::read_labelled(&job, &schema::class_layer_names(&class_layers))?;
    sample.retain(|sequence| !corpus.records[sequence.start.0].is_raw());
    sample.sort_by_key(|sequence| sequence.start);
    Ok(sample.into_iter().map(|sequence| Cow::Owned(sequence.record.into_owned())).collect())
}
