//! Decides which labels of an annotation tool's export are gold.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use crate::error::{list, quote};
use crate::panel::{count_agreement, merge};
use crate::{
    Agreement, Annotation, Corpus, Empty, Error, Notes, Place, ReadOptions, Record, Result, Schema,
    ToolMetadata, Word,
};

/// Records without spans at the end of a file count as untouched if there are at least this many, and if the rate of
/// such records before them makes so long a run this unlikely.
const FEWEST_UNTOUCHED: usize = 5;
const UNLIKELY: f64 = 1e-3;

#[derive(Default)]
pub(crate) struct Gold {
    pub(crate) records: Vec<Record>,
    pub(crate) annotators: IndexSet<Word>,
    pub(crate) agreement: IndexMap<Word, Agreement>,
}

fn vote(record: &Record) -> Option<&ToolMetadata> {
    record.origin.tool.as_deref()
}

/// The record and its rivals, each on its own.
fn versions(mut record: Record) -> impl Iterator<Item = Record> {
    let mut rivals =
        record.origin.tool.as_mut().map(|vote| std::mem::take(&mut vote.rivals)).unwrap_or_default();
    rivals.iter_mut().for_each(|rival| rival.origin.number = record.origin.number);
    std::iter::once(record).chain(rivals)
}

fn is_by(record: &Record, annotator: &Option<Word>) -> bool {
    let is_named = |own: &str, asked: &str| {
        // Prodigy names a session `dataset-annotator`.
        crate::same_name(own, asked) || own.strip_suffix(asked).is_some_and(|start| start.ends_with('-'))
    };
    annotator.as_ref().zip(vote(record)).is_none_or(|(asked, vote)| is_named(&vote.annotator, asked))
}

/// The annotators of the records so far, to tell whether the one that was asked for is among them.
#[derive(Default)]
pub(crate) struct Annotators {
    names: IndexSet<Word>,
    has_asked: bool,
}

impl Annotators {
    pub(crate) fn of(records: &[Record], options: &ReadOptions) -> Self {
        let mut annotators = Self::default();
        records.iter().for_each(|record| annotators.observe(record, options));
        annotators
    }

    pub(crate) fn observe(&mut self, record: &Record, options: &ReadOptions) {
        let Some(first) = vote(record) else { return };
        for version in [record].into_iter().chain(&first.rivals) {
            if let Some(vote) = vote(version).filter(|vote| vote.set_aside.is_none()) {
                self.names.insert(vote.annotator.clone());
                self.has_asked |= is_by(version, &options.annotator);
            }
        }
    }

