//! Classifies a sentence from its tokens' states, after Rei and Søgaard (2019), *Jointly Learning to Label
//! Sentences and Tokens*. A token's score for a class is both its label and its weight in the sentence's
//! vector.

use candle_core::{Result, Tensor};
use serde::{Deserialize, Serialize};

use crate::batch::row_ranges;
use crate::ops::{linear, matrix, select_state_pairs, tanh, values};
use crate::{ForwardCtx, ParamSpec};

/// The widths of a token's vector, of the layer that scores it, and of the one that scores the sentence.
const TOKEN_WIDTH: usize = 200;
const ATTENTION_WIDTH: usize = 100;
const SENTENCE_WIDTH: usize = 50;
/// Added to every token's logit. From 0, the many negative tokens would drive all scores so low that a
/// squared error has no gradient left for the few positive ones.
const PRIOR_LOGIT: f64 = -3.0;
/// Keeps a sentence's vector finite when no token has any weight.
const EPSILON: f64 = 1e-12;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    /// The last states of both directions of a recurrent layer.
    Last,
    /// A mean, weighted by the tokens' scores.
    Attention,
    /// The same by their squares. A transformer spreads evidence over the sentence, and without this the
    /// scores need not point at it: Bujel, Yannakoudakis and Rei (2021).
    Sharp,
}

/// Says yes or no to each of some classes. With one class, it is the model of the paper.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Classifier {
    /// Its number among its network's classifiers, which goes into the names of its weights.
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
    fn name(&self, layer: &str) -> String {
        format!("classifier{}.{layer}", self.number)
    }

    /// For states of this `width`.
    pub(crate) fn param_specs(&self, width: usize) -> Vec<ParamSpec> {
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

    /// `states` is `[tokens, width]`, for sentences of these `lengths`. With attention, for each class:
    ///
    /// ```text
    /// h[t]           = tanh(token(states[t]))
    /// token logit[t] = score(tanh(attention(h[t]))) + PRIOR_LOGIT
    /// a[t]           = sigmoid(token logit[t]), or its square under `Sharp`
    /// sentence logit = output(tanh(sentence(Σ_t a[t] · h[t] / Σ_t a[t])))
    /// ```
    pub(crate) fn forward(
        &self,
        ctx: &ForwardCtx,
        states: &Tensor,
        lengths: &[usize],
    ) -> Result<ClassLogits> {
        let layer = |input: &Tensor, name: &str| linear(input, &ctx.weights(&self.name(name))?);
        let classify = |sentences: &Tensor| layer(&tanh(&layer(sentences, "sentence")?)?, "output");
        if self.pooling == Pooling::Last {
            let ends = row_ranges(lengths).map(|rows| [rows.end as u32 - 1, rows.start as u32]);
            return Ok(ClassLogits {
                sentences: classify(&select_state_pairs(states, ends)?)?,
                tokens: None,
            });
        }
        let vectors = tanh(&layer(states, "token")?)?;
        let tokens = (layer(&tanh(&layer(&vectors, "attention")?)?, "score")? + PRIOR_LOGIT)?;
        let weights =
            if self.pooling == Pooling::Sharp { sigmoid(&tokens)?.sqr()? } else { sigmoid(&tokens)? };
        let sentence_ids =
            (0..).zip(lengths).flat_map(|(sentence, &length)| std::iter::repeat_n::<u32>(sentence, length));
        let sentence_ids = Tensor::new(Vec::from_iter(sentence_ids), states.device())?;
        let sum_by_sentence = |rows: &Tensor| {
            let shape = [lengths.len(), rows.dim(1)?];
            matrix(vec![0.0; shape[0] * shape[1]], shape)?.index_add(&sentence_ids, rows, 0)
        };
        let class_logit = |class: usize| {
            let weights = weights.narrow(1, class, 1)?.contiguous()?;
            let weighted_sum = sum_by_sentence(&vectors.broadcast_mul(&weights)?)?;
            let mean = weighted_sum.broadcast_div(&(sum_by_sentence(&weights)? + EPSILON)?)?;
            classify(&mean)?.narrow(1, class, 1)
        };
        let sentences = Tensor::cat(&(0..self.classes).map(class_logit).collect::<Result<Vec<_>>>()?, 1)?;
        Ok(ClassLogits { sentences: sentences.contiguous()?, tokens: Some(tokens) })
    }
}

/// `Σ (sigmoid(logit) - label)²` over some cells of `logits`, as `[1, 1]`.
fn squared_error(logits: &Tensor, gold: impl Iterator<Item = (usize, bool)>) -> Result<Tensor> {
    let (cells, gold): (Vec<u32>, Vec<f32>) =
        gold.map(|(cell, label)| (cell as u32, f32::from(label))).unzip();
    if cells.is_empty() {
        return matrix(vec![0.0], [1, 1]);
    }
    let count = cells.len();
    let cells = Tensor::new(cells, logits.device())?;
    let picked = logits.reshape((logits.elem_count(), 1))?.index_select(&cells, 0)?;
    (sigmoid(&picked)? - matrix(gold, [count, 1])?)?.sqr()?.sum_keepdim(0)
}

/// The cells whose label is known, with that label.
fn known(gold: &[Option<bool>]) -> impl Iterator<Item = (usize, bool)> {
    gold.iter().enumerate().filter_map(|(cell, label)| Some((cell, (*label)?)))
}

/// The paper's losses, each summed over the batch. Gold labels are laid out as the logits are, and `None` is
/// unknown.
impl ClassLogits {
    /// The squared error of the sentences' probabilities.
    pub fn sentence_loss(&self, sentences: &[Option<bool>]) -> Result<Tensor> {
        squared_error(&self.sentences, known(sentences))
    }

    /// The squared error of the tokens' probabilities.
    pub fn token_loss(&self, tokens: &[Option<bool>]) -> Result<Tensor> {
        self.tokens
            .as_ref()
            .map_or_else(|| matrix(vec![0.0], [1, 1]), |logits| squared_error(logits, known(tokens)))
    }

    /// A sentence's lowest token probability should be 0, and its highest the sentence's label. This pins the
    /// scale of the probabilities, which the weighted mean leaves free.
    pub fn range_loss(&self, sentences: &[Option<bool>], lengths: &[usize]) -> Result<Tensor> {
        let Some(tokens) = &self.tokens else { return matrix(vec![0.0], [1, 1]) };
        let classes = tokens.dim(1)?;
        let logits = values(tokens)?.to_vec();
        let ranges: Vec<_> = row_ranges(lengths).collect();
        let extremes = |(cell, label): (usize, bool)| {
            let cells = ranges[cell / classes].clone().map(|token| token * classes + cell % classes);
            let order = |a: &usize, b: &usize| logits[*a].total_cmp(&logits[*b]);
            [(cells.clone().min_by(order), false), (cells.max_by(order), label)]
        };
        squared_error(
            tokens,
            known(sentences).flat_map(extremes).filter_map(|(cell, label)| Some((cell?, label))),
        )
    }
}
