//! Trained networks, and the emissions that they give.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tagloom_nn::{Dropout, ForwardCtx, Parameters, Tensor, values};

use super::{
    BatchSize, ClassifierBinding, EmissionMap, EncodedSentence, NetworkInfo, NetworkInputs, NetworkSpec,
    NetworksInfo, PretrainedEncoders, VectorCache, by_length,
};
use crate::Result;

/// Enough tokens to fill the matrix products, and few enough to share a small input between threads.
const BATCH_TOKENS: usize = 1024;
/// A BiLSTM packs its weights for each batch, and multiplies a word that the batch repeats only once. So it takes up to this
/// many tokens, where that still leaves each thread a few batches.
const BILSTM_BATCH_TOKENS: usize = 4096;

/// `[tokens, states]` for each sentence and head.
type BatchEmissions = Vec<Vec<Vec<f32>>>;

/// What a model's networks make of one sentence. It is empty if there are none.
#[derive(Clone, Copy, Default)]
pub(crate) struct NetworkReading<'a> {
    /// `[tokens, states]` for each head of the model.
    pub(crate) emissions: &'a [Vec<f32>],
    /// `[tokens, width]`: the first network's vectors from a pretrained encoder, if it has one.
    pub(crate) word_vectors: &'a [f32],
}

/// How long a network trained. A model file has the two as a list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[usize; 2]", into = "[usize; 2]")]
pub(crate) struct EpochCounts {
    /// The epochs that ended.
    pub(crate) trained: usize,
    /// The epoch, from 1, whose weights were kept.
    pub(crate) kept: usize,
}

impl From<[usize; 2]> for EpochCounts {
    fn from([trained, kept]: [usize; 2]) -> Self {
        Self { trained, kept }
    }
}

impl From<EpochCounts> for [usize; 2] {
    fn from(epochs: EpochCounts) -> Self {
        [epochs.trained, epochs.kept]
    }
}

/// Gives the emissions of some adjacent heads of a model.
#[derive(Debug, Clone)]
pub(crate) struct Network {
    pub(crate) spec: NetworkSpec,
    pub(crate) parameters: Parameters,
    pub(crate) emission_map: EmissionMap,
    /// For each of its classifiers.
    pub(crate) bindings: Vec<ClassifierBinding>,
    pub(crate) epochs: EpochCounts,
}

impl Network {
    pub(crate) fn trained_epochs(&self) -> usize {
        self.epochs.trained
    }

    /// `fixed` is what [`NetworkInputs::fixed`] gives for `batch`. Any word vectors come with the emissions.
    fn emissions(
        &self,
        batch: &[&EncodedSentence],
        fixed: Vec<f32>,
    ) -> Result<(BatchEmissions, Option<Tensor>)> {
        let lengths = EncodedSentence::lengths_of(batch);
        let mut ctx = ForwardCtx::inference(&self.parameters);
        let output = self.spec.forward(&mut ctx, batch, fixed, Dropout::default())?;
        let emissions = self.emission_map.apply(&output.emissions, &lengths)?;
        let mut emissions = self.emission_map.split(&values(&emissions)?, &lengths);
        for (binding, logits) in self.bindings.iter().zip(&output.class_logits) {
            binding.write_emissions(logits, &lengths, &mut emissions)?;
        }
        Ok((emissions, output.word_vectors))
    }

    fn info(&self) -> NetworkInfo {
        NetworkInfo {
            weights: self.parameters.size(),
            epochs: self.epochs.trained,
            kept_epoch: self.epochs.kept,
        }
    }
}

/// The networks of a model. Together they serve all its heads, in order: either one network serves them all, or each
/// layer has a network to itself.
#[derive(Debug, Clone)]
pub(crate) struct Networks {
    pub(crate) inputs: Arc<NetworkInputs>,
    pub(crate) members: Vec<Network>,
}

