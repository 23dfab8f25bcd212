//! The pretrained encoders of a model, and the vectors that training keeps from them.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use half::f16;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;
use rayon::prelude::*;
use tagloom_corpus::Word;
use tagloom_nn::{Architecture, ForwardCtx, Parameters, Tensor, Tuning, values};

use super::{BatchSize, EncodedSentence, by_length};
use crate::encoders::neural::transformer::PretrainedEncoder;
use crate::{Error, Result};

/// Enough to fill the matrix products, and few enough to share 100 sentences between threads.
const BATCH: BatchSize = BatchSize::items(384);
/// How many batches are in memory at once.
const BATCHES: usize = 32;
/// Each feature's variance is drawn towards this one, as if so many tokens had shown it.
const USUAL_VARIANCE: f64 = 0.1;
const PRIOR_TOKENS: f64 = 10.0;

/// A word's vector is theirs, side by side. Only a single one can be tuned.
#[derive(Debug, Clone)]
pub(crate) struct PretrainedEncoders {
    pub(crate) members: Vec<Arc<PretrainedEncoder>>,
    pub(crate) is_frozen: bool,
    /// Each feature's mean in the training sentences, and then what gives each a variance of 1.
    pub(crate) moments: Arc<[f32]>,
}

/// Where a sentence's vectors are kept, in half precision. The file has no name, so it goes with the process.
#[derive(Debug, Clone)]
pub(super) struct Kept {
    file: Arc<Mutex<File>>,
    start: u64,
}

fn no_room(error: io::Error) -> Error {
    Error::internal(
        format!("the encoder's vectors cannot be kept in a temporary file: {error}"),
        "free some space, or set TMPDIR to a folder that has enough",
    )
}

impl Kept {
    fn read(&self, vectors: &mut [f32]) -> io::Result<()> {
        let (mut file, mut bytes) =
            (self.file.lock().unwrap_or_else(PoisonError::into_inner), vec![0; 2 * vectors.len()]);
        file.seek(SeekFrom::Start(self.start))?;
        file.read_exact(&mut bytes)?;
        drop(file);
        let halves: Vec<f16> = bytes.as_chunks().0.iter().map(|&own| f16::from_le_bytes(own)).collect();
        halves.convert_to_f32_slice(vectors);
        Ok(())
    }
}

fn halved(vectors: &[f32]) -> Vec<u8> {
    Vec::<f16>::from_f32_slice(vectors)
        .iter()
        .map(|half| half.to_le_bytes())
        .collect::<Vec<_>>()
        .into_flattened()
}

impl PretrainedEncoders {
    pub(crate) fn width(&self) -> usize {
        self.members.iter().map(|encoder| encoder.width()).sum()
    }

    /// How many weights a word piece passes through.
    pub(crate) fn size(&self) -> usize {
        let size =
            |Architecture { width, ffn_width: inner, layers, .. }| layers * width * (4 * width + 2 * inner);
        self.members.iter().map(|encoder| size(encoder.architecture())).sum()
    }

    /// `[tokens, width]`, as pretraining left the encoders.
    fn encode(&self, sentences: &[&[Word]]) -> Result<Vec<f32>> {
        let (untrained, mut parts) = (Parameters::default(), Vec::new());
        for encoder in &self.members {
            parts.extend(encoder.words(&mut ForwardCtx::inference(&untrained), Tuning::Frozen, sentences)?);
        }
        let vectors = Tensor::cat(&parts, 1)?.contiguous()?;
        Ok(values(&vectors)?.to_vec())
    }

    /// `[tokens, width]`, which is computed unless all are kept.
    pub(super) fn vectors(&self, sentences: &[&EncodedSentence]) -> Result<Vec<f32>> {
        let Some(kept) = sentences.iter().map(|sentence| sentence.kept.as_ref()).collect::<Option<Vec<_>>>()
        else {
            // Rounded as kept ones are, so that held-out scores are those that tagging gives.
            let mut vectors = self.encode(&EncodedSentence::tokens_of(sentences))?;
            Vec::<f16>::from_f32_slice(&vectors).convert_to_f32_slice(&mut vectors);
            return Ok(vectors);
        };
        let mut vectors = Vec::new();
        for (kept, sentence) in kept.into_iter().zip(sentences) {
            let start = vectors.len();
            vectors.resize(start + sentence.tokens.len() * self.width(), 0.0);
            kept.read(&mut vectors[start..]).map_err(no_room)?;
        }
        Ok(vectors)
    }

    /// Computes the vectors of `sentences` once for all epochs and folds. `advance` is told of each batch's
    /// tokens, and returns false to stop.
    pub(crate) fn keep(
        &self,
        mut sentences: Vec<&mut EncodedSentence>,
        advance: impl Fn(usize) -> bool + Sync,
    ) -> Result<()> {
        let lengths: Vec<usize> = sentences.iter().map(|sentence| sentence.tokens.len()).collect();
        let (file, mut start) = (Arc::new(Mutex::new(tempfile::tempfile().map_err(no_room)?)), 0);
        for batches in by_length(&lengths, BATCH, None).chunks(BATCHES) {
            let encode = |batch: &Vec<usize>| {
                let tokens: Vec<&[Word]> = batch.iter().map(|&index| &sentences[index].tokens[..]).collect();
                let goes_on = advance(tokens.iter().map(|sentence| sentence.len()).sum());
                goes_on.then(|| Ok(halved(&self.encode(&tokens)?))).transpose()
            };
            for (batch, bytes) in
                batches.iter().zip(batches.par_iter().map(encode).collect::<Result<Vec<_>>>()?)
            {
                let Some(bytes) = bytes else { return Ok(()) };
                file.lock().unwrap_or_else(PoisonError::into_inner).write_all(&bytes).map_err(no_room)?;
                for &index in batch {
                    sentences[index].kept = Some(Kept { file: file.clone(), start });
                    start += (2 * lengths[index] * self.width()) as u64;
                }
            }
        }
        Ok(())
    }

    /// Sets the moments to those of `sentences`.
    pub(crate) fn measure(&mut self, sentences: &[&EncodedSentence]) -> Result<()> {
        let (width, mut tokens) = (self.width(), 0.0);
        let mut sums = vec![[0.0; 2]; width];
        for batch in by_length(&Vec::from_iter(sentences.iter().map(|own| own.tokens.len())), BATCH, None) {
            let batch: Vec<&EncodedSentence> = batch.into_iter().map(|index| sentences[index]).collect();
            for vector in self.vectors(&batch)?.chunks_exact(width) {
                tokens += 1.0;
                for ([sum, squares], value) in
                    sums.iter_mut().zip(vector.iter().map(|&value| f64::from(value)))
                {
                    (*sum, *squares) = (*sum + value, *squares + value * value);
                }
            }
        }
        let scale = |[sum, squares]: &[f64; 2]| {
            let spread = (squares - sum * sum / tokens).max(0.0) + USUAL_VARIANCE * PRIOR_TOKENS;
            ((tokens + PRIOR_TOKENS) / spread).sqrt() as f32
        };
        self.moments =
            sums.iter().map(|[sum, _]| (sum / tokens) as f32).chain(sums.iter().map(scale)).collect();
        Ok(())
    }
}
