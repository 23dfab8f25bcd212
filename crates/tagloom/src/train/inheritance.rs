//! Where a training starts that goes on from a model: that model's weights, moved to make room for new labels.

use std::ops::Range;

use tagloom_crf::{Crf, Transitions, layer_pairs};
use tagloom_nn::{ForwardCtx, Parameters, values};

use super::held::Held;
use super::margins::TEMPERATURE;
use crate::Result;
use crate::model::{Columns, Component, Head, Model, mean_crf, neutral_crf};
use crate::neural::{Shape, output_count};
use crate::sparse::Weights;

/// The new model's first heads are the old one's, with labels added.
#[derive(Clone, Copy)]
pub(super) struct Inheritance<'a> {
    pub(super) old: &'a Model,
    pub(super) heads: &'a [Head],
    pub(super) held: &'a Held,
    /// The new sentences' share of all the tokens that the model will have learnt from.
    pub(super) share: f32,
}

/// A sparse model's scores before training.
pub(super) struct Start {
    /// For each of its heads.
    pub(super) weights: Vec<Weights>,
    pub(super) crf: Crf,
    /// How many features the old model has.
    pub(super) features: usize,
    pub(super) share: f32,
}

impl Inheritance<'_> {
    pub(super) fn has(&self, head: usize) -> bool {
        head < self.old.heads.len()
    }

    /// What a network's rate is multiplied by. Its weights all move at one speed, so a few sentences would undo
    /// many, unless the old weights are held or a new layer needs the speed.
    pub(super) fn pace(&self) -> f32 {
        match (self.held.any(), self.heads.len() > self.old.heads.len()) {
            (true, _) => 1.0,
            (false, true) => self.share.max(0.5),
            (false, false) => self.share.max(0.02),
        }
    }

    pub(super) fn second_pass(&self, head: usize) -> Option<&Component> {
        self.old.second_pass.iter().find(|component| component.heads == [head])
    }

    /// `old`, which is of the old model's `heads`, for these heads of the new one and in training's scale.
    fn moved_crf(&self, old: &Crf, old_heads: &[usize], heads: Range<usize>) -> Crf {
        let mut crf = neutral_crf(old.coupling(), &Vec::from_iter(&self.heads[heads.clone()]));
        let states = |head: usize| self.old.heads[head].states_in(&self.heads[head]);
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
    pub(super) fn crf(&self, heads: Range<usize>, scale: f32) -> Crf {
        let Component { crf, heads: old_heads, .. } = &self.old.first_pass;
        mean_crf(&[(&self.moved_crf(crf, old_heads, heads), scale.into())])
    }

    /// The sum of weights of `head` in the old model, each multiplied by its factor.
    fn weights(&self, head: usize, terms: &[(&Weights, f32)]) -> Weights {
        let moved = Columns::moved(&self.old.heads[head], &self.heads[head]);
        Weights::moved(&self.heads[head], &moved, terms, TEMPERATURE)
    }

    /// The sparse part of the first pass, before it was given its share of a `blend`.
    pub(super) fn first_start(&self, blend: f32) -> Start {
        let of_head = |head: usize| match self.old.first_pass.weights.get(head).filter(|_| blend > 0.0) {
            Some(weights) => self.weights(head, &[(weights, blend.recip())]),
            None => Weights::none(&self.heads[head]),
        };
        let heads = 0..self.heads.len();
        Start {
            weights: heads.clone().map(of_head).collect(),
            crf: self.crf(heads, TEMPERATURE),
            features: self.old.featuriser.vocabulary.len(),
            share: self.share,
        }
    }

    /// The second pass of `head`, before it was averaged with the first.
    pub(super) fn second_start(&self, head: usize) -> Option<Start> {
        let (second, first) = (self.second_pass(head)?, &self.old.first_pass);
        let averaged_in = first.networks.is_none().then_some((&first.weights[head], -1.0));
        let terms = Vec::from_iter([(&second.weights[0], 2.0)].into_iter().chain(averaged_in));
        let mut crf = self.moved_crf(&second.crf, &second.heads, head..head + 1);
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
        Some(Start {
            weights: vec![self.weights(head, &terms)],
            crf,
            features: self.old.featuriser.vocabulary.len(),
            share: self.share,
        })
    }

    /// Copies the old network's weights into the `parameters` of the one for `heads`. Tables have only grown, and
    /// what is new keeps its start.
    pub(super) fn start_network(
        &self,
        heads: Range<usize>,
        shape: &Shape,
        parameters: &Parameters,
    ) -> Result<()> {
        let members = self.old.first_pass.networks().map_or(&[][..], |own| &own.members);
        let mut firsts = members
            .iter()
            .scan(0, |end, member| Some((std::mem::replace(end, *end + member.states.len()), member)));
        let Some((_, old)) = firsts.find(|(first, _)| *first == heads.start) else { return Ok(()) };
        let (mut outputs, mut first) = (Vec::new(), 0);
        for head in heads.take(old.states.len()) {
            let [before, after] = [&self.old.heads[head], &self.heads[head]];
            let width = |head| output_count(&[head], old.shares_weights);
            outputs
                .extend(Columns::moved(before, after)[..width(before)].iter().map(|column| first + column));
            first += width(after);
        }
        for part in old.shape.parts() {
            let source = ForwardCtx::inference(&old.parameters).weights(&part.name)?;
            let (source, is_moved) = (values(&source)?, shape.is_by_output(&part.name));
            parameters.edit(&part.name, |weights, width| {
                for (row, source) in weights.chunks_exact_mut(width).zip(source.chunks_exact(part.shape[1])) {
                    if is_moved {
                        outputs.iter().zip(source).for_each(|(&column, weight)| row[column] = *weight);
                    } else {
                        row.copy_from_slice(source);
                    }
                }
            })?;
        }
        Ok(())
    }
}
