//! Which of a project's waiting texts to annotate next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tagloom::internal::suggest;
use tagloom_corpus::{Format, Notes, ReadOptions, Record, Schema, read_values, same_name};

use crate::Service;
use crate::http::{Failure, Result};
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

impl Service {
    /// Returns how many of the texts are new. Their labels are not kept, but for the model's inputs.
    pub(crate) fn add_to_pool(&self, project: &str, mut records: Vec<Record>) -> Result<usize> {
        let is_input = |name: &str| {
            let is_read = |base: &Served| base.options.wanted.iter().any(|own| same_name(own, name));
            self.base.as_ref().is_some_and(|base| is_read(base) && base.layers.get(name).is_none())
        };
        records.retain(|record| !record.tokens.is_empty());
        for record in &mut records {
            record.layers.retain(|name, _| is_input(name));
            record.labels.clear();
        }
        let schema = Schema::of(&records)?;
        let added =
            self.store_of(project)?.add_to_pool(project, &records, &schema).map_err(Failure::of_store)?;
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
            let (service, project) = (self.clone(), project.to_owned());
            std::thread::spawn(move || {
                service
                    .rank(&project)
                    .unwrap_or_else(|error| crate::log(&format!("warning: project {project}: {error}")));
                service.projects.update(&project, |own| own.queue.is_ranking = false);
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
            if store.is_waiting(project, &text).map_err(Failure::of_store)?
                && self.projects.update(project, |own| takes(&mut own.queue))
            {
                found.push(record.clone());
            }
        }
        Ok(found)
    }

    fn rank(&self, project: &str) -> Result<()> {
        let (served, notes, store) = (self.model(project), Notes::default(), self.store()?);
        let (mut sample, snapshot) =
            (store.waiting(project, fastrand::u64(..), SAMPLE)?, store.snapshot(project)?);
        drop(store);
        fastrand::shuffle(&mut sample);
        let options = served.as_ref().map(|own| own.options.clone()).unwrap_or_default();
        let options = ReadOptions { format: Some(Format::Jsonl), ..options };
        let mut records = read_values(sample, "the pool", &options, &notes)?;
        let mut ranked = Vec::new();
        if let Some(Served { model, .. }) = served.as_deref().filter(|_| !records.is_empty()) {
            let mut budget = if model.has_network() { SAMPLE_TOKENS / 10 } else { SAMPLE_TOKENS };
            records.retain(|record| {
                let left = budget.saturating_sub(record.tokens.len());
                std::mem::replace(&mut budget, left) > 0
            });
            let done =
                Vec::from_iter(snapshot.records(&options, &notes)?.into_iter().map(|(_, record)| record));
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
