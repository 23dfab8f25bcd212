//! The seam between the encoders and the CRF: tokens in, emissions out.
//!
//! Encoding has two steps. The first does what pays to do for many sentences at once, such as running networks, and
//! gives each sentence as [`Encoded`]. The second gives that sentence's emissions for any head of any stage. A caller's
//! `visit` takes the second step and decodes at once, so that a sentence's emissions never leave the processor's cache.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;
use tagloom_corpus::Record;

use super::corrections::Offsets;
use super::neural::{EncodedSentence, NetworkReading, Networks, VectorCache};
use super::sparse::{Features, Featuriser, SparseInput, Weights, WordCache};
use crate::Result;

/// Gives some heads their emissions: those of sparse weights, plus a share of those of any networks.
#[derive(Debug, Clone)]
pub(crate) struct Encoder {
    /// The indices of the model's heads that it scores.
    pub(crate) heads: Vec<usize>,
    /// In a stacked stage, the heads whose predictions by the first stage it reads.
    pub(crate) informants: Vec<usize>,
    /// For each of its heads. They are all zero where networks work alone.
    pub(crate) sparse: Vec<Weights>,
    pub(crate) neural: Option<NetworkShare>,
}

/// The networks of a model, which all its stages have in common.
#[derive(Debug, Clone)]
pub(crate) struct NetworkShare {
    pub(crate) networks: Arc<Networks>,
    /// What their emissions are multiplied by.
    pub(crate) share: f64,
}

/// What encoders read of a training sentence. It depends on no weight, so it is worked out once for all epochs.
#[derive(Debug, Default)]
pub(crate) struct PreparedSentence {
    pub(crate) features: Features,
    /// For each head, what a first stage that had not seen the sentence predicted. Only stacked stages read these.
    pub(crate) stacked_features: Vec<Features>,
    /// Empty unless there is a network.
    pub(crate) network_input: EncodedSentence,
    /// The first token of each sentence but the first, where a record is one sequence of several sentences.
    pub(crate) breaks: Vec<usize>,
}

impl PreparedSentence {
    pub(crate) fn sparse_input(&self) -> SparseInput<'_> {
        SparseInput {
            features: &self.features,
            word_totals: &[],
            stacked_features: &self.stacked_features,
            breaks: &self.breaks,
        }
    }
}

/// A sentence after the first step of encoding.
#[derive(Clone, Copy)]
pub(crate) struct Encoded<'a> {
    sparse: SparseInput<'a>,
    networks: NetworkReading<'a>,
    word_cache: Option<&'a WordCache>,
    /// What corrections add to its emissions.
    offsets: &'a [([usize; 3], f64)],
}

/// An [`Encoded`] that owns what it reads, so that its sentence can be tagged again and again without running any network.
pub(crate) struct KeptEncoding {
    prepared: PreparedSentence,
    emissions: Vec<Vec<f32>>,
    word_vectors: Vec<f32>,
}

impl KeptEncoding {
    /// Those of `sentences`, for the `encoder` of a first stage.
    pub(crate) fn all(
        encoder: &Encoder,
        featuriser: &Featuriser,
        sentences: &[Cow<Record>],
        cache: &VectorCache,
    ) -> Result<Vec<Self>> {
        read_with_networks(encoder, featuriser, sentences, Some(cache), |index, networks| {
            let (features, breaks) =
                (featuriser.features(&sentences[index])?, sentences[index].breaks.clone());
            let prepared = PreparedSentence { features, breaks, ..PreparedSentence::default() };
            Ok(Self {
                prepared,
                emissions: networks.emissions.to_vec(),
                word_vectors: networks.word_vectors.to_vec(),
            })
        })
    }

    pub(crate) fn encoded(&self) -> Encoded<'_> {
        let networks = NetworkReading { emissions: &self.emissions, word_vectors: &self.word_vectors };
        Encoded { sparse: self.prepared.sparse_input(), networks, word_cache: None, offsets: &[] }
    }
}

impl<'a> Encoded<'a> {
    pub(crate) fn breaks(&self) -> &'a [usize] {
        self.sparse.breaks
    }

    /// `[tokens, width]` from a pretrained encoder, or else empty.
    pub(crate) fn word_vectors(&self) -> &'a [f32] {
        self.networks.word_vectors
    }

    pub(crate) fn corrected_by(self, offsets: &'a Offsets) -> Self {
        Self { offsets, ..self }
    }

    /// The sentence as the encoder with this `index` among those of [`encode_records`] reads it, given the features of
    /// the first stage's predictions.
    pub(crate) fn for_stacked(self, index: usize, stacked_features: &'a [Features]) -> Self {
        let word_totals = self.word_cache.map(|cache| cache.totals(index)).unwrap_or_default();
        Self { sparse: SparseInput { word_totals, stacked_features, ..self.sparse }, ..self }
    }
}

impl Encoder {
    pub(crate) fn networks(&self) -> Option<&Networks> {
        self.neural.as_ref().map(|neural| neural.networks.as_ref())
    }

