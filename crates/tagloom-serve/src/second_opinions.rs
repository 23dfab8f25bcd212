//! The share of texts that goes to two annotators, so that their agreement can be measured.

use std::collections::HashSet;

use tagloom_corpus::store::Store;
use tagloom_corpus::{Record, same_name};

use crate::Service;
use crate::catalog::{Text, Texts};
use crate::http::Result;
use crate::queue::Asker;
use crate::texts::{text_id, versions_of};

/// The key of the store's memo that has the share.
pub(crate) const OVERLAP: &str = "overlap";

pub(crate) fn overlap(store: &Store, project: &str) -> Result<f64> {
    Ok(store.memo(project, OVERLAP)?.as_f64().unwrap_or(0.0))
}

/// Those of the project's `texts` that still need their second annotator, each with the first.
pub(crate) fn awaiting_second<'a>(
    store: &Store,
    project: &str,
    texts: &'a Texts,
) -> Result<Vec<(Text<'a>, &'a str)>> {
    let share = overlap(store, project)?;
    let skipped = HashSet::<String>::from_iter(store.skipped(project)?);
    let due = texts.iter().filter_map(|text| Some((text, text.awaits_second_after(share)?)));
    Ok(due.filter(|(text, _)| skipped.is_empty() || !skipped.contains(&text_id(text.hash()))).collect())
}

impl Service {
    /// Leases at most `count` texts that somebody else has annotated. They come without those labels.
    pub(crate) fn second_opinions(&self, project: &str, asker: Asker, count: usize) -> Result<Vec<Record>> {
        let store = self.store()?;
        if asker.annotator.is_empty() || overlap(&store, project)? == 0.0 {
            return Ok(Vec::new());
        }
        let options = self.read_options();
        let catalog = self.catalog(&store)?;
        let texts = catalog.texts(project);
        let due = awaiting_second(&store, project, &texts)?
            .into_iter()
            .filter(|(_, first)| !same_name(first, asker.annotator));
        let mut records = Vec::new();
        for (text, _) in
            due.filter(|(text, _)| self.try_lease(project, text_id(text.hash()), asker)).take(count)
        {
            let snapshot = store.snapshot_of(text.numbers().into_iter())?;
            records.extend(versions_of(&snapshot, text.hash(), &options).pop().map(|version| version.record));
        }
        records.iter_mut().for_each(|record| self.unlabel(record));
        Ok(records)
    }
}
