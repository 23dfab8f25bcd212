//! Goes through the texts of a pool that have no annotation.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::ControlFlow;

use serde::Deserialize;
use tagloom_corpus::store::SHARED;
use tagloom_corpus::{Record, StoredReader};

use super::{parse_text_id, read_pooled};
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

/// Whether the record in `json` has `needle`. It is not cut into tokens, which would take most of the time.
fn contains(json: &str, needle: &str) -> bool {
    #[derive(Deserialize)]
    struct Bare<'a> {
        #[serde(borrow)]
        text: Option<Cow<'a, str>>,
        #[serde(default, borrow)]
        tokens: Vec<Cow<'a, str>>,
    }
    let has_it =
        |Bare { text, tokens }| fold(&text.unwrap_or_else(|| tokens.join(" ").into())).contains(needle);
    // Most records lack even one word of it, which shows without parsing them.
    needle.is_empty()
        || (fold(json).contains(longest_word(needle)) && serde_json::from_str(json).is_ok_and(has_it))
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
        for owner in [project, SHARED].into_iter().skip(usize::from(project == SHARED)) {
            let mut after = String::new();
            loop {
                let page = self.store()?.pool_page(owner, &after, PAGE)?;
                let Some((last, _)) = page.last() else { break };
                after.clone_from(last);
                for (id, json) in page {
                    let Ok(hash) = parse_text_id(&id) else { continue };
                    if !seen.contains(&hash) && contains(&json, needle) {
                        seen.insert(hash);
                        let state = if skipped.contains(&id) { State::Skipped } else { State::Waiting };
                        if visit(PooledText { hash, state, json }).is_break() {
                            return Ok(true);
                        }
                    }
                }
            }
        }
        Ok(false)
    }
}
