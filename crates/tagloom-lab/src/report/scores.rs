//! The sections on how good a model is.

use indexmap::IndexMap;
use maud::{Markup, html};
use serde_json::Value;
use tagloom_corpus::{Counts, printable};

use super::findings::{Bin, Findings};
use super::{Trial, percent};
use crate::draw::{Axis, BLUE, Figure, HeatMap, Panel, Point};

pub(super) fn head(names: &[&str]) -> Markup {
    html! { thead { tr { @for name in names { th { (name) } } } } }
}

pub(super) fn held_out(description: &Value) -> Markup {
    let held_out = &description["held_out"];
    html! {
        @if let Some(layers) = held_out["layers"].as_object() {
            @for caption in crate::held_out::captions(held_out) { p { (caption) } }
            table.scores {
                (head(&["layer", "precision", "recall", "F1", "accuracy", "gold"]))
                @for (layer, scores) in layers {
                    tr {
                        th { (printable(layer)) }
                        @for name in ["precision", "recall", "f1", "accuracy"] {
                            td { (percent(scores[name].as_f64().unwrap_or(0.0))) }
                        }
                        td { (scores["support"]) }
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

pub(super) fn by_label(Trial { scores, .. }: &Trial) -> Markup {
    let cells = |counts: Counts| {
        html! {
            @for score in [counts.precision(), counts.recall(), counts.f1()] { td { (percent(score)) } }
            td { (counts.gold) } td { (counts.predicted) }
        }
    };
    html! {
        table.scores {
            (head(&["layer", "precision", "recall", "F1", "gold", "predicted", "accuracy"]))
            @for (layer, score) in &scores.layers {
                tr { th { (printable(layer)) } (cells(score.total())) td { (percent(score.accuracy())) } }
            }
        }
        .row {
            @for (layer, score) in &scores.layers {
                div {
                    h3 { (printable(layer)) }
                    table.scores {
                        (head(&["label", "precision", "recall", "F1", "gold", "predicted"]))
                        @for (label, counts) in &score.by_label { tr { th { (printable(label)) } (cells(*counts)) } }
                    }
                }
            }
        }
    }
}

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
                    @if let Some(matrix) = findings.confusions() {
                        @let map = HeatMap::new(&matrix);
                        (map.draw("errors", 1.0, BLUE, true))
                        figcaption { (map.omission().unwrap_or_default()) }
                    } @else {
                        p { "No errors." }
                    }
                }
            }
        }
    }
}

pub(super) fn reliability(findings: &IndexMap<String, Findings>) -> Markup {
    let point = |&Bin { answers, confidence, right }: &Bin| {
        // The error is that of the share with one more right and one more wrong, so it is never zero.
        let (count, smoothed) = (answers as f64, (right + 1) as f64 / (answers + 2) as f64);
        let spread = 100.0 * (smoothed * (1.0 - smoothed) / count).sqrt();
        Point { x: 100.0 * confidence / count, y: 100.0 * right as f64 / count, spread }
    };
    let whole = |title| Axis::around(title, [0.0, 100.0].into_iter());
    html! {
        p {
            "How often a span, a token's tag or a class is right at each confidence, in ten bins with one standard error. "
            "A well calibrated model follows the diagonal."
        }
        .row {
            @for (layer, findings) in findings {
                @let lines = vec![findings.bins.iter().filter(|bin| bin.answers > 0).map(point).collect()];
                @let (x, y) = (whole("confidence (%)"), whole("right (%)"));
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
