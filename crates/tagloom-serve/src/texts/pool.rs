//! Goes through the texts of a pool that have no annotation.

use std::collections::HashSet;
use std::ops::ControlFlow;

use regex::Regex;
use serde::Deserialize;
use tagloom_corpus::store::SHARED;
use tagloom_corpus::{Record, StoredReader, Word};
use tagloom_prelabel::folded_spelling;
use unicode_normalization::{IsNormalized, is_nfkc_quick};

use super::read_pooled;
use crate::Service;
use crate::catalog::{State, longest_word};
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

/// Lets through the JSON of every record that has a needle, and of few others, so that most need not be parsed.
struct Sieve(Regex);

impl Sieve {
    fn new(needle: &str) -> Self {
        const LONGEST: usize = 32;
        /// What may stand between two letters of a word: invisible characters, and in a script without spaces also white
        /// space, its escapes, and the quotes and commas between tokens.
        const GAP: &str = r#"(?:[\p{Cf}\s",]|\\.)*"#;
        let letters = longest_word(needle).chars().take(LONGEST);
        // A regex knows that `I` is `i`, but not that the Turkish `İ` and `ı` are.
        let letters = letters.map(|letter| if letter == 'i' { "[iİı]".into() } else { letter.to_string() });
        let pattern = format!("(?i){}", Vec::from_iter(letters).join(GAP));
        Self(Regex::new(&pattern).expect("the word is short, and has only letters and digits"))
    }

    fn passes(&self, json: &str) -> bool {
        // Spelling turns ligatures and the like into other letters, which the regex cannot foresee.
        self.0.is_match(json) || !(json.is_ascii() || is_nfkc_quick(json.chars()) == IsNormalized::Yes)
    }
}

/// Whether the record in `json` has `needle`. It is not cut into tokens, which would take most of the time.
fn contains(json: &str, needle: &str) -> bool {
    #[derive(Deserialize)]
    struct Bare {
        text: Option<String>,
        #[serde(default)]
        tokens: Vec<Word>,
    }
    let has_it =
        |Bare { text, tokens }| folded_spelling(&text.unwrap_or_else(|| tokens.join(" "))).contains(needle);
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
        let sieve = Sieve::new(needle);
        for owner in [project, SHARED].into_iter().skip(usize::from(project == SHARED)) {
            let mut next = Some(String::new());
            while let Some(after) = next {
                let mut page = Vec::new();
                next = self.store()?.visit_pool(owner, &after, PAGE, |id, json| {
                    let (hash, json) = (u64::from_str_radix(id, 16).ok(), String::from_utf8_lossy(json));
                    if let Some(hash) = hash.filter(|hash| !seen.contains(hash) && sieve.passes(&json)) {
                        let state = if skipped.contains(id) { State::Skipped } else { State::Waiting };
                        page.push(PooledText { hash, state, json: json.into() });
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
