//! An encoder with a CRF on top of it.

use tagloom_crf::{Allowed, Crf, NoPath, Posterior};

use crate::decode::Marginals;
use crate::encoders::{Encoded, Encoder};
use crate::labels::{Head, forbid_spans_across};

/// Predicts some of a model's heads. Its methods take the `heads` of the whole model, and what is `known` of each.
#[derive(Debug, Clone)]
pub(crate) struct Stage {
    pub(crate) encoder: Encoder,
    /// It has a layer for each of the encoder's heads.
    pub(crate) crf: Crf,
}

impl Stage {
    /// The indices of the model's heads that it predicts, in the order of the CRF's layers.
    pub(crate) fn heads(&self) -> &[usize] {
        &self.encoder.heads
    }

    /// `[tokens, states]` for this `layer` of its CRF.
    pub(crate) fn emissions(&self, layer: usize, sentence: Encoded, heads: &[Head]) -> Vec<f64> {
        let mut emissions = self.encoder.emissions(layer, sentence);
        forbid_spans_across(sentence.breaks(), &heads[self.heads()[layer]], &mut emissions);
        emissions
    }

    pub(crate) fn posterior(
        &self,
        sentence: Encoded,
        heads: &[Head],
        known: &[Allowed],
    ) -> Result<Posterior<'_>, NoPath> {
        let emissions = (0..self.heads().len()).map(|layer| self.emissions(layer, sentence, heads)).collect();
        self.crf.infer(emissions, &Vec::from_iter(self.heads().iter().map(|&head| known[head].clone())))
    }

    /// Each of its heads' best path, as if that were certain. For independent heads this saves summing over all paths.
    pub(crate) fn best_paths(
        &self,
        sentence: Encoded,
        heads: &[Head],
        known: &[Allowed],
    ) -> Result<Vec<Marginals>, NoPath> {
        let emissions = (0..self.heads().len()).map(|layer| self.emissions(layer, sentence, heads)).collect();
        let paths = self
            .crf
            .decode(emissions, &Vec::from_iter(self.heads().iter().map(|&head| known[head].clone())))?;
        Ok(paths
            .iter()
            .zip(self.heads())
            .map(|(path, &head)| Marginals::of_path(path, &heads[head]))
            .collect())
    }

    /// What its `posterior` says of each of its heads.
    pub(crate) fn marginals(
        &self,
        posterior: &Posterior,
        heads: &[Head],
        known: &[Allowed],
    ) -> Vec<Marginals> {
        let of_layer =
            |(layer, &head): (usize, &usize)| Marginals::new(posterior, layer, &heads[head], &known[head]);
        self.heads().iter().enumerate().map(of_layer).collect()
    }

    /// The stage whose scores are `share` of its own and the rest of `other`'s, if its encoder can be mixed.
    pub(crate) fn mixed_with(&self, other: &Self, share: f32) -> crate::Result<Option<Self>> {
        let crf = weighted_sum(&[(&self.crf, share.into()), (&other.crf, (1.0 - share).into())]);
        Ok(self.encoder.mixed_with(&other.encoder, share)?.map(|encoder| Self { encoder, crf }))
    }

    /// The mean of this stage, which has one head, and of what the `first` stage has for that head.
    pub(crate) fn averaged_with(mut self, first: &Self) -> Self {
        self.encoder.average_with(&first.encoder);
        let of_first = first.crf.transitions()[self.heads()[0]].scores();
        let means =
            self.crf.transitions()[0].scores().iter().zip(of_first).map(|(a, b)| a.midpoint(*b)).collect();
        self.crf.set_transitions(0, means);
        self
    }
}

/// The sum of CRFs of the same layers, each multiplied by its positive factor.
pub(crate) fn weighted_sum(terms: &[(&Crf, f64)]) -> Crf {
    fn sum<'a>(terms: &[(&'a Crf, f64)], matrix_of: impl Fn(&'a Crf) -> &'a [f64]) -> Vec<f64> {
        let mut total = vec![0.0; matrix_of(terms[0].0).len()];
        for (crf, factor) in terms {
            total.iter_mut().zip(matrix_of(crf)).for_each(|(total, weight)| *total += factor * weight);
        }
        total
    }
    let mut total = terms[0].0.clone();
    for layer in 0..total.transitions().len() {
        total.set_transitions(layer, sum(terms, |crf| crf.transitions()[layer].scores()));
    }
    for pair in 0..terms[0].0.coupling_matrices().count() {
        total.set_coupling_matrix(
            pair,
            sum(terms, |crf| crf.coupling_matrices().nth(pair).unwrap_or_default()),
        );
    }
    total
}
