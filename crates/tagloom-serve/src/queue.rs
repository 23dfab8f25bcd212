//! Which of a project's waiting texts to annotate next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tagloom::internal::suggest;
use tagloom_corpus::store::PoolImport;
use tagloom_corpus::{Format, Notes, Place, ReadOptions, Record, Schema, ValueReader, same_name};

use crate::Service;
use crate::http::Result;
use crate::served::Served;

/// The most texts that one request can have, and so how many are ranked.
pub(crate) const MOST: usize = 200;
/// A ranking reads a sample of the pool: this many texts or tokens, and a tenth of the tokens for a network.
const SAMPLE: usize = 3000;
const SAMPLE_TOKENS: usize = 50_000;
/// A text that one annotator was given is kept from the others for this long.
const LEASE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct Queue {
    ranked: Arc<Vec<Record>>,
    /// The version of the model that ranked them; `None` if the pool has grown since.
    ranked_by: Option<String>,
    is_ranking: bool,
    leases: HashMap<String, (String, Instant)>,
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

impl Service {
    /// Returns how many of the texts are new. Their labels are not kept, but for the model's inputs.
    pub(crate) fn add_to_pool(
        &self,
        project: &str,
        records: impl Iterator<Item = tagloom_corpus::Result<Record>>,
        progress: impl Fn(usize, usize),
    ) -> Result<usize> {
        drop(self.store_of(project)?);
        let is_input = |name: &str| {
            let is_read = |base: &Served| base.options.wanted.iter().any(|own| same_name(own, name));
            self.base.as_ref().is_some_and(|base| is_read(base) && base.layers.get(name).is_none())
        };
        let (mut import, mut schema) = (PoolImport::new(self.folder()), Schema::default());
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
        self.projects.update(project, |own| own.queue.ranked_by = None);
        Ok(added)
    }

    /// At most `count` texts for `annotator`, not yet tagged. An earlier model's ranking serves while the next is made.
    pub(crate) fn next(
        self: &Arc<Self>,
        project: &str,
        annotator: &str,
        count: usize,
    ) -> Result<Vec<Record>> {
        drop(self.store_of(project)?);
        let version = self.model(project).map(|served| served.version.clone()).unwrap_or_default();
        let found = self.lease(project, annotator, count)?;
        if found.len() < count {
            self.rank(project)?;
            return self.lease(project, annotator, count);
        }
        let starts = |queue: &mut Queue| {
            queue.ranked_by != Some(version) && !std::mem::replace(&mut queue.is_ranking, true)
        };
        if self.projects.update(project, |own| starts(&mut own.queue)) {
            let ranking = Ranking { service: self.clone(), project: project.into() };
            std::thread::spawn(move || {
                let Ranking { service, project } = &ranking;
                service
                    .rank(project)
                    .unwrap_or_else(|error| crate::log(&format!("warning: project {project}: {error}")));
            });
        }
        Ok(found)
    }

    fn lease(&self, project: &str, annotator: &str, count: usize) -> Result<Vec<Record>> {
        let ranked = self.projects.update(project, |own| {
            own.queue.leases.retain(|_, (holder, since)| holder != annotator && since.elapsed() < LEASE);
            own.queue.ranked.clone()
        });
        let (store, mut found) = (self.store()?, Vec::new());
        for record in ranked.iter() {
            if found.len() == count {
                break;
            }
            let (text, lease) = (record.identity(), (annotator.to_owned(), Instant::now()));
            let takes = |queue: &mut Queue| {
                !queue.leases.contains_key(&text) && queue.leases.insert(text.clone(), lease).is_none()
            };
            if store.is_waiting(project, &text)? && self.projects.update(project, |own| takes(&mut own.queue))
            {
                found.push(record.clone());
            }
        }
        Ok(found)
    }

    /// A sample of the waiting texts, in random order. Junk that turns up is skipped for good.
    fn sample(&self, project: &str, options: &ReadOptions) -> Result<Vec<Record>> {
        let reader = ValueReader::new(
            &ReadOptions { format: Some(Format::Jsonl), ..options.clone() },
            &Notes::default(),
        );
        let read =
            |json: &String| reader.read(serde_json::from_str(json).ok()?, Place::file("the pool")).ok();
        loop {
            let stored = self.store()?.waiting(project, fastrand::u64(..), SAMPLE)?;
            let (junk, mut records): (Vec<_>, Vec<_>) =
                stored.iter().filter_map(read).partition(Record::is_junk);
            let damaged = stored.len() - junk.len() - records.len();
            if damaged > 0 {
                crate::log(&format!(
                    "warning: project {project}: {damaged} texts of the pool are damaged, and are passed over"
                ));
            }
            // Texts must still be offered when the disk is full.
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
            if skipped == 0 || !records.is_empty() {
                fastrand::shuffle(&mut records);
                return Ok(records);
            }
        }
    }

    fn rank(&self, project: &str) -> Result<()> {
        let (served, notes) = (self.model(project), Notes::default());
        let options = served.as_ref().map(|own| own.options.clone()).unwrap_or_default();
        let mut records = self.sample(project, &options)?;
        let snapshot = self.store()?.snapshot(project)?;
        let mut ranked = Vec::new();
        if let Some(Served { model, .. }) = served.as_deref().filter(|_| !records.is_empty()) {
            let mut budget = if model.has_network() { SAMPLE_TOKENS / 10 } else { SAMPLE_TOKENS };
            records.retain(|record| {
                let left = budget.saturating_sub(record.tokens.len());
                std::mem::replace(&mut budget, left) > 0
            });
            let done =
                Vec::from_iter(snapshot.records(&options, &notes).into_iter().map(|(_, record)| record));
            ranked = suggest(model, &records, &done, MOST, &notes)?
                .into_iter()
                .map(|index| records[index].clone())
                .collect();
        }
        // Near-duplicates come last, but they do come.
        ranked.extend(records.into_iter().take(2 * MOST));
        let version = served.map(|own| own.version.clone()).unwrap_or_default();
        self.projects
            .update(project, |own| (own.queue.ranked, own.queue.ranked_by) = (ranked.into(), Some(version)));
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
            Service::open(Options { model: None, store: None, settings: Default::default() }).unwrap(),
        );
        service.projects.update("a", |project| project.queue.is_ranking = true);
        let ranking = Ranking { service: service.clone(), project: "a".into() };
        assert!(std::thread::spawn(move || panic!("in {}", { ranking }.project)).join().is_err());
        assert_eq!(service.projects.read("a", |project| project.queue.is_ranking), Some(false));
    }
}
