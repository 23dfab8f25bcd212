//! An encoder with the CRF on top of it.

use std::sync::Arc;

use tagloom_crf::{Allowed, Crf, NoPath, Posterior};

use super::{Belief, Head};
use crate::neural::Networks;
use crate::sparse::{Features, Weights};

/// What an encoder may read of a sentence.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    /// The features of the words, the input layers and the gazetteer.
    pub(crate) words: &'a Features,
    /// For each head of the component, what the words that a [`crate::sparse::Memo`] has add to its columns.
    pub(crate) memo: &'a [Vec<f32>],
    /// For a second pass, the features of each head's first-pass belief.
    pub(crate) first_pass: &'a [Features],
    /// If there are networks, their `[tokens, states]` for each head of the model. They score whole batches.
    pub(crate) network: &'a [Vec<f32>],
    /// Where a sequence has several sentences, the first token of each but the first. No span runs across.
    pub(crate) breaks: &'a [usize],
}

impl Input<'_> {
    pub(crate) fn tokens(self) -> usize {
        self.words.tokens()
    }
}

/// A head's scores are those of its sparse weights, plus a share of its network's.
#[derive(Debug, Clone)]
pub(crate) struct Component {
    /// The model's heads that this one predicts, in the order of the CRF's layers.
    pub(crate) heads: Vec<usize>,
    /// For each of its heads. They are empty where a network works alone.
    pub(crate) weights: Vec<Weights>,
    pub(crate) networks: Option<(Arc<Networks>, f64)>,
    pub(crate) crf: Crf,
}

impl Component {
    pub(crate) fn networks(&self) -> Option<&Networks> {
        self.networks.as_ref().map(|(networks, _)| networks.as_ref())
    }

    /// `[tokens, states]` for the one of its heads that is this `layer` of its CRF.
    pub(crate) fn scores(&self, layer: usize, input: Input) -> Vec<f64> {
        let mut scores = self.weights[layer].scores(layer, input);
        if let Some((_, share)) = self.networks {
            let network = &input.network[self.heads[layer]];
            scores.iter_mut().zip(network).for_each(|(sum, &own)| *sum += share * f64::from(own));
        }
        scores
    }

    /// `allowed` has the known labels for every head of the model.
    pub(crate) fn infer(&self, input: Input, allowed: &[Allowed]) -> Result<Posterior<'_>, NoPath> {
        let own: Vec<Allowed> =
            self.heads.iter().map(|&head| allowed.get(head).cloned().unwrap_or_default()).collect();
        self.crf.infer((0..self.heads.len()).map(|layer| self.scores(layer, input)).collect(), &own)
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

    /// Averages the scores of this component, which has one head, with those that `first` gives that head: its
    /// network's if it has one, and otherwise its sparse ones, with which the average is one linear model again.
    pub(crate) fn averaged_with(mut self, first: &Component) -> Self {
        let (head, own) = (self.heads[0], &mut self.weights[0]);
        match &first.networks {
            Some(_) => own.scale(0.5),
            None => *own = own.averaged_with(&first.weights[head]),
        }
        self.networks = first.networks.as_ref().map(|(networks, _)| (networks.clone(), 0.5));
        let moves = self.crf.transitions()[0].scores().iter().zip(first.crf.transitions()[head].scores());
        let moves = moves.map(|(own, other)| own.midpoint(*other)).collect();
        self.crf.set_transitions(0, moves);
        self
    }
}

/// The sum of CRFs of the same layers, each multiplied by its positive factor.
pub(crate) fn mean_crf(terms: &[(&Crf, f64)]) -> Crf {
    fn sum<'a>(terms: &[(&'a Crf, f64)], part: impl Fn(&'a Crf) -> &'a [f64]) -> Vec<f64> {
        let mut total = vec![0.0; part(terms[0].0).len()];
        for (crf, factor) in terms {
            total.iter_mut().zip(part(crf)).for_each(|(total, score)| *total += factor * score);
        }
        total
    }
    let mut mean = terms[0].0.clone();
    for layer in 0..mean.transitions().len() {
        mean.set_transitions(layer, sum(terms, |crf| crf.transitions()[layer].scores()));
    }
    for pair in 0..terms[0].0.coupling_matrices().count() {
        mean.set_coupling_matrix(
            pair,
            sum(terms, |crf| crf.coupling_matrices().nth(pair).unwrap_or_default()),
        );
    }
    mean
}
