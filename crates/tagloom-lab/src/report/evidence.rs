//! Sentences with their classes, and the evidence for those highlighted in the text.

use indexmap::IndexMap;
use maud::{Markup, html};
use tagloom_corpus::{ClassPrediction, Place, Record, Scores, Word, printable};

use super::findings::Findings;
use super::percent;
use super::scores::head;

/// Of a longer text, only this many tokens around the strongest evidence are shown.
const LONGEST: usize = 120;
/// Lower scores leave no mark.
const FAINTEST: f32 = 0.05;

/// A record with the class that a model gave it.
pub(super) struct Judged {
    pub(super) confidence: f32,
    place: Place,
    /// The gold class and the model's.
    pub(super) classes: [Word; 2],
    /// Each with its score for the model's class, or if that is neutral, for the gold one.
    tokens: Vec<(Word, f32)>,
    /// Whether text is left out before them, and after them.
    is_cut: [bool; 2],
}

impl Judged {
    pub(super) fn new(predicted: &Record, classes: [&Word; 2], verdict: &ClassPrediction) -> Self {
        let scores = classes.iter().rev().find_map(|class| verdict.evidence.get(*class));
        let score = |token: usize| scores.map_or(0.0, |scores| scores[token]);
        let count = predicted.tokens.len();
        let strongest = (0..count).rev().max_by(|a, b| score(*a).total_cmp(&score(*b))).unwrap_or(0);
        let end = (strongest.saturating_sub(LONGEST / 2) + LONGEST).min(count);
        let start = end.saturating_sub(LONGEST);
        Self {
            confidence: verdict.confidence.unwrap_or(1.0),
            place: predicted.place().clone(),
            classes: classes.map(Word::clone),
            tokens: (start..end).map(|token| (predicted.tokens[token].clone(), score(token))).collect(),
            is_cut: [start > 0, end < count],
        }
    }

    pub(super) fn draw(&self) -> Markup {
        let [gold, found] = self.classes.each_ref().map(|class| printable(class));
        html! {
            li {
                p.where {
                    strong { (format!("{:.1}%", 100.0 * self.confidence)) } " "
                    strong { bdi { (found) } } " "
                    @if gold != found { "for " bdi { (gold) } " " }
                    (printable(&self.place.to_string()))
                }
                p.evidence dir="auto" {
                    @if self.is_cut[0] { "… " }
                    @for (token, score) in &self.tokens {
                        @if *score < FAINTEST {
                            (printable(token))
                        } @else {
                            mark.positive[*score >= 0.5] style=(format!("--score: {score:.2}")) title=(format!("{score:.2}")) {
                                (printable(token))
                            }
                        }
                        " "
                    }
                    @if self.is_cut[1] { "…" }
                }
            }
        }
    }
}

/// `None` if no layer has evidence.
pub(super) fn draw(scores: &Scores, findings: &IndexMap<String, Findings>) -> Option<Markup> {
    let scored =
        Vec::from_iter(scores.layers.iter().filter_map(|(layer, own)| Some((layer, own.evidence.as_ref()?))));
    let shown = Vec::from_iter(findings.iter().filter(|(_, own)| !own.examples.is_empty()));
    (!scored.is_empty() || !shown.is_empty()).then(|| html! {
        p {
            "The words that decide a sentence's class, in the first sentences that the model gets right. "
            "The shade is a word's score, and an underlined word is evidence, with 0.5 or more."
        }
        @if !scored.is_empty() {
            table.scores {
                (head(&["evidence for", "tokens of", "precision", "recall", "F1", "F0.5", "MAP"]))
                @for (layer, own) in &scored {
                    @let total = own.total();
                    tr {
                        th { (printable(layer)) } td { (printable(&own.layer)) }
                        @for score in [total.precision(), total.recall(), total.f1(), total.f05(), own.map()] {
                            td { (percent(score)) }
                        }
                    }
                }
            }
        }
        @for (layer, own) in &shown {
            details open {
                summary { (printable(layer)) }
                ol.errors { @for example in &own.examples { (example.draw()) } }
            }
        }
    })
}
