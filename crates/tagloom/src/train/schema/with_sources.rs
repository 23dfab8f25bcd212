//! Plans the heads from the gold and from what sources of silver labels add to it.

use std::borrow::Cow;

use tagloom_corpus::{Corpus, Notes, Schema};

use super::class_layers::{ClassLayer, choose_class_layers, class_layer_names};
use super::heads::plan_heads;
use super::layer_names::check_reading_options;
use crate::Result;
use crate::labels::Head;
use crate::train::job::Job;
use crate::train::sequences::{Sequence, sequences_of};
use crate::train::sources::new_labels;

/// The labels that a training is planned from.
pub(crate) struct Inventory<'a> {
    /// The records of the sources that show new layers or labels.
    added: Corpus,
    /// The gold's records, and then those.
    pub(crate) all: Cow<'a, Corpus>,
}

impl<'a> Inventory<'a> {
    pub(crate) fn new(job: &Job<'a>) -> Result<Self> {
        let added = new_labels(job)?;
        let mut all = Cow::Borrowed(job.corpus);
        if let Some(first) = job.sources.first() {
            let all = all.to_mut();
            if all.records.is_empty() {
                (all.place, all.format) = (first.place.clone(), first.format);
            }
            all.annotators.extend(job.sources.iter().flat_map(|source| source.annotators.iter().cloned()));
            all.records.extend(added.records.iter().cloned());
            all.schema = Schema::of(&all.records)?;
        }
        Ok(Self { added, all })
    }

    /// The sentence layers to learn. Fails if the reading options name what none of the data has.
    pub(crate) fn class_layers(&self, job: &Job) -> Result<Vec<ClassLayer>> {
        let job = job.on(&self.all);
        check_reading_options(&job)?;
        choose_class_layers(&job)
    }

    /// The heads that learn the `labelled` sequences and what the sources add.
    pub(crate) fn heads(
        &self,
        job: &Job,
        class_layers: &[ClassLayer],
        labelled: &[Sequence],
    ) -> Result<Vec<Head>> {
        let names = class_layer_names(class_layers);
        let added = sequences_of(&self.added, &job.tokeniser, &names, &[], &Notes::default())?;
        let gold =
            labelled.iter().map(|sequence| Sequence::new(Cow::Borrowed(&sequence.record), sequence.document));
        plan_heads(&job.on(&self.all), class_layers, &Vec::from_iter(gold.chain(added)))
    }
}
