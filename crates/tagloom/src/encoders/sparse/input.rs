//! What sparse weights read of a sentence.

use super::Features;

#[derive(Clone, Copy)]
pub(crate) struct SparseInput<'a> {
    /// The features of the words, the input layers and the gazetteer.
    pub(crate) features: &'a Features,
    /// For each head of the encoder, the `[words, columns]` totals in a [`super::WordCache`]. Empty without one.
    pub(crate) word_totals: &'a [Vec<f32>],
    /// For a stacked stage, the features of the first stage's prediction for each head.
    pub(crate) stacked_features: &'a [Features],
    /// Where a sequence has several sentences, the first token of each but the first.
    pub(crate) breaks: &'a [usize],
}

impl<'a> SparseInput<'a> {
    pub(super) fn stacked_features_of(self, informants: &[usize]) -> impl Iterator<Item = &'a Features> {
        informants.iter().filter_map(move |&head| self.stacked_features.get(head))
    }

    pub(crate) fn tokens(self) -> usize {
        self.features.tokens()
    }
}
