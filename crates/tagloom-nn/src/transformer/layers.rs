//! The hidden states of some windows, layer by layer.
//!
//! ```text
//! middle = layer_norm(input + attention_output(attention(qkv(input))))
//! sum    = middle + ffn_down(activation(ffn_up(middle)))
//! output = layer_norm(sum)                                       without an adapter
//! output = layer_norm(sum + up(gelu(down(layer_norm(sum)))))     with one
//! ```
//!
//! A pre-norm encoder applies the two norms to the inputs of `qkv` and `ffn_up` instead. Its states then grow from layer to
//! layer, so each is read through its final norm.

use std::ops::Range;

use candle_core::{Result, Tensor};

use super::architecture::adapter_names;
use super::relative_attention::{Distances, LogBuckets};
use super::{Activation, Architecture, Positions, Sublayer, SublayerWeights, Transformer, Tuning, Variant};
use crate::ForwardCtx;
use crate::ops::{FrozenLayer, attention, gelu, layer_norm, linear, neighbours, plain};

/// The dropout on each sublayer's output while tuning, which is that of pretraining.
const DROPOUT: f32 = 0.1;

/// One way through the encoder. Each tensor is `[subwords, width]`.
#[derive(Clone)]
pub(super) struct Stream {
    /// The hidden states so far, as a head reads them.
    pub(super) states: Vec<Tensor>,
    /// The input of the next layer.
    pub(super) last: Tensor,
}

/// A transformer at work on windows of these `lengths`.
pub(super) struct Pass<'a> {
    pub(super) transformer: &'a Transformer,
    pub(super) tuning: Tuning,
    pub(super) lengths: &'a [usize],
}

