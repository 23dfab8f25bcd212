//! Finds texts by their words, labels, annotators and states.

use std::cmp::Reverse;
use std::ops::{ControlFlow, Range};

use serde::Serialize;
use tagloom_corpus::store::Store;
use tagloom_corpus::{Schema, same_name};

use super::{Excerpt, merged, text_id, versions_of};
use crate::Service;
use crate::catalog::{State, Text};
use crate::http::Result;

/// The texts of the pool are counted for this many past those that are listed.
const COUNTED_AHEAD: usize = 1000;

/// A text must pass every part that is given.
#[derive(Default)]
pub(crate) struct Filter {
    /// Folded.
    pub(crate) needle: String,
    pub(crate) layer: Option<String>,
    pub(crate) label: Option<String>,
    pub(crate) annotator: Option<String>,
    /// `Annotated` takes in the disputed and the decided texts.
    pub(crate) state: Option<State>,
}

impl Filter {
    /// Whether this is the label that it looks for.
    pub(super) fn names(&self, layer: &str, label: &str) -> bool {
        self.label.as_deref() == Some(label)
            && self.layer.as_ref().is_none_or(|wanted| same_name(wanted, layer))
    }

    fn passes(&self, text: Text) -> bool {
        let is_by = |name: &String| {
            text.versions().any(|version| {
                let stored = &version.row.stored;
                stored.annotator == *name && (stored.is_ground_truth || version.annotator().is_some())
            })
        };
        let has_label = || {
            let mut layers = text
                .standing_layers()
                .filter(|layer| self.layer.as_ref().is_none_or(|name| same_name(name, &layer.name)));
            layers.any(|layer| self.label.as_ref().is_none_or(|label| layer.has(label)))
        };
        self.state.is_none_or(|state| state == State::Annotated || state == text.state())
            && self.annotator.as_ref().is_none_or(is_by)
            && ((self.layer.is_none() && self.label.is_none()) || has_label())
            && text.contains(&self.needle)
    }

    fn may_pass_unannotated(&self) -> bool {
        [&self.layer, &self.label, &self.annotator].into_iter().all(Option::is_none)
            && self.state.is_none_or(|state| matches!(state, State::Waiting | State::Skipped))
    }
}

/// One line of a list of texts.
#[derive(Serialize)]
pub(crate) struct Listed {
    id: String,
    state: State,
    annotators: Vec<String>,
    excerpt: Excerpt,
}

#[derive(Serialize)]
pub(crate) struct Found {
    texts: Vec<Listed>,
    total: usize,
    /// Whether counting stopped at `total`.
    has_more: bool,
}

impl Service {
    pub(crate) fn listed(&self, store: &Store, text: Text, filter: &Filter) -> Result<Listed> {
        let options = self.read_options();
        let snapshot = store.snapshot_of(text.numbers().into_iter())?;
        // Versions that cannot be merged must not keep the other texts from being listed.
        let merged = merged(versions_of(&snapshot, text.hash(), &options), &options).ok().flatten();
        Ok(Listed {
            id: text_id(text.hash()),
            state: text.state(),
            annotators: text.annotators().into_iter().map(Into::into).collect(),
            excerpt: merged.map(|(record, schema)| Excerpt::of(&record, &schema, filter)).unwrap_or_default(),
        })
    }

    /// This `page` of the texts that pass `filter`: the annotated ones from the newest, and then the others.
    pub(crate) fn search(&self, project: &str, filter: &Filter, page: Range<usize>) -> Result<Found> {
        let store = self.store()?;
        let catalog = self.catalog(&store)?;
        let all = catalog.texts(project);
        let mut passing = Vec::from_iter(all.iter().filter(|text| filter.passes(*text)));
        passing.sort_by_cached_key(|text| Reverse(text.recency()));
        let shown = passing.iter().skip(page.start).take(page.len());
        let mut texts = shown.map(|text| self.listed(&store, *text, filter)).collect::<Result<Vec<_>>>()?;
        let mut total = passing.len();
        drop(catalog);
        drop(store);

        let reader = self.stored_reader();
        let most = total.max(page.end) + COUNTED_AHEAD;
        let has_more = filter.may_pass_unannotated()
            && self.scan_pool(project, &filter.needle, |text| {
                if filter.state.is_some_and(|state| state != text.state) {
                    return ControlFlow::Continue(());
                }
                if total == most {
                    return ControlFlow::Break(());
                }
                if page.contains(&total) {
                    let excerpt =
                        text.read(&reader).map(|record| Excerpt::of(&record, &Schema::default(), filter));
                    let excerpt = excerpt.unwrap_or_default();
                    texts.push(Listed {
                        id: text_id(text.hash),
                        state: text.state,
                        annotators: Vec::new(),
                        excerpt,
                    });
                }
                total += 1;
                ControlFlow::Continue(())
            })?;
        Ok(Found { texts, total, has_more })
    }
}
