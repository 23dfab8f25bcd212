//! The BiLSTM tagger: each token's embeddings feed a stack of bidirectional LSTMs, and those a linear layer.

use candle_core::{Result, Tensor};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::batch::SIDE_FEATURES;
use crate::ops::{bilstm, bilstm_spec, linear, matrix, select_state_pairs, tanh};
use crate::{
    CharSequence, Classifier, ForwardCtx, Init, LanguageModel, NetworkOutput, ParamSpec, SentenceIds,
};

/// The name under which models store the LSTM that reads each word's characters.
const CHAR_LSTM: &str = "speller";

const SIDE_FEATURE_WIDTH: usize = 32;
const CHARACTER_WIDTH: usize = 32;
/// With a projection, the characters' embeddings are as wide as in Rei and Søgaard's model.
const PROJECTED_CHARACTER_WIDTH: usize = 100;

/// The sizes of the network. An input whose size is 0 is left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BiLstm {
    /// The width of the input that is not trained, such as pretrained vectors.
    pub fixed: usize,
    /// The number of words with a trained embedding.
    pub words: usize,
    /// The width of a word's embedding.
    pub embedding: usize,
    /// How many different side features a token can have.
    #[serde(rename = "clues")]
    pub side_features: usize,
    /// How many different ids a [`CharSequence`] may hold.
    pub characters: usize,
    /// Units in each direction of the LSTM that reads each word's characters.
    #[serde(rename = "speller")]
    pub char_hidden: usize,
    /// The width to which a layer reduces that LSTM's states.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub projection: Option<usize>,
    /// Units in each direction of the language model that is trained with the tagger.
    pub language_model: usize,
    /// Units in each direction of each layer.
    pub hidden: usize,
    /// The number of layers.
    pub depth: usize,
    /// The width of the emissions.
    pub outputs: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub classifiers: Vec<Classifier>,
}

/// The dropout rates in training.
#[derive(Debug, Clone, Copy, Default)]
pub struct Dropout {
    /// For the values that enter each LSTM layer and the linear layer.
    pub values: f32,
    /// For whole words, which lose their trained embedding.
    pub words: f32,
    /// Whether all tokens of a sentence lose the same values of an LSTM layer's output.
    pub is_locked: bool,
}

impl BiLstm {
    /// The language model of characters that is trained with the tagger, if there is one.
    fn character_model(&self) -> Option<LanguageModel> {
        (self.language_model > 0)
            .then_some(LanguageModel { characters: self.characters, hidden: self.language_model })
    }

    /// The width of a token's input.
    pub fn inputs(&self) -> usize {
        self.fixed
            + self.embedding
            + self.side_features.min(1) * SIDE_FEATURE_WIDTH
            + self.projection.unwrap_or(2 * self.char_hidden)
            + 2 * self.language_model
    }

    pub fn param_specs(&self) -> Vec<ParamSpec> {
        let table = |name: &str, shape, init| ParamSpec { name: name.into(), shape, init };
        let mut specs = Vec::new();
        if self.embedding > 0 {
            // Starting from zero, a word that training never reads stays equal to an unknown word.
            specs.push(table("words", [self.words, self.embedding], Init::Zero));
        }
        if self.side_features > 0 {
            specs.push(table(SIDE_FEATURES, [self.side_features, SIDE_FEATURE_WIDTH], Init::Uniform(1.0)));
        }
        if self.char_hidden > 0 {
            let width = self.projection.map_or(CHARACTER_WIDTH, |_| PROJECTED_CHARACTER_WIDTH);
            specs.push(table("characters", [self.characters, width], Init::Uniform(1.7)));
            specs.push(bilstm_spec(CHAR_LSTM, width, self.char_hidden));
            specs.extend(
                self.projection.map(|width| ParamSpec::glorot("projection", 2 * self.char_hidden, width)),
            );
        }
        specs.extend(self.character_model().iter().flat_map(LanguageModel::param_specs));
        let inputs = |layer| if layer == 0 { self.inputs() } else { 2 * self.hidden };
        specs.extend(
            (0..self.depth).map(|layer| bilstm_spec(format!("lstm{layer}"), inputs(layer), self.hidden)),
        );
        specs.push(ParamSpec::linear("output", 2 * self.hidden, self.outputs));
        specs.extend(self.classifiers.iter().flat_map(|classifier| classifier.param_specs(2 * self.hidden)));
        specs
    }

