//! The tables of a model's labels, which have the weakest first.

use indexmap::IndexMap;
use maud::{Markup, html};
use tagloom_corpus::{Counts, LayerScore, Measured, Scores, Tally, Word, printable, same_name};

use super::findings::Findings;
use super::html::{SCORE_COLUMNS, f1_cells, score_cells, scores_table};
use crate::weakest::{by_weakness, weakest};

/// The layers share so many rows of the opening table, and none gets more than so many.
const MAX_WEAKEST: usize = 12;
const MAX_WEAKEST_OF_LAYER: usize = 5;
/// A longer table is folded away.
const MAX_OPEN_ROWS: usize = 50;

/// The labels of all layers that most need work, each with its commonest error.
pub(super) fn draw_weakest(scores: &Scores, findings: &IndexMap<String, Findings>) -> Markup {
    let mut rows: Vec<(&Word, &Word, Measured)> = Vec::new();
    let count = (MAX_WEAKEST / scores.layers.len().max(1)).clamp(1, MAX_WEAKEST_OF_LAYER);
    for (layer, score) in &scores.layers {
        let tally = score.features().unwrap_or(&score.tally);
        let labels = tally.labels().into_iter().map(|(label, [counts])| (label, counts));
        let measured = tally.measure_each(weakest(labels.collect(), count));
        rows.extend(measured.into_iter().map(|(label, measured)| (layer, label, measured)));
    }
    rows.sort_by(|a, b| by_weakness(a.2.counts, b.2.counts));
    let body = html! {
        @for (layer, label, measured) in rows.iter().take(MAX_WEAKEST) {
            @let of_layer = findings.iter().find(|(name, _)| same_name(name, layer));
            tr {
                th { bdi { (printable(label)) } " " small { bdi { (printable(layer)) } } }
                (f1_cells(measured.counts.f1(), Some(measured.interval)))
                td { (measured.counts.gold) }
                td.words { (commonest_error(of_layer.map(|(_, findings)| findings), label, measured.counts)) }
            }
        }
    };
    html! {
        h3 { "Weakest labels" }
        @if rows.is_empty() {
            p { "The model makes no error." }
        } @else {
            (scores_table(&["label", "F1", "95% interval", "gold", "commonest error"], body))
        }
    }
}

/// A feature has no confusions of its own, so its `counts` are all that can be said of it.
fn commonest_error(findings: Option<&Findings>, label: &Word, counts: Counts) -> Markup {
    let Some((pair, count)) = findings.and_then(|findings| findings.commonest_confusion(label)) else {
        return html! { small { "gold value not predicted (" (counts.gold - counts.correct) ")" } };
    };
    let [gold, predicted] = pair.each_ref().map(|label| printable(label.as_deref().unwrap_or("no span")));
    html! { small { "gold " } bdi { (gold) } small { ", predicted " } bdi { (predicted) } small { " (" (count) ")" } }
}

/// A table of each layer's labels, and one of its features if it has any.
pub(super) fn draw_all(scores: &Scores) -> Markup {
    html! {
        .row {
            @for (layer, score) in &scores.layers {
                @if let Some(features) = score.features() { (draw_tally(layer, score, features, "feature")) }
                (draw_tally(layer, score, &score.tally, "label"))
            }
        }
    }
}

/// `noun` says what the labels of `tally` are.
fn draw_tally(layer: &str, score: &LayerScore, tally: &Tally, noun: &str) -> Markup {
    let mut labels = tally.measure_all();
    labels.sort_by(|a, b| by_weakness(a.1.counts, b.1.counts));
    let body = html! {
        @for (label, measured) in &labels {
            tr {
                th { (printable(label)) @if score.neutral.as_ref() == Some(label) { " " small { "neutral" } } }
                (score_cells(*measured))
            }
        }
    };
    html! {
        details open[labels.len() <= MAX_OPEN_ROWS] {
            summary { (printable(layer)) ", by " (noun) " (" (labels.len()) ")" }
            (scores_table(&[&[noun][..], &SCORE_COLUMNS].concat(), body))
        }
    }
}