impl Networks {
    /// Calls `visit` on all threads with the index of each of `sentences` and what they make of it.
    /// Returns the results in order.
    pub(crate) fn with_emissions<T: Send>(
        &self,
        sentences: &[&EncodedSentence],
        cache: Option<&VectorCache>,
        visit: impl Fn(usize, NetworkReading) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let visit_batch = |batch: Vec<usize>| {
            let (emissions, vectors) =
                self.emissions(&Vec::from_iter(batch.iter().map(|&index| sentences[index])), cache)?;
            let vectors = vectors.as_ref().map(values).transpose()?;
            let mut rest = vectors.as_deref().unwrap_or_default();
            let width = self.pretrained().map_or(0, PretrainedEncoders::width);
            let results = batch.into_iter().zip(&emissions).map(|(index, emissions)| {
                let word_vectors =
                    rest.split_off(..sentences[index].tokens.len() * width).unwrap_or_default();
                (index, visit(index, NetworkReading { emissions, word_vectors }))
            });
            Ok(Vec::from_iter(results))
        };
        let lengths = EncodedSentence::lengths_of(sentences);
        let most = if self.pretrained().is_some() { BATCH_TOKENS } else { BILSTM_BATCH_TOKENS };
        let share = lengths.iter().sum::<usize>() / (3 * rayon::current_num_threads() - 2);
        let batches = by_length(&lengths, BatchSize::items(share.clamp(BATCH_TOKENS, most)), None);
        let by_batch = batches.into_par_iter().map(visit_batch).collect::<Result<Vec<_>>>()?;
        let mut results: Vec<_> = by_batch.into_iter().flatten().collect();
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn emissions(
        &self,
        batch: &[&EncodedSentence],
        cache: Option<&VectorCache>,
    ) -> Result<(BatchEmissions, Option<Tensor>)> {
        let mut first_vectors = None;
        let mut by_sentence = vec![Vec::new(); batch.len()];
        let fixed = std::iter::repeat_n(self.inputs.fixed(batch, cache)?, self.members.len());
        for (network, fixed) in self.members.iter().zip(fixed) {
            let (emissions, vectors) = network.emissions(batch, fixed)?;
            first_vectors = first_vectors.or(vectors);
            for (by_head, of_network) in by_sentence.iter_mut().zip(emissions) {
                by_head.extend(of_network);
            }
        }
        Ok((by_sentence, first_vectors))
    }

    /// Networks whose emissions are `share` of these and the rest of `other`'s. There are such only if both are linear in
    /// their weights.
    pub(crate) fn mixed_with(&self, other: &Self, share: f32) -> Result<Option<Self>> {
        let is_linear = self.pretrained().is_some_and(|encoders| encoders.is_frozen)
            && self.members.iter().all(|network| network.bindings.is_empty());
        let mix = |(network, other): (&Network, &Network)| {
            let parameters = Parameters::from_values(&network.spec.param_specs(), |matrix| {
                let [own, other] = [network, other]
                    .map(|network| ForwardCtx::inference(&network.parameters).weights(&matrix.name));
                let (own, other) = (own?, other?);
                Ok(values(&own)?
                    .iter()
                    .zip(values(&other)?.iter())
                    .map(|(own, other)| share * own + (1.0 - share) * other)
                    .collect())
            })?;
            Ok(Network { parameters, ..network.clone() })
        };
        let members =
            is_linear.then(|| self.members.iter().zip(&other.members).map(mix).collect::<Result<_>>());
        Ok(members.transpose()?.map(|members| Self { inputs: self.inputs.clone(), members }))
    }

    /// The pretrained transformers that they read, if they are not BiLSTMs.
    pub(crate) fn pretrained(&self) -> Option<&PretrainedEncoders> {
        self.inputs.pretrained()
    }

    /// Fetches and loads any pretrained transformers that are not loaded yet.
    pub(crate) fn load_pretrained(&self) -> Result<()> {
        self.pretrained().map_or(Ok(()), PretrainedEncoders::load)
    }

    pub(crate) fn info(&self) -> NetworksInfo {
        let members = self.members.iter().map(Network::info).collect();
        match self.inputs.as_ref() {
            NetworkInputs::BiLstm(inputs) => NetworksInfo {
                members,
                vectors: inputs.vectors_info(),
                char_lm: inputs.char_lm_info(),
                encoders: Vec::new(),
            },
            NetworkInputs::Transformer(inputs) => {
                NetworksInfo { members, vectors: None, char_lm: None, encoders: inputs.encoders.info() }
            }
        }
    }
}