impl Pass<'_> {
    /// The hidden `states` with these numbers, in one stream or in one for each set of adapters. `input` is the state
    /// before them, or for state 0 the embeddings. The sets share a stream up to their first adapter, where it forks.
    pub(super) fn hidden_states(
        &self,
        ctx: &mut ForwardCtx,
        states: Range<usize>,
        input: Tensor,
    ) -> Result<Vec<Stream>> {
        let architecture = self.transformer.architecture;
        let mut first = Stream { states: Vec::new(), last: input };
        if states.start == 0 {
            let mut embedded =
                ctx.dropout(self.apply(ctx, Sublayer::EmbeddingNorm, &first.last)?, DROPOUT)?;
            if architecture.variant.embedding_width.is_some() {
                embedded = self.apply(ctx, Sublayer::EmbeddingProjection, &embedded)?;
            }
            first = self.continued(ctx, &first, embedded)?;
        }
        let mut streams = vec![first];
        for layer in states.start.saturating_sub(1)..states.end - 1 {
            let is_shared = streams.len() == 1;
            let mut next_streams = Vec::new();
            for (index, stream) in streams.iter().enumerate() {
                let sum = self.layer_sum(ctx, layer, &stream.last)?;
                let unadapted = self.continued(ctx, stream, self.output(ctx, layer, &stream.last, &sum)?)?;
                match self.tuning {
                    Tuning::Adapters(adapters)
                        if architecture.last_layers(adapters.layers).contains(&layer) =>
                    {
                        let input = &unadapted.states[stream.states.len()];
                        for set in if is_shared { 0..adapters.sets } else { index..index + 1 } {
                            let sum = (&sum + self.adapter(ctx, set, layer, input)?)?;
                            next_streams.push(self.continued(
                                ctx,
                                stream,
                                self.output(ctx, layer, &stream.last, &sum)?,
                            )?);
                        }
                    }
                    _ => next_streams.push(unadapted),
                }
            }
            streams = next_streams;
        }
        Ok(streams)
    }

    /// `stream` with one more hidden state.
    fn continued(&self, ctx: &ForwardCtx, stream: &Stream, last: Tensor) -> Result<Stream> {
        let is_pre_norm = self.transformer.architecture.variant.is_pre_norm;
        let state = self.apply_if(is_pre_norm, ctx, Sublayer::FinalNorm, &last)?;
        Ok(Stream { states: [&stream.states[..], &[state]].concat(), last })
    }

    /// A `layer` as one operation without a gradient, if it is frozen and like BERT's.
    fn fused(&self, layer: usize) -> Option<FrozenLayer<'_>> {
        let Transformer { architecture, weights, .. } = self.transformer;
        let Architecture { heads, epsilon, variant, .. } = *architecture;
        let is_like_bert = Variant { embedding_width: None, convolution: None, ..variant }.is_bert();
        if !is_like_bert || architecture.trains(self.tuning, Sublayer::Qkv(layer)) {
            return None;
        }
        let packed = |sublayer: fn(usize) -> Sublayer| match &weights[&sublayer(layer)] {
            SublayerWeights::Packed(linear) => Some(&**linear),
            SublayerWeights::Plain(_) => None,
        };
        let SublayerWeights::Plain(norm) = &weights[&Sublayer::AttentionNorm(layer)] else { return None };
        Some(FrozenLayer {
            qkv: packed(Sublayer::Qkv)?,
            heads,
            attention_output: packed(Sublayer::AttentionOutput)?,
            norm,
            epsilon,
            ffn_up: packed(Sublayer::FfnUp)?,
            ffn_down: packed(Sublayer::FfnDown)?,
        })
    }

    /// One layer up to its last norm, which is `sum` in the formula at the top.
    fn layer_sum(&self, ctx: &mut ForwardCtx, layer: usize, input: &Tensor) -> Result<Tensor> {
        if let Some(fused) = self.fused(layer).filter(|_| !ctx.is_training()) {
            return fused.apply(input, self.lengths);
        }
        let variant = self.transformer.architecture.variant;
        // The embeddings are normalised already.
        let normalised =
            self.apply_if(variant.is_pre_norm && layer > 0, ctx, Sublayer::AttentionNorm(layer), input)?;
        let attended = self.attend(ctx, layer, &self.apply(ctx, Sublayer::Qkv(layer), &normalised)?)?;
        let projected =
            ctx.dropout(self.apply(ctx, Sublayer::AttentionOutput(layer), &attended)?, DROPOUT)?;
        let middle =
            self.apply_if(!variant.is_pre_norm, ctx, Sublayer::AttentionNorm(layer), &(input + projected)?)?;
        let normalised = self.apply_if(variant.is_pre_norm, ctx, Sublayer::OutputNorm(layer), &middle)?;
        let widened = self.apply(ctx, Sublayer::FfnUp(layer), &normalised)?;
        let activated = if variant.is_gated {
            let halves = widened.chunk(2, 1)?;
            (self.activate(variant.activation, &halves[0].contiguous()?)? * &halves[1])?
        } else {
            self.activate(variant.activation, &widened)?
        };
        middle + ctx.dropout(self.apply(ctx, Sublayer::FfnDown(layer), &activated)?, DROPOUT)?
    }

    /// A layer's output, from its `input` and its `sum`.
    fn output(&self, ctx: &ForwardCtx, layer: usize, input: &Tensor, sum: &Tensor) -> Result<Tensor> {
        let variant = self.transformer.architecture.variant;
        let output = self.apply_if(!variant.is_pre_norm, ctx, Sublayer::OutputNorm(layer), sum)?;
        let Some(activation) = variant.convolution.filter(|_| layer == 0) else { return Ok(output) };
        let [before, after] = neighbours(input, self.lengths)?;
        let triples = Tensor::stack(&[&before, input, &after], 2)?.flatten_from(1)?.contiguous()?;
        let convolved = self.activate(activation, &self.apply(ctx, Sublayer::Convolution, &triples)?)?;
        self.apply(ctx, Sublayer::ConvolutionNorm, &(output + convolved)?)
    }

    fn attend(&self, ctx: &ForwardCtx, layer: usize, qkv: &Tensor) -> Result<Tensor> {
        let Transformer { architecture, device, .. } = self.transformer;
        let distances = match architecture.variant.positions {
            Positions::Absolute if device.is_some() => {
                return plain::attention(qkv, self.lengths, architecture.heads);
            }
            Positions::Absolute => return attention(qkv, self.lengths, architecture.heads),
            Positions::Biased => Distances::Biases(self.distance_table(ctx, qkv)?),
            Positions::Disentangled { buckets, max_distance } => {
                let buckets = LogBuckets { buckets, max_distance };
                let rows = buckets.rows(self.lengths.iter().copied().max().unwrap_or(1));
                let embeddings =
                    self.distance_table(ctx, qkv)?.narrow(1, rows.start, rows.len())?.t()?.contiguous()?;
                let embeddings = self.apply(ctx, Sublayer::DistanceNorm, &embeddings)?;
                let qkv = self.apply(ctx, Sublayer::Qkv(layer), &embeddings)?;
                Distances::Embedded { qkv, first_row: rows.start, buckets }
            }
            Positions::Rotary { global_layers, reach, bases } => {
                let is_local = global_layers >> layer & 1 == 0;
                Distances::Rotations { base: bases[usize::from(is_local)], reach: is_local.then_some(reach) }
            }
        };
        distances.attention(qkv, self.lengths, architecture.heads)
    }

    /// The table with a column for each bucket of distances, on the device of `like`.
    fn distance_table(&self, ctx: &ForwardCtx, like: &Tensor) -> Result<Tensor> {
        match self.weights(ctx, Sublayer::DistanceTable)? {
            SublayerWeights::Plain(table) => table.narrow(0, 0, table.dim(0)? - 1)?.to_device(like.device()),
            SublayerWeights::Packed(_) => unreachable!("only linear layers are packed"),
        }
    }

    /// `up(gelu(down(input)))`
    fn adapter(&self, ctx: &ForwardCtx, set: usize, layer: usize, input: &Tensor) -> Result<Tensor> {
        let [down, up] = adapter_names(set, layer);
        let bottleneck = self.activate(Activation::Gelu, &self.linear(input, &ctx.weights(&down)?)?)?;
        self.linear(&bottleneck, &ctx.weights(&up)?)
    }

    /// The pretrained weights of `sublayer`, or their trainable copy if it is tuned.
    fn weights(&self, ctx: &ForwardCtx, sublayer: Sublayer) -> Result<SublayerWeights> {
        if self.transformer.architecture.trains(self.tuning, sublayer) {
            return ctx.weights(&sublayer.name()).map(SublayerWeights::Plain);
        }
        Ok(self.transformer.weights[&sublayer].clone())
    }

    fn apply(&self, ctx: &ForwardCtx, sublayer: Sublayer, input: &Tensor) -> Result<Tensor> {
        match self.weights(ctx, sublayer)? {
            SublayerWeights::Packed(layer) => layer.apply(input),
            SublayerWeights::Plain(weights) if sublayer.is_norm() => self.layer_norm(input, &weights),
            SublayerWeights::Plain(weights) => self.linear(input, &weights),
        }
    }

    fn apply_if(
        &self,
        is_applied: bool,
        ctx: &ForwardCtx,
        sublayer: Sublayer,
        input: &Tensor,
    ) -> Result<Tensor> {
        if is_applied { self.apply(ctx, sublayer, input) } else { Ok(input.clone()) }
    }

    fn layer_norm(&self, input: &Tensor, weights: &Tensor) -> Result<Tensor> {
        let epsilon = self.transformer.architecture.epsilon;
        match &self.transformer.device {
            Some(device) => plain::layer_norm(input, &weights.to_device(device)?, epsilon),
            None => layer_norm(input, weights, epsilon),
        }
    }

    fn linear(&self, input: &Tensor, weights: &Tensor) -> Result<Tensor> {
        match &self.transformer.device {
            Some(device) => plain::linear(input, &weights.to_device(device)?),
            None => linear(input, weights),
        }
    }

    fn activate(&self, activation: Activation, input: &Tensor) -> Result<Tensor> {
        match activation {
            Activation::Gelu if self.transformer.device.is_none() => gelu(input),
            Activation::Gelu => input.gelu_erf(),
            Activation::GeluTanh => input.gelu(),
            Activation::Relu => input.relu(),
            Activation::Silu => input.silu(),
            Activation::Tanh => input.tanh(),
        }
    }
}
