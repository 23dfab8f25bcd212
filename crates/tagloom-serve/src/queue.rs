//! Which of a project's waiting texts to annotate next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tagloom::internal::suggest;
use tagloom_corpus::store::PoolImport;
use tagloom_corpus::{Notes, Place, ReadOptions, Record, Schema, StoredReader, same_name};

use crate::Service;
use crate::http::Result;
use crate::served::ServedModel;

/// The most texts that one request can have, and so how many are ranked.
pub(crate) const MAX_TEXTS: usize = 200;
/// A ranking reads a sample of the pool, of at most this many texts and tokens. A network gets a tenth of the tokens.
const SAMPLE_TEXTS: usize = 3000;
const SAMPLE_TOKENS: usize = 50_000;
/// A text that one annotator was given is kept from the others for this long.
const LEASE: Duration = Duration::from_secs(300);

/// A text that an annotator has been given.
struct Lease {
    annotator: String,
    since: Instant,
}

#[derive(Default)]
pub(crate) struct Queue {
    /// The most instructive first. Some may have been annotated or skipped since.
    ranked: Arc<Vec<Record>>,
    /// The version of the model that ranked them; `None` if the pool has grown since.
    ranked_by: Option<String>,
    is_ranking: bool,
    /// By the id of the text.
    leases: HashMap<String, Lease>,
}

impl Queue {
    /// Leases a text to `annotator`, unless somebody has it. Returns whether it did.
    fn try_lease(&mut self, id: String, annotator: &str) -> bool {
        let is_free = !self.leases.contains_key(&id);
        if is_free {
            self.leases.insert(id, Lease { annotator: annotator.into(), since: Instant::now() });
        }
        is_free
    }

    /// Whether the caller should rank again, because the model of this `version` has not and nobody else is at it.
    fn try_start_ranking(&mut self, version: String) -> bool {
        self.ranked_by != Some(version) && !std::mem::replace(&mut self.is_ranking, true)
    }
}

/// A ranking in the background. However it ends, even by a panic, another may then start.
struct Ranking {
    service: Arc<Service>,
    project: String,
}

impl Drop for Ranking {
    fn drop(&mut self) {
        self.service.projects.update(&self.project, |project| project.queue.is_ranking = false);
    }
}

/// Those of the pool's `stored` records that are not damaged.
fn read_texts(stored: &[String], options: &ReadOptions) -> Vec<Record> {
    let reader = StoredReader::new(options, &Notes::default());
    let read = |json: &String| reader.read(serde_json::from_str(json).ok()?, Place::file("the pool")).ok();
    stored.iter().filter_map(read).collect()
}

/// Keeps the first `records`, up to about this `budget` of tokens.
fn keep_tokens(records: &mut Vec<Record>, mut budget: usize) {
    records.retain(|record| {
        let left = budget.saturating_sub(record.tokens.len());
        std::mem::replace(&mut budget, left) > 0
    });
}

impl Service {
    /// Returns how many of the texts are new. Their labels are dropped, except in layers that the base model reads as inputs.
    pub(crate) fn add_to_pool(
        &self,
        project: &str,
        records: impl Iterator<Item = tagloom_corpus::Result<Record>>,
        progress: impl Fn(usize, usize),
    ) -> Result<usize> {
        self.register(project)?;
        let base = self.first_models().base;
        let is_input =
            |name: &str| base.iter().flat_map(|base| base.inputs()).any(|input| same_name(input, name));
        let mut import = PoolImport::new(self.folder());
        let mut schema = Schema::default();
        for record in records {
            let mut record = record?;
            record.layers.retain(|name, _| is_input(name));
            record.labels.clear();
            if !record.tokens.is_empty() {
                schema.observe(&record)?;
                import.add(&record, &schema)?;
            }
        }
        let added = self.store()?.add_to_pool(project, import, progress)?;
        self.projects.update(project, |project| project.queue.ranked_by = None);
        Ok(added)
    }

    /// At most `count` texts for `annotator`, not yet tagged. An earlier model's ranking is used while the next is made.
    pub(crate) fn next_texts(
        self: &Arc<Self>,
        project: &str,
        annotator: &str,
        count: usize,
    ) -> Result<Vec<Record>> {
        self.register(project)?;
        let version = self.model(project).map(|served| served.version.clone()).unwrap_or_default();
        let found = self.lease(project, annotator, count)?;
        if found.len() < count {
            self.rank(project)?;
            return self.lease(project, annotator, count);
        }
        if self.projects.update(project, |project| project.queue.try_start_ranking(version)) {
            let ranking = Ranking { service: self.clone(), project: project.into() };
            std::thread::spawn(move || {
                let Ranking { service, project } = &ranking;
                if let Err(error) = service.rank(project) {
                    crate::log(&format!("warning: project {project}: {error}"));
                }
            });
        }
        Ok(found)
    }

