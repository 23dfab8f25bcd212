//! Sentences with their classes, and the evidence for those highlighted in the text.

use indexmap::IndexMap;
use maud::{Markup, html};
use tagloom_corpus::{Measured, Scores, printable};

use super::excerpts::ClassExcerpt;
use super::findings::Findings;
use super::html::{f1_cells, percent, scores_table};

/// Tokens with less evidence are not highlighted.
const MIN_HIGHLIGHTED: f32 = 0.05;

pub(super) fn draw_excerpt(excerpt: &ClassExcerpt) -> Markup {
    let [gold, predicted] = [&excerpt.gold, &excerpt.predicted].map(|class| printable(class));
    html! {
        li {
            p.where {
                strong { (format!("{:.1}%", 100.0 * excerpt.confidence)) } " "
                "predicted " strong { bdi { (predicted) } } ", gold " strong { bdi { (gold) } } ", "
                (printable(&excerpt.place.to_string()))
            }
            p.evidence dir="auto" {
                @if excerpt.is_cut_before { "… " }
                @for (token, score) in &excerpt.tokens {
                    @if *score < MIN_HIGHLIGHTED {
                        (printable(token))
                    } @else {
                        mark.positive[*score >= 0.5] style=(format!("--score: {score:.2}")) title=(format!("{score:.2}")) {
                            (printable(token))
                        }
                    }
                    " "
                }
                @if excerpt.is_cut_after { "…" }
            }
        }
    }
}

/// The section on evidence, or `None` if no layer has any.
pub(super) fn draw(scores: &Scores, findings: &IndexMap<String, Findings>) -> Option<Markup> {
    let scored = Vec::from_iter(
        scores.layers.iter().filter_map(|(layer, score)| Some((layer, score.evidence.as_ref()?))),
    );
    let shown = Vec::from_iter(findings.iter().filter(|(_, findings)| !findings.right_classes.is_empty()));
    (!scored.is_empty() || !shown.is_empty()).then(|| html! {
        p {
            "The words that decide a sentence's class, in the first sentences that the model gets right. "
            "The shade is a word's score, and an underlined word is evidence, with 0.5 or more."
        }
        @if !scored.is_empty() {
            (scores_table(&["evidence for", "tokens of", "F1", "95% interval", "precision", "recall", "F0.5", "MAP"], html! {
                @for (layer, evidence) in &scored {
                    @let Measured { counts, interval } = evidence.tally.measure();
                    tr {
                        th { (printable(layer)) } td { (printable(&evidence.layer)) }
                        (f1_cells(counts.f1(), Some(interval)))
                        @for score in [counts.precision(), counts.recall(), counts.f05(), evidence.map()] {
                            td { (percent(score)) }
                        }
                    }
                }
            }))
        }
        @for (layer, findings) in &shown {
            details open {
                summary { (printable(layer)) }
                ol.errors { @for excerpt in &findings.right_classes { (draw_excerpt(excerpt)) } }
            }
        }
    })
}
