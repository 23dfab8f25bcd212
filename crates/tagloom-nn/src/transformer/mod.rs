//! The forward pass of the encoder that BERT, DistilBERT, RoBERTa and XLM-R share, frozen or being tuned.
//!
//! ```text
//! middle = layer_norm(input + attention_output(attention(qkv(input))))
//! sum    = middle + ffn_down(gelu(ffn_up(middle)))
//! output = layer_norm(sum)                                       without an adapter
//! output = layer_norm(sum + up(gelu(down(layer_norm(sum)))))     with one
//! ```

mod architecture;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use architecture::adapter_names;
pub use architecture::{ADAPTER, Adapters, Architecture, PRETRAINED, Sublayer, Tuning};
use candle_core::{Device, Error, Result, Tensor, bail};
use indexmap::IndexMap;

use crate::batch::row_ranges;
use crate::ops::{
    FrozenLinear, after_attention, attention, gelu, layer_norm, linear, matrix, mean_pool, plain,
};
use crate::{ForwardCtx, Parameters};

/// The dropout on each sublayer's output while tuning, which is that of pretraining.
const DROPOUT: f32 = 0.1;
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

/// The pretrained weights of one sublayer.
enum SublayerWeights {
    Packed(Arc<FrozenLinear>),
    /// As [`linear`] or [`layer_norm`] takes them.
    Plain(Tensor),
}

/// Turns PyTorch's `[outputs, inputs]` `weights` and their `bias` into this crate's `[inputs + 1, outputs]`.
fn from_torch_layout<'a>(weights: &'a [f32], bias: &'a [f32]) -> impl Iterator<Item = f32> {
    let inputs = weights.len() / bias.len();
    (0..inputs).flat_map(move |input| weights[input..].iter().step_by(inputs)).chain(bias).copied()
}

