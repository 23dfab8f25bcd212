//! The encoder that BERT and its relatives share, frozen or being tuned: its weights, and the vectors that it gives words.

mod architecture;
mod layers;
mod relative_attention;
#[cfg(test)]
mod tests;
mod variant;

use std::ops::Range;
use std::sync::Arc;

pub use architecture::{ADAPTER, Adapters, Architecture, PRETRAINED, Sublayer, Tuning};
use candle_core::{Device, Error, Result, Tensor, bail};
use indexmap::IndexMap;
use layers::Pass;
pub use variant::{Activation, Positions, Variant};

use crate::batch::row_ranges;
use crate::ops::{FrozenLinear, matrix, mean_pool, values};
use crate::{ForwardCtx, Parameters, Quantisation};

/// Windows are encoded in chunks of about this many subwords, which bounds the memory of a long sentence.
const CHUNK_SUBWORDS: usize = 2048;

/// Sentences as windows of subwords, each of which the encoder reads by itself.
#[derive(Debug, Clone, Default)]
pub struct Windows {
    /// `[subwords, width]`: for each subword, the sum of its embedding and its position's.
    pub embeddings: Vec<f32>,
    /// The number of subwords in each window.
    pub lengths: Vec<usize>,
    /// For each subword, the word whose vector it is part of. Special tokens have none, and neither have
    /// subwords that a window repeats only as context.
    pub word_ids: Vec<Option<u32>>,
    /// The number of words.
    pub words: usize,
}

/// What an encoder's lower layers give for some windows.
#[derive(Debug, Clone, Default)]
pub struct FrozenPart {
    /// `[words, groups · width]`: their part of each word's vector.
    pub vectors: Vec<f32>,
    /// `[subwords, width]`: the input of the first layer that is tuned.
    pub states: Vec<f32>,
}

/// The pretrained weights of one sublayer.
#[derive(Clone)]
enum SublayerWeights {
    Packed(Arc<FrozenLinear>),
    /// `[inputs + 1, outputs]`, with the bias as the last row.
    Plain(Tensor),
}

/// Turns PyTorch's `[outputs, inputs]` `weights` and their `bias` into this crate's `[inputs + 1, outputs]`.
fn from_torch_layout<'a>(weights: &'a [f32], bias: &'a [f32]) -> impl Iterator<Item = f32> {
    let inputs = weights.len() / bias.len();
    (0..inputs).flat_map(move |input| weights[input..].iter().step_by(inputs)).chain(bias).copied()
}

/// A pretrained encoder, without its embedding tables. Its weights never change: what is tuned lives in
/// [`Parameters`].
pub struct Transformer {
    architecture: Architecture,
    weights: IndexMap<Sublayer, SublayerWeights>,
    /// Where the plain twins run, or `None` for the fused operations.
    device: Option<Device>,
}

impl Transformer {
    /// `read` gives a sublayer's weights and bias as PyTorch stores them, given its numbers of inputs and
    /// outputs.
    pub fn new<E: From<Error>>(
        architecture: Architecture,
        quantisation: Quantisation,
        read: impl FnMut(Sublayer, [usize; 2]) -> std::result::Result<[Vec<f32>; 2], E>,
    ) -> std::result::Result<Self, E> {
        Self::on_device(crate::device::chosen(), architecture, quantisation.in_effect(), read)
    }

    fn on_device<E: From<Error>>(
        device: Option<Device>,
        architecture: Architecture,
        quantisation: Quantisation,
        mut read: impl FnMut(Sublayer, [usize; 2]) -> std::result::Result<[Vec<f32>; 2], E>,
    ) -> std::result::Result<Self, E> {
        let mut by_sublayer = IndexMap::new();
        for (sublayer, [inputs, outputs]) in architecture.sublayers() {
            let [weights, bias] = read(sublayer, [inputs, outputs])?;
            if [weights.len(), bias.len()] != [inputs * outputs, outputs] {
                return Err(Error::msg(format!("the weights of {sublayer:?} have the wrong size")).into());
            }
            let prepared = if sublayer.is_norm() || sublayer == Sublayer::DistanceTable || device.is_some() {
                let plain = matrix(from_torch_layout(&weights, &bias).collect(), [inputs + 1, outputs])?;
                SublayerWeights::Plain(plain.to_device(device.as_ref().unwrap_or(&Device::Cpu))?)
            } else {
                SublayerWeights::Packed(FrozenLinear::new(&weights, bias, quantisation))
            };
            by_sublayer.insert(sublayer, prepared);
        }
        Ok(Self { architecture, weights: by_sublayer, device })
    }

    /// Gives the `parameters` that `tuning` trains their pretrained values. `read` is as for
    /// [`Transformer::new`].
    pub fn load_pretrained<E: From<Error>>(
        &self,
        tuning: Tuning,
        parameters: &Parameters,
        mut read: impl FnMut(Sublayer, [usize; 2]) -> std::result::Result<[Vec<f32>; 2], E>,
    ) -> std::result::Result<(), E> {
        for (sublayer, shape) in self.architecture.trained_sublayers(tuning) {
            let [weights, bias] = read(sublayer, shape)?;
            parameters.edit(&sublayer.name(), |trainable, _| {
                trainable.iter_mut().zip(from_torch_layout(&weights, &bias)).for_each(|(to, from)| *to = from)
            })?;
        }
        Ok(())
    }

