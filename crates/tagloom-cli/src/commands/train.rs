use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use tagloom::internal::{Model, Monitor, train};
use tagloom::{Coupling, Settings};
use tagloom_corpus::{Corpus, Notes, Place};

use crate::network::NetworkArgs;
use crate::reading::{ReadArgs, assignment, name, sources};
use crate::running::{Checkpoints, interruptible, with_progress};
use crate::{Result, say, tables, warn};

/// Train one model on all layers of labelled sentences
///
/// Ends with held-out scores for each layer: on --dev, or without one by cross-validation. Ctrl-C stops
/// early and keeps the best model so far.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tagloom train train.tsv --out my.model
  tagloom train train.conll --columns token,pos,ner --dev dev.conll --out my.model
  tagloom train treebank.conllu entities.jsonl --layers ner --aux upos --out my.model
  tagloom train export.json --gazetteer places.tsv --out my.model
  tagloom train train.tsv --encoder bilstm --vectors glove.6B.100d.txt --out my.model
  tagloom train train.tsv --dev dev.tsv --preset pfeiffer --vectors cc.de.300.bin.gz --out my.model")]
pub struct Args {
    /// Files or folders of labelled sentences; each may have its own layers [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Where to write the model
    #[arg(long, short, value_name = "MODEL")]
    out: PathBuf,

    /// Sentences to choose, calibrate and score on
    #[arg(long, value_name = "FILE")]
    dev: Vec<PathBuf>,

    /// A TOML file of settings, named as the flags are; flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Defaults that --config and flags override; pfeiffer is the network and training of Pfeiffer et al.
    #[arg(long, value_name = "NAME", value_parser = ["pfeiffer"], ignore_case = true)]
    preset: Option<String>,

    /// The layers to learn, in order [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = name)]
    layers: Vec<String>,

    /// Layers that only help: they never decide what is chosen
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = name)]
    aux: Vec<String>,

    /// Layers that are read and never predicted; tagging needs them too
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = name)]
    inputs: Vec<String>,

    /// What turns words into scores [default: sparse]
    #[arg(long, value_name = "NAME", value_parser = ["sparse", "bilstm"], ignore_case = true)]
    encoder: Option<String>,

    /// How the layers inform each other [default: auto]
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = PossibleValuesParser::new(Coupling::names()).try_map(|name| name.parse::<Coupling>()))]
    coupling: Option<Coupling>,

    /// A list with a phrase, a tab and a label on each line; the model keeps it
    #[arg(long, value_name = "FILE")]
    gazetteer: Vec<PathBuf>,

    /// Learn these span types as a layer of their own; output and scores keep their original layer
    #[arg(long, value_name = "LAYER=A,B", value_parser = assignment)]
    group: Vec<(String, Vec<String>)>,

    /// Whether raw text is cut into sentences, now and when tagging [default: sentences]
    #[arg(long, value_name = "UNIT", value_parser = ["sentences", "none"])]
    split: Option<String>,

    /// Train on this many sentences, drawn by the seed
    #[arg(long, value_name = "N", value_parser = positive())]
    sample: Option<usize>,

    /// Run exactly this many epochs [default: by the size of the data]
    #[arg(long, value_name = "N", value_parser = positive())]
    epochs: Option<usize>,

    /// The same data and seed give the same model [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// The most threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = positive())]
    threads: Option<usize>,

    /// Go on with a killed or interrupted training of a network, from MODEL.checkpoint
    #[arg(long)]
    resume: bool,

    /// Print the result as `tagloom info --json` does
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    network: NetworkArgs,

    #[command(flatten)]
    read: ReadArgs,
}

pub fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

/// Applies a flag if it was given.
pub fn set<T>(
    settings: Settings,
    value: Option<T>,
    setter: impl FnOnce(Settings, T) -> Settings,
) -> Settings {
    match value {
        Some(value) => setter(settings, value),
        None => settings,
    }
}

