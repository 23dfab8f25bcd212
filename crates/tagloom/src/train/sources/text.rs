//! Matches the records of the sources with the gold's and with each other's, by their text.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use tagloom_corpus::{Corpus, Record, Schema};

use crate::Result;
use crate::labels::fingerprint;
use crate::train::job::Job;

/// All that the sources have labelled.
pub(crate) struct SourceText<'a> {
    /// Each different record once, in order. One that the gold has too is split as it is there.
    pub(crate) corpus: Corpus,
    sources: &'a [Corpus],
    /// For each source, its labels for each record and each sentence, by their fingerprints.
    versions: Vec<HashMap<u64, Record>>,
}

impl<'a> SourceText<'a> {
    pub(crate) fn new(job: &'a Job) -> Result<Self> {
        let of_gold = job.corpus.records.iter().chain(job.scored_on().flat_map(|corpus| &corpus.records));
        let gold: HashMap<u64, &Record> =
            of_gold.map(|record| (fingerprint(&record.tokens), record)).collect();
        let mut records: Vec<Record> = Vec::new();
        let mut index_of: HashMap<u64, usize> = HashMap::new();
        let mut versions = Vec::new();
        for source in job.sources {
            let mut of_source = HashMap::new();
            let mut in_source = HashSet::new();
            for record in source.records.iter().filter(|record| !record.tokens.is_empty()) {
                let record = record.split_by(&job.tokeniser)?;
                let text = fingerprint(&record.tokens);
                if !in_source.insert(text) {
                    continue;
                }
                let index = match index_of.entry(text) {
                    Entry::Occupied(entry) => *entry.get(),
                    Entry::Vacant(entry) => {
                        let first = gold.get(&text).map(|gold| gold.split_by(&job.tokeniser)).transpose()?;
                        let mut first = first.unwrap_or(Cow::Borrowed(&record)).into_owned();
                        // Its neighbours are those that it has in the source.
                        first.starts_document = record.starts_document;
                        first.origin.place = record.place().clone();
                        records.push(first);
                        *entry.insert(records.len() - 1)
                    }
                };
                let version = record.labels_on(&records[index], &source.schema)?;
                // A record that any source has given a class stays whole.
                records[index].labels.extend(version.labels.clone());
                if !version.breaks.is_empty() {
                    for sentence in version.sentence_records() {
                        of_source
                            .entry(fingerprint(&sentence.tokens))
                            .or_insert_with(|| sentence.into_owned());
                    }
                }
                of_source.insert(text, version);
            }
            versions.push(of_source);
        }
        let corpus = Corpus { schema: Schema::of(&records)?, records, ..Corpus::new(Vec::new(), job.notes)? };
        Ok(Self { corpus, sources: job.sources, versions })
    }

    /// For each source, its labels on the tokens of `sequence`, if it has that text.
    pub(crate) fn versions_of(&self, sequence: &Record) -> Result<Vec<Option<Record>>> {
        let text = fingerprint(&sequence.tokens);
        let of_source = |(versions, source): (&HashMap<u64, Record>, &Corpus)| {
            Ok(versions.get(&text).map(|version| version.labels_on(sequence, &source.schema)).transpose()?)
        };
        self.versions.iter().zip(self.sources).map(of_source).collect()
    }
}
