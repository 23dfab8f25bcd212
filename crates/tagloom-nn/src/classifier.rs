//! Classifies a sentence from its tokens' states, after Rei and Søgaard (2019), *Jointly Learning to Label Sentences
//! and Tokens*. A token's score for a class is both its label and its weight in the sentence's vector.

use candle_core::{Result, Tensor};
use serde::{Deserialize, Serialize};

use crate::ops::{linear, matrix, tanh, values};
use crate::spelling::states_at;
use crate::{ForwardCtx, ParamSpec};

/// The widths of a token's vector, of the layer that scores it, and of the one that scores the sentence.
const TOKEN_WIDTH: usize = 200;
const ATTENTION_WIDTH: usize = 100;
const SENTENCE_WIDTH: usize = 50;
/// Added to every token's logit. From 0, the many negative tokens would drive all scores so low that a squared error
/// has no slope left for the few positive ones.
const PRIOR: f64 = -3.0;
/// Keeps a sentence's vector finite when no token has any weight.
const LEAST_WEIGHT: f64 = 1e-12;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    /// The last states of both directions of a recurrent layer.
    Last,
    /// A mean, weighted by the tokens' scores.
    Attention,
    /// The same by their squares. A transformer spreads evidence over the sentence, and without this the scores
    /// need not point at it: Bujel, Yannakoudakis and Rei (2021).
    Sharp,
}

/// Says yes or no to each of some classes. With one class, it is the paper's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Classifier {
    /// Its number among its network's, which names its weights.
    pub number: usize,
    pub classes: usize,
    pub pooling: Pooling,
}

/// A classifier's logits for a batch.
pub struct ClassLogits {
    /// `[sentences, classes]`
    pub sentences: Tensor,
    /// `[tokens, classes]`, unless the pooling is [`Pooling::Last`].
    pub tokens: Option<Tensor>,
}

fn sigmoid(logits: &Tensor) -> Result<Tensor> {
    tanh(&logits.affine(0.5, 0.0)?)?.affine(0.5, 0.5)
}

impl Classifier {
    fn name(&self, part: &str) -> String {
        format!("classifier{}.{part}", self.number)
    }

    /// For states of this `width`.
    pub(crate) fn parts(&self, width: usize) -> Vec<ParamSpec> {
        let layers: &[_] = match self.pooling {
            Pooling::Last => &[("sentence", width, SENTENCE_WIDTH)],
            _ => &[
                ("token", width, TOKEN_WIDTH),
                ("attention", TOKEN_WIDTH, ATTENTION_WIDTH),
                ("score", ATTENTION_WIDTH, self.classes),
                ("sentence", TOKEN_WIDTH, SENTENCE_WIDTH),
            ],
        };
        let layers = layers.iter().copied().chain([("output", SENTENCE_WIDTH, self.classes)]);
        layers.map(|(name, inputs, outputs)| ParamSpec::glorot(&self.name(name), inputs, outputs)).collect()
    }

    /// `states` are those of sentences of these `lengths`.
    pub(crate) fn forward(
        &self,
        ctx: &ForwardCtx,
        states: &Tensor,
        lengths: &[usize],
    ) -> Result<ClassLogits> {
        let layer = |input: &Tensor, name: &str| linear(input, &ctx.weights(&self.name(name))?);
        let judge = |sentences: &Tensor| layer(&tanh(&layer(sentences, "sentence")?)?, "output");
        if self.pooling == Pooling::Last {
            let edges = extents(lengths).map(|own| [own.end as u32 - 1, own.start as u32]);
            return Ok(ClassLogits { sentences: judge(&states_at(states, edges)?)?, tokens: None });
        }
        let vectors = tanh(&layer(states, "token")?)?;
        let tokens = (layer(&tanh(&layer(&vectors, "attention")?)?, "score")? + PRIOR)?;
        let weights =
            if self.pooling == Pooling::Sharp { sigmoid(&tokens)?.sqr()? } else { sigmoid(&tokens)? };
        let owners =
            (0..).zip(lengths).flat_map(|(sentence, &length)| std::iter::repeat_n::<u32>(sentence, length));
        let owners = Tensor::new(Vec::from_iter(owners), states.device())?;
        let sum = |rows: &Tensor| {
            let shape = [lengths.len(), rows.dim(1)?];
            matrix(vec![0.0; shape[0] * shape[1]], shape)?.index_add(&owners, rows, 0)
        };
        let of_class = |class: usize| {
            let weights = weights.narrow(1, class, 1)?.contiguous()?;
            let mean =
                sum(&vectors.broadcast_mul(&weights)?)?.broadcast_div(&(sum(&weights)? + LEAST_WEIGHT)?)?;
            judge(&mean)?.narrow(1, class, 1)
        };
        let sentences = Tensor::cat(&(0..self.classes).map(of_class).collect::<Result<Vec<_>>>()?, 1)?;
        Ok(ClassLogits { sentences: sentences.contiguous()?, tokens: Some(tokens) })
    }
}

fn extents(lengths: &[usize]) -> impl Iterator<Item = std::ops::Range<usize>> {
    lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)..*end))
}

/// `Σ (sigmoid(logit) - truth)²` over some cells of `logits`, as `[1, 1]`.
fn squared_error(logits: &Tensor, truths: impl Iterator<Item = (usize, bool)>) -> Result<Tensor> {
    let (cells, truths): (Vec<u32>, Vec<f32>) =
        truths.map(|(cell, truth)| (cell as u32, f32::from(truth))).unzip();
    if cells.is_empty() {
        return matrix(vec![0.0], [1, 1]);
    }
    let (count, cells) = (cells.len(), Tensor::new(cells, logits.device())?);
    let picked = logits.reshape((logits.elem_count(), 1))?.index_select(&cells, 0)?;
    (sigmoid(&picked)? - matrix(truths, [count, 1])?)?.sqr()?.sum_keepdim(0)
}

fn known(truths: &[Option<bool>]) -> impl Iterator<Item = (usize, bool)> {
    truths.iter().enumerate().filter_map(|(cell, truth)| Some((cell, (*truth)?)))
}

/// The paper's losses, each summed over the batch. Truths are laid out as the logits are, and `None` is unknown.
impl ClassLogits {
    pub fn sentence_loss(&self, sentences: &[Option<bool>]) -> Result<Tensor> {
        squared_error(&self.sentences, known(sentences))
    }

    pub fn token_loss(&self, tokens: &[Option<bool>]) -> Result<Tensor> {
        self.tokens
            .as_ref()
            .map_or_else(|| matrix(vec![0.0], [1, 1]), |own| squared_error(own, known(tokens)))
    }

    /// A sentence's lowest score should be 0, and its highest the sentence's label. This pins the scale of the
    /// scores, which the weighted mean leaves free.
    pub fn range_loss(&self, sentences: &[Option<bool>], lengths: &[usize]) -> Result<Tensor> {
        let Some(tokens) = &self.tokens else { return matrix(vec![0.0], [1, 1]) };
        let (classes, logits) = (tokens.dim(1)?, values(tokens)?.to_vec());
        let extents: Vec<_> = extents(lengths).collect();
        let extremes = |(cell, truth): (usize, bool)| {
            let cells = extents[cell / classes].clone().map(|token| token * classes + cell % classes);
            let order = |a: &usize, b: &usize| logits[*a].total_cmp(&logits[*b]);
            [(cells.clone().min_by(order), false), (cells.max_by(order), truth)]
        };
        squared_error(
            tokens,
            known(sentences).flat_map(extremes).filter_map(|(cell, truth)| Some((cell?, truth))),
        )
    }
}
