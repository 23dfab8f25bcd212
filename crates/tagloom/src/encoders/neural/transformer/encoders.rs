//! The pretrained encoders of a model, taken together as one source of word vectors.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;
use tagloom_corpus::Word;
use tagloom_nn::{ForwardCtx, FrozenPart, Tensor, Tuning};

use super::encoder::{EncoderHeader, PretrainedEncoder};
use crate::Result;
use crate::encoders::neural::sentence::CachedFeatures;
use crate::encoders::neural::spill_file::SpillFile;
use crate::encoders::neural::{
    BatchSize, EncodedSentence, PretrainedInfo, VectorCache, by_length, is_sound_weight,
};
use crate::io::{Damage, TensorReader, TensorWriter, require};

/// Enough tokens to fill the matrix products, and few enough to share 100 sentences between threads.
const BATCH: BatchSize = BatchSize::items(384);
/// How many batches are in memory at once on their way to the disk.
const BATCHES_AT_ONCE: usize = 32;
/// The memory that tuning may spend on keeping what the layers below give. Other sentences pass those in every epoch.
const FROZEN_PART_BYTES: usize = 1 << 30;
/// Each feature's variance is drawn towards this one, as if `PRIOR_TOKENS` more tokens had shown it.
const PRIOR_VARIANCE: f64 = 0.1;
const PRIOR_TOKENS: f64 = 10.0;

/// A word's vector is the vectors of all members, side by side. A clone shares their weights.
#[derive(Debug, Clone)]
pub(crate) struct PretrainedEncoders {
    /// At least one, and exactly one unless they are frozen.
    members: Vec<Arc<PretrainedEncoder>>,
    pub(crate) is_frozen: bool,
    /// Each feature's mean in the training sentences, and then the factor that gives each a variance of 1. Empty until
    /// they are measured.
    pub(super) moments: Arc<[f32]>,
}

impl PretrainedEncoders {
    pub(crate) fn new(members: Vec<PretrainedEncoder>, is_frozen: bool) -> Self {
        Self { members: members.into_iter().map(Arc::new).collect(), is_frozen, moments: Arc::default() }
    }

    /// The one that is tuned, if any is.
    pub(crate) fn first(&self) -> &PretrainedEncoder {
        &self.members[0]
    }

    /// The width of a word's vector.
    pub(crate) fn width(&self) -> usize {
        self.members.iter().map(|encoder| encoder.width()).sum()
    }

    /// How many weights a subword passes through.
    pub(crate) fn weights_per_subword(&self) -> usize {
        self.members.iter().map(|encoder| encoder.architecture().weights_per_subword()).sum()
    }

    /// Fetches and loads those that are not loaded yet.
    pub(crate) fn load(&self) -> Result<()> {
        self.members.iter().try_for_each(|encoder| encoder.load())
    }

    /// Has the model file hold their files.
    pub(crate) fn bundle(&mut self) -> Result<()> {
        for encoder in &mut self.members {
            *encoder = Arc::new(encoder.bundled()?);
        }
        Ok(())
    }

    /// `[tokens, width]` with the weights that pretraining left.
    fn encode(&self, sentences: &[&[Word]], cache: Option<&VectorCache>) -> Result<Vec<f16>> {
        let of_member = |encoder: &Arc<PretrainedEncoder>| {
            encoder.loaded()?.frozen_vectors(sentences, encoder.groups(), cache)
        };
        let by_member = self.members.iter().map(of_member).collect::<Result<Vec<_>>>()?;
        let mut vectors = Vec::with_capacity(by_member.iter().flatten().map(Vec::len).sum());
        for (sentence, tokens) in sentences.iter().enumerate() {
            for token in 0..tokens.len() {
                for (encoder, of_member) in self.members.iter().zip(&by_member) {
                    vectors.extend_from_slice(
                        &of_member[sentence][token * encoder.width()..][..encoder.width()],
                    );
                }
            }
        }
        Ok(vectors)
    }

    /// The same in single precision, from the training's own file if that has all `sentences`.
    pub(super) fn frozen_vectors(
        &self,
        sentences: &[&EncodedSentence],
        cache: Option<&VectorCache>,
    ) -> Result<Vec<f32>> {
        let spilled: Option<Vec<_>> = sentences.iter().map(|sentence| sentence.cached_on_disk()).collect();
        let Some(entries) = spilled else {
            return Ok(self.encode(&EncodedSentence::tokens_of(sentences), cache)?.to_f32_vec());
        };
        let mut vectors =
            Vec::with_capacity(EncodedSentence::lengths_of(sentences).iter().sum::<usize>() * self.width());
        for entry in entries {
            entry.append_to(&mut vectors)?;
        }
        Ok(vectors)
    }

    /// Computes the frozen vectors of `sentences` once for all epochs and folds. `advance` is told the number of tokens
    /// of each batch, and returns false to stop.
    pub(crate) fn cache_vectors(
        &self,
        sentences: &mut [&mut EncodedSentence],
        advance: impl Fn(usize) -> bool + Sync,
    ) -> Result<()> {
        let lengths: Vec<usize> = sentences.iter().map(|sentence| sentence.tokens.len()).collect();
        // The shared cache may be off, full or emptied at any time, so the epochs read a file of their own.
        let (cache, mut spill) = (VectorCache::open()?, SpillFile::new()?);
        for batches in by_length(&lengths, BATCH, None).chunks(BATCHES_AT_ONCE) {
            let encode = |batch: &Vec<usize>| {
                let tokens: Vec<&[Word]> = batch.iter().map(|&index| &sentences[index].tokens[..]).collect();
                let goes_on = advance(batch.iter().map(|&index| lengths[index]).sum());
                goes_on.then(|| self.encode(&tokens, Some(&cache))).transpose()
            };
            let encoded = batches.par_iter().map(encode).collect::<Result<Vec<_>>>()?;
            for (batch, vectors) in batches.iter().zip(&encoded) {
                let Some(mut rest) = vectors.as_deref() else { return Ok(()) };
                for &index in batch {
                    let of_sentence = rest.split_off(..lengths[index] * self.width()).unwrap_or_default();
                    sentences[index].cached = Some(CachedFeatures::OnDisk(spill.add(of_sentence)?));
                }
            }
        }
        Ok(())
    }