    /// `[tokens, states]` for the head with this `index` among its own.
    pub(crate) fn emissions(&self, index: usize, sentence: Encoded) -> Vec<f64> {
        let mut emissions = self.sparse[index].emissions(index, &self.informants, sentence.sparse);
        if let Some(NetworkShare { share, .. }) = self.neural {
            for (sum, &of_network) in
                emissions.iter_mut().zip(&sentence.networks.emissions[self.heads[index]])
            {
                *sum += share * f64::from(of_network);
            }
        }
        let states = emissions.len() / sentence.sparse.tokens().max(1);
        for &([_, token, state], offset) in
            sentence.offsets.iter().filter(|([head, ..], _)| *head == self.heads[index])
        {
            emissions[token * states + state] += offset;
        }
        emissions
    }

    /// Calls `visit` on all threads with the index of each of `sentences` and that sentence encoded. Returns the
    /// results in order.
    pub(crate) fn encode_prepared<T: Send>(
        &self,
        sentences: &[&PreparedSentence],
        visit: impl Fn(usize, Encoded) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let visit = |index: usize, networks: NetworkReading| {
            visit(
                index,
                Encoded { sparse: sentences[index].sparse_input(), networks, word_cache: None, offsets: &[] },
            )
        };
        match self.networks() {
            None => first_error(
                (0..sentences.len()).into_par_iter().map(|index| visit(index, NetworkReading::default())),
            ),
            Some(networks) => networks.with_emissions(
                &Vec::from_iter(sentences.iter().map(|sentence| &sentence.network_input)),
                None,
                visit,
            ),
        }
    }

    /// The encoder whose emissions are `share` of its own and the rest of `other`'s, if both are linear in their weights.
    pub(crate) fn mixed_with(&self, other: &Self, share: f32) -> Result<Option<Self>> {
        let mut neural = self.neural.clone();
        if let Some((own, other)) = neural.as_mut().zip(other.networks()) {
            let Some(mixed) = own.networks.mixed_with(other, share)? else { return Ok(None) };
            own.networks = mixed.into();
        }
        let sparse = self.sparse.iter().zip(&other.sparse).map(|(own, other)| own.mixed_with(other, share));
        Ok(Some(Self {
            heads: self.heads.clone(),
            informants: self.informants.clone(),
            sparse: sparse.collect(),
            neural,
        }))
    }

    /// Averages this encoder of one head with `first`, which has all heads: with its networks if it has any, and
    /// otherwise with its sparse weights, so that the average is one linear model again.
    pub(crate) fn average_with(&mut self, first: &Self) {
        match &first.neural {
            Some(NetworkShare { networks, .. }) => {
                self.sparse[0].scale(0.5);
                self.neural = Some(NetworkShare { networks: networks.clone(), share: 0.5 });
            }
            None => self.sparse[0] = self.sparse[0].mixed_with(&first.sparse[self.heads[0]], 0.5),
        }
    }
}

/// As [`Encoder::encode_prepared`] of the first of `encoders`, for sentences that are new. The others are those of a
/// model's stacked stages, which [`Encoded::for_stacked`] serves.
pub(crate) fn encode_records<T: Send>(
    encoders: &[&Encoder],
    featuriser: &Featuriser,
    sentences: &[Cow<Record>],
    vector_cache: Option<&VectorCache>,
    visit: impl Fn(usize, Encoded) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let weights = Vec::from_iter(encoders.iter().map(|encoder| &encoder.sparse[..]));
    let cache = WordCache::new(sentences.iter().map(AsRef::as_ref), featuriser, &weights);
    let visit = |index: usize, networks: NetworkReading| {
        let sparse = SparseInput {
            features: &cache.features(index, &sentences[index], featuriser)?,
            word_totals: cache.totals(0),
            stacked_features: &[],
            breaks: &sentences[index].breaks,
        };
        visit(index, Encoded { sparse, networks, word_cache: Some(&cache), offsets: &[] })
    };
    read_with_networks(encoders[0], featuriser, sentences, vector_cache, visit)
}

/// Calls `visit` on all threads with the index of each of `sentences`, and what any networks of `encoder` make of it.
fn read_with_networks<T: Send>(
    encoder: &Encoder,
    featuriser: &Featuriser,
    sentences: &[Cow<Record>],
    cache: Option<&VectorCache>,
    visit: impl Fn(usize, NetworkReading) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    match encoder.networks() {
        None => first_error(
            (0..sentences.len()).into_par_iter().map(|index| visit(index, NetworkReading::default())),
        ),
        Some(networks) => {
            let inputs =
                first_error(sentences.par_iter().map(|sentence| networks.inputs.read(sentence, featuriser)))?;
            networks.with_emissions(&Vec::from_iter(&inputs), cache, visit)
        }
    }
}

/// All the values, or the error that comes first in order, whichever thread finds one first.
pub(crate) fn first_error<T: Send>(
    results: impl IndexedParallelIterator<Item = Result<T>>,
) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}
