//! Says what a model's held-out scores are, for the terminal and for a report alike.

use indexmap::IndexMap;
use serde_json::Value;
use tagloom_corpus::list;

/// `source` has a `method` and a number of `sentences`.
fn how(source: &Value) -> String {
    match source["method"].as_str() {
        Some("dev") => format!("on {} dev sentences", source["sentences"]),
        _ => format!("by cross-validation on {} sentences", source["sentences"]),
    }
}

fn what(source: &Value) -> &'static str {
    if source["method"] == "teacher" { "Agreement with the teacher" } else { "Held-out scores" }
}

/// The lines above a table of `held_out`, which is that member of a model's description.
pub fn captions(held_out: &Value) -> Vec<String> {
    let (mut inherited, mut has_fresh) = (IndexMap::<&Value, Vec<&String>>::new(), false);
    for (layer, scores) in held_out["layers"].as_object().into_iter().flatten() {
        match scores.get("inherited") {
            Some(source) => inherited.entry(source).or_default().push(layer),
            None => has_fresh = true,
        }
    }
    let earlier = |(source, layers): (&&Value, &Vec<&String>)| {
        format!(
            "Too little that is surely new was held out to score {}. {} of the model that it went on from, {}:",
            list(layers),
            what(source),
            how(source)
        )
    };
    let fresh =
        (has_fresh || inherited.is_empty()).then(|| format!("{}, {}:", what(held_out), how(held_out)));
    fresh.into_iter().chain(inherited.iter().map(earlier)).collect()
}
