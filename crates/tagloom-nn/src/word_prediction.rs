//! Two auxiliary objectives that need no labels, from Rei and Søgaard (2019): a tagger's network also
//! predicts words from their neighbours. Their weights serve only in training.

use candle_core::{Result, Tensor};

use crate::ops::{BACKWARD, FORWARD, cross_entropy, linear, matrix, select_states, tanh};
use crate::{ForwardCtx, ParamSpec, Parameters};

const HIDDEN: usize = 50;
/// The names of the predictors that read each direction's states.
const NEIGHBOURS: [&str; 2] = ["predict.next", "predict.previous"];
/// The name of the predictor that reads the characters on both sides.
const MIDDLE: &str = "predict.middle";

/// Predicts words from a vocabulary of this size.
#[derive(Debug, Clone, Copy)]
pub struct WordPrediction(pub usize);

impl WordPrediction {
    /// A predictor is a hidden layer and an output layer.
    fn predictor_specs(self, name: &str, inputs: usize) -> [ParamSpec; 2] {
        [
            ParamSpec::glorot(&format!("{name}.hidden"), inputs, HIDDEN),
            ParamSpec::glorot(name, HIDDEN, self.0),
        ]
    }

    /// The weights of [`WordPrediction::word_loss`], for a recurrent layer with this many units in each
    /// direction.
    pub fn word_param_specs(self, hidden: usize) -> Vec<ParamSpec> {
        NEIGHBOURS.iter().flat_map(|name| self.predictor_specs(name, hidden)).collect()
    }

    /// The weights of [`WordPrediction::character_loss`], for character states of this `width`.
    pub fn character_param_specs(self, width: usize) -> Vec<ParamSpec> {
        self.predictor_specs(MIDDLE, 2 * width).into()
    }

    /// Sets the biases of the output layers among `specs` to the logarithms of the words' `counts`. If the
    /// network had to learn the frequencies first, that would saturate the states that the tagger shares.
    pub fn init_biases(parameters: &Parameters, specs: &[ParamSpec], counts: &[usize]) -> Result<()> {
        for spec in
            specs.iter().filter(|spec| spec.name == MIDDLE || NEIGHBOURS.contains(&spec.name.as_str()))
        {
            parameters.edit(&spec.name, |weights, width| {
                let biases = weights[HIDDEN * width..].iter_mut();
                biases.zip(counts).for_each(|(bias, &count)| *bias = (count as f32).ln_1p());
            })?;
        }
        Ok(())
    }

    /// The summed cross-entropy with which the predictor `name` gives `words`, as `[1, 1]`.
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

    /// The summed cross-entropy with which each forward state predicts the next word, and each backward state
    /// the one before. `sentences` has the ids of the words.
    pub fn word_loss(ctx: &ForwardCtx, states: &Tensor, sentences: &[Vec<u32>]) -> Result<Tensor> {
        let loss_of = |direction: usize| {
            let of_pair =
                |(first, pair): (u32, &[u32])| ((first + direction as u32, direction), pair[1 - direction]);
            let (picks, words): (Vec<_>, Vec<u32>) = windows(sentences, 2).map(of_pair).unzip();
            Self::loss(ctx, NEIGHBOURS[direction], || select_states(states, picks.into_iter()), &words)
        };
        loss_of(FORWARD)? + loss_of(BACKWARD)?
    }

    /// The summed cross-entropy with which the `char_states` of the words on both sides predict the word
    /// between them.
    pub fn character_loss(ctx: &ForwardCtx, char_states: &Tensor, sentences: &[Vec<u32>]) -> Result<Tensor> {
        let (sides, words): (Vec<[u32; 2]>, Vec<u32>) =
            windows(sentences, 3).map(|(first, three)| ([first, first + 2], three[1])).unzip();
        let inputs = || {
            let rows = char_states.index_select(&Tensor::new(sides.concat(), char_states.device())?, 0)?;
            rows.reshape((sides.len(), 2 * char_states.dim(1)?))
        };
        Self::loss(ctx, MIDDLE, inputs, &words)
    }
}

/// Each run of `size` words within a sentence, with the number that its first token has in the batch.
fn windows(sentences: &[Vec<u32>], size: usize) -> impl Iterator<Item = (u32, &[u32])> {
    let starts =
        sentences.iter().scan(0, |end, words| Some(std::mem::replace(end, *end + words.len() as u32)));
    starts.zip(sentences).flat_map(move |(start, words)| (start..).zip(words.windows(size)))
}
