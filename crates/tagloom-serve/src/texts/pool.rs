//! Goes through the texts of a pool that have no annotation.

use std::collections::HashSet;
use std::ops::ControlFlow;

use regex::bytes::Regex;
use serde::Deserialize;
use tagloom_corpus::store::SHARED;
use tagloom_corpus::{Record, StoredReader, Word};

use super::read_pooled;
use crate::Service;
use crate::catalog::{State, fold, longest_word};
use crate::http::Result;

/// The store is locked for this many texts at a time, so that a search of a large pool holds nobody up.
const PAGE: u32 = 2000;

pub(crate) struct PooledText {
    pub(crate) hash: u64,
    /// It waits, or is skipped.
    pub(crate) state: State,
    json: String,
}

impl PooledText {
    pub(crate) fn read(&self, reader: &StoredReader) -> Option<Record> {
        read_pooled(&self.json, reader)
    }
}

/// Matches the JSON of every record that has `needle`, and of few others, so that most need not be parsed. It also lets
/// through the characters that folding changes by more than their case: accents apart, Korean letters apart, and `İ`.
fn sieve(needle: &str) -> Regex {
    const LONGEST: usize = 32;
    let word = String::from_iter(longest_word(needle).chars().take(LONGEST));
    Regex::new(&format!(r"(?i:{})|[\p{{M}}\x{{1100}}-\x{{11FF}}İ]", regex::escape(&word)))
        .expect("the word is short, and escaped")
}

/// Whether the record in `json` has `needle`. It is not cut into tokens, which would take most of the time.
fn contains(json: &str, needle: &str) -> bool {
    #[derive(Deserialize)]
    struct Bare {
        text: Option<String>,
        #[serde(default)]
        tokens: Vec<Word>,
    }
    let has_it = |Bare { text, tokens }| fold(&text.unwrap_or_else(|| tokens.join(" "))).contains(needle);
    needle.is_empty() || serde_json::from_str(json).is_ok_and(has_it)
}

impl Service {
    /// Shows `visit` each text that has `needle`, which is folded, and no annotation. Returns whether `visit` stopped it.
    pub(crate) fn scan_pool(
        &self,
        project: &str,
        needle: &str,
        mut visit: impl FnMut(PooledText) -> ControlFlow<()>,
    ) -> Result<bool> {
        let store = self.store()?;
        let skipped = HashSet::<String>::from_iter(store.skipped(project)?);
        let mut seen = HashSet::<u64>::from_iter(self.catalog(&store)?.hashes(project));
        drop(store);
        let sieve = sieve(needle);
        for owner in [project, SHARED].into_iter().skip(usize::from(project == SHARED)) {
            let mut next = Some(String::new());
            while let Some(after) = next {
                let mut page = Vec::new();
                next = self.store()?.visit_pool(owner, &after, PAGE, |id, json| {
                    let hash = u64::from_str_radix(id, 16).ok();
                    if let Some(hash) = hash.filter(|hash| !seen.contains(hash) && sieve.is_match(json)) {
                        let state = if skipped.contains(id) { State::Skipped } else { State::Waiting };
                        page.push(PooledText { hash, state, json: String::from_utf8_lossy(json).into() });
                    }
                })?;
                for text in page.into_iter().filter(|text| contains(&text.json, needle)) {
                    seen.insert(text.hash);
                    if visit(text).is_break() {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }
}
