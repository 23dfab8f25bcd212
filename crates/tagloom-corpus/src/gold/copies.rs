//! Finds the records that are annotators' copies of one another.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::tool;
use crate::merge::spelling;
use crate::read::signature;
use crate::{Notes, Record, ToolMetadata, Word};

/// A hash of a record's text that depends on neither white space nor tokenising.
pub(super) fn text_key(record: &Record) -> u128 {
    xxhash_rust::xxh3::xxh3_128(String::from_iter(spelling(record)).as_bytes())
}

/// Groups the records that have an annotator by their text. Any other record is a group of its own. Only among
/// `several_annotators` may the records of a group differ in their white space and tokens.
pub(super) fn group_by_text(records: Vec<Record>, several_annotators: bool) -> Vec<Vec<Record>> {
    let mut first_with_text = HashMap::default();
    let mut indices = Vec::from_iter(0..records.len());
    for (index, record) in records.iter().enumerate().filter(|(_, record)| tool(record).is_some()) {
        let key = match several_annotators {
            true => (text_key(record), "", &[][..]),
            false => (0, record.text.as_ref().map_or("", |text| &text.content), &record.tokens[..]),
        };
        indices[index] = *first_with_text.entry(key).or_insert(index);
    }
    let mut groups: IndexMap<usize, Vec<Record>> = IndexMap::new();
    indices.into_iter().zip(records).for_each(|(index, record)| {
        groups.entry(index).or_insert_with(|| Vec::with_capacity(1)).push(record)
    });
    groups.into_values().collect()
}

/// The annotator and the id of a record that names its annotator, or is in their folder. There its file is part of the id.
fn signed_id(record: &Record) -> Option<(&Word, String)> {
    let ToolMetadata { annotator, document, .. } = tool(record)?;
    let is_signed = !document.is_empty() || signature(record).as_ref() == Some(annotator);
    Some((annotator, format!("{document}/{}", record.id().filter(|_| is_signed)?)))
}

/// Which records' ids say what they are copies of. The others' copies are found by their text alone.
#[derive(Default)]
pub(super) struct Ids {
    /// The ids of an annotator who shares none with the others, or mostly for other texts, only number rows.
    trusted: HashSet<Word>,
    /// The numbers of the records whose id others have only with another text.
    clashing: HashSet<usize>,
}

impl Ids {
    pub(super) fn of(records: &[Record], notes: &Notes) -> Self {
        let signed = records.iter().filter_map(|record| Some((record, signed_id(record)?, text_key(record))));
        let signed = Vec::from_iter(signed);
        // For each id, with its text and without: its only annotator, or `None` if it has several.
        let mut owners: HashMap<(&str, Option<u128>), Option<&Word>> = HashMap::default();
        for (_, (annotator, id), text) in &signed {
            for key in [(id.as_str(), None), (id, Some(*text))] {
                owners.entry(key).or_insert(Some(annotator)).take_if(|owner| owner != annotator);
            }
        }
        let mut balance: HashMap<&Word, isize> = HashMap::default();
        let mut clashing = HashSet::default();
        for (record, (annotator, id), text) in &signed {
            let is_shared = |text| owners[&(id.as_str(), text)].is_none();
            if is_shared(Some(*text)) {
                *balance.entry(annotator).or_default() += 1;
            } else if is_shared(None) {
                *balance.entry(annotator).or_default() -= 1;
                clashing.insert(record.origin.number);
                notes.add(
                    record.place(),
                    "another annotator's record has this id and another text, so the two are not merged",
                );
            }
        }
        balance.retain(|_, balance| *balance > 0);
        Self { trusted: balance.into_keys().cloned().collect(), clashing }
    }

    /// What a record's copies have in common besides their text, if anything: an id, or where nobody's count, a file.
    fn key(&self, record: &Record) -> Option<Word> {
        if self.trusted.is_empty() {
            return Some(tool(record)?.document.clone()).filter(|name| !name.is_empty());
        }
        let (annotator, id) = signed_id(record)?;
        (self.trusted.contains(annotator) && !self.clashing.contains(&record.origin.number))
            .then(|| id.into())
    }

    /// Divides the versions of one text into sets with at most one by each annotator. Each set is merged into one record,
    /// so a text that occurs twice in a corpus still does. The annotations of one task always stay together.
    pub(super) fn split_into_occurrences(&self, versions: Vec<Record>) -> Vec<Vec<Record>> {
        if versions.len() == 1 {
            return vec![versions];
        }
        let mut tasks: Vec<Vec<Record>> = Vec::new();
        for record in versions {
            match tasks.last_mut().filter(|task| task[0].origin.number == record.origin.number) {
                Some(task) => task.push(record),
                None => tasks.push(vec![record]),
            }
        }
        let mut tasks = Vec::from_iter(tasks.into_iter().map(|task| (self.key(&task[0]), task)));
        // Those with a key go first, so that the others can join them.
        tasks.sort_by_key(|(key, _)| key.is_none());
        let mut occurrences: Vec<Vec<Record>> = Vec::new();
        // For each key and annotator, the first of the key's occurrences that has no version of theirs yet.
        let mut first_free: HashMap<(Option<Word>, Word), usize> = HashMap::default();
        let mut with_key: HashMap<(Word, usize), usize> = HashMap::default();
        for (key, task) in tasks {
            let annotators = || task.iter().filter_map(tool).map(|tool| tool.annotator.clone());
            let free = annotators()
                .filter_map(|annotator| first_free.get(&(key.clone(), annotator)).copied())
                .max()
                .unwrap_or(0);
            let index =
                key.clone().map_or(free, |key| *with_key.entry((key, free)).or_insert(occurrences.len()));
            for annotator in annotators() {
                first_free.insert((key.clone(), annotator.clone()), free + 1);
                let of_all = first_free.entry((None, annotator)).or_default();
                *of_all = (index + 1).max(*of_all);
            }
            occurrences.resize_with(occurrences.len().max(index + 1), Vec::new);
            occurrences[index].extend(task);
        }
        occurrences.iter_mut().for_each(|versions| versions.sort_by_key(|record| record.origin.number));
        occurrences
    }
}
