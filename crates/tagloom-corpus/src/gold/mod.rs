//! Decides which labels of an annotation tool's export are gold.

mod agreement;
mod blanks;

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

pub use self::agreement::Agreement;
use self::agreement::{count_agreement, merge};
use self::blanks::Blanks;
use crate::error::{list, quote};
use crate::{
    Annotation, Corpus, Empty, Error, Notes, Place, ReadOptions, Record, Result, Schema, ToolMetadata, Word,
};

/// The gold records, with what was learnt of their annotators on the way.
#[derive(Default)]
pub(crate) struct Gold {
    pub(crate) records: Vec<Record>,
    pub(crate) annotators: IndexSet<Word>,
    pub(crate) agreement: IndexMap<Word, Agreement>,
}

fn tool(record: &Record) -> Option<&ToolMetadata> {
    record.origin.tool.as_deref()
}

/// The record and the other annotators' versions of it, each as a record.
fn versions(mut record: Record) -> impl Iterator<Item = Record> {
    let mut other_versions =
        record.origin.tool.as_mut().map(|tool| std::mem::take(&mut tool.other_versions)).unwrap_or_default();
    other_versions.iter_mut().for_each(|version| version.origin.number = record.origin.number);
    std::iter::once(record).chain(other_versions)
}

/// Whether `record` is by `annotator`. It is if nobody was asked for, or if it came from no tool.
fn is_by(record: &Record, annotator: &Option<Word>) -> bool {
    let is_named = |name: &str, asked: &str| {
        // Prodigy names a session `dataset-annotator`.
        crate::same_name(name, asked) || name.strip_suffix(asked).is_some_and(|start| start.ends_with('-'))
    };
    annotator.as_ref().zip(tool(record)).is_none_or(|(asked, tool)| is_named(&tool.annotator, asked))
}

/// The annotators of the records so far, to tell whether the one that was asked for is among them.
#[derive(Default)]
pub(crate) struct Annotators {
    names: IndexSet<Word>,
    has_requested: bool,
}

impl Annotators {
    pub(crate) fn of(records: &[Record], options: &ReadOptions) -> Self {
        let mut annotators = Self::default();
        records.iter().for_each(|record| annotators.observe(record, options));
        annotators
    }

    pub(crate) fn observe(&mut self, record: &Record, options: &ReadOptions) {
        let Some(first) = tool(record) else { return };
        for version in [record].into_iter().chain(&first.other_versions) {
            if let Some(tool) = tool(version).filter(|tool| tool.set_aside.is_none()) {
                self.names.insert(tool.annotator.clone());
                self.has_requested |= is_by(version, &options.annotator);
            }
        }
    }

    pub(crate) fn check(&self, options: &ReadOptions) -> Result<()> {
        let Some(asked) = options.annotator.as_ref().filter(|_| !self.has_requested) else { return Ok(()) };
        if self.names.is_empty() && options.describes_other_files {
            return Ok(());
        }
        Err(no_such_annotator(asked, &self.names))
    }
}

fn no_such_annotator(asked: &str, names: &IndexSet<Word>) -> Error {
    let fix = match names.is_empty() {
        true => "these files name no annotators; leave --annotator out".into(),
        false => format!("choose one of {}", list(names)),
    };
    Place::default().error(format!("no record is by the annotator {}", quote(asked)), fix)
}

impl ReadOptions {
    /// Fails if an annotator was asked for, and none of the `corpora` that these options describe has any.
    pub fn check_annotator<'a>(&self, mut corpora: impl Iterator<Item = &'a Corpus>) -> Result<()> {
        match &self.annotator {
            Some(asked) if corpora.all(|corpus| corpus.annotators.is_empty()) => {
                Err(no_such_annotator(asked, &IndexSet::new()))
            }
            _ => Ok(()),
        }
    }
}

impl Record {
    /// The record with only its gold labels, judged without the rest of its corpus. A record that is not gold loses its
    /// labels but is kept, as `tag` must answer every record.
    pub fn into_gold(self, options: &ReadOptions) -> Record {
        if tool(&self).is_none() {
            return self;
        }
        let mut versions: Vec<Record> = versions(self).collect();
        let is_gold = |record: &Record| {
            is_by(record, &options.annotator) && tool(record).is_some_and(|tool| tool.set_aside.is_none())
        };
        if !versions.iter().any(is_gold) {
            return Record { layers: IndexMap::new(), labels: IndexMap::new(), ..versions.swap_remove(0) };
        }
        versions.retain(is_gold);
        fill_layers(&mut versions);
        keep_ground_truth(&mut versions);
        let schema = Schema::of(&versions).unwrap_or_default();
        merge(versions, &schema, &Notes::default())
    }
}

