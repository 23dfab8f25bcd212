//! What each different word of a batch adds to the scores wherever it stands. That is nearly half of a token's
//! features, and most tokens repeat an earlier one.

use indexmap::IndexSet;
use rayon::prelude::*;
use tagloom_corpus::{Record, Word};

use super::key::Key;
use super::words::Token;
use super::{Features, Featuriser};
use crate::Result;

/// How many words one thread takes at a time.
const BLOCK: usize = 32;

pub(crate) struct WordCache {
    /// Without their own features.
    pub(super) words: Vec<Token<Key>>,
    /// For each sentence, each token's word.
    rows: Vec<Vec<u32>>,
    /// For each component and each of its heads, `[words, columns]`.
    totals: Vec<Vec<Vec<f32>>>,
}

impl WordCache {
    pub(crate) fn new<'a>(
        sentences: impl Iterator<Item = &'a Record>,
        featuriser: &Featuriser,
        encoders: &[&[super::Weights]],
    ) -> Self {
        let mut distinct = IndexSet::<&Word, foldhash::fast::RandomState>::default();
        let is_read = featuriser.vocabulary.len() > 0;
        let rows = sentences.map(|sentence| {
            sentence
                .tokens
                .iter()
                .filter(|_| is_read)
                .map(|token| distinct.insert_full(token).0 as u32)
                .collect()
        });
        let (rows, distinct) = (rows.collect(), Vec::from_iter(distinct));
        let of_block = |texts: &[&Word]| {
            let mut words: Vec<Token<Key>> = texts.iter().map(|text| Token::new(text)).collect();
            (featuriser.take_own(&mut words), words)
        };
        let (features, words): (Vec<Features>, Vec<_>) = distinct.par_chunks(BLOCK).map(of_block).unzip();
        let of_head = |weights: &super::Weights| {
            let mut totals = vec![0.0; distinct.len() * weights.width()];
            let blocks = totals.par_chunks_mut(BLOCK * weights.width()).zip(&features);
            blocks.for_each(|(totals, features)| weights.add_totals(features, totals));
            totals
        };
        let totals = encoders.iter().map(|weights| weights.iter().map(of_head).collect()).collect();
        Self { words: words.into_iter().flatten().collect(), rows, totals }
    }

    /// The other features of the `sentence` that has this `index`.
    pub(crate) fn features(
        &self,
        index: usize,
        sentence: &Record,
        featuriser: &Featuriser,
    ) -> Result<Features> {
        match &self.rows[index][..] {
            [] => featuriser.features(sentence),
            rows => featuriser.words_beside(self, rows, sentence),
        }
    }

    /// For [`super::SparseInput::word_totals`].
    pub(crate) fn totals(&self, component: usize) -> &[Vec<f32>] {
        &self.totals[component]
    }
}
