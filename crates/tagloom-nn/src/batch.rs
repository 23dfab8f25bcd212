//! A batch of sentences, as it goes into a tagger's network and as it comes out.

use std::ops::Range;

use candle_core::Tensor;

use crate::{CharSequence, ClassLogits};

/// The name under which models store the embedding table of the side features.
pub(crate) const SIDE_FEATURES: &str = "clues";

/// A sentence as row numbers in a network's embedding tables.
#[derive(Debug, Clone, Default)]
pub struct SentenceIds {
    /// For each token. An unknown word is `None`, and its embedding is zero.
    pub words: Vec<Option<u32>>,
    /// Pairs of a token and a binary feature that is true of it.
    pub side_features: Vec<(u32, u32)>,
    pub characters: CharSequence,
}

impl SentenceIds {
    /// The side features of a batch, whose tokens are numbered through all its `sentences`.
    pub(crate) fn batch_side_features(sentences: &[&Self]) -> Vec<(u32, u32)> {
        let mut features = Vec::new();
        let mut start = 0;
        for sentence in sentences {
            features.extend(sentence.side_features.iter().map(|(token, feature)| (start + token, *feature)));
            start += sentence.words.len() as u32;
        }
        features
    }
}

/// What a network makes of a batch.
pub struct NetworkOutput {
    /// `[tokens, outputs]`. Where states share outputs, a [`SparseMap`](crate::SparseMap) spreads them over
    /// the CRF's states.
    pub emissions: Tensor,
    /// For each of the network's classifiers.
    pub class_logits: Vec<ClassLogits>,
    /// In training, the loss of the network's language model of characters, if it has one.
    pub character_model_loss: Option<Tensor>,
    /// `[tokens, 2 · hidden]`: the states of the first recurrent layer. Only these can predict a neighbouring
    /// word, since in a later layer each direction has seen both sides.
    pub first_layer_states: Option<Tensor>,
    /// `[tokens, 2 · char_hidden]`: the last states of the LSTM that reads each word's characters.
    pub char_states: Option<Tensor>,
    /// `[tokens, features]`: the standardised vectors of a pretrained encoder, with its first set of any adapters.
    pub word_vectors: Option<Tensor>,
}

/// The rows of each sequence in a batch of these `lengths`.
pub(crate) fn row_ranges(lengths: &[usize]) -> impl Iterator<Item = Range<usize>> {
    lengths.iter().scan(0, |end, length| {
        let start = *end;
        *end += length;
        Some(start..*end)
    })
}
