//! Rules that add to a model's answers, until the annotations can show how far to trust them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tagloom_corpus::{Annotation, Record, Span, Word};
use tagloom_prelabel::Rules;

/// Once a label's rules have this many matches in annotated texts, the model has learnt where they are right.
const ENOUGH_MATCHES: usize = 20;

pub(crate) struct RuleFill {
    pub(crate) rules: Arc<Rules>,
    /// The labels whose matches are added.
    labels: HashSet<Word>,
    /// The text and the label of each match that an annotator did not keep.
    rejected: HashSet<(String, Word)>,
}

/// A copy of `record` whose only labels are those of `rules`, and those of any layers that `is_kept`.
pub(crate) fn ruled(rules: &Rules, record: &Record, is_kept: impl Fn(&str) -> bool) -> Record {
    let mut copy = record.clone();
    copy.layers.retain(|name, _| is_kept(name));
    copy.labels.clear();
    rules.label(&mut copy);
    copy
}

pub(crate) fn matches(rules: &Rules, record: &Record) -> Vec<Span> {
    ruled(rules, record, |_| false).layers.pop().and_then(|(_, layer)| layer.spans).unwrap_or_default()
}

fn text_and_label(record: &Record, span: &Span) -> (String, Word) {
    (record.tokens[span.tokens.clone()].concat(), span.label.clone())
}

impl RuleFill {
    /// For a model of these `annotated` records.
    pub(crate) fn new<'a>(rules: &Arc<Rules>, annotated: impl Iterator<Item = &'a Record>) -> Self {
        let layer = rules.layer();
        let mut counts: HashMap<Word, usize> = HashMap::new();
        let mut rejected = HashSet::new();
        for (record, given) in annotated.filter_map(|record| Some((record, record.layer(&layer.name)?))) {
            let spans = record.spans(given);
            let given = HashSet::<_>::from_iter(spans.iter().map(|span| (&span.tokens, &span.label)));
            for found in matches(rules, record) {
                *counts.entry(found.label.clone()).or_default() += 1;
                rejected.extend(
                    (!given.contains(&(&found.tokens, &found.label))).then(|| text_and_label(record, &found)),
                );
            }
        }
        let is_open = |label: &&Word| counts.get(*label).is_none_or(|&count| count < ENOUGH_MATCHES);
        Self {
            rules: rules.clone(),
            labels: layer.labels.keys().filter(is_open).cloned().collect(),
            rejected,
        }
    }

    /// Adds the matches to `record`, without a confidence. One that overlaps spans replaces them, unless one of those is
    /// longer or is the same span.
    pub(crate) fn fill(&self, record: &mut Record) {
        let name = &self.rules.layer().name;
        let tokens = record.tokens.len();
        let predicted =
            record.layer(name).cloned().unwrap_or_else(|| Annotation::of_spans(Vec::new(), tokens));
        // A model may have a layer of plain tags under this name.
        let Some(mut spans) = predicted.spans.filter(|_| !self.labels.is_empty()) else { return };
        let mut longest_at = vec![0; tokens];
        for span in &spans {
            longest_at[span.tokens.clone()]
                .iter_mut()
                .for_each(|longest| *longest = span.tokens.len().max(*longest));
        }
        let of_model =
            HashSet::<_>::from_iter(spans.iter().map(|span| (span.tokens.clone(), span.label.clone())));
        let mut added = matches(&self.rules, record);
        added.retain(|found| {
            self.labels.contains(&found.label)
                && !self.rejected.contains(&text_and_label(record, found))
                && !of_model.contains(&(found.tokens.clone(), found.label.clone()))
                && longest_at[found.tokens.clone()].iter().all(|&longest| longest <= found.tokens.len())
        });

        let (mut is_matched, mut is_inside) = (vec![false; tokens], vec![false; tokens]);
        for Span { tokens, .. } in &added {
            is_matched[tokens.clone()].fill(true);
            is_inside[tokens.start + 1..tokens.end].fill(true);
        }
        record.breaks.retain(|&first| !is_inside[first]);
        spans.retain(|span| !is_matched[span.tokens.clone()].contains(&true));
        spans.extend(added);
        let Annotation { confidence, n_best, .. } = predicted;
        record.set_layer(name, Annotation { confidence, n_best, ..Annotation::of_spans(spans, tokens) });
    }
}