    /// The output for `sentences`. `fixed` is `[tokens, self.fixed]`.
    pub fn forward(
        &self,
        ctx: &mut ForwardCtx,
        sentences: &[&SentenceIds],
        fixed: Vec<f32>,
        dropout: Dropout,
    ) -> Result<NetworkOutput> {
        let lengths: Vec<usize> = sentences.iter().map(|sentence| sentence.words.len()).collect();
        let tokens = lengths.iter().sum();
        let Embedded { inputs, char_states, character_model_loss } =
            self.embed(ctx, sentences, tokens, dropout.words)?;
        // Only the first layer reads the fixed input.
        let mut fixed = Some(ctx.dropout(matrix(fixed, [tokens, self.fixed])?, dropout.values)?);
        let mut states = ctx.dropout(inputs, dropout.values)?;
        let mut first_layer_states = None;
        for layer in 0..self.depth {
            let weights = ctx.weights(&format!("lstm{layer}"))?;
            states = bilstm(fixed.take().as_ref(), &states, &weights, &lengths)?;
            states = match dropout.is_locked {
                true => ctx.locked_dropout(states, dropout.values, &lengths)?,
                false => ctx.dropout(states, dropout.values)?,
            };
            first_layer_states.get_or_insert_with(|| states.clone());
        }
        let class_logits =
            self.classifiers.iter().map(|classifier| classifier.forward(ctx, &states, &lengths));
        Ok(NetworkOutput {
            class_logits: class_logits.collect::<Result<_>>()?,
            emissions: linear(&states, &ctx.weights("output")?)?,
            character_model_loss,
            first_layer_states,
            char_states,
            word_vectors: None,
        })
    }

    /// Computes the trained inputs of the `tokens` tokens of `sentences`.
    fn embed(
        &self,
        ctx: &mut ForwardCtx,
        sentences: &[&SentenceIds],
        tokens: usize,
        word_dropout: f32,
    ) -> Result<Embedded> {
        let mut inputs = Vec::new();
        if self.embedding > 0 {
            let words = (0..).zip(sentences.iter().flat_map(|sentence| &sentence.words));
            let known = words.filter_map(|(token, word)| Some((token, (*word)?)));
            let kept = known.filter(|_| !ctx.drops(word_dropout)).collect();
            inputs.push(ctx.look_up("words", tokens, kept)?);
        }
        if self.side_features > 0 {
            inputs.push(ctx.look_up(SIDE_FEATURES, tokens, SentenceIds::batch_side_features(sentences))?);
        }
        let characters: Vec<&CharSequence> = sentences.iter().map(|sentence| &sentence.characters).collect();
        let char_states = (self.char_hidden > 0).then(|| char_lstm_states(ctx, &characters)).transpose()?;
        if let Some(states) = &char_states {
            inputs.push(match self.projection {
                Some(_) => tanh(&linear(states, &ctx.weights("projection")?)?)?,
                None => states.clone(),
            });
        }
        let mut character_model_loss = None;
        if let Some(model) = self.character_model() {
            let texts: Vec<&[u32]> = characters.iter().map(|sentence| sentence.ids()).collect();
            let states = model.forward(ctx, &texts)?;
            if ctx.is_training() {
                character_model_loss = Some(model.loss(ctx, &states, &texts)?);
            }
            inputs.push(model.word_features(&states, &characters)?);
        }
        let inputs = if inputs.is_empty() {
            matrix(Vec::new(), [tokens, 0])?
        } else {
            Tensor::cat(&inputs, 1)?.contiguous()?
        };
        Ok(Embedded { inputs, char_states, character_model_loss })
    }
}

/// The trained inputs of a batch, and what computing them adds to its [`NetworkOutput`].
struct Embedded {
    /// For each token: its word's embedding, the sum of its side features', its character states, and the
    /// features of the language model.
    inputs: Tensor,
    char_states: Option<Tensor>,
    character_model_loss: Option<Tensor>,
}

/// `[words, 2 · char_hidden]`: the last state of each direction of the LSTM that reads a word's characters. A
/// word that the batch repeats is read once.
fn char_lstm_states(ctx: &mut ForwardCtx, sentences: &[&CharSequence]) -> Result<Tensor> {
    let mut distinct = IndexSet::new();
    let words = sentences.iter().flat_map(|sentence| sentence.words());
    let words: Vec<usize> = words.map(|word| distinct.insert_full(word).0).collect();
    let mut characters = Vec::new();
    // For each distinct word, the rows at which the forward and the backward direction end.
    let mut ends = Vec::new();
    for word in &distinct {
        ends.push([(characters.len() + word.len() - 1) as u32, characters.len() as u32]);
        characters.extend_from_slice(word);
    }
    let lengths: Vec<usize> = distinct.iter().map(|word| word.len()).collect();
    let input = ctx.look_up("characters", characters.len(), (0..).zip(characters).collect())?;
    let states = bilstm(None, &input, &ctx.weights(CHAR_LSTM)?, &lengths)?;
    select_state_pairs(&states, words.into_iter().map(|word| ends[word]))
}
