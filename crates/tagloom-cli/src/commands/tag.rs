use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use clap::builder::RangedU64ValueParser;
use tagloom::internal::{Model, TagOptions, thread_pool};
use tagloom_corpus::{Format, Notes, Reader, Record, Schema};

use crate::Result;
use crate::reading::{ReadArgs, sources};
use crate::training::positive;
use crate::writing::WriteArgs;

/// Tag sentences or raw text, with a confidence for each answer
///
/// Records are written as they are read, so the input may be of any size. On a terminal the default output
/// is a coloured view; otherwise it is the input's format, or jsonl where that cannot hold labels.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  echo 'Oda Brisk sailed to Velm.' | tagloom tag my.model
  tagloom tag my.model letters/ --to jsonl --out tagged.jsonl
  tagloom tag my.model treebank.conllu --out tagged.conllu
  tagloom tag my.model half-done.tsv --keep-known --to columns
  tagloom tag my.model texts.txt --to label-studio --out tasks.json")]
pub struct Args {
    /// The file that `tagloom train` wrote
    model: PathBuf,

    /// Files or folders to tag [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    write: WriteArgs,

    /// Also list each layer's K likeliest sequences of tags, in jsonl
    #[arg(long, value_name = "K", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1000))]
    n_best: Option<usize>,

    /// Keep the labels that the input has, and tag around them
    #[arg(long)]
    keep_known: bool,

    /// The most threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = positive())]
    threads: Option<usize>,

    #[command(flatten)]
    read: ReadArgs,
}

/// Records are tagged together up to about this many tokens, and at most this many wait to be.
const BATCH_TOKENS: usize = 20_000;

pub fn run(args: Args, notes: &Notes) -> Result {
    let model = Model::load(&args.model)?;
    model.load_encoders()?;
    let mut options = args.read.options()?;
    options.eager = true;
    model.prepare(&mut options, args.keep_known);
    let reader = Reader::open(sources(&args.files), &options, notes)?;
    let format = match args.write.format(reader.format()) {
        None if args.n_best.is_some() => Format::Jsonl,
        _ => args.write.format_of_predictions(reader.format()),
    };
    if args.n_best.is_some() && format != Format::Jsonl {
        return Err(
            format!("{} cannot hold the lists of --n-best\nhelp: add --to jsonl", format.name()).into()
        );
    }
    let inputs = [sources(&args.files), vec![args.model.into()]].concat();
    let mut writer = args.write.predictions(format, &inputs, notes)?.like(reader.columns());
    let tag_options = TagOptions { keep_known: args.keep_known, n_best: args.n_best.unwrap_or(0) };

    let mut schema = Schema::default();
    let (pool, queue, model) = (thread_pool(args.threads)?, Queue::reading(reader), Arc::new(model));
    // One batch is written while the next is tagged.
    let ((send, batches), tagger, notes) = (sync_channel(0), model.clone(), notes.clone());
    let tagging = std::thread::spawn(move || -> tagloom::Result<()> {
        loop {
            let (batch, failure) = queue.next_batch();
            let mut batch: Vec<Record> = batch.into_iter().map(|record| record.into_gold(&options)).collect();
            pool.install(|| tagger.tag_all(&mut batch, tag_options, &notes))?;
            if batch.is_empty() || send.send(batch).is_err() || failure.is_some() {
                return Ok(failure.map_or(Ok(()), Err)?);
            }
        }
    });
    let mut is_first = true;
    for batch in batches {
        for record in &batch {
            schema.observe(record)?;
            // After the first record, so that the input's layers keep their places.
            if std::mem::take(&mut is_first) {
                model.declare(&mut schema);
            }
            writer.write(record, &schema)?;
        }
        writer.flush()?;
    }
    tagging.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    Ok(writer.finish()?)
}

/// Records that a thread reads ahead, so that a batch is whatever has arrived and never waits for more.
struct Queue {
    records: Receiver<tagloom_corpus::Result<Record>>,
    /// The reader puts in a ticket for each few tokens, and so stops when enough are waiting.
    tickets: Receiver<()>,
}

impl Queue {
    const TOKENS_PER_TICKET: usize = 16;
    const TICKETS: usize = BATCH_TOKENS / Self::TOKENS_PER_TICKET;

    fn tickets(record: &Record) -> usize {
        let bytes = record.text.as_ref().map_or(0, |text| text.content.len());
        (1 + record.tokens.len().max(bytes / 8) / Self::TOKENS_PER_TICKET).min(Self::TICKETS)
    }

    fn reading(reader: Reader) -> Self {
        let ((send_record, records), (send_ticket, tickets)) =
            (sync_channel(Self::TICKETS), sync_channel(Self::TICKETS));
        std::thread::spawn(move || {
            for record in reader {
                let has_room =
                    (0..record.as_ref().map_or(0, Self::tickets)).all(|_| send_ticket.send(()).is_ok());
                if !has_room || send_record.send(record).is_err() {
                    break;
                }
            }
        });
        Self { records, tickets }
    }

    /// The records that are waiting, or else the next one, and the error that follows them if there is one.
    fn next_batch(&self) -> (Vec<Record>, Option<tagloom_corpus::Error>) {
        let (mut batch, mut failure) = (Vec::new(), None);
        for record in self.records.recv().into_iter().chain(self.records.try_iter()) {
            record.map_or_else(|error| failure = Some(error), |record| batch.push(record));
        }
        self.tickets.iter().take(batch.iter().map(Self::tickets).sum()).for_each(drop);
        (batch, failure)
    }
}