/// The hidden states of one way through the encoder: after the embeddings, and after each layer so far.
/// Each is `[subwords, width]`.
type HiddenStates = Vec<Tensor>;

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
        read: impl FnMut(Sublayer, [usize; 2]) -> std::result::Result<[Vec<f32>; 2], E>,
    ) -> std::result::Result<Self, E> {
        Self::on_device(crate::device::chosen(), architecture, read)
    }

    fn on_device<E: From<Error>>(
        device: Option<Device>,
        architecture: Architecture,
        mut read: impl FnMut(Sublayer, [usize; 2]) -> std::result::Result<[Vec<f32>; 2], E>,
    ) -> std::result::Result<Self, E> {
        let mut by_sublayer = IndexMap::new();
        for (sublayer, [inputs, outputs]) in architecture.sublayers() {
            let [weights, bias] = read(sublayer, [inputs, outputs])?;
            if [weights.len(), bias.len()] != [inputs * outputs, outputs] {
                return Err(Error::msg(format!("the weights of {sublayer:?} have the wrong size")).into());
            }
            let prepared = if sublayer.is_norm() || device.is_some() {
                let plain = matrix(from_torch_layout(&weights, &bias).collect(), [inputs + 1, outputs])?;
                SublayerWeights::Plain(plain.to_device(device.as_ref().unwrap_or(&Device::Cpu))?)
            } else {
                SublayerWeights::Packed(FrozenLinear::new(&weights, bias))
            };
            by_sublayer.insert(sublayer, prepared);
        }
        Ok(Self { architecture, weights: by_sublayer, device })
    }

    /// Gives the `parameters` that [`Tuning::Full`] trains their pretrained values. `read` is as for
    /// [`Transformer::new`].
    pub fn load_pretrained<E: From<Error>>(
        &self,
        parameters: &Parameters,
        mut read: impl FnMut(Sublayer, [usize; 2]) -> std::result::Result<[Vec<f32>; 2], E>,
    ) -> std::result::Result<(), E> {
        for (sublayer, shape) in self.architecture.sublayers() {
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
        let Architecture { width, layers, .. } = self.architecture;
        if groups.iter().any(|group| group.is_empty() || group.end > layers + 1) {
            bail!("{groups:?} are not groups of the hidden states of {layers} layers");
        }
        // `sums[set of adapters][group][chunk]` is the sum of the group's hidden states.
        let mut sums = Vec::new();
        let mut embeddings = &windows.embeddings[..];
        let mut lengths = &windows.lengths[..];
        while !lengths.is_empty() {
            let count = row_ranges(lengths).take_while(|rows| rows.start < CHUNK_SUBWORDS).count();
            let chunk_lengths = lengths.split_off(..count).unwrap_or_default();
            let subwords: usize = chunk_lengths.iter().sum();
            let chunk = embeddings.split_off(..subwords * width).unwrap_or_default();
            let input = matrix(chunk.to_vec(), [subwords, width])?;
            let input = input.to_device(self.device.as_ref().unwrap_or(&Device::Cpu))?;
            let streams = self.hidden_states(ctx, tuning, &input, chunk_lengths)?;
            sums.resize(streams.len(), vec![Vec::new(); groups.len()]);
            for (states, sums) in streams.iter().zip(&mut sums) {
                for (group, chunks) in groups.iter().zip(sums) {
                    let mut rest = states[group.start + 1..group.end].iter();
                    chunks.push(rest.try_fold(states[group.start].clone(), |sum, state| sum + state)?);
                }
            }
        }
        let word_ids: Arc<[Option<u32>]> = windows.word_ids.as_slice().into();
        let pool_group = |(chunks, group): (Vec<Tensor>, &Range<usize>)| {
            let sum = Tensor::cat(&chunks, 0)?.to_device(&Device::Cpu)?;
            mean_pool(&sum, &word_ids, windows.words, (group.len() as f32).recip())
        };
        let pool_stream = |sums: Vec<Vec<Tensor>>| {
            let means = sums.into_iter().zip(groups).map(pool_group).collect::<Result<Vec<_>>>()?;
            Tensor::cat(&means, 1)?.contiguous()
        };
        sums.into_iter().map(pool_stream).collect()
    }

    /// All hidden states, in one stream or in one for each set of adapters. The sets share a stream up to
    /// their first adapter, where it forks.
    fn hidden_states(
        &self,
        ctx: &mut ForwardCtx,
        tuning: Tuning,
        embeddings: &Tensor,
        lengths: &[usize],
    ) -> Result<Vec<HiddenStates>> {
        let first = self.apply(ctx, tuning, Sublayer::EmbeddingNorm, embeddings)?;
        let mut streams = vec![vec![ctx.dropout(first, DROPOUT)?]];
        for layer in 0..self.architecture.layers {
            let is_shared = streams.len() == 1;
            let mut next_streams = Vec::new();
            for (stream, states) in streams.into_iter().enumerate() {
                let sum = self.layer_sum(ctx, tuning, layer, &states[layer], lengths)?;
                let normalise = |sum: &Tensor| self.apply(ctx, tuning, Sublayer::OutputNorm(layer), sum);
                let unadapted = normalise(&sum)?;
                let mut continue_with = |output| next_streams.push([&states[..], &[output]].concat());
                match tuning {
                    Tuning::Adapters(adapters)
                        if self.architecture.adapted_layers(adapters).contains(&layer) =>
                    {
                        let sets = if is_shared { 0..adapters.sets } else { stream..stream + 1 };
                        for set in sets {
                            continue_with(normalise(&(&sum + self.adapter(ctx, set, layer, &unadapted)?)?)?);
                        }
                    }
                    _ => continue_with(unadapted),
                }
            }
            streams = next_streams;
        }
        Ok(streams)
    }

    /// One layer up to its last norm, which is `sum` in the formula at the top.
    fn layer_sum(
        &self,
        ctx: &mut ForwardCtx,
        tuning: Tuning,
        layer: usize,
        input: &Tensor,
        lengths: &[usize],
    ) -> Result<Tensor> {
        let apply = |ctx: &ForwardCtx, sublayer: fn(usize) -> Sublayer, input: &Tensor| {
            self.apply(ctx, tuning, sublayer(layer), input)
        };
        let attention = if self.device.is_some() { plain::attention } else { attention };
        let attended = attention(&apply(ctx, Sublayer::Qkv, input)?, lengths, self.architecture.heads)?;

        // Where no gradient is needed, one fused operation does the rest.
        let rest = [Sublayer::AttentionOutput, Sublayer::FfnUp, Sublayer::FfnDown, Sublayer::AttentionNorm];
        if let [
            SublayerWeights::Packed(attention_output),
            SublayerWeights::Packed(ffn_up),
            SublayerWeights::Packed(ffn_down),
            SublayerWeights::Plain(norm),
        ] = rest.map(|sublayer| &self.weights[&sublayer(layer)])
            && tuning != Tuning::Full
            && !ctx.is_training()
        {
            let epsilon = self.architecture.epsilon;
            return after_attention([attention_output, ffn_up, ffn_down], (norm, epsilon), input, &attended);
        }

        let projected = ctx.dropout(apply(ctx, Sublayer::AttentionOutput, &attended)?, DROPOUT)?;
        let middle = apply(ctx, Sublayer::AttentionNorm, &(input + projected)?)?;
        let activated = self.gelu(&apply(ctx, Sublayer::FfnUp, &middle)?)?;
        let ffn_output = apply(ctx, Sublayer::FfnDown, &activated)?;
        middle + ctx.dropout(ffn_output, DROPOUT)?
    }

    /// `up(gelu(down(input)))`
    fn adapter(&self, ctx: &ForwardCtx, set: usize, layer: usize, input: &Tensor) -> Result<Tensor> {
        let [down, up] = adapter_names(set, layer);
        let bottleneck = self.gelu(&self.linear(input, &ctx.weights(&down)?)?)?;
        self.linear(&bottleneck, &ctx.weights(&up)?)
    }

    /// Applies `sublayer` with its pretrained weights, or under [`Tuning::Full`] with their trainable copy.
    fn apply(&self, ctx: &ForwardCtx, tuning: Tuning, sublayer: Sublayer, input: &Tensor) -> Result<Tensor> {
        let weights = match &self.weights[&sublayer] {
            _ if tuning == Tuning::Full => ctx.weights(&sublayer.name())?,
            SublayerWeights::Packed(layer) => return layer.apply(input),
            SublayerWeights::Plain(weights) => weights.clone(),
        };
        if sublayer.is_norm() { self.layer_norm(input, &weights) } else { self.linear(input, &weights) }
    }

    fn layer_norm(&self, input: &Tensor, weights: &Tensor) -> Result<Tensor> {
        match &self.device {
            Some(device) => plain::layer_norm(input, &weights.to_device(device)?, self.architecture.epsilon),
            None => layer_norm(input, weights, self.architecture.epsilon),
        }
    }

    fn linear(&self, input: &Tensor, weights: &Tensor) -> Result<Tensor> {
        match &self.device {
            Some(device) => plain::linear(input, &weights.to_device(device)?),
            None => linear(input, weights),
        }
    }

    fn gelu(&self, input: &Tensor) -> Result<Tensor> {
        if self.device.is_some() { input.gelu_erf() } else { gelu(input) }
    }
}
