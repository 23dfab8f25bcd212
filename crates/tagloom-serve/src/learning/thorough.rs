//! A thorough model, and what has changed since it was trained.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;
use tagloom_corpus::store::stored_form;
use tagloom_corpus::{Corpus, Notes, Record};

use crate::served::Served;

/// Up to this many tokens, training on all of them is quick enough.
const FEW_TOKENS: usize = 1500;

pub(crate) struct Thorough {
    pub(crate) served: Arc<Served>,
    /// Its held-out scores.
    pub(crate) quality: Value,
    /// A hash of each record that it has learnt; none if they are not known.
    learnt: HashSet<u64>,
}

fn hash(record: &Record, corpus: &Corpus) -> u64 {
    xxhash_rust::xxh3::xxh3_64(stored_form(record, &corpus.schema).to_string().as_bytes())
}

impl Thorough {
    pub(super) fn new(served: Arc<Served>, corpus: Option<&Corpus>) -> Arc<Self> {
        let learnt = corpus
            .iter()
            .flat_map(|corpus| corpus.records.iter().map(|record| hash(record, corpus)))
            .collect();
        Arc::new(Self { quality: served.quality(), served, learnt })
    }

    /// The records of `corpus` that are new to it, if going on with just those is much quicker than learning all.
    pub(super) fn news(&self, corpus: &Corpus) -> Option<Corpus> {
        let news = Vec::from_iter(
            corpus.records.iter().filter(|record| !self.learnt.contains(&hash(record, corpus))).cloned(),
        );
        let [new, all] =
            [&news, &corpus.records].map(|records| records.iter().map(|own| own.tokens.len()).sum::<usize>());
        let news =
            Corpus::new(news, &Notes::default()).ok().filter(|_| new > 0 && all > FEW_TOKENS.max(3 * new))?;
        Some(Corpus { schema: corpus.schema.clone(), ..news })
    }
}
