//! The pretrained encoder that BERT, DistilBERT, RoBERTa and XLM-R all are, frozen or being tuned.

use std::ops::Range;
use std::sync::Arc;

use candle_core::{Device, Error, Result, Tensor, bail};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::ops::{FrozenLinear, attention, frozen_tail, gelu, linear, matrix, norm, plain, pool};
use crate::{ForwardCtx, Init, ParamSpec, Parameters};

/// The share of each sublayer's output that tuning hides, as pretraining did.
const DROPOUT: f32 = 0.1;
/// Windows are encoded in runs of about this many pieces, which bounds the memory of a long sentence.
const RUN: usize = 2048;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Architecture {
    pub width: usize,
    pub heads: usize,
    /// The width inside each feed-forward sublayer.
    #[serde(rename = "inner")]
    pub ffn_width: usize,
    /// The layers that are used, which may be only the first of those that were pretrained.
    pub layers: usize,
    pub epsilon: f32,
}

/// A pretrained sublayer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sublayer {
    EmbeddingNorm,
    /// Queries, keys and values.
    Qkv(usize),
    AttentionOutput(usize),
    AttentionNorm(usize),
    FfnUp(usize),
    FfnDown(usize),
    OutputNorm(usize),
}

/// The names of the trainable copies of pretrained weights start with this.
pub const PRETRAINED: &str = "pretrained.";
pub const ADAPTER: &str = "adapter.";

impl Sublayer {
    /// The name of its trainable copy. Models store it.
    fn name(self) -> String {
        let (kind, layer) = match self {
            Self::EmbeddingNorm => ("embedding-norm", 0),
            Self::Qkv(layer) => ("attend", layer),
            Self::AttentionOutput(layer) => ("attended", layer),
            Self::AttentionNorm(layer) => ("attention-norm", layer),
            Self::FfnUp(layer) => ("widen", layer),
            Self::FfnDown(layer) => ("narrow", layer),
            Self::OutputNorm(layer) => ("output-norm", layer),
        };
        format!("{PRETRAINED}{layer}.{kind}")
    }

    fn is_norm(self) -> bool {
        matches!(self, Self::EmbeddingNorm | Self::AttentionNorm(_) | Self::OutputNorm(_))
    }
}

/// A bottleneck after each of the last layers, as Pfeiffer et al. (2021) place it in *AdapterFusion*.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adapters {
    /// How many sets there are. Each has hidden states of its own.
    pub sets: usize,
    pub layers: usize,
    pub width: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tuning {
    Frozen,
    Adapters(Adapters),
    Full,
}

impl Architecture {
    /// Each sublayer, with its numbers of inputs and outputs. A norm has one input to each output.
    fn sublayers(self) -> impl Iterator<Item = (Sublayer, [usize; 2])> {
        let Self { width, ffn_width: inner, layers, .. } = self;
        let of_layer = move |layer| {
            [
                (Sublayer::Qkv(layer), [width, 3 * width]),
                (Sublayer::AttentionOutput(layer), [width, width]),
                (Sublayer::AttentionNorm(layer), [1, width]),
                (Sublayer::FfnUp(layer), [width, inner]),
                (Sublayer::FfnDown(layer), [inner, width]),
                (Sublayer::OutputNorm(layer), [1, width]),
            ]
        };
        [(Sublayer::EmbeddingNorm, [1, width])].into_iter().chain((0..layers).flat_map(of_layer))
    }

    fn adapted(self, adapters: Adapters) -> Range<usize> {
        self.layers.saturating_sub(adapters.layers)..self.layers
    }

    /// What `tuning` trains. Adapters start by changing nothing; [`Transformer::load_pretrained`] has the rest.
    pub(crate) fn parts(self, tuning: Tuning) -> Vec<ParamSpec> {
        let zeros = |name, [inputs, outputs]: [usize; 2]| ParamSpec {
            name,
            shape: [inputs + 1, outputs],
            init: Init::Zero,
        };
        match tuning {
            Tuning::Frozen => Vec::new(),
            Tuning::Full => self.sublayers().map(|(sublayer, shape)| zeros(sublayer.name(), shape)).collect(),
            Tuning::Adapters(adapters) => {
                let of_place = |(set, layer)| {
                    let [down, up] = adapter_names(set, layer);
                    [
                        ParamSpec::linear(&down, self.width, adapters.width),
                        zeros(up, [adapters.width, self.width]),
                    ]
                };
                let places = |set| self.adapted(adapters).map(move |layer| (set, layer));
                (0..adapters.sets).flat_map(places).flat_map(of_place).collect()
            }
        }
    }
}

