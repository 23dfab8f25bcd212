//! Trains a language model of characters on plain text.

use std::hash::{Hash, Hasher};
use std::ops::ControlFlow;
use std::path::PathBuf;

use tagloom_corpus::{Place, Reader};
use tagloom_nn::{ForwardCtx, LanguageModel, Parameters, Tensor, values};
use xxhash_rust::xxh3::Xxh3;

use super::checkpoint::{Checkpoint, Checkpoints};
use super::descent::Descent;
use super::schedule::{MAX_NORM, Schedule};
use crate::encoders::neural::{Alphabet, BatchSize, CharLm, by_length};
use crate::settings::MAX_WIDTH;
use crate::train::fit::epochs::{Learner, fit};
use crate::train::monitor::{Monitor, thread_pool};
use crate::{Error, Result};

/// A longer sentence is learnt in chunks of this many characters.
const CHUNK_LENGTH: usize = 256;
const BATCH: BatchSize = BatchSize::items(2048);
/// One chunk in this many is held out, or fewer if that would be more than `MAX_HELD_OUT`.
const HELD_OUT_EVERY: usize = 50;
const MAX_HELD_OUT: usize = 1000;
/// Without `--epochs`, a short text is repeated until about this many characters have been read.
const DEFAULT_CHARACTERS: usize = 5_000_000;

/// The settings of `tagloom pretrain`.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "each is the flag with the same name")]
pub struct Pretraining {
    pub hidden: usize,
    pub epochs: Option<usize>,
    pub seed: u64,
    pub threads: Option<usize>,
    pub checkpoints: Option<PathBuf>,
    pub resume: bool,
}

/// A language model, and how its training went.
pub struct PretrainedCharLm {
    /// What is to be saved.
    pub char_lm: CharLm,
    /// The length of the text.
    pub characters: usize,
    /// The epochs that ended.
    pub epochs: usize,
    /// Whether it was stopped before the last.
    pub is_interrupted: bool,
    /// On held-out text, if there was enough for any.
    pub bits_per_character: Option<f64>,
}

/// The character ids of a sentence or a part of one. They take two bytes each, since the whole text is in memory.
type Chunk = Box<[u16]>;

fn read_chunks(reader: Reader) -> Result<(Alphabet, Vec<Chunk>)> {
    // Until the alphabet is known, a sentence is kept as one string with a line for each token.
    let mut sentences = Vec::new();
    for record in reader {
        let record = record?;
        sentences.extend(record.sentences().map(|sentence| record.tokens[sentence].join("\n")));
    }
    let alphabet = Alphabet::of(sentences.iter().flat_map(|sentence| sentence.split('\n')));
    let mut chunks = Vec::new();
    for sentence in sentences {
        let sequence = alphabet.encode(sentence.split('\n'));
        let ids = sequence.ids();
        // Chunks overlap by a character, so that every character is predicted in both directions.
        let chunk_at =
            |start: usize| ids[start..].iter().take(CHUNK_LENGTH + 1).map(|&id| id as u16).collect();
        chunks.extend((0..ids.len() - 1).step_by(CHUNK_LENGTH).map(chunk_at));
    }
    Ok((alphabet, chunks))
}

fn lengths(chunks: &[Chunk]) -> Vec<usize> {
    chunks.iter().map(|chunk| chunk.len()).collect()
}

/// The summed loss of the `chunks` in `batch`, and the number of predictions that it is the sum of.
fn summed_loss(
    network: LanguageModel,
    ctx: &mut ForwardCtx,
    chunks: &[Chunk],
    batch: &[usize],
) -> Result<(Tensor, f64)> {
    let texts: Vec<Vec<u32>> =
        batch.iter().map(|&index| chunks[index].iter().map(|&id| id.into()).collect()).collect();
    let texts: Vec<&[u32]> = texts.iter().map(Vec::as_slice).collect();
    let states = network.forward(ctx, &texts)?;
    let predictions = texts.iter().map(|text| 2.0 * (text.len() - 1) as f64).sum();
    Ok((network.loss(ctx, &states, &texts)?, predictions))
}

/// The mean loss on `chunks`, in bits; `None` if there are none.
fn bits_per_character(char_lm: &CharLm, chunks: &[Chunk]) -> Result<Option<f64>> {
    let (mut total, mut count) = (0.0, 0.0);
    for batch in by_length(&lengths(chunks), BATCH, None) {
        let mut ctx = ForwardCtx::inference(&char_lm.parameters);
        let (loss, predictions) = summed_loss(char_lm.network, &mut ctx, chunks, &batch)?;
        total += f64::from(values(&loss)?[0]);
        count += predictions;
    }
    Ok((count > 0.0).then(|| total / count / std::f64::consts::LN_2))
}

