//! `tagloom info`: describes a model.

use std::path::PathBuf;

use serde_json::Value;
use tagloom::internal::Model;
use tagloom_corpus::printable;
use tagloom_lab::is_set;

use crate::tables::{self, text};
use crate::{Result, writing};

/// Show a model's layers, settings and held-out scores
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tagloom info my.model
  tagloom info my.model --json")]
pub struct Args {
    /// The file that `tagloom train` wrote
    model: PathBuf,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result {
    let description = Model::load(&args.model)?.describe();
    writing::print(args.json, &description, || describe(&description))
}

fn describe(description: &Value) -> String {
    let joined = |value: &Value| {
        value
            .as_array()
            .map_or_else(|| text(value), |items| items.iter().map(text).collect::<Vec<_>>().join(", "))
    };
    let training = &description["training"];
    let settings =
        description["settings"].as_object().into_iter().flatten().filter(|(_, value)| is_set(value));
    let mut lines = vec![
        format!(
            "model format {}, written by tagloom {}",
            description["format_version"],
            text(&description["trained_with"])
        ),
        format!(
            "trained on {} sentences and {} tokens for {} epochs{}; {} features, {} gazetteer phrases",
            training["sentences"],
            training["tokens"],
            training["epochs"],
            if training["interrupted"] == true { " (interrupted)" } else { "" },
            description["features"],
            description["gazetteer_phrases"],
        ),
        format!(
            "settings: {}",
            settings.map(|(name, value)| format!("{name} {}", joined(value))).collect::<Vec<_>>().join("; ")
        ),
    ];
    for (key, what) in [("unlabelled", "learnt from unlabelled text"), ("init", "went on from a model")] {
        if let size @ Value::Object(_) = &training[key] {
            lines.push(format!("{what} of {} sentences and {} tokens", size["sentences"], size["tokens"]));
        }
    }
    lines.extend(describe_networks(&description["networks"]));
    lines.extend(
        description["layers"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, layer)| format!("labels of {name}: {}", joined(&layer["labels"]))),
    );
    format!(
        "{}\n\n{}",
        lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n"),
        tables::model(description)
    )
}

/// A line for each pretrained encoder, trained network, table of word vectors and language model.
fn describe_networks(networks: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for encoder in networks["encoders"].as_array().into_iter().flatten() {
        let revision = encoder["revision"].as_str().map(|commit| format!(" at {commit}")).unwrap_or_default();
        let source = if encoder["bundled"] == true { "bundled" } else { "from the Hugging Face cache" };
        lines.push(format!("{} layers of {}{revision}, {source}", encoder["layers"], text(&encoder["name"])));
    }
    for network in networks["members"].as_array().into_iter().flatten() {
        let [weights, epochs, kept] = ["weights", "epochs", "kept_epoch"].map(|name| &network[name]);
        lines.push(format!("a network of {weights} weights, from epoch {kept} of {epochs}"));
    }
    if let vectors @ Value::Object(_) = &networks["vectors"] {
        let ngrams = if vectors["ngrams"] == true { ", and character n-grams for any other" } else { "" };
        lines.push(format!("vectors of {} values for {} words{ngrams}", vectors["width"], vectors["words"]));
    }
    if let Some(hidden) = networks["char_lm"].get("hidden") {
        lines.push(format!("a pretrained language model of characters, with {hidden} units each way"));
    }
    lines
}
