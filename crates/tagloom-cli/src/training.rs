//! The flags and the steps that the commands which train a tagger share.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use tagloom::Settings;
use tagloom::info::ModelInfo;
use tagloom::internal::{Model, Monitor};
use tagloom_corpus::{Corpus, Notes, OutputKind, ReadOptions, Source};

use crate::reading::read_optional;
use crate::running::{TrainingRun, checkpoints_beside};
use crate::setting_flags::SettingFlags;
use crate::writing::ForceArg;
use crate::{Result, say, tables, warn};

#[derive(clap::Args)]
pub struct TrainingArgs<const FOR_DISTIL: bool> {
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

    /// Print the result as `tagloom info --json` does
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    flags: SettingFlags<FOR_DISTIL>,
}

/// How much a model was trained on.
fn sentences(info: &ModelInfo) -> String {
    match (&info.silver, info.training.sentences) {
        (None, gold) => format!("{gold} sentences"),
        (Some(silver), 0) => format!("{} silver sentences", silver.sentences),
        (Some(silver), gold) => format!("{gold} gold and {} silver sentences", silver.sentences),
    }
}

impl<const FOR_DISTIL: bool> TrainingArgs<FOR_DISTIL> {
    /// Those of `--config`, overridden by the flags.
    pub fn settings(&self) -> Result<Settings> {
        let settings =
            self.flags.apply(self.config.as_ref().map(Settings::from_file).transpose()?.unwrap_or_default());
        Ok(match checkpoints_beside(&self.out) {
            Some(folder) => settings.checkpoints(folder),
            None => settings,
        })
    }

    /// Fails unless the model can be written without loss. It may replace the model to go on from.
    pub fn check_output(&self, mut inputs: Vec<Source>, settings: &Settings) -> Result {
        let named = settings.files().filter(|file| settings.initial_model() != Some(file));
        inputs.extend(self.dev.iter().chain(&self.config).chain(named).map(Into::into));
        Ok(self.force.output(&self.out).check(OutputKind::Model, &inputs)?)
    }

    pub fn read_dev(&self, options: &ReadOptions, notes: &Notes) -> Result<Option<Corpus>> {
        read_optional(&self.dev, options, notes)
    }

    /// Runs `train`, writes its model and shows it. Returns what it says of itself.
    pub fn run(
        &self,
        started: Instant,
        settings: &Settings,
        notes: &Notes,
        train: impl FnOnce(&Monitor) -> tagloom::Result<Model>,
    ) -> Result<ModelInfo> {
        warn(notes);
        let run = TrainingRun::start(&self.out, settings.resumes())?;
        let model = run.watch(train)?;
        let info = model.info();
        let ending = run.ending(info.training.interrupted);
        let path = run.destination(ending);
        model.save(&path)?;
        warn(notes);
        say(&format!(
            "{} on {} in {:.1} s, and wrote {}.",
            ending.opening(),
            sentences(&info),
            started.elapsed().as_secs_f64(),
            path.display()
        ));
        writeln!(io::stdout(), "{}", if self.json { info.to_json() } else { tables::model(&info) })?;
        run.finish(ending, &path).map(|()| info)
    }
}