    /// `[words, groups · width]`: for each of `groups`, the mean of those hidden states over a word's
    /// subwords. Hidden state 0 is that after the embeddings. There is one such matrix, or one for each set
    /// of adapters.
    pub fn word_vectors(
        &self,
        ctx: &mut ForwardCtx,
        tuning: Tuning,
        windows: &Windows,
        groups: &[Range<usize>],
    ) -> Result<Vec<Tensor>> {
        match self.frozen_part(tuning, windows, groups)? {
            Some(part) => self.word_vectors_above(ctx, tuning, part, windows, groups),
            None => Ok(self
                .run(ctx, tuning, 0..self.architecture.layers + 1, &windows.embeddings, windows, groups)?
                .0),
        }
    }

    /// What the layers below those of `tuning` give, which no training changes. `None` if it tunes all or nothing.
    pub fn frozen_part(
        &self,
        tuning: Tuning,
        windows: &Windows,
        groups: &[Range<usize>],
    ) -> Result<Option<FrozenPart>> {
        let Some(layers) = self.architecture.layers_below(tuning) else { return Ok(None) };
        let untrained = Parameters::default();
        let ctx = &mut ForwardCtx::inference(&untrained);
        let (vectors, states) =
            self.run(ctx, Tuning::Frozen, 0..layers + 1, &windows.embeddings, windows, groups)?;
        Ok(Some(FrozenPart { vectors: values(&vectors[0])?.to_vec(), states }))
    }

    /// As [`Self::word_vectors`], given the [`Self::frozen_part`]. It does not read the embeddings of `windows`.
    pub fn word_vectors_above(
        &self,
        ctx: &mut ForwardCtx,
        tuning: Tuning,
        part: FrozenPart,
        windows: &Windows,
        groups: &[Range<usize>],
    ) -> Result<Vec<Tensor>> {
        let Architecture { width, layers, .. } = self.architecture;
        let Some(below) = self.architecture.layers_below(tuning) else {
            bail!("{tuning:?} has no frozen part")
        };
        let (above, _) = self.run(ctx, tuning, below + 1..layers + 1, &part.states, windows, groups)?;
        let frozen = matrix(part.vectors, [windows.words, groups.len() * width])?;
        above.iter().map(|vectors| vectors + &frozen).collect()
    }

    /// What the hidden `states` with these numbers add to the word vectors, and the last of them if layers are left above
    /// it. `input` is the state before them, or for state 0 the embeddings.
    fn run(
        &self,
        ctx: &mut ForwardCtx,
        tuning: Tuning,
        states: Range<usize>,
        mut input: &[f32],
        windows: &Windows,
        groups: &[Range<usize>],
    ) -> Result<(Vec<Tensor>, Vec<f32>)> {
        let Architecture { width, layers, .. } = self.architecture;
        if groups.iter().any(|group| group.is_empty() || group.end > layers + 1) {
            bail!("{groups:?} are not groups of the hidden states of {layers} layers");
        }
        let input_width = if states.start == 0 { self.architecture.embedding_width() } else { width };
        // `sums[set of adapters][group][chunk]` is the sum of the group's hidden states.
        let mut sums = Vec::new();
        let mut last = Vec::new();
        let mut all_lengths = &windows.lengths[..];
        while !all_lengths.is_empty() {
            let count = row_ranges(all_lengths).take_while(|rows| rows.start < CHUNK_SUBWORDS).count();
            let lengths = all_lengths.split_off(..count).unwrap_or_default();
            let subwords: usize = lengths.iter().sum();
            let chunk = input.split_off(..subwords * input_width).unwrap_or_default();
            let chunk = matrix(chunk.to_vec(), [subwords, input_width])?
                .to_device(self.device.as_ref().unwrap_or(&Device::Cpu))?;
            let streams =
                Pass { transformer: self, tuning, lengths }.hidden_states(ctx, states.clone(), chunk)?;
            if states.end <= layers {
                last.extend_from_slice(&values(&streams[0].last.to_device(&Device::Cpu)?)?);
            }
            sums.resize(streams.len(), vec![Vec::new(); groups.len()]);
            for (stream, sums) in streams.iter().zip(&mut sums) {
                for (group, chunks) in groups.iter().zip(sums) {
                    let mut members = (states.clone().zip(&stream.states))
                        .filter_map(|(number, state)| group.contains(&number).then_some(state));
                    if let Some(first) = members.next() {
                        chunks.push(members.try_fold(first.clone(), |sum, state| sum + state)?);
                    }
                }
            }
        }
        let word_ids: Arc<[Option<u32>]> = windows.word_ids.as_slice().into();
        let pool_group = |(chunks, group): (Vec<Tensor>, &Range<usize>)| {
            if chunks.is_empty() {
                return matrix(vec![0.0; windows.words * width], [windows.words, width]);
            }
            let sum = Tensor::cat(&chunks, 0)?.to_device(&Device::Cpu)?;
            mean_pool(&sum, &word_ids, windows.words, (group.len() as f32).recip())
        };
        let pool_stream = |sums: Vec<Vec<Tensor>>| {
            let means = sums.into_iter().zip(groups).map(pool_group).collect::<Result<Vec<_>>>()?;
            Tensor::cat(&means, 1)?.contiguous()
        };
        Ok((sums.into_iter().map(pool_stream).collect::<Result<_>>()?, last))
    }
}
