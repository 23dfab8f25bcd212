//! Distillation: a large model labels plain text, and a fast one learns from that.

use tagloom_corpus::{Corpus, Notes, ReadOptions, Record, Source, same_name};

use super::Monitor;
use super::training::Job;
use crate::model::{Model, TagOptions, Text};
use crate::{Error, Result, Settings};

const BATCH: usize = 512;

impl Model {
    /// Reads text for it to label, beside labelled files that are read with `options`.
    pub fn read_unlabelled(
        &self,
        sources: Vec<Source>,
        options: &ReadOptions,
        notes: &Notes,
    ) -> Result<Corpus> {
        super::self_training::read_unlabelled(sources, options, &self.featuriser.inputs, notes)
    }
}

/// Trains a student on what `teacher` makes of `text`, whose own labels are ignored, and on `gold` sentences.
/// It has the teacher's layers, inputs and way of splitting text.
pub fn distil(
    teacher: &Model,
    text: Corpus,
    [gold, dev]: [Option<&Corpus>; 2],
    settings: &Settings,
    options: &ReadOptions,
    monitor: &Monitor,
    notes: &Notes,
) -> Result<Model> {
    let (Corpus { mut records, place, .. }, settings) = (text, settings.0.taught_by(teacher)?);
    settings.check()?;
    records.retain(|record| !record.tokens.is_empty());
    if records.is_empty() {
        return Err(place
            .error("there is no text to learn from", "name a file of text like that to be tagged")
            .into());
    }
    let (pool, inputs) = (super::thread_pool(settings.threads)?, &teacher.featuriser.inputs);
    let size = |records: &[Record]| records.iter().map(|record| record.tokens.len()).sum::<usize>();
    let work = 3 + teacher.encoders().map_or(0, super::network_setup::encoding_work);
    monitor.plan(size(&records) * work);
    for batch in records.chunks_mut(BATCH) {
        if monitor.is_stopped() {
            return Err(Error::new(
                "interrupted while the teacher labelled the text; nothing was written",
                "run it again",
            ));
        }
        for record in batch.iter_mut() {
            record.layers.retain(|name, _| inputs.iter().any(|input| same_name(input, name)));
            record.labels.clear();
        }
        monitor.advance(size(batch) * work);
        pool.install(|| teacher.tag_all(batch, TagOptions::default(), notes))?;
    }
    let taught =
        Text { sentences: records.iter().map(|own| own.sentences().count()).sum(), tokens: size(&records) };
    records.extend(gold.iter().flat_map(|gold| gold.records.iter().cloned()));
    let corpus = Corpus { place, ..Corpus::new(records, notes)? };
    let mut student = Job { corpus: &corpus, dev, options, monitor, notes }.run(
        &settings,
        teacher.tokeniser.clone(),
        None,
    )?;
    (student.columns, student.report.unlabelled) = (teacher.columns.clone(), Some(taught));
    for held_out in student.report.held_out.iter_mut().filter(|_| dev.is_none()) {
        held_out.method = "teacher".into();
    }
    Ok(student)
}