impl Args {
    fn settings(&self, checkpoints: &Checkpoints) -> Result<Settings> {
        fn given<T>(values: &[T]) -> Option<&[T]> {
            (!values.is_empty()).then_some(values)
        }
        let mut settings = self.config.as_ref().map(Settings::from_file).transpose()?.unwrap_or_default();
        settings = self.network.apply(set(settings, self.preset.as_deref(), Settings::preset));
        settings = set(settings, checkpoints.0.as_ref(), Settings::checkpoints);
        settings = set(settings, self.resume.then_some(true), Settings::resume);
        settings = set(settings, given(&self.layers), Settings::layers);
        settings = set(settings, given(&self.aux), Settings::aux);
        settings = set(settings, given(&self.inputs), Settings::inputs);
        settings = set(settings, given(&self.gazetteer), Settings::gazetteer);
        settings = set(settings, self.encoder.as_deref(), Settings::encoder);
        settings = set(settings, self.coupling, Settings::coupling);
        settings = set(settings, self.split.as_ref().map(|unit| unit == "sentences"), Settings::split);
        settings = set(settings, self.sample, Settings::sample);
        settings = set(settings, self.epochs, Settings::epochs);
        settings = set(settings, self.seed, Settings::seed);
        settings = set(settings, self.threads, Settings::threads);
        Ok(self.group.iter().fold(settings, |settings, (name, types)| settings.group(name, types)))
    }
}

pub fn run(args: Args, notes: &Notes) -> Result {
    let (started, checkpoints) = (Instant::now(), Checkpoints::beside(&args.out));
    let settings = args.settings(&checkpoints)?;
    refuse_to_overwrite(
        &args.out,
        args.files.iter().chain(&args.dev).chain(&args.config).chain(settings.files()),
    )?;
    Model::check_writable(&args.out)?;
    let mut options = args.read.options()?;
    settings.prepare(&mut options);
    let corpus = Corpus::read(sources(&args.files), &options, notes)?;
    options.usual_columns.extend(corpus.columns.iter().map(|columns| columns.names.clone()));
    let dev =
        (!args.dev.is_empty()).then(|| Corpus::read(sources(&args.dev), &options, notes)).transpose()?;
    warn(notes);

    checkpoints.announce(settings.resumes());
    let monitor = interruptible()?;
    let model =
        with_progress(&monitor, || train(&corpus, dev.as_ref(), &settings, &options, &monitor, notes))?;
    model.save(&args.out)?;
    warn(notes);
    checkpoints.close(&monitor);

    let description = model.describe();
    let training = &description["training"];
    let ending = if training["interrupted"] == true {
        "Interrupted; kept the best model so far, trained"
    } else {
        "Trained"
    };
    say(&format!(
        "{ending} on {} sentences in {:.1} s, and wrote {}.",
        training["sentences"],
        started.elapsed().as_secs_f64(),
        args.out.display()
    ));
    writeln!(
        io::stdout(),
        "{}",
        if args.json { description.to_string() } else { tables::model(&description) }
    )?;
    refuse_divergence(&monitor, &args.out)
}

/// The output of a training that diverged is kept, but a script must not take it for a finished one.
pub fn refuse_divergence(monitor: &Monitor, out: &Path) -> Result {
    if monitor.has_diverged() {
        let cause =
            "the loss stopped being finite, so training ended early; this file has the last good weights";
        return Err(Place::file(out.display())
            .error(cause, "train again, with a lower --learning-rate")
            .into());
    }
    Ok(())
}

/// Fails if `out` is one of the `inputs`, which writing it would destroy.
pub fn refuse_to_overwrite<'a>(out: &Path, mut inputs: impl Iterator<Item = &'a PathBuf>) -> Result {
    let target = out.canonicalize().ok().filter(|target| target.is_file());
    if target.is_some() && inputs.any(|input| input.canonicalize().ok() == target) {
        return Err(Place::file(out.display())
            .error("this file is an input, and would be overwritten", "give --out another path")
            .into());
    }
    Ok(())
}
