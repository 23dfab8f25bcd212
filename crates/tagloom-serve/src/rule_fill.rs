//! Rules that add to a model's answers, until the annotations can show how far to trust them.

use std::collections::BTreeSet;
use std::sync::Arc;

use tagloom_corpus::{Annotation, Record, Span, Word};
use tagloom_prelabel::Rules;

/// Once a label's rules have this many matches in annotated texts, the model has learnt where they are right.
const ENOUGH_MATCHES: usize = 20;

#[derive(Clone)]
pub(crate) struct RuleFill {
    pub(crate) rules: Arc<Rules>,
    /// The labels whose matches are added.
    labels: BTreeSet<Word>,
}

/// A copy of `record` whose only labels are those of `rules`, and those of any layers that `is_kept`.
pub(crate) fn ruled(rules: &Rules, record: &Record, is_kept: impl Fn(&str) -> bool) -> Record {
    let mut copy = record.clone();
    copy.layers.retain(|name, _| is_kept(name));
    copy.labels.clear();
    rules.label(&mut copy);
    copy
}

fn matches(rules: &Rules, record: &Record) -> Vec<Span> {
    ruled(rules, record, |_| false).layers.pop().and_then(|(_, layer)| layer.spans).unwrap_or_default()
}

impl RuleFill {
    /// For a model of these `annotated` records.
    pub(crate) fn new<'a>(rules: &Arc<Rules>, annotated: impl Iterator<Item = &'a Record>) -> Self {
        let layer = rules.layer();
        let judged = annotated.filter(|record| record.layer(&layer.name).is_some());
        let matched = Vec::from_iter(judged.flat_map(|record| matches(rules, record)).map(|span| span.label));
        let is_open = |label: &&Word| matched.iter().filter(|other| other == label).count() < ENOUGH_MATCHES;
        Self { rules: rules.clone(), labels: layer.labels.keys().filter(is_open).cloned().collect() }
    }

    /// Adds to `record` the matches that overlap none of its spans. They have no confidence.
    pub(crate) fn fill(&self, record: &mut Record) {
        let name = &self.rules.layer().name;
        let tokens = record.tokens.len();
        let predicted =
            record.layer(name).cloned().unwrap_or_else(|| Annotation::of_spans(Vec::new(), tokens));
        // A model may have a layer of plain tags under this name.
        let Some(mut spans) = predicted.spans.filter(|_| !self.labels.is_empty()) else { return };
        let mut is_taken = vec![false; tokens];
        spans.iter().for_each(|span| is_taken[span.tokens.clone()].fill(true));
        for span in matches(&self.rules, record) {
            if self.labels.contains(&span.label) && !is_taken[span.tokens.clone()].contains(&true) {
                record.breaks.retain(|first| !(span.tokens.start + 1..span.tokens.end).contains(first));
                spans.push(span);
            }
        }
        let Annotation { confidence, n_best, .. } = predicted;
        record.set_layer(name, Annotation { confidence, n_best, ..Annotation::of_spans(spans, tokens) });
    }
}
