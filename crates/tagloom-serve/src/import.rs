//! `--train` and `--pool`.

use std::collections::HashMap;

use tagloom_corpus::store::{Changes, Entry, Origin, SHARED, Store, When, project_name};
use tagloom_corpus::{Corpus, Empty, Notes, ReadOptions, Reader, Record, Source, same_name};

use crate::update::{keep_other_layers, labelled_layers};
use crate::{Service, log};

/// A line is logged for every so many texts of a pool.
const PROGRESS_EVERY: usize = 50_000;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn target(options: &ReadOptions) -> Result<String> {
    Ok(project_name(options.project.as_deref().unwrap_or(SHARED))?)
}

/// Whether `record` has anything but `O` in this `layer`, or in any.
fn has_spans(record: &Record, layer: Option<&str>) -> bool {
    let mut layers = record.layers.keys().filter(|name| layer.is_none_or(|layer| same_name(layer, name)));
    layers.any(|name| record.has_labels_in(name) == Some(true))
}

impl Service {
    fn prepared(&self, mut options: ReadOptions, reads_labels: bool) -> ReadOptions {
        self.base.iter().for_each(|base| base.model.prepare(&mut options, reads_labels));
        options
    }

    /// Adds the gold of `sources` to the project that `options` name, or else to the shared one.
    ///
    /// A record is known by its text and layers, so importing it again changes nothing, and a later export's version
    /// replaces the layers that it has labels in.
    pub fn import(&self, sources: Vec<Source>, options: &ReadOptions, notes: &Notes) -> Result<()> {
        let (project, mut options) = (target(options)?, self.prepared(options.clone(), true));
        self.settings.prepare(&mut options);
        let mut copies: HashMap<String, usize> = HashMap::new();
        let mut entry = |store: &Store, mut record: Record| {
            let vote = record.origin.tool.take();
            let may_be_untouched = options.empty != Some(Empty::Negative)
                && vote.as_ref().is_some_and(|vote| !vote.is_submitted);
            let [id, task] = vote.and_then(|vote| vote.keys).unwrap_or_else(|| {
                let mut layers = Vec::from_iter(
                    record.layers.keys().chain(record.labels.keys()).map(|name| name.to_lowercase()),
                );
                layers.sort();
                let key = format!("import:{}:{}", record.identity(), layers.join(","));
                let copy = copies.entry(key.clone()).and_modify(|copy| *copy += 1).or_insert(1);
                [format!("{key}:{copy}"), String::new()]
            });
            if may_be_untouched && !has_spans(&record, None) {
                let stored = store.with_text_of(&project, &record, &options)?;
                let layers = record.layers.len();
                record.layers.retain(|name, _| !stored.iter().any(|other| has_spans(other, Some(name))));
                if record.layers.len() < layers {
                    notes.add(record.place(), "a record without spans leaves those that the store has for its text; if they were removed on purpose, add --empty negative");
                }
            }
            let (earlier, replaced) = (store.get(&project, &id, &options)?, labelled_layers(&record));
            if replaced.is_empty() && (record.layers.is_empty() || !earlier.is_empty()) {
                return Ok(None);
            }
            let mut entry =
                Entry { task, when: When::At(None, 0), ..Entry::new(id, Origin::Import, vec![record]) };
            keep_other_layers(&mut entry, earlier, &replaced);
            crate::http::Result::Ok(Some(entry))
        };
        let corpus = Corpus::read(sources, &options, notes)?;
        options.check_annotator([&corpus].into_iter())?;
        let Corpus { mut records, place, .. } = corpus;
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
        let count = records.len();
        let entries = |store: &Store| {
            records.into_iter().filter_map(|record| entry(store, record).transpose()).collect()
        };
        let Changes { added, replaced, .. } = self.annotate_with(&project, entries)?;
        log(&format!(
            "Imported into project {project}: {added} new records, {replaced} replaced, {} unchanged.",
            count - added - replaced
        ));
        Ok(())
    }

    /// Adds texts to be annotated, to the same project.
    pub fn import_pool(&self, sources: Vec<Source>, options: &ReadOptions, notes: &Notes) -> Result<()> {
        let project = target(options)?;
        let options = ReadOptions { describes_other_files: true, ..self.prepared(options.clone(), false) };
        let records = Reader::open(sources, &options, notes)?.zip(1..).map(|(record, count): (_, usize)| {
            if count % PROGRESS_EVERY == 0 {
                log(&format!("Read {count} texts for the pool…"));
            }
            record
        });
        let added = self.add_to_pool(&project, records, |done, all| {
            if done % PROGRESS_EVERY == 0 {
                log(&format!("Stored {done} of {all} texts in the pool…"));
            }
        })?;
        log(&format!("Added {added} new texts to the pool of project {project}."));
        Ok(())
    }
}
