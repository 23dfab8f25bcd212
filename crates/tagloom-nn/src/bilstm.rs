//! The tagger's network: what is known of each word feeds a stack of bidirectional LSTMs, and a linear layer.

use candle_core::{Result, Tensor};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::ops::{bilstm, bilstm_part, linear, matrix, tanh};
use crate::spelling::states_at;
use crate::{CharSequence, ClassLogits, Classifier, ForwardCtx, Init, LanguageModel, ParamSpec};

const CLUE_WIDTH: usize = 32;
const CHARACTER_WIDTH: usize = 32;
/// With a projection, the characters' embeddings are as wide as in Rei and Søgaard's model.
const PROJECTED_CHARACTER_WIDTH: usize = 100;

/// The shape of a network. An input whose size is 0 is left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BiLstm {
    /// The width of the input that is not trained, such as pretrained vectors.
    pub fixed: usize,
    /// The number of words with a trained embedding, and its width.
    pub words: usize,
    pub embedding: usize,
    /// The number of other things that can be true of a token.
    #[serde(rename = "clues")]
    pub side_features: usize,
    /// How many numbers a [`CharSequence`] may hold.
    pub characters: usize,
    /// Units in each direction of the LSTM that reads each word's characters.
    #[serde(rename = "speller")]
    pub char_hidden: usize,
    /// The width to which a layer reduces that LSTM's states.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub projection: Option<usize>,
    /// Units in each direction of the language model that is trained with the tagger.
    pub language_model: usize,
    /// Units in each direction of each layer, and the number of layers.
    pub hidden: usize,
    pub depth: usize,
    pub outputs: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub classifiers: Vec<Classifier>,
}

/// What a network makes of a batch.
pub struct NetworkOutput {
    /// `[tokens, outputs]`
    pub emissions: Tensor,
    /// Those of each of its classifiers.
    pub class_logits: Vec<ClassLogits>,
    /// In training, the loss of its own language model of characters, if it has one.
    pub character_model_loss: Option<Tensor>,
    /// The states of the first recurrent layer. In a later one, each direction has seen the other side.
    pub first_layer_states: Option<Tensor>,
    /// The last states of the LSTM that reads each word's characters.
    pub char_states: Option<Tensor>,
}

/// A sentence in the numbers of a network's tables.
#[derive(Debug, Clone, Default)]
pub struct SentenceIds {
    /// For each token. An unknown word's embedding is zero.
    pub words: Vec<Option<u32>>,
    /// A token and a clue that is true of it.
    pub side_features: Vec<(u32, u32)>,
    pub characters: CharSequence,
}

impl SentenceIds {
    /// The clues of a batch, with its tokens numbered through.
    pub(crate) fn clues_of(sentences: &[&Self]) -> Vec<(u32, u32)> {
        let (mut clues, mut start) = (Vec::new(), 0);
        for sentence in sentences {
            clues.extend(sentence.side_features.iter().map(|(token, clue)| (start + token, *clue)));
            start += sentence.words.len() as u32;
        }
        clues
    }
}

/// The shares that training hides.
#[derive(Debug, Clone, Copy, Default)]
pub struct Dropout {
    /// Of the values that enter each LSTM layer and the linear one.
    pub values: f32,
    /// Of the words' trained embeddings.
    pub words: f32,
}

impl BiLstm {
    fn own_language_model(&self) -> Option<LanguageModel> {
        (self.language_model > 0)
            .then_some(LanguageModel { characters: self.characters, hidden: self.language_model })
    }

    /// The width of a token's input.
    pub fn inputs(&self) -> usize {
        self.fixed
            + self.embedding
            + self.side_features.min(1) * CLUE_WIDTH
            + self.projection.unwrap_or(2 * self.char_hidden)
            + 2 * self.language_model
    }

    pub fn param_specs(&self) -> Vec<ParamSpec> {
        let table = |name: &str, shape, start| ParamSpec { name: name.into(), shape, init: start };
        let mut parts = Vec::new();
        if self.embedding > 0 {
            // A word that training never reads then stays as an unknown one.
            parts.push(table("words", [self.words, self.embedding], Init::Zero));
        }
        if self.side_features > 0 {
            parts.push(table("clues", [self.side_features, CLUE_WIDTH], Init::Uniform(1.0)));
        }
        if self.char_hidden > 0 {
            let width = self.projection.map_or(CHARACTER_WIDTH, |_| PROJECTED_CHARACTER_WIDTH);
            parts.push(table("characters", [self.characters, width], Init::Uniform(1.7)));
            parts.push(bilstm_part("speller", width, self.char_hidden));
            parts.extend(
                self.projection.map(|width| ParamSpec::glorot("projection", 2 * self.char_hidden, width)),
            );
        }
        parts.extend(self.own_language_model().iter().flat_map(LanguageModel::param_specs));
        let inputs = |layer| if layer == 0 { self.inputs() } else { 2 * self.hidden };
        parts.extend(
            (0..self.depth).map(|layer| bilstm_part(format!("lstm{layer}"), inputs(layer), self.hidden)),
        );
        parts.push(ParamSpec::linear("output", 2 * self.hidden, self.outputs));
        parts.extend(self.classifiers.iter().flat_map(|classifier| classifier.parts(2 * self.hidden)));
        parts
    }

