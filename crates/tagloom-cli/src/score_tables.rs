//! The tables of `eval` and `score`.

use std::cmp::Reverse;

use tagloom_corpus::{EvidenceScore, LayerScore, Measured, Scores, Tally, Word, list};
use tagloom_lab::held_out::few_documents;

use crate::tables::{INTERVAL, interval, percent, push_separator, table};

/// A layer with more labels than this shows only `SHOWN_LABELS` of them.
const MOST_LABELS: usize = 40;
const SHOWN_LABELS: usize = 15;

/// All `labels` if they are few or `shows_all` is set, and otherwise those of the greatest `weight`, in that order.
pub fn shortened<T>(mut labels: Vec<T>, shows_all: bool, weight: impl Fn(&T) -> usize) -> Vec<T> {
    if !shows_all && labels.len() > MOST_LABELS {
        labels.sort_by_key(|label| Reverse(weight(label)));
        labels.truncate(SHOWN_LABELS);
    }
    labels
}

/// Each layer with its labels, then any evidence, and then what was left out.
pub fn scores(scores: &Scores, shows_all: bool) -> String {
    let mut rows = Vec::from_iter(scores.tokens().map(|cut| row("(tokens)".into(), cut, String::new())));
    let mut remarks = Vec::new();
    for (layer, score) in &scores.layers {
        push_separator(&mut rows);
        rows.push(row(layer.to_string(), score.tally.measure(), percent(score.accuracy())));
        let features = score.features();
        let labels = if features.is_none() || shows_all {
            label_rows(&score.tally, score, shows_all)
        } else {
            Vec::new()
        };
        let count = score.by_label().len();
        if labels.len() < count {
            let shown = match features {
                Some(_) => "which are shown by their features".into(),
                None => format!("and these are the {} with the most errors", labels.len()),
            };
            remarks.push(format!("{} has {count} labels, {shown}; --all shows all.", list([layer])));
        }
        rows.extend(labels);
        if let Some(features) = features {
            rows.push(row(format!("{layer}, feature by feature"), features.measure(), String::new()));
            rows.extend(label_rows(features, score, shows_all));
        }
    }
    let header = ["layer", "precision", "recall", "F1", INTERVAL, "accuracy", "gold", "found", "correct"];
    let mut parts = vec![table(&header, 1, rows)];
    parts.extend(evidence(scores));
    let over_sentences = scores.layers.iter().filter(|(_, score)| score.tally.is_over_sentences());
    remarks.extend(few_documents(over_sentences.map(|(layer, _)| layer)));
    parts.extend((!remarks.is_empty()).then(|| remarks.join("\n")));
    parts.join("\n\n")
}

fn shares(Measured { counts, interval: ends }: Measured) -> [String; 4] {
    [percent(counts.precision()), percent(counts.recall()), percent(counts.f1()), interval(ends)]
}

fn numbers(Measured { counts, .. }: Measured) -> [String; 3] {
    [counts.gold, counts.predicted, counts.correct].map(|count| count.to_string())
}

fn row(name: String, measured: Measured, accuracy: String) -> Vec<String> {
    [name].into_iter().chain(shares(measured)).chain([accuracy]).chain(numbers(measured)).collect()
}

/// The rows of the labels in `tally`, which is one of the `layer`'s.
fn label_rows(tally: &Tally, layer: &LayerScore, shows_all: bool) -> Vec<Vec<String>> {
    let shown = shortened(tally.labels(), shows_all, |(_, [counts])| counts.errors());
    let of_label = |(label, measured): (&Word, Measured)| {
        let remark = if layer.neutral.as_ref() == Some(label) { " (neutral)" } else { "" };
        row(format!("  {label}{remark}"), measured, String::new())
    };
    tally.measure_each(shown.into_iter().map(|(label, _)| label)).into_iter().map(of_label).collect()
}

/// How well each sentence layer's evidence finds the gold tokens. If it has several classes, each gets a row too.
fn evidence(scores: &Scores) -> Option<String> {
    let row = |names: [String; 2], measured: Measured, map: String| -> Vec<String> {
        let others = [percent(measured.counts.f05()), map];
        names.into_iter().chain(shares(measured)).chain(others).chain(numbers(measured)).collect()
    };
    let mut rows = Vec::new();
    for (layer, score) in &scores.layers {
        let Some(evidence @ EvidenceScore { tally, .. }) = &score.evidence else { continue };
        rows.push(row(
            [layer.to_string(), evidence.layer.to_string()],
            tally.measure(),
            percent(evidence.map()),
        ));
        if tally.labels().len() > 1 {
            let of_class =
                |(class, measured)| row([format!("  {class}"), String::new()], measured, String::new());
            rows.extend(tally.measure_all().into_iter().map(of_class));
        }
    }
    let header = [
        "evidence",
        "tokens of",
        "precision",
        "recall",
        "F1",
        INTERVAL,
        "F0.5",
        "MAP",
        "gold",
        "found",
        "correct",
    ];
    (!rows.is_empty()).then(|| table(&header, 2, rows))
}
