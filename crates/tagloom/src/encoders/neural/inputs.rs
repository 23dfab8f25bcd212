//! Turns sentences into the input of either kind of network.

use std::hash::Hasher;

use tagloom_corpus::{Record, Vectors};

use super::{BiLstmInputs, CharLm, EncodedSentence, PretrainedEncoders, TransformerInputs, VectorCache};
use crate::Result;
use crate::encoders::sparse::Featuriser;

/// All that is settled before a network trains: its vocabularies, and what was pretrained. The networks of one model
/// share it.
#[derive(Debug, Clone)]
pub(crate) enum NetworkInputs {
    BiLstm(Box<BiLstmInputs>),
    Transformer(TransformerInputs),
}

impl NetworkInputs {
    /// Adds what is new in `sentences` to the vocabularies. What was known keeps its id.
    pub(crate) fn extend(&mut self, sentences: &[&Record], featuriser: &Featuriser) -> Result<()> {
        match self {
            Self::BiLstm(inputs) => inputs.extend(sentences, featuriser),
            Self::Transformer(inputs) => inputs.extend(sentences, featuriser),
        }
    }

    pub(crate) fn read(&self, sentence: &Record, featuriser: &Featuriser) -> Result<EncodedSentence> {
        let ids = match self {
            Self::BiLstm(inputs) => inputs.ids(sentence, featuriser)?,
            Self::Transformer(inputs) => inputs.ids(sentence, featuriser)?,
        };
        Ok(EncodedSentence::new(&sentence.tokens, ids))
    }

    /// `[tokens, width]` for all `sentences`: the part of the input that no trained weight affects.
    pub(crate) fn fixed(
        &self,
        sentences: &[&EncodedSentence],
        cache: Option<&VectorCache>,
    ) -> Result<Vec<f32>> {
        match self {
            Self::BiLstm(inputs) => inputs.fixed(sentences),
            Self::Transformer(inputs) => inputs.fixed(sentences, cache),
        }
    }

    /// The pretrained transformers, unless it is a BiLSTM's.
    pub(crate) fn pretrained(&self) -> Option<&PretrainedEncoders> {
        match self {
            Self::BiLstm(_) => None,
            Self::Transformer(inputs) => Some(&inputs.encoders),
        }
    }

    pub(crate) fn has_these_vectors(&self, vectors: &Vectors) -> bool {
        matches!(self, Self::BiLstm(inputs) if inputs.has_these_vectors(vectors))
    }

    pub(crate) fn has_this_char_lm(&self, char_lm: &CharLm) -> Result<bool> {
        match self {
            Self::BiLstm(inputs) => inputs.has_this_char_lm(char_lm),
            Self::Transformer(_) => Ok(false),
        }
    }

    /// Feeds `hasher` what came from files other than the corpus.
    pub(crate) fn hash_pretrained(&self, hasher: &mut impl Hasher) -> Result<()> {
        match self {
            Self::BiLstm(inputs) => inputs.hash_pretrained(hasher)?,
            Self::Transformer(inputs) => inputs.encoders.hash_pretrained(hasher),
        }
        Ok(())
    }
}
