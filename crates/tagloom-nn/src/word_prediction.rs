//! Two objectives that need no labels, from Rei and Søgaard (2019): a tagger's network also predicts words from their
//! neighbours. Their weights serve only in training.

use candle_core::{Result, Tensor};

use crate::ops::{cross_entropy, linear, matrix, tanh};
use crate::spelling::select_halves;
use crate::{ForwardCtx, ParamSpec, Parameters};

const HIDDEN: usize = 50;
const NEIGHBOURS: [&str; 2] = ["predict.next", "predict.previous"];
const MIDDLE: &str = "predict.middle";

/// Chooses among this many words.
#[derive(Debug, Clone, Copy)]
pub struct WordPrediction(pub usize);

impl WordPrediction {
    fn parts(self, name: &str, inputs: usize) -> [ParamSpec; 2] {
        [
            ParamSpec::glorot(&format!("{name}.hidden"), inputs, HIDDEN),
            ParamSpec::glorot(name, HIDDEN, self.0),
        ]
    }

    /// For a recurrent layer with this many units in each direction.
    pub fn word_param_specs(self, hidden: usize) -> Vec<ParamSpec> {
        NEIGHBOURS.iter().flat_map(|name| self.parts(name, hidden)).collect()
    }

    /// For spellings of this `width`.
    pub fn character_param_specs(self, width: usize) -> Vec<ParamSpec> {
        self.parts(MIDDLE, 2 * width).into()
    }

    /// Starts those of `parts` that choose a word at the words' `counts`. Learning those first would saturate the states
    /// that the tagger shares.
    pub fn init_biases(parameters: &Parameters, parts: &[ParamSpec], counts: &[usize]) -> Result<()> {
        for part in
            parts.iter().filter(|part| part.name == MIDDLE || NEIGHBOURS.contains(&part.name.as_str()))
        {
            parameters.edit(&part.name, |weights, width| {
                let biases = weights[HIDDEN * width..].iter_mut();
                biases.zip(counts).for_each(|(bias, &count)| *bias = (count as f32).ln_1p());
            })?;
        }
        Ok(())
    }

    fn loss(
        ctx: &ForwardCtx,
        name: &str,
        inputs: impl FnOnce() -> Result<Tensor>,
        words: &[u32],
    ) -> Result<Tensor> {
        if words.is_empty() {
            return matrix(vec![0.0], [1, 1]);
        }
        let hidden = tanh(&linear(&inputs()?, &ctx.weights(&format!("{name}.hidden"))?)?)?;
        cross_entropy(&hidden, &ctx.weights(name)?, words)
    }

    /// How badly each forward state predicts the next word, and each backward state the one before.
    pub fn word_loss(ctx: &ForwardCtx, states: &Tensor, sentences: &[Vec<u32>]) -> Result<Tensor> {
        let of_side = |side: usize| {
            let of_pair =
                |(first, pair): (u32, &[u32])| (2 * (first + side as u32) + side as u32, pair[1 - side]);
            let (halves, words): (Vec<u32>, Vec<u32>) = windows(sentences, 2).map(of_pair).unzip();
            Self::loss(ctx, NEIGHBOURS[side], || select_halves(states, halves), &words)
        };
        of_side(0)? + of_side(1)?
    }

    /// How badly the `spellings` of the words on both sides predict the one between them.
    pub fn character_loss(ctx: &ForwardCtx, spellings: &Tensor, sentences: &[Vec<u32>]) -> Result<Tensor> {
        let (sides, words): (Vec<[u32; 2]>, Vec<u32>) =
            windows(sentences, 3).map(|(first, three)| ([first, first + 2], three[1])).unzip();
        let inputs = || {
            let rows = spellings.index_select(&Tensor::new(sides.concat(), spellings.device())?, 0)?;
            rows.reshape((sides.len(), 2 * spellings.dim(1)?))
        };
        Self::loss(ctx, MIDDLE, inputs, &words)
    }
}

/// Each run of `size` words within a sentence, after the number of its first token in the batch.
fn windows(sentences: &[Vec<u32>], size: usize) -> impl Iterator<Item = (u32, &[u32])> {
    let starts = sentences.iter().scan(0, |end, own| Some(std::mem::replace(end, *end + own.len() as u32)));
    starts.zip(sentences).flat_map(move |(start, own)| (start..).zip(own.windows(size)))
}
