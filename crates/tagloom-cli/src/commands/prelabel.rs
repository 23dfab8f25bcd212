//! `tagloom prelabel`: labels text with rules.

use std::path::PathBuf;

use tagloom_corpus::{Format, Notes, ReadOptions, Reader, Schema, Source};
use tagloom_prelabel::{Rules, Tally};

use crate::reading::{ReadArgs, name, sources};
use crate::writing::WriteArgs;
use crate::{Result, say};

/// Label text with rules, to get silver labels for `train --silver`
///
/// One record is written for each that is read. Labels that the input has in the source's layers are replaced,
/// with a warning.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tagloom prelabel letters.txt --rules names.tsv --out silver.jsonl")]
pub struct PrelabelCommand {
    /// Files or folders to label [default: standard input]
    #[arg(value_name = "TEXT")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    write: WriteArgs,

    #[command(flatten)]
    rules: RulesArgs,

    #[command(flatten)]
    read: ReadArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rules")]
struct RulesArgs {
    /// A gazetteer, whose phrases may also be /regular expressions/; may be repeated
    #[arg(long, value_name = "FILE", required = true)]
    rules: Vec<PathBuf>,

    /// The layer that the matches go into [default: ner]
    #[arg(long, value_name = "NAME", value_parser = name)]
    layer: Option<String>,

    /// Let phrases match in any letter case, for text that lacks capitals
    #[arg(long)]
    ignore_case: bool,
}

pub fn run(args: PrelabelCommand, notes: &Notes) -> Result {
    with_rules(&args, &args.read.options()?, notes)
}

/// Streams the records, so the input may be of any size.
fn with_rules(args: &PrelabelCommand, options: &ReadOptions, notes: &Notes) -> Result {
    let RulesArgs { rules: files, layer, ignore_case } = &args.rules;
    let mut rules = Rules::read(files, options, notes)?.ignoring_case(*ignore_case);
    if let Some(name) = layer {
        rules = rules.with_layer(name);
    }
    let reader = Reader::open(sources(&args.files), options, notes)?;
    let format = args.write.format_of_predictions(reader.format());
    let inputs = [sources(&args.files), files.iter().map(Source::from).collect()].concat();
    let mut writer = args.write.predictions(format, &inputs, notes)?.like(reader.columns());
    let mut schema = Schema::default();
    let mut tally = Tally::new(std::slice::from_ref(rules.layer()));
    for record in reader {
        let mut record = record?.into_gold(options);
        record.note_widened_spans(notes);
        rules.layer().clear(&mut record, notes);
        rules.label(&mut record);
        if tally.records() == 0 && format == Format::Jsonl {
            rules.cite(&mut record, args.write.path().map(PathBuf::as_path), notes);
        }
        tally.add(&record);
        schema.observe(&record)?;
        writer.write(&record, &schema)?;
    }
    writer.finish()?;
    rules.check_found(&tally, notes);
    report(&tally, tally.records());
    Ok(())
}

/// Says how many records were `labelled`, and how often each label was given.
fn report(tally: &Tally, labelled: usize) {
    say(&format!("Labelled {labelled} of {} records.", tally.records()));
    tally.lines().for_each(|line| say(&format!("  {line}")));
}
