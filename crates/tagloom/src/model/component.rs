//! An encoder with the CRF on top of it.

use tagloom_crf::{Allowed, Crf, NoPath, Posterior};

use super::{Belief, Head};
use crate::sparse::{Features, Weights};

/// What an encoder may read of a sentence.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    /// The features of the words, the input layers and the gazetteer.
    pub(crate) words: &'a Features,
    /// For a second pass, the features of each head's first-pass belief.
    pub(crate) first_pass: &'a [Features],
}

impl Input<'_> {
    pub(crate) fn tokens(self) -> usize {
        self.words.tokens()
    }
}

/// Turns a sentence into scores for the states of each head.
#[derive(Debug, Clone)]
pub(crate) enum Encoder {
    /// A linear model for each head.
    Sparse(Vec<Weights>),
}

impl Encoder {
    /// `[tokens, states]` for each head.
    fn scores(&self, input: Input) -> Vec<Vec<f64>> {
        match self {
            Encoder::Sparse(heads) => heads.iter().map(|weights| weights.scores(input)).collect(),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Component {
    /// The model's heads that this one predicts, in the order of the CRF's layers.
    pub(crate) heads: Vec<usize>,
    pub(crate) encoder: Encoder,
    pub(crate) crf: Crf,
}

impl Component {
    /// `allowed` has the known labels for every head of the model.
    pub(crate) fn infer(&self, input: Input, allowed: &[Allowed]) -> Result<Posterior<'_>, NoPath> {
        let own: Vec<Allowed> =
            self.heads.iter().map(|&head| allowed.get(head).cloned().unwrap_or_default()).collect();
        self.crf.infer(self.encoder.scores(input), &own)
    }

    /// A belief for each of its heads, where no label is known.
    pub(crate) fn believe(&self, input: Input, heads: &[Head]) -> Result<Vec<Belief>, NoPath> {
        let (posterior, free) = (self.infer(input, &[])?, Allowed::default());
        Ok(self
            .heads
            .iter()
            .enumerate()
            .map(|(layer, &head)| Belief::new(&posterior, layer, &heads[head], &free))
            .collect())
    }

    /// Averages the scores of this component, which has one head, with those that `first` gives that head.
    /// Both are linear, so the average is one model again.
    pub(crate) fn averaged_with(mut self, first: &Component) -> Self {
        let (head, Encoder::Sparse(own), Encoder::Sparse(others)) =
            (self.heads[0], &mut self.encoder, &first.encoder);
        own[0] = own[0].averaged_with(&others[head]);
        let moves = self.crf.transitions()[0].scores().iter().zip(first.crf.transitions()[head].scores());
        let moves = moves.map(|(own, other)| own.midpoint(*other)).collect();
        self.crf.set_transitions(0, moves);
        self
    }
}
