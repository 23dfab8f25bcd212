//! `--train` and `--pool`.

use std::collections::HashMap;

use tagloom_corpus::store::{Entry, Origin, SHARED, When, project_name};
use tagloom_corpus::{Corpus, Notes, ReadOptions, Reader, Record, Source};

use crate::{Service, log};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn target(options: &ReadOptions) -> Result<String> {
    Ok(project_name(options.project.as_deref().unwrap_or(SHARED))?)
}

impl Service {
    fn prepared(&self, mut options: ReadOptions, reads_labels: bool) -> ReadOptions {
        self.base.iter().for_each(|base| base.model.prepare(&mut options, reads_labels));
        options
    }

    /// Adds the gold of `sources` to the project that `options` name, or else to the shared one.
    ///
    /// A record is known by its text and layers, so importing it again changes nothing, and a later export's version
    /// replaces it.
    pub fn import(&self, sources: Vec<Source>, options: &ReadOptions, notes: &Notes) -> Result<()> {
        let (project, mut options) = (target(options)?, self.prepared(options.clone(), true));
        self.settings.prepare(&mut options);
        let mut copies: HashMap<String, usize> = HashMap::new();
        let entry = |mut record: Record| {
            let [id, task] = record.origin.vote.take().and_then(|vote| vote.keys).unwrap_or_else(|| {
                let mut layers = Vec::from_iter(
                    record.layers.keys().chain(record.labels.keys()).map(|name| name.to_lowercase()),
                );
                layers.sort();
                let key = format!("import:{}:{}", record.identity(), layers.join(","));
                let copy = copies.entry(key.clone()).and_modify(|copy| *copy += 1).or_insert(1);
                [format!("{key}:{copy}"), String::new()]
            });
            Entry { task, when: When::At(None, 0), ..Entry::new(id, Origin::Import, vec![record]) }
        };
        let Corpus { mut records, place, .. } = Corpus::read(sources, &options, notes)?;
        records.retain(|record| {
            let is_labelled = record.layers.len() + record.labels.len() > 0;
            if !is_labelled {
                notes.add(
                    record.place(),
                    "a record without labels is not imported; --pool takes texts to be annotated",
                );
            }
            is_labelled
        });
        if records.is_empty() {
            return Err(place
                .error("there are no labelled records to import", "give texts to be annotated to --pool")
                .into());
        }
        let changes = self.annotate(&project, records.into_iter().map(entry).collect())?;
        log(&format!(
            "Imported into project {project}: {} new records, {} replaced, {} unchanged.",
            changes.added, changes.replaced, changes.unchanged
        ));
        Ok(())
    }

    /// Adds texts to be annotated, to the same project.
    pub fn import_pool(&self, sources: Vec<Source>, options: &ReadOptions, notes: &Notes) -> Result<()> {
        const BATCH: usize = 10_000;
        let (project, mut added) = (target(options)?, 0);
        let mut reader = Reader::open(sources, &self.prepared(options.clone(), false), notes)?.peekable();
        while reader.peek().is_some() {
            added += self
                .add_to_pool(&project, reader.by_ref().take(BATCH).collect::<tagloom_corpus::Result<_>>()?)?;
        }
        log(&format!("Added {added} new texts to the pool of project {project}."));
        Ok(())
    }
}
