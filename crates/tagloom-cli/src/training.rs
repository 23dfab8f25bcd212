//! The flags and the steps that the commands which train a tagger share.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use serde_json::Value;
use tagloom::internal::{Model, Monitor};
use tagloom::{Coupling, Settings};
use tagloom_corpus::{Corpus, Notes, OutputKind, ReadOptions, Source};

use crate::network::NetworkArgs;
use crate::reading::{name, sources};
use crate::running::{Run, checkpoints_beside};
use crate::writing::ForceArg;
use crate::{Result, say, tables, warn};

#[derive(clap::Args)]
pub struct TrainingArgs {
    /// Where to write the model
    #[arg(long, short, value_name = "MODEL")]
    pub out: PathBuf,

    #[command(flatten)]
    force: ForceArg,

    /// Sentences to choose, calibrate and score on
    #[arg(long, value_name = "FILE")]
    dev: Vec<PathBuf>,

    /// A TOML file of settings, named as the flags are; flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Defaults that --config and flags override; pfeiffer is the network and training of Pfeiffer et al., and last,
    /// attn and joint are those of Rei and Søgaard
    #[arg(long, value_name = "NAME", value_parser = ["pfeiffer", "last", "attn", "joint"], ignore_case = true)]
    preset: Option<String>,

    /// The layers to learn, in order [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = name)]
    layers: Vec<String>,

    /// Layers that only help: they never decide what is chosen
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = name)]
    aux: Vec<String>,

    /// What turns words into scores: sparse, bilstm, or a pretrained encoder. That is small, base, multilingual, a
    /// Hugging Face name or a folder [default: sparse]
    #[arg(long, value_name = "NAME", value_parser = name)]
    encoder: Option<String>,

    /// How the layers inform each other [default: auto]
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = PossibleValuesParser::new(Coupling::names()).try_map(|name| name.parse::<Coupling>()))]
    coupling: Option<Coupling>,

    /// A list with a phrase, a tab and a label on each line; the model keeps it
    #[arg(long, value_name = "FILE")]
    gazetteer: Vec<PathBuf>,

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

    /// Fail unless MODEL.checkpoint is of this very training; a network goes on from one that is in any case
    #[arg(long)]
    resume: bool,

    /// Print the result as `tagloom info --json` does
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    network: NetworkArgs,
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

pub fn given<T>(values: &[T]) -> Option<&[T]> {
    (!values.is_empty()).then_some(values)
}

impl TrainingArgs {
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = self.config.as_ref().map(Settings::from_file).transpose()?.unwrap_or_default();
        settings = self.network.apply(set(settings, self.preset.as_deref(), Settings::preset));
        settings = set(settings, checkpoints_beside(&self.out), Settings::checkpoints);
        settings = set(settings, self.resume.then_some(true), Settings::resume);
        settings = set(settings, given(&self.layers), Settings::layers);
        settings = set(settings, given(&self.aux), Settings::aux);
        settings = set(settings, given(&self.gazetteer), Settings::gazetteer);
        settings = set(settings, self.encoder.as_deref(), Settings::encoder);
        settings = set(settings, self.coupling, Settings::coupling);
        settings = set(settings, self.sample, Settings::sample);
        settings = set(settings, self.epochs, Settings::epochs);
        settings = set(settings, self.seed, Settings::seed);
        Ok(set(settings, self.threads, Settings::threads))
    }

    /// Fails unless the model can be written without loss. It may replace the model to go on from.
    pub fn check_output(&self, mut inputs: Vec<Source>, settings: &Settings) -> Result {
        let named = settings.files().filter(|file| settings.initial_model() != Some(file));
        inputs.extend(self.dev.iter().chain(&self.config).chain(named).map(Into::into));
        Ok(self.force.output(&self.out).check(OutputKind::Model, &inputs)?)
    }

    pub fn read_dev(&self, options: &ReadOptions, notes: &Notes) -> Result<Option<Corpus>> {
        Ok(given(&self.dev).map(|files| Corpus::read(sources(files), options, notes)).transpose()?)
    }

    /// Runs `train`, writes its model and shows it. Returns its description.
    pub fn run(
        &self,
        started: Instant,
        settings: &Settings,
        notes: &Notes,
        train: impl FnOnce(&Monitor) -> tagloom::Result<Model>,
    ) -> Result<Value> {
        warn(notes);
        let run = Run::start(&self.out, settings.resumes())?;
        let model = run.watch(train)?;
        let description = model.describe();
        let training = &description["training"];
        let ending = run.ending(training["interrupted"] == true);
        let path = run.destination(ending);
        model.save(&path)?;
        warn(notes);
        say(&format!(
            "{} on {} sentences in {:.1} s, and wrote {}.",
            ending.opening(),
            training["sentences"],
            started.elapsed().as_secs_f64(),
            path.display()
        ));
        writeln!(
            io::stdout(),
            "{}",
            if self.json { description.to_string() } else { tables::model(&description) }
        )?;
        run.finish(ending, &path).map(|()| description)
    }
}
