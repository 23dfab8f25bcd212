//! `tagloom serve`: starts the HTTP service.

use std::path::PathBuf;

use tagloom::Settings;
use tagloom_corpus::{Notes, Place};
use tagloom_serve::{Address, Hangup, Options, Service, SourceOptions};

use crate::reading::{ReadArgs, name, positive, sources};
use crate::{Result, warn};

/// Tag over HTTP, and with a store learn while people annotate
///
/// It has a page of its own at /, Label Studio's backend under /label-studio, INCEpTION's recommender under
/// /inception, and metrics for Prometheus at /metrics. On any address but loopback, callers need the token in the
/// environment variable TAGLOOM_TOKEN.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tagloom serve my.model
  tagloom serve --store letters --pool letters.txt
  tagloom serve --store letters --pool letters.txt --rules names.tsv --silver llm.jsonl
  tagloom serve my.model --store letters --train export.json
  tagloom serve --store letters --encoder small --host 0.0.0.0")]
pub struct ServeCommand {
    /// The model to tag with, and to go on from; it is loaded again when its file changes, and on SIGHUP
    #[arg(required_unless_present = "store")]
    model: Option<PathBuf>,

    /// Keep annotations in this folder, and learn from them
    #[arg(long, value_name = "FOLDER")]
    store: Option<PathBuf>,

    /// Import labelled files into the store; importing them again changes nothing
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "store")]
    train: Vec<PathBuf>,

    /// Add texts to those that the page and /v1/next choose from
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "store")]
    pool: Vec<PathBuf>,

    /// Suggest the matches of this gazetteer, whose phrases may be /regular expressions/, and learn from them
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,

    /// The layer of the rules' matches [default: ner]
    #[arg(long, value_name = "NAME", value_parser = name, requires = "rules")]
    layer: Option<String>,

    /// Let the rules' phrases match in any letter case
    #[arg(long, requires = "rules")]
    ignore_case: bool,

    /// Learn from these labels, which may be wrong, as `tagloom train` does; each file or folder is one source
    #[arg(long, value_name = "FILE", requires = "store")]
    silver: Vec<PathBuf>,

    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,

    /// The port to listen on; 0 takes a free one
    #[arg(long, value_name = "N", default_value_t = 9090)]
    port: u16,

    /// The encoder to train, where there is no MODEL [default: sparse]
    #[arg(long, value_name = "NAME", value_parser = name, requires = "store")]
    encoder: Option<String>,

    /// A TOML file of settings to train with, as for `tagloom train`
    #[arg(long, value_name = "FILE", requires = "store")]
    config: Option<PathBuf>,

    /// The most threads for one training [default: all cores]
    #[arg(long, value_name = "N", value_parser = positive())]
    threads: Option<usize>,

    #[command(flatten)]
    read: ReadArgs,
}

pub fn run(args: ServeCommand, notes: &Notes) -> Result {
    // This comes first, since a start may take minutes, and SIGHUP would otherwise end it.
    let hangup = Hangup::catch()?;
    let mut settings = args.config.as_ref().map(Settings::from_file).transpose()?.unwrap_or_default();
    if let Some(encoder) = &args.encoder {
        settings = settings.encoder(encoder);
    }
    if !args.silver.is_empty() {
        settings = settings.silver(&args.silver);
    }
    if let Some(threads) = args.threads {
        settings = settings.threads(threads);
    }
    if let Some(config) = args.config.filter(|_| settings.initial_model().is_some()) {
        return Err(Place::file(config.display())
            .error("`init` is not for a server", "name that model as MODEL")
            .into());
    }
    let token = std::env::var_os("TAGLOOM_TOKEN").map(|token| token.to_string_lossy().into_owned());
    let address = Address::bind(&args.host, args.port, token)?;
    let options = args.read.options()?;
    let mut service =
        Service::open(Options { model: args.model, store: args.store, settings, merge: options.merge })?;
    let given = SourceOptions { rules: args.rules, layer: args.layer, ignores_case: args.ignore_case };
    service.open_sources(given, &options, notes)?;
    if !args.train.is_empty() {
        service.import(sources(&args.train), &options, notes)?;
    }
    if !args.pool.is_empty() {
        service.import_pool(sources(&args.pool), &options, notes)?;
    }
    warn(notes);
    tagloom_serve::run(service, address, hangup)
}
