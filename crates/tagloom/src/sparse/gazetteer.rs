//! Lists of phrases with labels, whose matches are features.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::Path;

use tagloom_corpus::{ReadOptions, Word, clean, quote, read_lines};

use super::key::{Name, key};
use super::words::normalise;
use crate::Result;

/// The most tokens that a phrase can match.
const LONGEST: usize = 64;

/// Phrases are kept in lower case and without spaces, so that they match however the text was split.
#[derive(Debug, Clone, Default)]
pub(crate) struct Gazetteer(BTreeMap<Word, BTreeSet<Word>>);

fn squeeze(phrase: &str) -> impl Iterator<Item = char> {
    phrase.chars().filter(|character| !character.is_whitespace())
}

impl Gazetteer {
    /// Adds the lines of `path`: a phrase, a tab and a label. A list without any tab is labelled with its name.
    pub(crate) fn read(&mut self, path: &Path, options: &ReadOptions) -> Result<()> {
        let (mut separator, before) = (None, self.0.values().map(BTreeSet::len).sum::<usize>());
        let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        let name = clean(&path.file_stem().unwrap_or_default().to_string_lossy());
        read_lines(path, options, |line, place| {
            let line = line.trim().trim_end_matches(if is_csv { &[',', ';'][..] } else { &[] });
            if line.is_empty() || (line.starts_with("# ") && !line.contains('\t')) {
                return Ok(());
            }
            let found =
                ['\t', ';', ','].into_iter().find(|&mark| line.contains(mark) && (is_csv || mark == '\t'));
            let cell = |cell: &'_ str| cell.trim().trim_matches('"').to_owned();
            let (phrase, label) = match *separator.get_or_insert(found) {
                Some(mark)
                    if let Some((phrase, label)) = line.rsplit_once(mark)
                        && !phrase.trim().contains('\t') =>
                {
                    (cell(phrase), clean(&cell(label)))
                }
                None if found.is_none() => (line.into(), name.clone()),
                _ => {
                    return Err(place.error(
                        format!("{} is not like the first line", quote(line)),
                        "write a phrase, a tab and a label on every line, or only phrases",
                    ));
                }
            };
            self.0.entry(squeeze(&normalise(&phrase)).collect()).or_default().insert(label);
            Ok(())
        })?;
        if before == 0 && self.0.is_empty() {
            return Err(tagloom_corpus::Place::file(path.display())
                .error("the gazetteer has no phrases", "write a phrase, a tab and a label on each line")
                .into());
        }
        Ok(())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn to_lines(&self) -> String {
        self.0
            .iter()
            .flat_map(|(phrase, labels)| labels.iter().flat_map(move |label| [phrase, "\t", label, "\n"]))
            .collect()
    }

    pub(crate) fn from_lines(lines: &str) -> Self {
        let mut gazetteer = Self::default();
        for (phrase, label) in lines.split('\n').filter_map(|line| line.split_once('\t')) {
            gazetteer.0.entry(phrase.into()).or_default().insert(label.into());
        }
        gazetteer
    }

    /// For each of the normalised `tokens`, the features of the longest phrase that starts at it or before
    /// and covers it; nothing at all if there are no phrases.
    pub(super) fn matches<K: Name>(&self, tokens: &[String]) -> Vec<Vec<K>> {
        let mut keys = vec![Vec::new(); if self.0.is_empty() { 0 } else { tokens.len() }];
        let mut covered = 0;
        for start in 0..keys.len() {
            let (mut phrase, mut longest) = (Word::default(), None);
            for (end, token) in tokens.iter().enumerate().skip(start).take(LONGEST) {
                phrase.extend(squeeze(token));
                match self.0.range::<Word, _>((Bound::Included(&phrase), Bound::Unbounded)).next() {
                    Some((listed, labels)) if *listed == phrase => longest = Some((end, labels)),
                    Some((listed, _)) if listed.starts_with(phrase.as_str()) => {}
                    _ => break,
                }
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
