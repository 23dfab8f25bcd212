//! Finds the folders that each hold one annotator's copies of the same files.
//!
//! Files are copies if they have the same name, and most of one's text is in another. The part in which their paths
//! differ then names their annotators, so `ann/news/a.conll` and `bob/news/a.conll` are by `ann` and `bob`.

use std::ops::Range;
use std::path::{Component, Path};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::copies::text_key;
use super::tool;
use crate::{Record, Word};

/// Folders of these names, with or without a number, divide a corpus and are nobody's, even where they overlap.
const SPLITS: [&str; 12] = [
    "train",
    "training",
    "dev",
    "development",
    "val",
    "valid",
    "validation",
    "test",
    "testing",
    "eval",
    "fold",
    "split",
];
/// A folder of one of these names has the ground truth.
const TRUTHS: [&str; 3] = ["gold", "curation", "ground_truth"];

/// A file that does not say whose it is.
struct File {
    /// The names of its folders, and then its own.
    path: Vec<Word>,
    records: Range<usize>,
}

fn anonymous_files(records: &[Record]) -> Vec<File> {
    let mut files = Vec::new();
    let mut end = 0;
    for file in records.chunk_by(|a, b| a.place().file == b.place().file) {
        end += file.len();
        // Plain documents are nobody's work, however alike they are.
        let is_document = file[0].origin.excerpt.is_some() && !file.iter().any(Record::is_labelled);
        if !is_document && tool(&file[0]).is_none_or(|tool| tool.is_named_after_file) {
            let parts =
                Path::new(&*file[0].place().file).components().filter(|part| *part != Component::CurDir);
            let path = parts.map(|part| part.as_os_str().to_string_lossy().into()).collect();
            files.push(File { path, records: end - file.len()..end });
        }
    }
    files
}

/// The sets of copies among `files` of one name.
fn copies<'a>(files: &[&'a File], records: &[Record]) -> Vec<Vec<&'a File>> {
    let texts = |file: &&File| {
        HashMap::from_iter(
            records[file.records.clone()].iter().map(|record| (text_key(record), record.tokens.len())),
        )
    };
    let texts = Vec::from_iter(files.iter().map(texts));
    // Two of the files that have a text are enough to find another for each, which keeps the time linear.
    let mut holders: HashMap<u128, [usize; 2]> = HashMap::default();
    for (file, texts) in texts.iter().enumerate() {
        texts.keys().for_each(|&text| holders.entry(text).or_insert([file; 2])[1] = file);
    }
    // Each file points at an earlier one of its set, or at itself if it is the first.
    let mut earlier = Vec::from_iter(0..files.len());
    let first_of = |earlier: &[usize], mut file: usize| {
        while earlier[file] != file {
            file = earlier[file];
        }
        file
    };
    for (file, texts) in texts.iter().enumerate() {
        let mut shared: HashMap<usize, usize> = HashMap::default();
        for (text, tokens) in texts {
            let other = holders[text].into_iter().find(|&other| other != file);
            other.into_iter().for_each(|other| *shared.entry(other).or_default() += tokens);
        }
        if 2 * shared.values().sum::<usize>() >= texts.values().sum()
            && let Some((_, nearest)) = shared.into_iter().map(|(other, tokens)| (tokens, other)).max()
        {
            let [own, other] = [file, nearest].map(|file| first_of(&earlier, file));
            earlier[own.max(other)] = own.min(other);
        }
    }
    let mut sets: IndexMap<usize, Vec<&File>> = IndexMap::new();
    (0..files.len()).for_each(|file| sets.entry(first_of(&earlier, file)).or_default().push(files[file]));
    sets.into_values().filter(|set| set.len() > 1).collect()
}

/// Each of some `copies` that is in an annotator's folder, with the part of its path that is their name.
fn named<'a>(copies: &[&'a File]) -> Vec<(&'a File, Range<usize>)> {
    let first = &copies[0].path;
    let start =
        copies.iter().map(|file| file.path.iter().zip(first).take_while(|(a, b)| a == b).count()).min();
    let end = copies
        .iter()
        .map(|file| file.path.iter().rev().zip(first.iter().rev()).take_while(|(a, b)| a == b).count())
        .min();
    let is_split = |folder: &Word| {
        SPLITS.contains(&folder.to_lowercase().trim_end_matches(|letter: char| !letter.is_alphabetic()))
    };
    let mut named = Vec::from_iter(
        copies.iter().map(|&file| (file, start.unwrap_or(0)..file.path.len() - end.unwrap_or(0))),
    );
    named.retain(|(file, name)| !name.is_empty() && !file.path[name.clone()].iter().any(is_split));
    if named.len() > 1 { named } else { Vec::new() }
}

/// The annotator of each folder that has one.
fn annotators<'a>(files: &'a [File], records: &[Record]) -> HashMap<&'a [Word], Word> {
    let mut namesakes: IndexMap<Option<&Word>, Vec<&File>> = IndexMap::new();
    files.iter().for_each(|file| namesakes.entry(file.path.last()).or_default().push(file));
    let mut annotators = HashMap::default();
    let mut copied = HashSet::default();
    for set in namesakes.values().filter(|files| files.len() > 1).flat_map(|files| copies(files, records)) {
        for (file, name) in named(&set) {
            copied.insert(&file.path);
            let annotator = file.path[name.clone()].join("/");
            annotators
                .entry(&file.path[..name.end])
                .or_insert_with(|| annotator.trim_end_matches(".zip").into());
        }
    }
    // Batches number their files alike, and may have one text in common by chance.
    let placed = Vec::from_iter(files.iter().filter_map(|file| Some((file, split(file, &annotators)?))));
    let mut occurrences: HashMap<&[Word], usize> = HashMap::default();
    placed.iter().for_each(|(_, (_, within))| *occurrences.entry(within).or_default() += 1);
    let mut balance: HashMap<&[Word], isize> = HashMap::default();
    for (file, (folder, _)) in placed.iter().filter(|(_, (_, within))| occurrences[within] > 1) {
        *balance.entry(folder).or_default() += if copied.contains(&file.path) { 1 } else { -1 };
    }
    annotators.retain(|folder, _| balance.get(folder).is_none_or(|&balance| balance >= 0));
    annotators
}

/// The innermost of the `annotators`' folders that a `file` is in, and its path within that.
fn split<'a>(file: &'a File, annotators: &HashMap<&[Word], Word>) -> Option<(&'a [Word], &'a [Word])> {
    (1..file.path.len())
        .rev()
        .map(|depth| file.path.split_at(depth))
        .find(|(folder, _)| annotators.contains_key(folder))
}

/// Makes the records in each annotator's folder theirs.
pub(super) fn name_annotators(records: &mut [Record]) {
    let files = anonymous_files(records);
    let annotators = annotators(&files, records);
    for file in &files {
        let Some((folder, within)) = split(file, &annotators) else { continue };
        let annotator = &annotators[folder];
        let document = Word::from(within.join("/"));
        for record in &mut records[file.records.clone()] {
            let is_plain = record.origin.tool.is_none();
            let tool = record.origin.tool.get_or_insert_default();
            tool.set_annotator(annotator.clone());
            tool.is_ground_truth |= TRUTHS.iter().any(|name| annotator.eq_ignore_ascii_case(name));
            if is_plain {
                tool.is_submitted = true;
                tool.document.clone_from(&document);
            }
        }
    }
}
