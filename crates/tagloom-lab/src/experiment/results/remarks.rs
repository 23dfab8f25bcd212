//! What `results.md` says below its tables: the weakest labels, and the warnings of the runs.

use indexmap::IndexMap;
use serde_json::Value;
use tagloom_corpus::Counts;

use super::escape::escape_markdown;
use super::summary::CorpusSummary;
use crate::experiment::outcome::{Outcome, warning_kind};
use crate::weakest::weakest;

/// How many labels are named for each layer.
const WEAKEST_LABELS: usize = 3;

/// The remarks on a `corpus`, each after an empty line.
pub(super) fn markdown(corpus: &CorpusSummary) -> String {
    let outcomes = || corpus.outcomes.iter().copied();
    // `None` is all sentences.
    let size = |outcome: &Outcome| outcome.run.size.unwrap_or(usize::MAX);
    let largest = outcomes().map(size).max();
    let weakest = weakest_labels(outcomes().filter(|outcome| Some(size(outcome)) == largest));
    let lists = [
        ("The weakest labels, by their test F1 over all runs of the largest size", weakest),
        ("Warnings of the runs", warnings(outcomes())),
    ];
    lists
        .iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(title, list)| format!("\n{title}:\n\n{list}"))
        .collect()
}

/// A list of the weakest labels in each layer, over the test sets of all these `outcomes` together.
fn weakest_labels<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> String {
    let mut layers: IndexMap<&String, IndexMap<&String, Counts>> = IndexMap::new();
    for outcome in outcomes {
        for layer in &outcome.layers {
            let scores = &outcome.test[layer];
            let labels = scores.get("by_feature").unwrap_or(&scores["by_label"]).as_object();
            for (label, scores) in labels.into_iter().flatten() {
                let total = layers.entry(layer).or_default().entry(label).or_default();
                *total = *total + counts_in(scores);
            }
        }
    }
    let line = |(layer, labels): (&&String, &IndexMap<&String, Counts>)| {
        let named = labels.iter().map(|(label, &counts)| {
            (format!("{} {:.1}", escape_markdown(label), 100.0 * counts.f1()), counts)
        });
        let named = weakest(named.collect(), WEAKEST_LABELS);
        (!named.is_empty()).then(|| format!("- {}: {}\n", escape_markdown(layer), named.join(", ")))
    };
    layers.iter().filter_map(line).collect()
}

fn counts_in(scores: &Value) -> Counts {
    let [gold, predicted, correct] =
        ["support", "predicted", "correct"].map(|name| scores[name].as_u64().unwrap_or(0) as usize);
    Counts { gold, predicted, correct }
}

/// A list with the first warning of each kind among the `outcomes`, and how often that kind was given.
fn warnings<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> String {
    let mut kinds: IndexMap<String, (&String, usize)> = IndexMap::new();
    for warning in outcomes.flat_map(|outcome| &outcome.warnings) {
        kinds.entry(warning_kind(warning)).or_insert((warning, 0)).1 += 1;
    }
    let line = |&(warning, count): &(&String, usize)| {
        let others = if count > 1 { format!(" (and {} like it)", count - 1) } else { String::new() };
        format!("- {}{others}\n", escape_markdown(warning))
    };
    kinds.values().map(line).collect()
}
