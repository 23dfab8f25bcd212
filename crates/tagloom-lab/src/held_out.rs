//! Says what a model's held-out scores are, for the terminal and for a report alike.

use indexmap::IndexMap;
use serde_json::Value;
use tagloom_corpus::list;

/// How some scores were measured. `source` has a `method` and a number of `sentences`.
fn method(source: &Value) -> String {
    match source["method"].as_str() {
        Some("dev") => format!("on {} dev sentences", source["sentences"]),
        _ => format!("by cross-validation on {} sentences", source["sentences"]),
    }
}

/// What some scores measure. A distilled model without a dev set is scored against its teacher's labels.
fn heading(source: &Value) -> &'static str {
    if source["method"] == "teacher" { "Agreement with the teacher" } else { "Held-out scores" }
}

/// The lines above a table of `held_out`, which is that member of a model's description.
///
/// After `--init`, a layer may have inherited its scores from the initial model. Each source of inherited scores
/// gets a line, after the line for the scores that this training measured.
pub fn captions(held_out: &Value) -> Vec<String> {
    let mut inherited = IndexMap::<&Value, Vec<&String>>::new();
    let mut has_new_scores = false;
    for (layer, scores) in held_out["layers"].as_object().into_iter().flatten() {
        match scores.get("inherited") {
            Some(source) => inherited.entry(source).or_default().push(layer),
            None => has_new_scores = true,
        }
    }
    let mut captions = Vec::new();
    if has_new_scores || inherited.is_empty() {
        captions.push(format!("{}, {}:", heading(held_out), method(held_out)));
    }
    for (source, layers) in &inherited {
        captions.push(format!(
            "Too little that is surely new was held out to score {}. {} of the model that it went on from, {}:",
            list(layers),
            heading(source),
            method(source)
        ));
    }
    captions
}
