//! Trains a language model of characters on plain text.

use std::hash::{Hash, Hasher};
use std::ops::ControlFlow;
use std::path::PathBuf;

use tagloom_corpus::{Place, Reader};
use tagloom_nn::{ForwardCtx, LanguageModel, Parameters, Tensor, values};
use xxhash_rust::xxh3::Xxh3;

use super::checkpoint::Checkpoints;
use super::descent::{Descent, Schedule, derived_seed};
use crate::encoders::neural::{Alphabet, BatchSize, CharLm, by_length};
use crate::settings::MAX_WIDTH;
use crate::train::fit::epochs::{Learner, fit};
use crate::train::monitor::{Monitor, thread_pool};
use crate::{Error, Result};

/// A longer sentence is learnt in pieces of this many characters.
const PIECE: usize = 256;
const BATCH: BatchSize = BatchSize::items(2048);
/// One piece in this many is held out, or fewer if that would be more than `MOST_HELD_OUT`.
const HELD_OUT_EVERY: usize = 50;
const MOST_HELD_OUT: usize = 1000;
/// Without `--epochs`, a short text is repeated until about this many characters have been read.
const USUAL_CHARACTERS: usize = 5_000_000;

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

/// Pieces of text, in two bytes a character.
type Pieces = Vec<Box<[u16]>>;

fn read(reader: Reader) -> Result<(Alphabet, Pieces)> {
    let mut sentences = Vec::new();
    for record in reader {
        let record = record?;
        sentences.extend(record.sentences().map(|sentence| record.tokens[sentence].join("\n")));
    }
    let alphabet = Alphabet::of(sentences.iter().flat_map(|sentence| sentence.split('\n')));
    let mut pieces = Pieces::new();
    for spelling in sentences.into_iter().map(|sentence| alphabet.spell(sentence.split('\n'))) {
        // Pieces overlap by a character, so that each one is predicted in both directions.
        let all = spelling.ids();
        let piece = |start: usize| all[start..].iter().take(PIECE + 1).map(|&number| number as u16).collect();
        pieces.extend((0..all.len() - 1).step_by(PIECE).map(piece));
    }
    Ok((alphabet, pieces))
}

fn lengths(pieces: &Pieces) -> Vec<usize> {
    pieces.iter().map(|piece| piece.len()).collect()
}

/// The summed loss of `batch`, and its number of terms.
fn loss(
    shape: LanguageModel,
    ctx: &mut ForwardCtx,
    pieces: &Pieces,
    batch: &[usize],
) -> Result<(Tensor, f64)> {
    let texts: Vec<Vec<u32>> =
        batch.iter().map(|&index| pieces[index].iter().map(|&own| own.into()).collect()).collect();
    let texts: Vec<&[u32]> = texts.iter().map(Vec::as_slice).collect();
    let states = shape.forward(ctx, &texts)?;
    Ok((shape.loss(ctx, &states, &texts)?, texts.iter().map(|text| 2.0 * (text.len() - 1) as f64).sum()))
}

struct Training {
    shape: LanguageModel,
    pieces: Pieces,
    seed: u64,
    descent: Descent,
}

impl Learner for Training {
    fn batches_done(&self) -> u64 {
        self.descent.batches_done()
    }

    fn batches(&mut self, epoch: usize) -> Vec<Vec<usize>> {
        let random = fastrand::Rng::with_seed(derived_seed(self.seed, "batches", epoch as u64));
        by_length(&lengths(&self.pieces), BATCH, Some(random))
    }

    fn work(&self, batch: &[usize]) -> usize {
        batch.iter().map(|&index| self.pieces[index].len()).sum()
    }

    fn learn(&mut self, batch: &[usize]) -> Result<ControlFlow<()>> {
        self.descent.step(|ctx| {
            let (loss, terms) = loss(self.shape, ctx, &self.pieces, batch)?;
            Ok(Some((loss / terms)?))
        })
    }

    fn end_epoch(&mut self, _: usize) -> Result<ControlFlow<()>> {
        self.descent.end_epoch(None)
    }
}

impl Pretraining {
    /// Learns the tokens of what `reader` reads, from `place`. Labels are not read.
    pub fn run(&self, reader: Reader, place: &Place, monitor: &Monitor) -> Result<PretrainedCharLm> {
        if !(1..=MAX_WIDTH).contains(&self.hidden) {
            return Err(Error::new(
                format!("`hidden` is {}", self.hidden),
                format!("give a number from 1 to {MAX_WIDTH}"),
            ));
        }
        let (alphabet, mut pieces) = read(reader)?;
        if pieces.is_empty() {
            return Err(place
                .error("there is no text to learn from", "name a file of plain text, or a corpus")
                .into());
        }
        let (characters, mut hasher) = (lengths(&pieces).iter().sum::<usize>(), Xxh3::new());
        let epochs = self.epochs.unwrap_or((USUAL_CHARACTERS / characters).clamp(1, 20));
        (env!("CARGO_PKG_VERSION"), self.hidden, self.seed, epochs, &pieces).hash(&mut hasher);
        fastrand::Rng::with_seed(self.seed).shuffle(&mut pieces);
        let held_out = pieces.split_off(pieces.len() - (pieces.len() / HELD_OUT_EVERY).min(MOST_HELD_OUT));
        monitor.plan(epochs.saturating_mul(lengths(&pieces).iter().sum()));

        let shape = LanguageModel { characters: alphabet.size(), hidden: self.hidden };
        let steps = (by_length(&lengths(&pieces), BATCH, None).len() as u64).saturating_mul(epochs as u64);
        // A wider layer sums more changed weights into each unit, so it needs shorter steps.
        let rate = (0.16 / (self.hidden as f32).sqrt()).min(0.02);
        let schedule = Schedule {
            rate,
            warm_up: (steps / 20).min(200),
            end: Some(steps),
            patience: usize::MAX,
            factor: |_| 1.0,
        };
        let open = |folder| Checkpoints::open(folder, hasher.finish(), self.resume);
        let checkpoint = self.checkpoints.as_deref().map(open).transpose()?.map(|own| own.file("char-lm"));
        let descent =
            Descent::new(Parameters::new(&shape.param_specs(), self.seed)?, schedule, self.seed, checkpoint)?;
        let mut training = Training { shape, pieces, seed: self.seed, descent };
        thread_pool(self.threads)?.install(|| {
            let is_finished = fit(&mut training, epochs, monitor)?;
            let (parameters, [epochs, _]) = training.descent.finish(is_finished, monitor)?;
            monitor.check_trained(epochs == 0)?;
            let (mut total, mut count) = (0.0, 0.0);
            for batch in by_length(&lengths(&held_out), BATCH, None) {
                let (loss, terms) = loss(shape, &mut ForwardCtx::inference(&parameters), &held_out, &batch)?;
                (total, count) = (total + f64::from(values(&loss)?[0]), count + terms);
            }
            let bits_per_character = (count > 0.0).then(|| total / count / std::f64::consts::LN_2);
            Ok(PretrainedCharLm {
                char_lm: CharLm { alphabet, shape, parameters },
                characters,
                epochs,
                is_interrupted: !is_finished,
                bits_per_character,
            })
        })
    }
}
