//! Numbers what a network is told of a token beside its text: its labels in input layers, and gazetteer matches.

use indexmap::IndexSet;
use tagloom_corpus::Record;

use crate::Result;
use crate::encoders::sparse::Featuriser;
use crate::io::{Damage, TensorReader, TensorWriter};

/// Their name in a model file.
const TENSOR: &str = "clues";

/// The hashes of the side features that have embeddings, in the order of their ids.
#[derive(Debug, Clone, Default)]
pub(super) struct SideFeatures(IndexSet<u64>);

impl SideFeatures {
    pub(super) fn learn(sentences: &[&Record], featuriser: &Featuriser) -> Result<Self> {
        let mut side_features = Self::default();
        side_features.extend(sentences, featuriser)?;
        Ok(side_features)
    }

    /// Gives those of `sentences` that are new the next ids.
    pub(super) fn extend(&mut self, sentences: &[&Record], featuriser: &Featuriser) -> Result<()> {
        for sentence in sentences {
            self.0.extend(featuriser.side_features(sentence)?.into_iter().map(|(_, hash)| hash));
        }
        Ok(())
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    /// Pairs of a token of `sentence` and the id of a known feature that it has.
    pub(super) fn ids(&self, sentence: &Record, featuriser: &Featuriser) -> Result<Vec<(u32, u32)>> {
        let with_id = |(token, hash): (u32, u64)| Some((token, self.0.get_index_of(&hash)? as u32));
        Ok(featuriser.side_features(sentence)?.into_iter().filter_map(with_id).collect())
    }

    pub(super) fn pack(&self, tensors: &mut TensorWriter) {
        tensors.add(TENSOR.into(), &Vec::from_iter(self.0.iter().copied()));
    }

    pub(super) fn unpack(tensors: &TensorReader) -> std::result::Result<Self, Damage> {
        Ok(Self(tensors.get(TENSOR)?.into_iter().collect()))
    }
}
