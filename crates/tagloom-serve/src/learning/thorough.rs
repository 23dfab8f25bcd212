//! A thorough model, and what has changed since it was trained.

use std::collections::HashSet;
use std::sync::Arc;

use tagloom::info::HeldOut;
use tagloom_corpus::store::stored_form;
use tagloom_corpus::{Corpus, Notes, Record};

use crate::served::ServedModel;

/// Up to this many tokens, training on all of them is quick enough.
const FEW_TOKENS: usize = 1500;

pub(crate) struct ThoroughModel {
    pub(crate) served: Arc<ServedModel>,
    /// Its held-out scores.
    pub(crate) quality: Option<HeldOut>,
    /// The version of the MODEL that it went on from.
    pub(super) base_version: Option<String>,
    /// A hash of each record that it has learnt. It is empty while those are unknown, just after a restart.
    learnt: HashSet<u64>,
}

fn hash(record: &Record, corpus: &Corpus) -> u64 {
    xxhash_rust::xxh3::xxh3_64(stored_form(record, &corpus.schema).to_string().as_bytes())
}

impl ThoroughModel {
    pub(super) fn new(
        served: Arc<ServedModel>,
        base_version: Option<&str>,
        corpus: Option<&Corpus>,
    ) -> Arc<Self> {
        let learnt = corpus
            .iter()
            .flat_map(|corpus| corpus.records.iter().map(|record| hash(record, corpus)))
            .collect();
        Arc::new(Self {
            quality: served.quality(),
            served,
            base_version: base_version.map(Into::into),
            learnt,
        })
    }

    /// The records of `corpus` that it has not learnt, if training on just those is much quicker than on all. It always
    /// is if the model `has_sources` too.
    pub(super) fn new_records(&self, corpus: &Corpus, has_sources: bool) -> Option<Corpus> {
        let is_new = |record: &&Record| !self.learnt.contains(&hash(record, corpus));
        let records = Vec::from_iter(corpus.records.iter().filter(is_new).cloned());
        let tokens = |records: &[Record]| records.iter().map(|record| record.tokens.len()).sum::<usize>();
        let new_tokens = tokens(&records);
        if new_tokens == 0 || (!has_sources && tokens(&corpus.records) <= FEW_TOKENS.max(3 * new_tokens)) {
            return None;
        }
        Some(Corpus { schema: corpus.schema.clone(), ..Corpus::new(records, &Notes::default()).ok()? })
    }
}
