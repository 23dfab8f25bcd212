//! Distillation: a large model labels plain text, and a fast one learns from that.

use std::borrow::Cow;

use tagloom_corpus::{Corpus, Notes, ReadOptions, Record, Schema, Source, same_name};

use super::training::Job;
use super::{Monitor, outliers};
use crate::model::{Learnt, Model, TagOptions, Text};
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
    let (Corpus { mut records, place, mut annotators, .. }, settings) =
        (text, settings.0.taught_by(teacher)?);
    settings.check()?;
    let held_out = Learnt::default().with(dev.iter().flat_map(|dev| &dev.records));
    records.retain(|record| !held_out.has(record));
    let inputs = &teacher.featuriser.inputs;
    for record in &mut records {
        record.layers.retain(|name, _| inputs.iter().any(|input| same_name(input, name)));
        record.labels.clear();
    }
    // Before the teacher finds spans in it.
    let mut records = Vec::from_iter(records.into_iter().map(Cow::Owned));
    outliers::leave_out_data(&mut records, &Schema::default(), notes);
    let mut records =
        Vec::from_iter(records.into_iter().map(Cow::into_owned).filter(|record| !record.tokens.is_empty()));
    if records.is_empty() {
        return Err(place
            .error("there is no text to learn from", "name a file of text like that to be tagged")
            .into());
    }
    let pool = super::thread_pool(settings.threads)?;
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
        monitor.advance(size(batch) * work);
        pool.install(|| teacher.tag_all(batch, TagOptions::default(), notes))?;
    }
    let taught =
        Text { sentences: records.iter().map(|own| own.sentences().count()).sum(), tokens: size(&records) };
    records.extend(gold.iter().flat_map(|gold| gold.records.iter().cloned()));
    annotators.extend(gold.iter().flat_map(|gold| gold.annotators.iter().cloned()));
    let corpus = Corpus { place, annotators, ..Corpus::new(records, notes)? };
    let mut student = Job { corpus: &corpus, dev, teacher: Some(teacher), options, monitor, notes }.run(
        &settings,
        teacher.tokeniser.clone(),
        None,
    )?;
    (student.columns, student.report.unlabelled) = (teacher.columns.clone(), Some(taught));
    student.learnt.add(&teacher.learnt);
    for held_out in student.report.held_out.iter_mut().filter(|held_out| held_out.method != "dev") {
        held_out.method = "teacher".into();
    }
    Ok(student)
}