fn adapter_names(set: usize, layer: usize) -> [String; 2] {
    ["down", "up"].map(|way| format!("{ADAPTER}{set}.{layer}.{way}"))
}

/// Sentences as windows of word pieces.
#[derive(Debug, Clone, Default)]
pub struct Windows {
    /// For each piece, the sum of its own embedding and its position's.
    pub embeddings: Vec<f32>,
    pub lengths: Vec<usize>,
    /// For each piece, the word whose vector it is part of. Marks and overlaps have none.
    pub word_ids: Vec<Option<u32>>,
    pub words: usize,
}

enum Weights {
    Packed(Arc<FrozenLinear>),
    /// As [`linear`] or [`norm`] takes them.
    Plain(Tensor),
}

/// PyTorch's `factors` with a row for each input, and then the `bias`.
fn by_inputs<'a>(factors: &'a [f32], bias: &'a [f32]) -> impl Iterator<Item = f32> {
    let inputs = factors.len() / bias.len();
    (0..inputs).flat_map(move |input| factors[input..].iter().step_by(inputs)).chain(bias).copied()
}

pub struct Transformer {
    architecture: Architecture,
    weights: IndexMap<Sublayer, Weights>,
    /// Where the plain twins run, if they do.
    device: Option<Device>,
}

impl Transformer {
    /// `read` gives a sublayer's factors and biases as PyTorch stores them, given its numbers of inputs and outputs.
    pub fn new<E: From<Error>>(
        architecture: Architecture,
        mut read: impl FnMut(Sublayer, [usize; 2]) -> std::result::Result<[Vec<f32>; 2], E>,
    ) -> std::result::Result<Self, E> {
        let (mut weights, device) = (IndexMap::new(), crate::device::chosen());
        for (sublayer, [inputs, outputs]) in architecture.sublayers() {
            let [factors, bias] = read(sublayer, [inputs, outputs])?;
            if [factors.len(), bias.len()] != [inputs * outputs, outputs] {
                return Err(Error::msg(format!("the weights of {sublayer:?} have the wrong size")).into());
            }
            let own = if sublayer.is_norm() || device.is_some() {
                let plain = matrix(by_inputs(&factors, &bias).collect(), [inputs + 1, outputs])?;
                Weights::Plain(plain.to_device(device.as_ref().unwrap_or(&Device::Cpu))?)
            } else {
                Weights::Packed(FrozenLinear::new(&factors, bias))
            };
            weights.insert(sublayer, own);
        }
        Ok(Self { architecture, weights, device })
    }

    /// Gives the parts that [`Tuning::Full`] trains their pretrained values. `read` is as for [`Transformer::new`].
    pub fn load_pretrained<E: From<Error>>(
        &self,
        parameters: &Parameters,
        mut read: impl FnMut(Sublayer, [usize; 2]) -> std::result::Result<[Vec<f32>; 2], E>,
    ) -> std::result::Result<(), E> {
        for (sublayer, [inputs, outputs]) in self.architecture.sublayers() {
            let [factors, bias] = read(sublayer, [inputs, outputs])?;
            parameters.edit(&sublayer.name(), |weights, _| {
                weights.iter_mut().zip(by_inputs(&factors, &bias)).for_each(|(to, from)| *to = from)
            })?;
        }
        Ok(())
    }

    fn apply(&self, ctx: &ForwardCtx, tuning: Tuning, sublayer: Sublayer, input: &Tensor) -> Result<Tensor> {
        let weights = match &self.weights[&sublayer] {
            _ if tuning == Tuning::Full => ctx.weights(&sublayer.name())?,
            Weights::Packed(layer) => return layer.apply(input),
            Weights::Plain(weights) => weights.clone(),
        };
        match (sublayer.is_norm(), &self.device) {
            (false, _) => self.linear(input, &weights),
            (true, None) => norm(input, &weights, self.architecture.epsilon),
            (true, Some(device)) => {
                plain::norm(input, &weights.to_device(device)?, self.architecture.epsilon)
            }
        }
    }

    fn linear(&self, input: &Tensor, weights: &Tensor) -> Result<Tensor> {
        self.device
            .as_ref()
            .map_or_else(|| linear(input, weights), |own| plain::linear(input, &weights.to_device(own)?))
    }

    fn gelu(&self, input: &Tensor) -> Result<Tensor> {
        if self.device.is_some() { input.gelu_erf() } else { gelu(input) }
    }

