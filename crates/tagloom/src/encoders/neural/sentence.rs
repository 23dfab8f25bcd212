//! A sentence as a network reads it.

use tagloom_corpus::Word;
use tagloom_nn::{FrozenPart, SentenceIds};

use super::spill_file::SpilledVectors;

/// A sentence's tokens, with the ids by which a network looks up their embeddings.
#[derive(Debug, Clone, Default)]
pub(crate) struct EncodedSentence {
    pub(super) tokens: Vec<Word>,
    pub(crate) ids: SentenceIds,
    /// What a frozen, pretrained network gives for it. Training computes that once, for all epochs and folds.
    pub(super) cached: Option<CachedFeatures>,
    /// The same for the layers below those that are tuned.
    pub(super) frozen_part: Option<FrozenPart>,
}

/// `[tokens, width]`.
#[derive(Debug, Clone)]
pub(super) enum CachedFeatures {
    InMemory(Vec<f32>),
    OnDisk(SpilledVectors),
}

impl EncodedSentence {
    pub(super) fn new(tokens: &[Word], ids: SentenceIds) -> Self {
        Self { tokens: tokens.to_vec(), ids, cached: None, frozen_part: None }
    }

    pub(super) fn tokens_of<'a>(sentences: &[&'a Self]) -> Vec<&'a [Word]> {
        sentences.iter().map(|sentence| &sentence.tokens[..]).collect()
    }

    pub(super) fn ids_of<'a>(sentences: &[&'a Self]) -> Vec<&'a SentenceIds> {
        sentences.iter().map(|sentence| &sentence.ids).collect()
    }

    pub(super) fn lengths_of(sentences: &[&Self]) -> Vec<usize> {
        sentences.iter().map(|sentence| sentence.tokens.len()).collect()
    }

    pub(super) fn cached_in_memory(&self) -> Option<&Vec<f32>> {
        match &self.cached {
            Some(CachedFeatures::InMemory(features)) => Some(features),
            _ => None,
        }
    }

    pub(super) fn cached_on_disk(&self) -> Option<&SpilledVectors> {
        match &self.cached {
            Some(CachedFeatures::OnDisk(entry)) => Some(entry),
            _ => None,
        }
    }
}
