//! Lists of phrases with labels, whose matches are features.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use tagloom_corpus::{
    ReadOptions, Word, clean, hash_from_text, hash_to_text, quote, read_lines, split_quoted,
};
use xxhash_rust::xxh3::xxh3_64;

use super::key::{Name, key};
use super::words::normalise;
use crate::Result;

/// The most tokens that a phrase can match.
const LONGEST: usize = 64;

/// Phrases are read in lower case and without spaces, so that they match however the text was split. Only their hashes
/// are kept, since a list may be one of customers or patients.
#[derive(Debug, Clone, Default)]
pub(crate) struct Gazetteer {
    labels: HashMap<u64, BTreeSet<Word>>,
    /// The bytes of the longest phrase.
    longest: usize,
}

fn squeeze(phrase: &str) -> impl Iterator<Item = char> {
    phrase.chars().filter(|character| !character.is_whitespace())
}

/// The cells of a line. Quotes that cannot be a spreadsheet's quoting are part of the phrase.
fn cells(line: &str, separator: char) -> Vec<Word> {
    split_quoted(line, separator).unwrap_or_else(|| line.split(separator).map(Word::from).collect())
}

/// The one of `candidates` that divides `line`. One outside quotes is preferred.
fn find_separator(line: &str, candidates: &[char]) -> Option<char> {
    let candidates = || candidates.iter().copied();
    candidates()
        .find(|&separator| split_quoted(line, separator).is_some_and(|cells| cells.len() > 1))
        .or_else(|| candidates().find(|&separator| cells(line, separator).len() > 1))
}

impl Gazetteer {
    /// With the lists at `paths`. They replace what it had for their labels, as an edited list should.
    pub(crate) fn updated(&self, paths: &[PathBuf], options: &ReadOptions) -> Result<Self> {
        let mut updated = Self { longest: self.longest, ..Self::default() };
        paths.iter().try_for_each(|path| updated.read(path, options))?;
        let replaced: BTreeSet<Word> = updated.labels.values().flatten().cloned().collect();
        for (&phrase, labels) in &self.labels {
            for label in labels.difference(&replaced) {
                updated.labels.entry(phrase).or_default().insert(label.clone());
            }
        }
        Ok(updated)
    }

    fn insert(&mut self, phrase: &str, label: Word) {
        self.longest = self.longest.max(phrase.len());
        self.labels.entry(xxh3_64(phrase.as_bytes())).or_default().insert(label);
    }

    /// Adds the lines of `path`: a phrase, a tab and a label. A list without any tab is labelled with its name.
    fn read(&mut self, path: &Path, options: &ReadOptions) -> Result<()> {
        let mut separator = None;
        let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        let name = clean(&path.file_stem().unwrap_or_default().to_string_lossy());
        read_lines(path, options, |line, place| {
            let line = line.trim().trim_end_matches(if is_csv { &[',', ';'][..] } else { &[] });
            if line.is_empty() || (line.starts_with("# ") && !line.contains('\t')) {
                return Ok(());
            }
            let found = find_separator(line, if is_csv { &['\t', ';', ','] } else { &['\t'] });
            let (phrase, label) = match *separator.get_or_insert(found) {
                // In a CSV file, all before the last separator is the phrase, even if nobody quoted it.
                Some(separator)
                    if let [phrase @ .., label] = &cells(line, separator)[..]
                        && !phrase.is_empty()
                        && let phrase = phrase.join(&separator.to_string())
                        && !phrase.trim().contains('\t') =>
                {
                    (phrase.trim().to_owned(), clean(label))
                }
                None if found.is_none() && is_csv => (cells(line, ',').concat(), name.clone()),
                None if found.is_none() => (line.into(), name.clone()),
                _ => {
                    return Err(place.error(
                        format!("{} is not like the first line", quote(line)),
                        "write a phrase, a tab and a label on every line, or only phrases",
                    ));
                }
            };
            self.insert(&squeeze(&normalise(&phrase)).collect::<String>(), label);
            Ok(())
        })?;
        if self.labels.is_empty() {
            return Err(tagloom_corpus::Place::file(path.display())
                .error("the gazetteer has no phrases", "write a phrase, a tab and a label on each line")
                .into());
        }
        Ok(())
    }

    pub(crate) fn len(&self) -> usize {
        self.labels.len()
    }

    pub(crate) fn longest(&self) -> usize {
        self.longest
    }

    pub(crate) fn to_lines(&self) -> String {
        let mut entries = Vec::from_iter(
            self.labels.iter().flat_map(|(phrase, labels)| labels.iter().map(move |label| (phrase, label))),
        );
        entries.sort_unstable();
        entries.into_iter().map(|(phrase, label)| format!("{}\t{label}\n", hash_to_text(*phrase))).collect()
    }

    pub(crate) fn from_lines(lines: &str, longest: usize) -> Self {
        let mut gazetteer = Self { longest, ..Self::default() };
        for (phrase, label) in lines.split('\n').filter_map(|line| line.split_once('\t')) {
            match hash_from_text(phrase) {
                Some(hash) => drop(gazetteer.labels.entry(hash).or_default().insert(label.into())),
                // Formats before 6 stored the phrases themselves.
                None => gazetteer.insert(phrase, label.into()),
            }
        }
        gazetteer
    }

    /// For each of the normalised `tokens`, the features of the longest phrase that starts at it or before
    /// and covers it; nothing at all if there are no phrases.
    pub(super) fn matches<K: Name>(&self, tokens: &[String]) -> Vec<Vec<K>> {
        let mut keys = vec![Vec::new(); if self.labels.is_empty() { 0 } else { tokens.len() }];
        let mut covered = 0;
        for start in 0..keys.len() {
            let (mut phrase, mut longest) = (String::new(), None);
            for (end, token) in tokens.iter().enumerate().skip(start).take(LONGEST) {
                phrase.extend(squeeze(token));
                if phrase.len() > self.longest {
                    break;
                }
                longest =
                    self.labels.get(&xxh3_64(phrase.as_bytes())).map(|labels| (end, labels)).or(longest);
            }
            let Some((end, labels)) = longest.filter(|(end, _)| *end >= covered) else { continue };
            covered = end + 1;
            for (token, keys) in keys.iter_mut().enumerate().take(end + 1).skip(start) {
                for label in labels.iter().map(|label| K::of(label)) {
                    keys.extend([
                        key!("listed", label),
                        key!("listed as", label)
                            .number((token == start).into())
                            .number((token == end).into()),
                    ]);
                }
            }
        }
        keys
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, content: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        Gazetteer::default().updated(&[path], &ReadOptions::default()).unwrap().to_lines()
    }

    #[test]
    fn a_spreadsheet_gives_the_phrases_of_a_plain_list() {
        let plain = read("a.tsv", "Velm; Upper, East\tLOC\nThe \"Gull\"\tSHIP\n");
        for content in [
            "\"Velm; Upper, East\",LOC\r\n\"The \"\"Gull\"\"\",\"SHIP\",\r\n",
            "Velm; Upper, East;LOC\nThe \"Gull\";SHIP\n",
        ] {
            assert_eq!(read("a.csv", content), plain, "{content}");
        }
    }
}
