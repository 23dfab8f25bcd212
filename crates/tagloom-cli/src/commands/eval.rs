//! `tagloom eval`: tags gold sentences and scores the result.

use std::path::PathBuf;

use tagloom::Tagger;
use tagloom::internal::thread_pool;
use tagloom_corpus::{Corpus, Notes};

use crate::reading::{ReadArgs, positive, sources};
use crate::scoring::ScoreArgs;
use crate::{Result, tables, writing};

/// Tag labelled sentences and score the result
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tagloom eval my.model test.tsv
  tagloom eval my.model test.conll --columns token,pos,ner --json
  tagloom eval hedges.model test.tsv --evidence label=cue")]
pub struct EvalCommand {
    /// The file that `tagloom train` wrote
    model: PathBuf,

    /// Files or folders of labelled sentences [default: standard input]
    gold: Vec<PathBuf>,

    /// Print JSON, with scores as fractions
    #[arg(long)]
    json: bool,

    /// Count only well-formed spans, as seqeval's strict mode does
    #[arg(long)]
    strict: bool,

    /// The most threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = positive())]
    threads: Option<usize>,

    #[command(flatten)]
    scoring: ScoreArgs,

    #[command(flatten)]
    read: ReadArgs,
}

pub fn run(args: EvalCommand, notes: &Notes) -> Result {
    let tagger = Tagger::load(&args.model)?;
    let model = tagger.model();
    let mut options = args.read.options()?;
    model.prepare(&mut options, true);
    let gold = Corpus::read(sources(&args.gold), &options, notes)?;
    let scores = thread_pool(args.threads)?
        .install(|| model.evaluate(&gold, &args.scoring.criteria(args.strict), notes))?;
    writing::print(args.json, &scores.to_json(), || tables::scores(&scores))
}
