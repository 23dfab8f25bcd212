//! The sections on how good a model is.

use indexmap::IndexMap;
use maud::{Markup, html};
use tagloom::info::HeldOut;
use tagloom_corpus::{Counts, Scores, printable};

use super::findings::{Bin, Findings};
use super::html::{percent, table_head};
use crate::draw::{Axis, BLUE, Figure, HeatMap, Panel, Point};

/// The scores that training measured, for a page without gold sentences.
pub(super) fn held_out(held_out: Option<&HeldOut>) -> Markup {
    html! {
        @if let Some(held_out) = held_out {
            @for caption in crate::held_out::captions(held_out) { p { (caption) } }
            table.scores {
                (table_head(&["layer", "precision", "recall", "F1", "accuracy", "gold"]))
                @for (layer, scores) in &held_out.layers {
                    tr {
                        th { (printable(layer)) }
                        @for score in [scores.precision, scores.recall, scores.f1, scores.accuracy] {
                            td { (percent(score)) }
                        }
                        td { (scores.support) }
                    }
                }
            }
        } @else {
            p { "The model has no held-out scores." }
        }
        p {
            "For scores by label, confusions, reliability and errors, name labelled sentences: "
            code { "tagloom report MODEL GOLD" } "."
        }
    }
}

/// Each layer's scores on the gold sentences, and then each label's.
pub(super) fn by_label(scores: &Scores) -> Markup {
    let cells = |counts: Counts| {
        html! {
            @for score in [counts.precision(), counts.recall(), counts.f1()] { td { (percent(score)) } }
            td { (counts.gold) } td { (counts.predicted) }
        }
    };
    html! {
        table.scores {
            (table_head(&["layer", "precision", "recall", "F1", "gold", "predicted", "accuracy"]))
            @for (layer, score) in &scores.layers {
                tr { th { (printable(layer)) } (cells(score.total())) td { (percent(score.accuracy())) } }
            }
        }
        .row {
            @for (layer, score) in &scores.layers {
                div {
                    h3 { (printable(layer)) }
                    table.scores {
                        (table_head(&["label", "precision", "recall", "F1", "gold", "predicted"]))
                        @for (label, counts) in &score.by_label { tr { th { (printable(label)) } (cells(*counts)) } }
                    }
                }
            }
        }
    }
}

/// A confusion matrix for each layer.
pub(super) fn confusions(findings: &IndexMap<String, Findings>) -> Markup {
    html! {
        p {
            "The errors alone. Spans are compared where their ends agree, "
            "so one with a wrong end counts as missed and as spurious."
        }
        .row {
            @for (layer, findings) in findings {
                figure {
                    h3 { (printable(layer)) }
                    @if let Some(matrix) = findings.confusion_matrix() {
                        @let map = HeatMap::new(&matrix);
                        (map.draw_counts("errors", BLUE))
                        figcaption { (map.omission().unwrap_or_default()) }
                    } @else {
                        p { "No errors." }
                    }
                }
            }
        }
    }
}

/// A reliability diagram for each layer.
pub(super) fn reliability(findings: &IndexMap<String, Findings>) -> Markup {
    let point = |&Bin { predictions, confidence_sum, correct }: &Bin| {
        let count = predictions as f64;
        // The standard error takes the accuracy with add-one smoothing, so that it is never zero.
        let smoothed = (correct + 1) as f64 / (predictions + 2) as f64;
        let spread = 100.0 * (smoothed * (1.0 - smoothed) / count).sqrt();
        Point { x: 100.0 * confidence_sum / count, y: 100.0 * correct as f64 / count, spread }
    };
    let percent_axis = |title| Axis::linear(title, [0.0, 100.0].into_iter());
    html! {
        p {
            "How often a span, a token's tag or a class is right at each confidence, in ten bins with one standard error. "
            "A well calibrated model follows the diagonal."
        }
        .row {
            @for (layer, findings) in findings {
                @let lines = vec![findings.bins.iter().filter(|bin| bin.predictions > 0).map(point).collect()];
                @let [x, y] = ["confidence (%)", "right (%)"].map(percent_axis);
                @let panel = Panel { title: layer.clone(), x, y, lines, has_diagonal: true };
                figure {
                    (Figure { title: format!("reliability of {layer}"), legend: Vec::new(), panels: vec![panel] }.to_svg())
                    figcaption {
                        @match findings.calibration_error() {
                            Some(error) => { "Expected calibration error: " (format!("{error:.3}")) },
                            None => "The model finds no span.",
                        }
                    }
                }
            }
        }
    }
}
