//! `tagloom train`: trains a model on labelled sentences.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::Value;
use tagloom::Settings;
use tagloom::internal::{Model, train};
use tagloom_corpus::{Corpus, Notes};

use crate::reading::{ReadArgs, assignment, name, pair, sources};
use crate::training::{TrainingArgs, given, set};
use crate::{Result, say};

/// Train one model on all layers of labelled sentences
///
/// Ends with held-out scores for each layer: on --dev, or without one by cross-validation. Ctrl-C stops
/// early and keeps the model so far, beside any earlier one.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tagloom train train.tsv --out my.model
  tagloom train train.conll --columns token,pos,ner --dev dev.conll --out my.model
  tagloom train treebank.conllu entities.jsonl --layers ner --aux upos --out my.model
  tagloom train export.json --gazetteer places.tsv --out my.model
  tagloom train reviews.csv --neutral label=fine --out my.model
  tagloom train hedges.tsv --tie label=cue --neutral label=certain --out my.model
  tagloom train train.tsv --encoder small --out my.model
  tagloom train train.tsv --encoder base --unlabelled letters/ --out my.model
  tagloom train ships.tsv --init my.model --annotated ner=SHIP --out more.model
  tagloom train train.tsv --encoder bilstm --vectors glove.6B.100d.txt --out my.model
  tagloom train train.tsv --dev dev.tsv --preset pfeiffer --vectors cc.de.300.bin.gz --out my.model")]
pub struct Args {
    /// Files or folders of labelled sentences; each may have its own layers [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Layers that are read and never predicted; tagging needs them too
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = name)]
    inputs: Vec<String>,

    /// Members of JSON records with your own features, or a vector, for each token; tagging needs them too
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = name)]
    features: Vec<String>,

    /// Learn these span types as a layer of their own; output and scores keep their original layer
    #[arg(long, value_name = "LAYER=A,B", value_parser = assignment)]
    group: Vec<(String, Vec<String>)>,

    /// A sentence has the neutral class exactly when it has no span in this token layer
    #[arg(long, value_name = "SENTENCE_LAYER=TOKEN_LAYER", value_parser = pair)]
    tie: Vec<(String, String)>,

    /// The class of sentences with nothing to find; evidence for the others is learnt, even without token labels
    #[arg(long, value_name = "SENTENCE_LAYER=CLASS", value_parser = pair)]
    neutral: Vec<(String, String)>,

    /// Read the token labels of only this share of the training and dev sentences, from 0 to 1 [default: 1]
    #[arg(long, value_name = "SHARE")]
    token_labels: Option<f64>,

    /// Whether raw text is cut into sentences, now and when tagging [default: sentences]
    #[arg(long, value_name = "UNIT", value_parser = ["sentences", "none"])]
    split: Option<String>,

    /// These span types are all that LAYER was annotated for, so its O leaves the others open; FILE:LAYER says
    /// it of one file
    #[arg(long, value_name = "LAYER=A,B", value_parser = assignment)]
    annotated: Vec<(String, Vec<String>)>,

    /// Also learn from this text, by self-training; any labels in it are ignored
    #[arg(long, alias = "unlabeled", value_name = "FILE")]
    unlabelled: Vec<PathBuf>,

    /// Go on from this model, with its settings, layers and labels; new layers and labels are added
    #[arg(long, value_name = "MODEL")]
    init: Option<PathBuf>,

    #[command(flatten)]
    training: TrainingArgs,

    #[command(flatten)]
    read: ReadArgs,
}

impl Args {
    fn settings(&self) -> Result<Settings> {
        let mut settings = set(self.training.settings()?, given(&self.inputs), Settings::inputs);
        settings = set(settings, self.split.as_ref().map(|unit| unit == "sentences"), Settings::split);
        settings = set(settings, given(&self.unlabelled), Settings::unlabelled);
        settings = set(settings, self.init.as_ref(), Settings::init);
        settings = set(settings, given(&self.features), Settings::features);
        settings = set(settings, self.token_labels, Settings::token_labels);
        settings = self.tie.iter().fold(settings, |settings, (layer, tied)| settings.tie(layer, tied));
        settings =
            self.neutral.iter().fold(settings, |settings, (layer, class)| settings.neutral(layer, class));
        settings =
            self.annotated.iter().fold(settings, |settings, (layer, types)| settings.annotated(layer, types));
        Ok(self.group.iter().fold(settings, |settings, (name, types)| settings.group(name, types)))
    }
}

pub fn run(args: Args, notes: &Notes) -> Result {
    let started = Instant::now();
    let settings = args.settings()?;
    args.training.check_output(sources(&args.files), &settings)?;
    let mut options = args.read.options()?;
    if let Some(path) = settings.initial_model() {
        Model::load(path)?.prepare(&mut options, true);
    }
    settings.prepare(&mut options);
    let corpus = Corpus::read(sources(&args.files), &options, notes)?;
    options.usual_columns.extend(corpus.columns.iter().map(|columns| columns.names.clone()));
    let dev = args.training.read_dev(&options, notes)?;
    let train = |monitor: &_| train(&corpus, dev.as_ref(), &settings, &options, monitor, notes);
    let description = args.training.run(started, &settings, notes, train)?;
    if would_gain_from_encoder(&description) && !settings.names_encoder() {
        say(
            "With few sentences, a pretrained encoder is usually far more accurate: add --encoder small for English \
             (it downloads 90 MB once), or --encoder multilingual.",
        );
    }
    Ok(())
}

/// Whether the described `model` is sparse, trained on few sentences, and not known to be nearly perfect already.
fn would_gain_from_encoder(model: &Value) -> bool {
    let scores = model["held_out"]["layers"].as_object();
    let is_weak = |layer: &Value| layer["f1"].as_f64().is_some_and(|f1| f1 < 0.95);
    model["settings"]["encoder"] == "sparse"
        && model["training"]["init"].is_null()
        && model["training"]["sentences"].as_u64().is_some_and(|sentences| sentences <= 10_000)
        && scores.is_none_or(|layers| layers.values().any(is_weak))
}