    /// One layer, up to its last norm.
    fn layer(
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
        let attend = if self.device.is_some() { plain::attention } else { attention };
        let mixed = attend(&apply(ctx, Sublayer::Qkv, input)?, lengths, self.architecture.heads)?;
        let sublayers =
            [Sublayer::AttentionOutput, Sublayer::FfnUp, Sublayer::FfnDown, Sublayer::AttentionNorm];
        if let [
            Weights::Packed(attended),
            Weights::Packed(widen),
            Weights::Packed(narrow),
            Weights::Plain(norm),
        ] = sublayers.map(|sublayer| &self.weights[&sublayer(layer)])
            && tuning != Tuning::Full
            && !ctx.is_training()
        {
            return frozen_tail([attended, widen, narrow], (norm, self.architecture.epsilon), input, &mixed);
        }
        let attended = ctx.dropout(apply(ctx, Sublayer::AttentionOutput, &mixed)?, DROPOUT)?;
        let middle = apply(ctx, Sublayer::AttentionNorm, &(input + attended)?)?;
        let fed = apply(ctx, Sublayer::FfnDown, &self.gelu(&apply(ctx, Sublayer::FfnUp, &middle)?)?)?;
        middle + ctx.dropout(fed, DROPOUT)?
    }

    /// The hidden states after the embeddings and after each layer: once, or for each set of adapters.
    fn states(
        &self,
        ctx: &mut ForwardCtx,
        tuning: Tuning,
        embedded: &Tensor,
        lengths: &[usize],
    ) -> Result<Vec<Vec<Tensor>>> {
        let first = self.apply(ctx, tuning, Sublayer::EmbeddingNorm, embedded)?;
        let mut streams = vec![vec![ctx.dropout(first, DROPOUT)?]];
        for layer in 0..self.architecture.layers {
            let mut next = Vec::new();
            let is_shared = streams.len() == 1;
            for (stream, states) in streams.into_iter().enumerate() {
                let sum = self.layer(ctx, tuning, layer, &states[layer], lengths)?;
                let normalised = |sum: &Tensor| self.apply(ctx, tuning, Sublayer::OutputNorm(layer), sum);
                let (bare, then) = (normalised(&sum)?, |last| [&states[..], &[last]].concat());
                match tuning {
                    Tuning::Adapters(adapters) if self.architecture.adapted(adapters).contains(&layer) => {
                        for set in if is_shared { 0..adapters.sets } else { stream..stream + 1 } {
                            let [down, up] = adapter_names(set, layer);
                            let inside = self.gelu(&self.linear(&bare, &ctx.weights(&down)?)?)?;
                            next.push(then(normalised(
                                &(&sum + self.linear(&inside, &ctx.weights(&up)?)?)?,
                            )?));
                        }
                    }
                    _ => next.push(then(bare)),
                }
            }
            streams = next;
        }
        Ok(streams)
    }

    /// `[words, groups × width]`: for each of `groups`, the mean of those hidden states over a word's pieces.
    /// There is one such matrix, or one for each set of adapters.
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
        // For each stream and group, the sum of its states in each run.
        let (mut sums, mut embedded, mut lengths) =
            (Vec::new(), &windows.embeddings[..], &windows.lengths[..]);
        while !lengths.is_empty() {
            let before = lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)));
            let count = before.take_while(|&pieces| pieces < RUN).count();
            let run = lengths.split_off(..count).unwrap_or_default();
            let pieces: usize = run.iter().sum();
            let input =
                matrix(embedded.split_off(..pieces * width).unwrap_or_default().to_vec(), [pieces, width])?;
            let input = input.to_device(self.device.as_ref().unwrap_or(&Device::Cpu))?;
            let streams = self.states(ctx, tuning, &input, run)?;
            sums.resize(streams.len(), vec![Vec::new(); groups.len()]);
            for (states, sums) in streams.iter().zip(&mut sums) {
                for (group, runs) in groups.iter().zip(sums) {
                    let mut rest = states[group.start + 1..group.end].iter();
                    runs.push(rest.try_fold(states[group.start].clone(), |sum, state| sum + state)?);
                }
            }
        }
        let owners: Arc<[Option<u32>]> = windows.word_ids.as_slice().into();
        let of_group = |(runs, group): (Vec<Tensor>, &Range<usize>)| {
            pool(
                &Tensor::cat(&runs, 0)?.to_device(&Device::Cpu)?,
                &owners,
                windows.words,
                (group.len() as f32).recip(),
            )
        };
        let of_stream = |sums: Vec<Vec<Tensor>>| {
            Tensor::cat(&sums.into_iter().zip(groups).map(of_group).collect::<Result<Vec<_>>>()?, 1)?
                .contiguous()
        };
        sums.into_iter().map(of_stream).collect()
    }
}
