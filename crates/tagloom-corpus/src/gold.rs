//! Decides which labels of an annotation tool's export are gold.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use crate::error::{list, quote};
use crate::{Annotation, Counts, Empty, Notes, Place, ReadOptions, Record, Result, Schema, Span, Vote, Word};

/// How far annotators agree in one layer: each is scored against each other who labelled the same text.
#[derive(Debug, Clone, Default)]
pub struct Agreement {
    /// The records that several labelled.
    pub records: usize,
    /// Their F1 is the share of spans, tags or classes on which two annotators agree.
    pub counts: Counts,
}

#[derive(Default)]
pub(crate) struct Gold {
    pub(crate) records: Vec<Record>,
    pub(crate) annotators: IndexSet<Word>,
    pub(crate) agreement: IndexMap<Word, Agreement>,
}

fn vote(record: &Record) -> Option<&Vote> {
    record.origin.vote.as_deref()
}

/// The record and its rivals, each on its own.
fn versions(mut record: Record) -> impl Iterator<Item = Record> {
    let mut rivals =
        record.origin.vote.as_mut().map(|vote| std::mem::take(&mut vote.rivals)).unwrap_or_default();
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

impl Record {
    /// The record with only the labels that are gold, as far as it alone shows. It is never left out.
    pub fn settled(self, options: &ReadOptions) -> Record {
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
        merge(versions, &Notes::default())
    }
}

pub(crate) fn settle(records: Vec<Record>, options: &ReadOptions, notes: &Notes) -> Result<Gold> {
    let mut gold = Gold::default();
    let mut records: Vec<Record> = records.into_iter().flat_map(versions).collect();
    records.retain(|record| {
        vote(record).and_then(|vote| vote.set_aside).inspect(|why| notes.add(record.place(), why)).is_none()
    });
    gold.annotators.extend(records.iter().filter_map(vote).map(|vote| vote.annotator.clone()));
    fill_layers(&mut records);
    records.retain(|record| is_by(record, &options.annotator));
    if let Some(asked) = options
        .annotator
        .as_ref()
        .filter(|_| !gold.annotators.is_empty() && records.iter().all(|record| vote(record).is_none()))
    {
        let fix = format!("choose one of {}", list(&gold.annotators));
        return Err(Place::default().error(format!("no record is by the annotator {}", quote(asked)), fix));
    }

    let schema = Schema::of(&records)?;
    let has_spans = |record: &Record| {
        record.layers.iter().any(|(name, layer)| schema.is_span(name) && !record.spans(layer).is_empty())
    };
    let is_blank = |record: &Record| {
        record.layers.iter().any(|(name, layer)| schema.is_span(name) && !layer.is_unknown())
            && !has_spans(record)
    };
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
                record
                    .layers
                    .iter_mut()
                    .filter(|(name, _)| schema.is_span(name))
                    .for_each(|(_, layer)| *layer = Annotation::of_tags(vec![None; layer.tags.len()]));
                !has_labelled_copy || !record.labels.is_empty()
            });
        }
        for mut panel in panels(versions) {
            count_agreement(&panel, &mut gold.agreement);
            keep_ground_truth(&mut panel);
            gold.records.push(merge(panel, notes));
        }
    }
    gold.records.sort_by_key(|record| record.origin.number);
    Ok(gold)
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
    let group_of = |(index, record)| match (vote(record), &record.text) {
        (Some(_), Some(text)) => *firsts.entry((&text.content, &record.tokens)).or_insert(index),
        _ => index,
    };
    let indices: Vec<usize> = records.iter().enumerate().map(group_of).collect();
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

/// What one annotator said in a layer, as a set of claims.
fn claims(annotation: &Annotation) -> Vec<(std::ops::Range<usize>, &Word)> {
    match &annotation.spans {
        Some(spans) => spans
            .iter()
            .map(|span| (span.tokens.clone(), &span.label))
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect(),
        None => annotation
            .tags
            .iter()
            .enumerate()
            .filter_map(|(token, tag)| Some((token..token + 1, tag.as_ref()?)))
            .collect(),
    }
}

/// For each layer: how many annotators labelled it, and how many made each claim.
type Tally<'a> = IndexMap<&'a Word, (usize, HashMap<(std::ops::Range<usize>, &'a Word), usize>)>;

fn tally(panel: &[Record]) -> Tally<'_> {
    let mut tally = Tally::new();
    for record in panel {
        let layers = record
            .layers
            .iter()
            .filter(|(_, layer)| !layer.is_unknown())
            .map(|(name, layer)| (name, claims(layer)));
        for (name, claims) in
            layers.chain(record.labels.iter().map(|(name, class)| (name, vec![(0..0, class)])))
        {
            let (voters, votes) = tally.entry(name).or_default();
            *voters += 1;
            claims.into_iter().for_each(|claim| *votes.entry(claim).or_default() += 1);
        }
    }
    tally
}

fn count_agreement(panel: &[Record], agreement: &mut IndexMap<Word, Agreement>) {
    if panel.len() < 2 {
        return;
    }
    for (name, (voters, votes)) in tally(panel).into_iter().filter(|(_, (voters, _))| *voters > 1) {
        let Agreement { records, counts } = agreement.entry(name.clone()).or_default();
        *records += 1;
        for votes in votes.into_values() {
            counts.correct += votes * (votes - 1);
            counts.gold += votes * (voters - 1);
            counts.predicted += votes * (voters - 1);
        }
    }
}

/// One record with what all of `panel` agree on; the tokens of any other claim are unknown.
fn merge(mut panel: Vec<Record>, notes: &Notes) -> Record {
    if panel.len() == 1 {
        return panel.remove(0);
    }
    let mut merged = Record { layers: IndexMap::new(), labels: IndexMap::new(), ..panel[0].clone() };
    for record in &panel[1..] {
        merged.breaks.retain(|token| record.breaks.binary_search(token).is_ok());
    }
    let mut is_disputed = false;
    for (name, (voters, votes)) in tally(&panel) {
        let disputed: HashSet<usize> = votes
            .iter()
            .filter(|(_, votes)| **votes < voters)
            .flat_map(|(claim, _)| claim.0.clone())
            .collect();
        let is_unanimous = votes.values().all(|&votes| votes == voters);
        is_disputed |= !is_unanimous;
        if let Some(class) = panel.iter().find_map(|record| record.labels.get(name)).filter(|_| is_unanimous)
        {
            merged.labels.insert(name.clone(), class.clone());
        }
        if let Some(first) =
            panel.iter().filter_map(|record| record.layers.get(name)).find(|layer| !layer.is_unknown())
        {
            merged.layers.insert(name.clone(), without(first.clone(), disputed));
        }
    }
    notes.add(merged.place(), "the labels of several annotators are merged; pick one with --annotator");
    if is_disputed {
        notes.add(merged.place(), "annotators disagree, and the labels in question are read as unknown");
    }
    merged
}

/// `annotation` with nothing known of the `disputed` tokens, nor of the spans that touch them.
fn without(mut annotation: Annotation, mut disputed: HashSet<usize>) -> Annotation {
    if let Some(spans) = &mut annotation.spans {
        // In order of their starts, and then backwards, a loss reaches every span that is chained to it.
        for _ in 0..2 {
            spans.retain(|Span { tokens, .. }| {
                let is_touched = tokens.clone().any(|token| disputed.contains(&token));
                if is_touched {
                    disputed.extend(tokens.clone());
                }
                !is_touched
            });
            spans.reverse();
        }
    }
    disputed.into_iter().for_each(|token| annotation.tags[token] = None);
    annotation
}
