//! A forward and a backward language model of characters, whose states at the edges of a word are its
//! features: Akbik, Blythe and Vollgraf (2018), *Contextual String Embeddings for Sequence Labeling*.

use candle_core::{Result, Tensor};
use serde::{Deserialize, Serialize};

use crate::ops::{BACKWARD, FORWARD, bilstm, bilstm_spec, cross_entropy, select_state_pairs, select_states};
use crate::{CharSequence, ForwardCtx, Init, ParamSpec};

const CHARACTER_WIDTH: usize = 32;
/// The names of each direction's output layer.
const PREDICTORS: [&str; 2] = ["lm.next", "lm.previous"];

/// The sizes of the two language models, which share their character embeddings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LanguageModel {
    /// How many different ids a [`CharSequence`] may hold.
    pub characters: usize,
    /// Units in each direction.
    pub hidden: usize,
}

impl LanguageModel {
    pub fn param_specs(&self) -> Vec<ParamSpec> {
        let shape = [self.characters, CHARACTER_WIDTH];
        let mut specs = vec![
            ParamSpec { name: "lm.characters".into(), shape, init: Init::Uniform(1.7) },
            bilstm_spec("lm.lstm", CHARACTER_WIDTH, self.hidden),
        ];
        specs.extend(PREDICTORS.map(|name| ParamSpec::linear(name, self.hidden, self.characters)));
        specs
    }

    /// `[characters, 2 · hidden]`: both models' states at every character of `texts`. Each text is read from
    /// a zero state.
    pub fn forward(&self, ctx: &mut ForwardCtx, texts: &[&[u32]]) -> Result<Tensor> {
        let characters = texts.concat();
        let lengths: Vec<usize> = texts.iter().map(|text| text.len()).collect();
        let input = ctx.look_up("lm.characters", characters.len(), (0..).zip(characters).collect())?;
        bilstm(None, &input, &ctx.weights("lm.lstm")?, &lengths)
    }

    /// The cross-entropy, as `[1, 1]`, with which the `states` for `texts` predict the next and the previous
    /// characters. It is a sum, to which a text of `n` characters adds `2 · (n - 1)` terms.
    pub fn loss(&self, ctx: &ForwardCtx, states: &Tensor, texts: &[&[u32]]) -> Result<Tensor> {
        let loss_of = |direction: usize| {
            let (mut picks, mut targets) = (Vec::new(), Vec::new());
            let mut start = 0;
            for text in texts {
                // Of two neighbours, the forward state of the first predicts the second, and the backward
                // state of the second predicts the first.
                for (position, pair) in text.windows(2).enumerate() {
                    picks.push(((start + position + direction) as u32, direction));
                    targets.push(pair[1 - direction]);
                }
                start += text.len();
            }
            cross_entropy(
                &select_states(states, picks.into_iter())?,
                &ctx.weights(PREDICTORS[direction])?,
                &targets,
            )
        };
        loss_of(FORWARD)? + loss_of(BACKWARD)?
    }

    /// `[words, 2 · hidden]`: for each word of `sentences`, the forward state in the gap after it and the
    /// backward state in the gap before it. `states` are those for the sentences' characters.
    pub fn word_features(&self, states: &Tensor, sentences: &[&CharSequence]) -> Result<Tensor> {
        let mut pairs = Vec::new();
        let mut start = 0;
        for sentence in sentences {
            pairs.extend(sentence.gaps.windows(2).map(|gaps| [start + gaps[1], start + gaps[0]]));
            start += sentence.characters.len() as u32;
        }
        select_state_pairs(states, pairs.into_iter())
    }
}