    /// `fixed` is `[tokens, self.fixed]`.
    pub fn forward(
        &self,
        ctx: &mut ForwardCtx,
        sentences: &[&SentenceIds],
        fixed: Vec<f32>,
        dropout: Dropout,
    ) -> Result<NetworkOutput> {
        let lengths: Vec<usize> = sentences.iter().map(|sentence| sentence.words.len()).collect();
        let (tokens, mut inputs, mut loss) = (lengths.iter().sum(), Vec::new(), None);
        if self.embedding > 0 {
            let words = (0..).zip(sentences.iter().flat_map(|sentence| &sentence.words));
            let kept = words
                .filter_map(|(token, word)| Some((token, (*word)?)))
                .filter(|_| !ctx.drops(dropout.words));
            let kept = kept.collect();
            inputs.push(ctx.look_up("words", tokens, kept)?);
        }
        if self.side_features > 0 {
            inputs.push(ctx.look_up("clues", tokens, SentenceIds::clues_of(sentences))?);
        }
        let spellings: Vec<&CharSequence> = sentences.iter().map(|sentence| &sentence.characters).collect();
        let spelt = (self.char_hidden > 0).then(|| spell(ctx, &spellings)).transpose()?;
        if let Some(spelt) = &spelt {
            inputs.push(match self.projection {
                Some(_) => tanh(&linear(spelt, &ctx.weights("projection")?)?)?,
                None => spelt.clone(),
            });
        }
        if let Some(model) = self.own_language_model() {
            let texts: Vec<&[u32]> = spellings.iter().map(|spelling| spelling.ids()).collect();
            let states = model.forward(ctx, &texts)?;
            loss = ctx.is_training().then(|| model.loss(ctx, &states, &texts)).transpose()?;
            inputs.push(model.word_features(&states, &spellings)?);
        }
        let mut fixed = Some(ctx.dropout(matrix(fixed, [tokens, self.fixed])?, dropout.values)?);
        let mut states = if inputs.is_empty() {
            matrix(Vec::new(), [tokens, 0])?
        } else {
            Tensor::cat(&inputs, 1)?.contiguous()?
        };
        states = ctx.dropout(states, dropout.values)?;
        let mut first_states = None;
        for layer in 0..self.depth {
            states =
                bilstm(fixed.take().as_ref(), &states, &ctx.weights(&format!("lstm{layer}"))?, &lengths)?;
            states = ctx.dropout(states, dropout.values)?;
            first_states.get_or_insert_with(|| states.clone());
        }
        let classes = self.classifiers.iter().map(|classifier| classifier.forward(ctx, &states, &lengths));
        Ok(NetworkOutput {
            class_logits: classes.collect::<Result<_>>()?,
            emissions: linear(&states, &ctx.weights("output")?)?,
            character_model_loss: loss,
            first_layer_states: first_states,
            char_states: spelt,
        })
    }
}

/// Each word's last states in both directions. A word that a batch repeats is read once.
fn spell(ctx: &mut ForwardCtx, sentences: &[&CharSequence]) -> Result<Tensor> {
    let mut distinct = IndexSet::new();
    let words = sentences.iter().flat_map(|sentence| sentence.words());
    let words: Vec<usize> = words.map(|word| distinct.insert_full(word).0).collect();
    let (mut characters, mut edges) = (Vec::new(), Vec::new());
    for word in &distinct {
        edges.push([(characters.len() + word.len() - 1) as u32, characters.len() as u32]);
        characters.extend_from_slice(word);
    }
    let lengths: Vec<usize> = distinct.iter().map(|word| word.len()).collect();
    let input = ctx.look_up("characters", characters.len(), (0..).zip(characters).collect())?;
    let states = bilstm(None, &input, &ctx.weights("speller")?, &lengths)?;
    states_at(&states, words.into_iter().map(|word| edges[word]))
}
