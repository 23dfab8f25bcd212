//! Speeds up tagging: the weights of a word's lexical features are summed once for a whole batch.
//!
//! Lexical features are those that a word has wherever it stands. They are nearly half of a token's features, and most
//! tokens repeat an earlier one.

use indexmap::IndexSet;
use rayon::prelude::*;
use tagloom_corpus::{Record, Word};

use super::features::Features;
use super::featuriser::Featuriser;
use super::key::Key;
use super::weights::Weights;
use super::words::WordForm;
use crate::Result;

/// How many words one thread takes at a time.
const BLOCK: usize = 32;

/// Has a row for each distinct word of a batch.
pub(crate) struct WordCache {
    /// Each word, without its lexical features.
    forms: Vec<WordForm<Key>>,
    /// For each sentence, each token's row. They are empty if the model has no sparse features.
    rows: Vec<Vec<u32>>,
    /// For each encoder and each of its heads, the totals of the lexical features: `[words, columns]`.
    totals: Vec<Vec<Vec<f32>>>,
}

impl WordCache {
    /// `encoders` has, for each encoder, the weights of each of its heads.
    pub(crate) fn new<'a>(
        sentences: impl Iterator<Item = &'a Record>,
        featuriser: &Featuriser,
        encoders: &[&[Weights]],
    ) -> Self {
        let mut distinct = IndexSet::<&Word, foldhash::fast::RandomState>::default();
        let has_features = featuriser.vocabulary.len() > 0;
        let rows_of = |sentence: &'a Record| {
            let tokens = sentence.tokens.iter().filter(|_| has_features);
            tokens.map(|token| distinct.insert_full(token).0 as u32).collect()
        };
        let rows = sentences.map(rows_of).collect();
        let distinct = Vec::from_iter(distinct);

        let of_block = |texts: &[&Word]| {
            let mut forms: Vec<WordForm<Key>> = texts.iter().map(|text| WordForm::new(text)).collect();
            (featuriser.take_lexical_features(&mut forms), forms)
        };
        let (features, forms): (Vec<Features>, Vec<_>) = distinct.par_chunks(BLOCK).map(of_block).unzip();

        let of_head = |weights: &Weights| {
            let mut totals = vec![0.0; distinct.len() * weights.width()];
            let blocks = totals.par_chunks_mut(BLOCK * weights.width()).zip(&features);
            blocks.for_each(|(totals, features)| weights.add_totals(features, totals));
            totals
        };
        let totals = encoders.iter().map(|weights| weights.iter().map(of_head).collect()).collect();
        Self { forms: forms.into_iter().flatten().collect(), rows, totals }
    }

    /// The features of `sentence`, which has this `index` in the batch, except those that the cache has summed.
    pub(crate) fn features(
        &self,
        index: usize,
        sentence: &Record,
        featuriser: &Featuriser,
    ) -> Result<Features> {
        match &self.rows[index][..] {
            [] => featuriser.features(sentence),
            rows => featuriser.features_with_cache(&self.forms, rows, sentence),
        }
    }

    /// The [`word_totals`](super::SparseInput::word_totals) of the `encoder` with this index.
    pub(crate) fn totals(&self, encoder: usize) -> &[Vec<f32>] {
        &self.totals[encoder]
    }
}