    pub(crate) fn check(&self, options: &ReadOptions) -> Result<()> {
        let Some(asked) = options.annotator.as_ref().filter(|_| !self.has_asked) else { return Ok(()) };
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
    /// The record with only the labels that are gold, as far as it alone shows. It is never left out.
    pub fn into_gold(self, options: &ReadOptions) -> Record {
        if vote(&self).is_none() {
            return self;
        }
        let mut versions: Vec<Record> = versions(self).collect();
        let is_gold = |record: &Record| {
            is_by(record, &options.annotator) && vote(record).is_some_and(|vote| vote.set_aside.is_none())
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

pub(crate) fn settle(records: Vec<Record>, options: &ReadOptions, notes: &Notes) -> Result<Gold> {
    let mut gold = Gold { annotators: Annotators::of(&records, options).names, ..Gold::default() };
    let mut records: Vec<Record> = records.into_iter().flat_map(versions).collect();
    records.retain(|record| {
        vote(record).and_then(|vote| vote.set_aside).inspect(|why| notes.add(record.place(), why)).is_none()
    });
    fill_layers(&mut records);
    records.retain(|record| is_by(record, &options.annotator));

    let schema = Schema::of(&records)?;
    let has_spans = |record: &Record| {
        record.layers.iter().any(|(name, layer)| schema.is_span(name) && !record.spans(layer).is_empty())
    };
    let is_blank = |record: &Record| {
        record.layers.iter().any(|(name, layer)| schema.is_span(name) && !layer.is_unknown())
            && !has_spans(record)
    };
    let forget_spans = |record: &mut Record| {
        for (_, layer) in record.layers.iter_mut().filter(|(name, _)| schema.is_span(name)) {
            *layer = Annotation::of_tags(vec![None; layer.tags.len()]);
        }
    };
    for file in
        records.chunk_by_mut(|a, b| a.place().file == b.place().file).filter(|_| options.empty.is_none())
    {
        let may_be_untouched = |record: &Record| {
            vote(record).is_some_and(|vote| !vote.is_submitted && !vote.is_ground_truth)
                && is_blank(record)
                && record.labels.is_empty()
        };
        let reached = annotated_part(&Vec::from_iter(file.iter().map(may_be_untouched)));
        for record in &mut file[reached..] {
            notes.add(record.place(), "a long run of records without spans ends the file, and is read as unlabelled; if someone found nothing in them, add --empty negative");
            forget_spans(record);
        }
    }
    for mut versions in group_by_text(records) {
        if options.empty.is_none() && !versions.iter().filter_map(vote).any(|vote| vote.is_ground_truth) {
            let blanks = || {
                versions
                    .iter()
                    .filter(|record| vote(record).is_some_and(|vote| !vote.is_submitted) && is_blank(record))
            };
            let labelled = versions.iter().find(|record| has_spans(record));
            // The annotations of one task share its number. Each was submitted, so none is an untouched copy.
            if let Some((labelled, blank)) = labelled.and_then(|labelled| {
                Some((labelled, blanks().find(|blank| blank.origin.number != labelled.origin.number)?))
            }) {
                return Err(blank.place().error(
                    format!("this record has no spans, but the same text has some at {}", labelled.place()),
                    "add --empty unknown if nobody labelled this copy, or --empty negative if someone found nothing in it",
                ));
            }
            blanks().for_each(|blank| notes.add(blank.place(), "a record without spans is read as having none; if nobody labelled it, add --empty unknown"));
        }
        if options.empty == Some(Empty::Unknown) {
            let has_labelled_copy = versions.iter().any(has_spans);
            versions.retain_mut(|record| {
                if !is_blank(record)
                    || vote(record).is_some_and(|vote| vote.is_ground_truth || vote.is_submitted)
                {
                    return true;
                }
                notes.add(record.place(), "a record without spans is read as unlabelled");
                forget_spans(record);
                !has_labelled_copy || !record.labels.is_empty()
            });
        }
        for mut panel in panels(versions) {
            count_agreement(&panel, &schema, &mut gold.agreement);
            keep_ground_truth(&mut panel);
            gold.records.push(merge(panel, &schema, notes));
        }
    }
    gold.records.sort_by_key(|record| record.origin.number);
    Ok(gold)
}

/// How many of a file's records its annotator got to, given which have no spans. Tools export in the order of work,
/// so a project that is half done ends in such records, which would teach that its names are no names.
fn annotated_part(is_blank: &[bool]) -> usize {
    let Some(last) = is_blank.iter().rposition(|is_blank| !is_blank) else { return is_blank.len() };
    let (before, run) = is_blank.split_at(last + 1);
    // Laplace's rule, so that a file with no blank record so far may still have some.
    let rate = (before.iter().filter(|is_blank| **is_blank).count() + 1) as f64 / (before.len() + 2) as f64;
    let is_untouched = run.len() >= FEWEST_UNTOUCHED && rate.powf(run.len() as f64) < UNLIKELY;
    if is_untouched { before.len() } else { is_blank.len() }
}

/// Gives each record the span layers of its scope that it lacks.
fn fill_layers(records: &mut [Record]) {
    let scope =
        |record: &Record| vote(record).map(|vote| vote.scope.clone()).filter(|scope| !scope.is_empty());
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
    let mut firsts: HashMap<(&str, &[Word]), usize> = HashMap::new();
    let mut indices = Vec::from_iter(0..records.len());
    for (index, record) in records.iter().enumerate().filter(|(_, record)| vote(record).is_some()) {
        let text = record.text.as_ref().map_or("", |text| &text.content);
        indices[index] = *firsts.entry((text, &record.tokens)).or_insert(index);
    }
    let mut groups: IndexMap<usize, Vec<Record>> = IndexMap::new();
    indices.into_iter().zip(records).for_each(|(index, record)| {
        groups.entry(index).or_insert_with(|| Vec::with_capacity(1)).push(record)
    });
    groups.into_values().collect()
}

/// Deals the versions of one text into sets with at most one by each annotator, so that a text that is
/// repeated in a corpus stays repeated. The annotations of one task always form one set.
fn panels(versions: Vec<Record>) -> Vec<Vec<Record>> {
    let (mut panels, mut dealt): (Vec<Vec<Record>>, HashMap<Word, usize>) = Default::default();
    for task in versions.into_iter().fold(Vec::<Vec<Record>>::new(), |mut tasks, record| {
        match tasks.last_mut().filter(|task| task[0].origin.number == record.origin.number) {
            Some(task) => task.push(record),
            None => tasks.push(vec![record]),
        }
        tasks
    }) {
        let annotators = || task.iter().filter_map(vote).map(|vote| vote.annotator.clone());
        let panel = annotators().filter_map(|annotator| dealt.get(&annotator).copied()).max().unwrap_or(0);
        dealt.extend(annotators().map(|annotator| (annotator, panel + 1)));
        panels.resize_with(panels.len().max(panel + 1), Vec::new);
        panels[panel].extend(task);
    }
    panels
}

fn keep_ground_truth(panel: &mut Vec<Record>) {
    let is_truth = |record: &Record| vote(record).is_some_and(|vote| vote.is_ground_truth);
    if panel.iter().any(is_truth) {
        panel.retain(is_truth);
    }
}