    /// `[tokens, width]` for `sentences`: one such matrix, or one for each set of adapters.
    pub(super) fn tuned_vectors(
        &self,
        ctx: &mut ForwardCtx,
        tuning: Tuning,
        sentences: &[&EncodedSentence],
    ) -> Result<Vec<Tensor>> {
        let (encoder, tokens) = (self.first(), EncodedSentence::tokens_of(sentences));
        let mut whole = FrozenPart::default();
        for sentence in sentences {
            let Some(part) = &sentence.frozen_part else { return encoder.word_vectors(ctx, tuning, &tokens) };
            whole.vectors.extend_from_slice(&part.vectors);
            whole.states.extend_from_slice(&part.states);
        }
        encoder.loaded()?.word_vectors_above(ctx, tuning, whole, &tokens, encoder.groups())
    }

    /// Runs the layers below those of `tuning` over as many of `sentences` as memory allows, once for all epochs.
    pub(crate) fn cache_frozen_parts(
        &self,
        tuning: Tuning,
        sentences: &mut [&mut EncodedSentence],
        is_stopped: impl Fn() -> bool + Sync,
    ) -> Result<()> {
        let (encoder, loaded) = (self.first(), self.first().loaded()?);
        // A word is taken to have two subwords, which few languages exceed.
        let mut room =
            FROZEN_PART_BYTES / size_of::<f32>() / (encoder.width() + 2 * encoder.architecture().width);
        let fit = sentences
            .iter()
            .map_while(|sentence| room.checked_sub(sentence.tokens.len()).map(|left| room = left))
            .count();
        sentences[..fit].par_iter_mut().filter(|_| !is_stopped()).try_for_each(|sentence| {
            sentence.frozen_part = loaded.frozen_part(tuning, &sentence.tokens, encoder.groups())?;
            Ok(())
        })
    }

    pub(crate) fn has_moments(&self) -> bool {
        !self.moments.is_empty()
    }

    /// Sets the moments to those of the frozen vectors of `sentences`.
    pub(crate) fn measure_moments(&mut self, sentences: &[&EncodedSentence]) -> Result<()> {
        let width = self.width();
        let mut tokens = 0.0;
        let (mut sums, mut squares) = (vec![0.0; width], vec![0.0; width]);
        for batch in by_length(&EncodedSentence::lengths_of(sentences), BATCH, None) {
            let batch: Vec<&EncodedSentence> = batch.into_iter().map(|index| sentences[index]).collect();
            for vector in self.frozen_vectors(&batch, None)?.chunks_exact(width) {
                tokens += 1.0;
                for (feature, value) in vector.iter().copied().map(f64::from).enumerate() {
                    sums[feature] += value;
                    squares[feature] += value * value;
                }
            }
        }
        let means = sums.iter().map(|sum| (sum / tokens) as f32);
        let scales = sums.iter().zip(&squares).map(|(sum, squares)| {
            let squared_deviations = (squares - sum * sum / tokens).max(0.0) + PRIOR_VARIANCE * PRIOR_TOKENS;
            ((tokens + PRIOR_TOKENS) / squared_deviations).sqrt() as f32
        });
        self.moments = means.chain(scales).collect();
        Ok(())
    }

    pub(crate) fn info(&self) -> Vec<PretrainedInfo> {
        self.members.iter().map(|encoder| encoder.info()).collect()
    }

    /// The moments stand for the weights here: other weights would give other moments.
    pub(crate) fn hash_pretrained(&self, hasher: &mut impl Hasher) {
        self.info().iter().for_each(|info| serde_json::json!(info).to_string().hash(hasher));
        self.moments.iter().for_each(|moment| moment.to_bits().hash(hasher));
    }

    pub(super) fn pack<'a>(&'a self, tensors: &mut TensorWriter<'a>) -> Vec<EncoderHeader> {
        tensors.add("moments".into(), &self.moments);
        let members = self.members.iter().enumerate();
        members.map(|(index, encoder)| encoder.pack(&format!("encoder{index}"), tensors)).collect()
    }

    pub(super) fn unpack(
        headers: Vec<EncoderHeader>,
        is_frozen: bool,
        tensors: &TensorReader,
    ) -> std::result::Result<Self, Damage> {
        let mut members = Vec::new();
        for (index, header) in headers.into_iter().enumerate() {
            members.push(Arc::new(PretrainedEncoder::unpack(&format!("encoder{index}"), header, tensors)?));
        }
        let encoders = Self { members, is_frozen, moments: tensors.get("moments")?.into() };
        let is_sound = encoders.moments.len() == 2 * encoders.width()
            && encoders.moments.iter().copied().all(is_sound_weight)
            && (is_frozen || encoders.members.len() == 1);
        require(is_sound, "encoders")?;
        Ok(encoders)
    }
}
