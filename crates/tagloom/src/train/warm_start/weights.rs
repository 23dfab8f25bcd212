//! Where a training starts that goes on from a model: that model's weights, moved to make room for new labels.

use std::ops::Range;

use tagloom_crf::{Crf, Transitions, layer_pairs};

use super::frozen::FrozenStates;
use crate::encoders::sparse::Weights;
use crate::labels::{Head, WeightLayout, neutral_crf};
use crate::model::{Model, weighted_sum};
use crate::train::data::{Dataset, records, size_of};
use crate::train::job::Job;
use crate::train::margins::TEMPERATURE;

/// The new model's first heads are the parent's, with labels added.
pub(crate) struct WarmStart<'a> {
    pub(crate) parent: &'a Model,
    pub(crate) heads: &'a [Head],
    pub(crate) frozen: FrozenStates,
    /// The new sentences' share of all the tokens that the model will have learnt from.
    share: f32,
}

/// A sparse model's scores before training.
pub(crate) struct SparseStart {
    /// For each of its heads.
    pub(crate) weights: Vec<Weights>,
    pub(crate) crf: Crf,
    /// How many features the old model has.
    pub(crate) features: usize,
    pub(crate) share: f32,
}

impl<'a> WarmStart<'a> {
    /// `None` unless the job has a parent model.
    pub(crate) fn new(job: &Job<'a>, heads: &'a [Head], data: &Dataset) -> Option<Self> {
        let parent = job.parent?;
        let frozen = FrozenStates::new(&parent.heads, heads, &records(&data.train), &data.coverage);
        let tokens = size_of(&data.train).tokens as f32;
        Some(Self { parent, heads, frozen, share: tokens / (tokens + parent.report.all_tokens() as f32) })
    }

    /// What a network's rate is multiplied by. Its weights all move at one speed, so a few sentences would undo
    /// many, unless the old weights are held or a new layer needs the speed.
    pub(crate) fn lr_scale(&self) -> f32 {
        match (self.frozen.any(), self.heads.len() > self.parent.heads.len()) {
            (true, _) => 1.0,
            (false, true) => self.share.max(0.5),
            (false, false) => self.share.max(0.02),
        }
    }

    /// `old`, which is of the old model's `heads`, for these heads of the new one and in training's scale.
    fn moved_crf(&self, old: &Crf, old_heads: &[usize], heads: Range<usize>) -> Crf {
        let mut crf = neutral_crf(old.coupling(), &Vec::from_iter(&self.heads[heads.clone()]));
        let states = |head: usize| self.parent.heads[head].states_in(&self.heads[head]);
        let layer_of = |head: usize| heads.contains(&head).then(|| head - heads.start);
        for (&head, moves) in old_heads.iter().zip(old.transitions()) {
            let Some(layer) = layer_of(head) else { continue };
            let (moved, count, mut scores) =
                (states(head), self.heads[head].states(), self.heads[head].neutral_transitions());
            for (move_, score) in Transitions::layout(moves.states()).zip(moves.scores()) {
                let cell = match move_ {
                    (None, to) => moved[to.unwrap_or(0)],
                    (Some(from), None) => count + moved[from],
                    (Some(from), Some(to)) => (2 + moved[from]) * count + moved[to],
                };
                scores[cell] = *score;
            }
            crf.set_transitions(layer, scores);
        }
        for ((j, k), matrix) in layer_pairs(old_heads.len()).zip(old.coupling_matrices()) {
            let Some(pair) =
                layer_pairs(heads.len()).position(|(a, b)| [Some(a), Some(b)] == [j, k].map(layer_of))
            else {
                continue;
            };
            let ([rows, columns], width) = ([j, k].map(states), self.heads[k].states());
            let mut scores = vec![0.0; self.heads[j].states() * width];
            let cells = rows.iter().flat_map(|row| columns.iter().map(move |column| row * width + column));
            cells.zip(matrix).for_each(|(cell, score)| scores[cell] = *score);
            crf.set_coupling_matrix(pair, scores);
        }
        crf
    }

    /// The first pass's CRF for `heads`, multiplied by `scale`.
    pub(crate) fn crf(&self, heads: Range<usize>, scale: f32) -> Crf {
        let (crf, old_heads) = (&self.parent.first_stage.crf, self.parent.first_stage.heads());
        weighted_sum(&[(&self.moved_crf(crf, old_heads, heads), scale.into())])
    }

    /// The sum of weights of `head` in the old model, each multiplied by its factor.
    fn weights(&self, head: usize, terms: &[(&Weights, f32)]) -> Weights {
        let moved = WeightLayout::columns_in(&self.parent.heads[head], &self.heads[head]);
        Weights::remapped_sum(&self.heads[head], &moved, terms, TEMPERATURE)
    }

    /// The sparse part of the first pass, before it was given its share of a `blend`.
    pub(crate) fn first_start(&self, blend: f32) -> SparseStart {
        let of_head =
            |head: usize| match self.parent.first_stage.encoder.sparse.get(head).filter(|_| blend > 0.0) {
                Some(weights) => self.weights(head, &[(weights, blend.recip())]),
                None => Weights::zeros(&self.heads[head]),
            };
        let heads = 0..self.heads.len();
        SparseStart {
            weights: heads.clone().map(of_head).collect(),
            crf: self.crf(heads, TEMPERATURE),
            features: self.parent.featuriser.vocabulary.len(),
            share: self.share,
        }
    }

    /// The second pass of `head`, before it was averaged with the first.
    pub(crate) fn stacked_start(&self, head: usize) -> Option<SparseStart> {
        let (second, first) = (self.parent.stacked_stage(head)?, &self.parent.first_stage);
        let averaged_in = first.encoder.neural.is_none().then_some((&first.encoder.sparse[head], -1.0));
        let terms = Vec::from_iter([(&second.encoder.sparse[0], 2.0)].into_iter().chain(averaged_in));
        let mut crf = self.moved_crf(&second.crf, second.heads(), head..head + 1);
        let first = self.crf(head..head + 1, 1.0);
        let unaveraged = |(mean, first): (&f64, &f64)| {
            if mean.is_finite() { (2.0 * mean - first) * f64::from(TEMPERATURE) } else { *mean }
        };
        let moves = crf.transitions()[0]
            .scores()
            .iter()
            .zip(first.transitions()[0].scores())
            .map(unaveraged)
            .collect();
        crf.set_transitions(0, moves);
        Some(SparseStart {
            weights: vec![self.weights(head, &terms)],
            crf,
            features: self.parent.featuriser.vocabulary.len(),
            share: self.share,
        })
    }
}
