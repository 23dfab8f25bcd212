//! Two objectives that need no labels, from Rei and Søgaard (2019): a tagger's network also predicts words from their
//! neighbours. Their weights serve only in training.

use candle_core::{Result, Tensor};

use crate::ops::{cross_entropy, linear, matrix, tanh};
use crate::spelling::select_halves;
use crate::{Parameters, Part, Pass};

const HIDDEN: usize = 50;
const NEIGHBOURS: [&str; 2] = ["predict.next", "predict.previous"];
const MIDDLE: &str = "predict.middle";

/// Chooses among this many words.
#[derive(Debug, Clone, Copy)]
pub struct WordPrediction(pub usize);

impl WordPrediction {
    fn parts(self, name: &str, inputs: usize) -> [Part; 2] {
        [Part::glorot(&format!("{name}.hidden"), inputs, HIDDEN), Part::glorot(name, HIDDEN, self.0)]
    }

    /// For a recurrent layer with this many units in each direction.
    pub fn word_parts(self, hidden: usize) -> Vec<Part> {
        NEIGHBOURS.iter().flat_map(|name| self.parts(name, hidden)).collect()
    }

    /// For spellings of this `width`.
    pub fn character_parts(self, width: usize) -> Vec<Part> {
        self.parts(MIDDLE, 2 * width).into()
    }

    /// Starts those of `parts` that choose a word at the words' `counts`. Learning those first would saturate the states
    /// that the tagger shares.
    pub fn start(parameters: &Parameters, parts: &[Part], counts: &[usize]) -> Result<()> {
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
        pass: &Pass,
        name: &str,
        inputs: impl FnOnce() -> Result<Tensor>,
        words: &[u32],
    ) -> Result<Tensor> {
        if words.is_empty() {
            return matrix(vec![0.0], [1, 1]);
        }
        let hidden = tanh(&linear(&inputs()?, &pass.weights(&format!("{name}.hidden"))?)?)?;
        cross_entropy(&hidden, &pass.weights(name)?, words)
    }

    /// How badly each forward state predicts the next word, and each backward state the one before.
    pub fn word_loss(pass: &Pass, states: &Tensor, sentences: &[Vec<u32>]) -> Result<Tensor> {
        let of_side = |side: usize| {
            let of_pair =
                |(first, pair): (u32, &[u32])| (2 * (first + side as u32) + side as u32, pair[1 - side]);
            let (halves, words): (Vec<u32>, Vec<u32>) = windows(sentences, 2).map(of_pair).unzip();
            Self::loss(pass, NEIGHBOURS[side], || select_halves(states, halves), &words)
        };
        of_side(0)? + of_side(1)?
    }

    /// How badly the `spellings` of the words on both sides predict the one between them.
    pub fn character_loss(pass: &Pass, spellings: &Tensor, sentences: &[Vec<u32>]) -> Result<Tensor> {
        let (sides, words): (Vec<[u32; 2]>, Vec<u32>) =
            windows(sentences, 3).map(|(first, three)| ([first, first + 2], three[1])).unzip();
        let inputs = || {
            let rows = spellings.index_select(&Tensor::new(sides.concat(), spellings.device())?, 0)?;
            rows.reshape((sides.len(), 2 * spellings.dim(1)?))
        };
        Self::loss(pass, MIDDLE, inputs, &words)
    }
}

/// Each run of `size` words within a sentence, after the number of its first token in the batch.
fn windows(sentences: &[Vec<u32>], size: usize) -> impl Iterator<Item = (u32, &[u32])> {
    let starts = sentences.iter().scan(0, |end, own| Some(std::mem::replace(end, *end + own.len() as u32)));
    starts.zip(sentences).flat_map(move |(start, own)| (start..).zip(own.windows(size)))
}