struct CharLmLearner {
    network: LanguageModel,
    chunks: Vec<Chunk>,
    descent: Descent,
}

impl Learner for CharLmLearner {
    fn batches_done(&self) -> u64 {
        self.descent.batches_done()
    }

    fn batches(&mut self, epoch: usize) -> Vec<Vec<usize>> {
        self.descent.batches(&lengths(&self.chunks), BATCH, epoch)
    }

    fn work(&self, batch: &[usize]) -> usize {
        batch.iter().map(|&index| self.chunks[index].len()).sum()
    }

    fn learn(&mut self, batch: &[usize]) -> Result<ControlFlow<()>> {
        self.descent.step(|ctx| {
            let (loss, predictions) = summed_loss(self.network, ctx, &self.chunks, batch)?;
            Ok(Some((loss / predictions)?))
        })
    }

    fn end_epoch(&mut self, _: usize) -> Result<ControlFlow<()>> {
        self.descent.end_epoch(None)
    }
}

impl Pretraining {
    /// Learns the tokens of what `reader` reads, from `place`. Labels are not read.
    pub fn run(&self, reader: Reader, place: &Place, monitor: &Monitor) -> Result<PretrainedCharLm> {
        self.check()?;
        let (alphabet, mut chunks) = read_chunks(reader)?;
        if chunks.is_empty() {
            return Err(place
                .error("there is no text to learn from", "name a file of plain text, or a corpus")
                .into());
        }
        let characters: usize = lengths(&chunks).iter().sum();
        let epochs = self.epochs.unwrap_or((DEFAULT_CHARACTERS / characters).clamp(1, 20));
        let checkpoint = self.open_checkpoint(&chunks, epochs)?;
        let held_out = self.hold_out(&mut chunks);
        monitor.plan(epochs.saturating_mul(lengths(&chunks).iter().sum()));

        let network = LanguageModel { characters: alphabet.size(), hidden: self.hidden };
        let parameters = Parameters::new(&network.param_specs(), self.seed)?;
        let descent = Descent::new(parameters, self.schedule(&chunks, epochs), self.seed, checkpoint)?;
        let mut learner = CharLmLearner { network, chunks, descent };
        thread_pool(self.threads)?.install(|| {
            let is_finished = fit(&mut learner, epochs, monitor)?;
            let (parameters, epochs) = learner.descent.finish(is_finished, monitor)?;
            monitor.check_trained(epochs.trained == 0)?;
            let char_lm = CharLm { alphabet, network, parameters };
            Ok(PretrainedCharLm {
                bits_per_character: bits_per_character(&char_lm, &held_out)?,
                char_lm,
                characters,
                epochs: epochs.trained,
                is_interrupted: !is_finished,
            })
        })
    }

    fn check(&self) -> Result<()> {
        if (1..=MAX_WIDTH).contains(&self.hidden) {
            return Ok(());
        }
        Err(Error::new(
            format!("`hidden` is {}", self.hidden),
            format!("give a number from 1 to {MAX_WIDTH}"),
        ))
    }

    /// The checkpoint of a training with these settings on this text, if there is a folder for one.
    fn open_checkpoint(&self, chunks: &[Chunk], epochs: usize) -> Result<Option<Checkpoint>> {
        let Some(folder) = &self.checkpoints else { return Ok(None) };
        let mut hasher = Xxh3::new();
        (env!("CARGO_PKG_VERSION"), self.hidden, self.seed, epochs, chunks).hash(&mut hasher);
        Ok(Some(Checkpoints::open(folder, hasher.finish(), self.resume)?.file("char-lm")))
    }

    /// Shuffles `chunks`, and takes out those that measure the model.
    fn hold_out(&self, chunks: &mut Vec<Chunk>) -> Vec<Chunk> {
        fastrand::Rng::with_seed(self.seed).shuffle(chunks);
        let held_out = (chunks.len() / HELD_OUT_EVERY).min(MAX_HELD_OUT);
        chunks.split_off(chunks.len() - held_out)
    }

    fn schedule(&self, chunks: &[Chunk], epochs: usize) -> Schedule {
        let steps = (by_length(&lengths(chunks), BATCH, None).len() as u64).saturating_mul(epochs as u64);
        Schedule {
            // A wider layer sums more changed weights into each unit, so it needs shorter steps.
            peak_rate: (0.16 / (self.hidden as f32).sqrt()).min(0.02),
            warm_up: (steps / 20).min(200),
            end: Some(steps),
            patience: usize::MAX,
            decay: 1.0,
            max_norm: MAX_NORM,
            lr_scale: |_| 1.0,
        }
    }
}