/// Turns records as they were read into gold ones, in their order.
///
/// Records that their tool marks as skipped or rejected are left out, as are those of other annotators than the one
/// that was asked for. Several annotators' versions of one text become one record.
pub(crate) fn select(records: Vec<Record>, options: &ReadOptions, notes: &Notes) -> Result<Gold> {
    let mut gold = Gold { annotators: Annotators::of(&records, options).names, ..Gold::default() };
    let mut records: Vec<Record> = records.into_iter().flat_map(versions).collect();
    records.retain(|record| {
        let set_aside = tool(record).and_then(|tool| tool.set_aside);
        if let Some(reason) = set_aside {
            notes.add(record.place(), reason);
        }
        set_aside.is_none()
    });
    fill_layers(&mut records);
    records.retain(|record| is_by(record, &options.annotator));

    let schema = Schema::of(&records)?;
    let blanks = Blanks { schema: &schema, notes };
    if options.empty.is_none() {
        for file in records.chunk_by_mut(|a, b| a.place().file == b.place().file) {
            blanks.forget_untouched_end(file);
        }
    }
    for mut versions in group_by_text(records) {
        match options.empty {
            None => blanks.check_copies(&versions)?,
            Some(Empty::Unknown) => blanks.read_as_unlabelled(&mut versions),
            Some(Empty::Negative) => {}
        }
        for mut occurrence in split_into_occurrences(versions) {
            count_agreement(&occurrence, &schema, &mut gold.agreement);
            keep_ground_truth(&mut occurrence);
            gold.records.push(merge(occurrence, &schema, notes));
        }
    }
    gold.records.sort_by_key(|record| record.origin.number);
    Ok(gold)
}

/// Gives each record, with no spans in them, the span layers that others of its scope have and it lacks.
fn fill_layers(records: &mut [Record]) {
    let scope =
        |record: &Record| tool(record).map(|tool| tool.scope.clone()).filter(|scope| !scope.is_empty());
    let mut layers: HashMap<Word, IndexSet<Word>> = HashMap::new();
    for (record, scope) in records.iter().filter_map(|record| Some((record, scope(record)?))) {
        let names = layers.entry(scope).or_default();
        names.extend(
            record.layers.iter().filter(|(_, layer)| layer.spans.is_some()).map(|(name, _)| name.clone()),
        );
        names.truncate(crate::limits::LAYERS + 1);
    }
    for record in records {
        for name in scope(record).and_then(|scope| layers.get(&scope)).into_iter().flatten() {
            if record.layer(name).is_none() {
                record.set_layer(name, Annotation::of_spans(Vec::new(), record.tokens.len()));
            }
        }
    }
}

/// Groups the records of annotation tools by their text. Any other record is a group of its own.
fn group_by_text(records: Vec<Record>) -> Vec<Vec<Record>> {
    let mut first_with_text: HashMap<(&str, &[Word]), usize> = HashMap::new();
    let mut indices = Vec::from_iter(0..records.len());
    for (index, record) in records.iter().enumerate().filter(|(_, record)| tool(record).is_some()) {
        let text = record.text.as_ref().map_or("", |text| &text.content);
        indices[index] = *first_with_text.entry((text, &record.tokens)).or_insert(index);
    }
    let mut groups: IndexMap<usize, Vec<Record>> = IndexMap::new();
    indices.into_iter().zip(records).for_each(|(index, record)| {
        groups.entry(index).or_insert_with(|| Vec::with_capacity(1)).push(record)
    });
    groups.into_values().collect()
}

/// Divides the versions of one text into sets with at most one by each annotator. Each set is merged into one record,
/// so a text that occurs twice in a corpus still does. The annotations of one task always stay together.
fn split_into_occurrences(versions: Vec<Record>) -> Vec<Vec<Record>> {
    let mut tasks: Vec<Vec<Record>> = Vec::new();
    for record in versions {
        match tasks.last_mut().filter(|task| task[0].origin.number == record.origin.number) {
            Some(task) => task.push(record),
            None => tasks.push(vec![record]),
        }
    }
    let mut occurrences: Vec<Vec<Record>> = Vec::new();
    // For each annotator, the first occurrence that has no version of theirs yet.
    let mut first_free: HashMap<Word, usize> = HashMap::new();
    for task in tasks {
        let annotators = || task.iter().filter_map(tool).map(|tool| tool.annotator.clone());
        let index =
            annotators().filter_map(|annotator| first_free.get(&annotator).copied()).max().unwrap_or(0);
        first_free.extend(annotators().map(|annotator| (annotator, index + 1)));
        occurrences.resize_with(occurrences.len().max(index + 1), Vec::new);
        occurrences[index].extend(task);
    }
    occurrences
}

/// If any version is marked as ground truth, drops the others.
fn keep_ground_truth(versions: &mut Vec<Record>) {
    let is_truth = |record: &Record| tool(record).is_some_and(|tool| tool.is_ground_truth);
    if versions.iter().any(is_truth) {
        versions.retain(is_truth);
    }
}
