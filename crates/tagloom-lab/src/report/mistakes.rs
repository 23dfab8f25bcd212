//! Draws errors with their spans over the text.

use indexmap::IndexMap;
use maud::{Markup, html};
use tagloom_corpus::printable;

use super::findings::{Findings, Mark, Mistake};

/// Rows of marks that do not overlap; at least one.
fn lanes(marks: &[Mark]) -> Vec<Vec<&Mark>> {
    let (mut lanes, mut marks): (Vec<Vec<&Mark>>, Vec<&Mark>) = (vec![Vec::new()], marks.iter().collect());
    marks.sort_by_key(|(tokens, ..)| (tokens.start, std::cmp::Reverse(tokens.end)));
    for mark in marks {
        match lanes.iter_mut().find(|lane| lane.last().is_none_or(|last| last.0.end <= mark.0.start)) {
            Some(lane) => lane.push(mark),
            None => lanes.push(vec![mark]),
        }
    }
    lanes
}

fn rows(side: &str, marks: &[Mark]) -> Markup {
    html! {
        @for lane in lanes(marks) {
            tr class=(side) {
                th { (side) }
                @for (index, (tokens, label, is_focus)) in lane.iter().enumerate() {
                    @let gap = tokens.start - index.checked_sub(1).map_or(0, |before| lane[before].0.end);
                    @if gap > 0 { td colspan=(gap) {} }
                    td.mark.focus[*is_focus] colspan=(tokens.len()) { bdi { (printable(label)) } }
                }
            }
        }
    }
}

fn mistake(Mistake { confidence, place, tokens, marks }: &Mistake) -> Markup {
    let is_focus = |token: usize| {
        marks.iter().flatten().any(|(tokens, _, is_focus)| *is_focus && tokens.contains(&token))
    };
    html! {
        li {
            p.where { strong { (format!("{:.1}%", 100.0 * confidence)) } " " (printable(&place.to_string())) }
            table.spans {
                (rows("gold", &marks[0]))
                tr.text {
                    th {}
                    @for (index, token) in tokens.iter().enumerate() {
                        td.focus[is_focus(index)] { bdi { (printable(token)) } }
                    }
                }
                (rows("model", &marks[1]))
            }
        }
    }
}

pub(super) fn draw(findings: &IndexMap<String, Findings>) -> Markup {
    html! {
        p {
            "Where the model is sure and the gold disagrees, the gold is often what is wrong. "
            "Each error has its confidence, file and line."
        }
        @for (layer, findings) in findings {
            details open {
                summary { (printable(layer)) }
                @if findings.errors.is_empty() && findings.wrong_classes.is_empty() { p { "No errors." } }
                ol.errors {
                    @for error in &findings.errors { (mistake(error)) }
                    @for error in &findings.wrong_classes { (error.draw()) }
                }
            }
        }
    }
}
