use std::path::PathBuf;
use std::time::Instant;

use tagloom::internal::{Model, Pretraining};
use tagloom_corpus::{Notes, Place, Reader};

use crate::reading::{ReadArgs, sources};
use crate::running::{Checkpoints, interruptible, with_progress};
use crate::training::{positive, refuse_divergence, refuse_to_overwrite};
use crate::{Result, say, warn};

/// Train a language model of characters on plain text, for `train --char-lm`
///
/// It reads the text forwards and backwards, and its states at the edges of a word become that word's
/// features. Any corpus will do as text; its labels are not used. Ctrl-C stops early and keeps the model so far.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tagloom pretrain letters.txt --out letters.lm
  tagloom train train.tsv --encoder bilstm --char-lm letters.lm --out my.model")]
pub struct Args {
    /// Files or folders of text [default: standard input]
    #[arg(value_name = "TEXT")]
    files: Vec<PathBuf>,

    /// Where to write the language model
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,

    /// Units in each direction
    #[arg(long, value_name = "N", value_parser = positive(), default_value_t = 256)]
    hidden: usize,

    /// Run exactly this many epochs [default: 1, or up to 20 for under 5 million characters]
    #[arg(long, value_name = "N", value_parser = positive())]
    epochs: Option<usize>,

    /// The same text and seed give the same model
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// The most threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = positive())]
    threads: Option<usize>,

    /// Go on with a killed or interrupted training, from FILE.checkpoint
    #[arg(long)]
    resume: bool,

    #[command(flatten)]
    read: ReadArgs,
}

pub fn run(Args { files, out, hidden, epochs, seed, threads, resume, read }: Args, notes: &Notes) -> Result {
    let (started, checkpoints) = (Instant::now(), Checkpoints::beside(&out));
    refuse_to_overwrite(&out, files.iter())?;
    Model::check_writable(&out)?;
    let reader = Reader::open(sources(&files), &read.options()?, notes)?;
    let place =
        files.first().map_or_else(|| Place::file("standard input"), |file| Place::file(file.display()));
    let pretraining =
        Pretraining { hidden, epochs, seed, threads, checkpoints: checkpoints.0.clone(), resume };
    checkpoints.announce(resume);
    let monitor = interruptible()?;
    let pretrained = with_progress(&monitor, || pretraining.run(reader, &place, &monitor))?;
    pretrained.char_lm.save(&out)?;
    warn(notes);
    checkpoints.close(&monitor);
    say(&format!(
        "{} on {} characters for {} epochs in {:.1} s, and wrote {}.",
        if monitor.is_stopped() { "Interrupted; kept the model so far, trained" } else { "Trained" },
        pretrained.characters,
        pretrained.epochs,
        started.elapsed().as_secs_f64(),
        out.display()
    ));
    if let Some(bits) = pretrained.bits_per_character {
        say(&format!("Held-out text costs {bits:.2} bits a character."));
    }
    refuse_divergence(&monitor, &out)
}