    /// Gives up the earlier leases of `annotator`, and leases the best `count` texts that are waiting and free.
    fn lease(&self, project: &str, annotator: &str, count: usize) -> Result<Vec<Record>> {
        let ranked = self.projects.update(project, |project| {
            let queue = &mut project.queue;
            queue.leases.retain(|_, lease| lease.annotator != annotator && lease.since.elapsed() < LEASE);
            queue.ranked.clone()
        });
        let store = self.store()?;
        let mut found = Vec::new();
        for record in ranked.iter() {
            if found.len() == count {
                break;
            }
            let id = record.identity();
            if store.is_waiting(project, &id)?
                && self.projects.update(project, |project| project.queue.try_lease(id, annotator))
            {
                found.push(record.clone());
            }
        }
        Ok(found)
    }

    /// A sample of the waiting texts for rules to label. It changes little from one training to the next.
    pub(crate) fn texts_to_learn_from(&self, project: &str, options: &ReadOptions) -> Result<Vec<Record>> {
        let stored = self.store()?.waiting(project, 0, SAMPLE_TEXTS)?;
        let mut records = read_texts(&stored, options);
        records.retain(|record| !record.is_junk());
        keep_tokens(&mut records, SAMPLE_TOKENS);
        Ok(records)
    }

    /// A sample of the waiting texts, in random order. Junk that turns up is skipped for good.
    fn sample(&self, project: &str, options: &ReadOptions) -> Result<Vec<Record>> {
        loop {
            let stored = self.store()?.waiting(project, fastrand::u64(..), SAMPLE_TEXTS)?;
            let (junk, mut records): (Vec<_>, Vec<_>) =
                read_texts(&stored, options).into_iter().partition(Record::is_junk);
            let damaged = stored.len() - junk.len() - records.len();
            if damaged > 0 {
                crate::log(&format!(
                    "warning: project {project}: {damaged} texts of the pool are damaged, and are passed over"
                ));
            }
            // A failure to store the skip is ignored, since texts must still be offered when the disk is full.
            let skipped = if junk.is_empty() {
                0
            } else {
                self.store()?.skip(project, &Vec::from_iter(junk.iter().map(Record::identity))).unwrap_or(0)
            };
            if skipped > 0 {
                crate::log(&format!(
                    "Project {project} skips {skipped} texts of its pool that are only marks, numbers or encoded data."
                ));
            }
            // If the whole sample was junk, draw another from what is left.
            if skipped == 0 || !records.is_empty() {
                fastrand::shuffle(&mut records);
                return Ok(records);
            }
        }
    }

    /// Ranks a fresh sample of the pool with the project's model. Without a model, the order is random.
    fn rank(&self, project: &str) -> Result<()> {
        let served = self.model(project);
        let notes = Notes::default();
        let options = served.as_ref().map(|served| served.options.clone()).unwrap_or_default();
        let mut records = self.sample(project, &options)?;
        let snapshot = self.store()?.snapshot(project)?;
        let mut ranked = Vec::new();
        if let Some(ServedModel { model: Some(model), .. }) =
            served.as_deref().filter(|_| !records.is_empty())
        {
            keep_tokens(&mut records, if model.has_network() { SAMPLE_TOKENS / 10 } else { SAMPLE_TOKENS });
            let annotated =
                Vec::from_iter(snapshot.records(&options, &notes).into_iter().map(|(_, record)| record));
            ranked = suggest(model, &records, &annotated, MAX_TEXTS, &notes)?
                .into_iter()
                .map(|index| records[index].clone())
                .collect();
        }
        // `suggest` leaves out near-duplicates. Random texts follow its choice, so that those are offered in the end.
        ranked.extend(records.into_iter().take(2 * MAX_TEXTS));
        let version = served.map(|served| served.version.clone()).unwrap_or_default();
        self.projects.update(project, |project| {
            project.queue.ranked = ranked.into();
            project.queue.ranked_by = Some(version);
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Options;

    #[test]
    fn a_ranking_that_panics_lets_the_next_one_start() {
        let service = Arc::new(
            Service::open(Options {
                model: None,
                store: None,
                settings: Default::default(),
                merge: Default::default(),
            })
            .unwrap(),
        );
        service.projects.update("a", |project| project.queue.is_ranking = true);
        let ranking = Ranking { service: service.clone(), project: "a".into() };
        assert!(std::thread::spawn(move || panic!("in {}", { ranking }.project)).join().is_err());
        assert_eq!(service.projects.read("a", |project| project.queue.is_ranking), Some(false));
    }
}
