//! One page about a model, which needs no network and runs no script.

mod evidence;
mod findings;
mod mistakes;
mod scores;
mod weights;

use findings::Findings;
use indexmap::IndexMap;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;
use tagloom::Result;
use tagloom::internal::Model;
use tagloom_corpus::{Corpus, Criteria, Notes, Scores, printable};

/// What a model does on labelled sentences.
struct Trial {
    scores: Scores,
    findings: IndexMap<String, Findings>,
}

fn try_on(model: &Model, gold: &Corpus, criteria: &Criteria, notes: &Notes) -> Result<Trial> {
    let mut findings: IndexMap<String, Findings> = IndexMap::new();
    let scores = model.evaluate_each(gold, criteria, notes, |(record, _), (predicted, schema)| {
        // Gold that is given in characters is drawn on the model's own tokens.
        let mut record = std::borrow::Cow::Borrowed(record);
        if record.tokens != predicted.tokens {
            record.to_mut().split_again(model.tokeniser())?;
        }
        for layer in model.layers() {
            if let Some(verdict) = predicted.class_prediction(layer) {
                if let Some(classes) = record.label(layer).zip(predicted.label(layer)) {
                    findings.entry(layer.to_string()).or_default().add_class(
                        predicted,
                        classes.into(),
                        verdict,
                    );
                }
                continue;
            }
            let Some((wanted, found)) =
                record.layer(layer).filter(|own| !own.is_unknown()).zip(predicted.layer(layer))
            else {
                continue;
            };
            let add = if schema.is_span(layer) { Findings::add_spans } else { Findings::add_tags };
            add(findings.entry(layer.to_string()).or_default(), &record, wanted, found);
        }
        Ok(())
    })?;
    Ok(Trial { scores, findings })
}

fn percent(fraction: f64) -> String {
    format!("{:.1}", 100.0 * fraction)
}

fn training(description: &Value) -> Markup {
    let text = |value: &Value| printable(&value.as_str().map_or_else(|| value.to_string(), String::from));
    let settings = description["settings"].as_object().into_iter().flatten();
    let settings = settings.filter(|(_, value)| crate::is_set(value));
    let settings: Vec<String> =
        settings.map(|(name, value)| format!("{} {}", printable(name), text(value))).collect();
    html! {
        p {
            "Trained by tagloom " (text(&description["trained_with"])) " on " (description["training"]["sentences"])
            " sentences and " (description["training"]["tokens"]) " tokens, with " (settings.join(", ")) "."
        }
    }
}

/// The page for the `model` called `name`. Without `gold`, it has what the model knows of itself.
pub fn render(
    model: &Model,
    name: &str,
    gold: Option<&Corpus>,
    criteria: &Criteria,
    notes: &Notes,
) -> Result<String> {
    let (trial, description) =
        (gold.map(|gold| try_on(model, gold, criteria, notes)).transpose()?, model.describe());
    let mut sections =
        vec![("Scores", trial.as_ref().map_or_else(|| scores::held_out(&description), scores::by_label))];
    if let Some(Trial { scores, findings }) = &trial {
        sections.extend(evidence::draw(scores, findings).map(|content| ("Evidence", content)));
        sections.push(("Confusions", scores::confusions(findings)));
        sections.push(("Reliability", scores::reliability(findings)));
        sections.push(("Most confident errors", mistakes::draw(findings)));
    }
    sections.push(("Coupling", weights::couplings(model)));
    sections.push(("Transitions", weights::transitions(model)));
    sections.push(("Strongest features", weights::features(model, gold)));
    let anchor = |title: &str| title.to_lowercase().replace(' ', "-");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (printable(name)) " · tagloom report" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (printable(name)) }
                (training(&description))
                @if let Some(gold) = gold {
                    p {
                        "Scored on " (gold.records.len()) " records"
                        @if !gold.place.file.is_empty() { " of " (printable(&gold.place.file)) } "."
                    }
                    @if let Some(overlap) = model.overlap(gold) { p { strong { "Warning: " (overlap) "." } } }
                }
                nav { @for (title, _) in &sections { a href={"#" (anchor(title))} { (title) } } }
                @for (title, content) in &sections {
                    section id=(anchor(title)) { h2 { (title) } (content) }
                }
            }
        }
    };
    Ok(page.into_string())
}
