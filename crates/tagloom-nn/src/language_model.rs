//! A forward and a backward language model of characters, whose states at the edges of a word are its
//! features: Akbik, Blythe and Vollgraf (2018), *Contextual String Embeddings for Sequence Labeling*.

use candle_core::{Result, Tensor};
use serde::{Deserialize, Serialize};

use crate::ops::{bilstm, bilstm_part, cross_entropy};
use crate::spelling::{select_halves, states_at};
use crate::{CharSequence, ForwardCtx, Init, ParamSpec};

const CHARACTER_WIDTH: usize = 32;
const PREDICTORS: [&str; 2] = ["lm.next", "lm.previous"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LanguageModel {
    /// How many numbers a [`CharSequence`] may hold.
    pub characters: usize,
    /// Units in each direction.
    pub hidden: usize,
}

impl LanguageModel {
    pub fn param_specs(&self) -> Vec<ParamSpec> {
        let shape = [self.characters, CHARACTER_WIDTH];
        let mut parts = vec![
            ParamSpec { name: "lm.characters".into(), shape, init: Init::Uniform(1.7) },
            bilstm_part("lm.lstm", CHARACTER_WIDTH, self.hidden),
        ];
        parts.extend(PREDICTORS.map(|name| ParamSpec::linear(name, self.hidden, self.characters)));
        parts
    }

    /// Both models' states at every character of `texts`, each of which is read from a blank state.
    pub fn forward(&self, ctx: &mut ForwardCtx, texts: &[&[u32]]) -> Result<Tensor> {
        let (characters, lengths): (_, Vec<usize>) =
            (texts.concat(), texts.iter().map(|text| text.len()).collect());
        let input = ctx.look_up("lm.characters", characters.len(), (0..).zip(characters).collect())?;
        bilstm(None, &input, &ctx.weights("lm.lstm")?, &lengths)
    }

    /// How badly the `states` for `texts` predict the next and the previous characters: the sum of the
    /// negative log probabilities, of which a text has two for each of its characters but one.
    pub fn loss(&self, ctx: &ForwardCtx, states: &Tensor, texts: &[&[u32]]) -> Result<Tensor> {
        let of_side = |side: usize| {
            let (mut halves, mut wanted, mut start) = (Vec::new(), Vec::new(), 0);
            for text in texts {
                for (position, pair) in text.windows(2).enumerate() {
                    halves.push((2 * (start + position + side) + side) as u32);
                    wanted.push(pair[1 - side]);
                }
                start += text.len();
            }
            cross_entropy(&select_halves(states, halves)?, &ctx.weights(PREDICTORS[side])?, &wanted)
        };
        of_side(0)? + of_side(1)?
    }

    /// For each word of `sentences`, the forward state in the gap after it and the backward state in the gap
    /// before it. `states` are those for their characters.
    pub fn word_features(&self, states: &Tensor, sentences: &[&CharSequence]) -> Result<Tensor> {
        let (mut places, mut start) = (Vec::new(), 0);
        for sentence in sentences {
            places.extend(sentence.gaps.windows(2).map(|gaps| [start + gaps[1], start + gaps[0]]));
            start += sentence.characters.len() as u32;
        }
        states_at(states, places.into_iter())
    }
}
