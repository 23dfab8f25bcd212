//! The loss of coupled CRFs, whose gradient reaches the emissions, the transitions and the coupling matrices.

use candle_core::{Error, Tensor};
use rayon::prelude::*;
use tagloom_crf::{Crf, Gradient, NoPath, Target};

use super::fused::{Fused, values};

/// A batch is summed in this many shards, whatever the number of threads, so that rounding is always the
/// same.
const SHARDS: usize = 4;
/// Smaller gradients become zero, since their products would be subnormal and slow.
const MIN_GRAD: f64 = 1e-12;

/// For each sentence, its number of tokens and a target for each layer.
pub type CrfBatch<'a> = [(usize, Vec<Target<'a>>)];

/// Why [`crf_loss`] has no value.
#[derive(Debug)]
pub enum CrfFailure {
    /// No path fits the targets of this sentence of the batch.
    NoPath(usize),
    /// An emission or a weight is infinite or NaN.
    NotFinite,
    Tensor(Error),
}

impl From<Error> for CrfFailure {
    fn from(error: Error) -> Self {
        Self::Tensor(error)
    }
}

/// `neutral`, whose scores are 0 or `-inf`, with `weights` added to them. These are each layer's transitions,
/// and then each coupling matrix.
pub fn with_crf_weights(neutral: &Crf, weights: &[f32]) -> Crf {
    let mut crf = neutral.clone();
    let mut weights = weights.iter();
    let mut add_next = |scores: &[f64]| {
        scores.iter().zip(&mut weights).map(|(score, &weight)| score + f64::from(weight)).collect()
    };
    for (layer, transitions) in neutral.transitions().iter().enumerate() {
        crf.set_transitions(layer, add_next(transitions.scores()));
    }
    for (position, matrix) in neutral.coupling_matrices().enumerate() {
        crf.set_coupling_matrix(position, add_next(matrix));
    }
    crf
}

/// The sum of [`Crf::loss`] over a batch, as `[1, 1]`.
///
/// `emissions` has a row for each token, with the states of one layer after another. `weights` is one row, as
/// [`with_crf_weights`] takes it.
pub fn crf_loss(
    emissions: &Tensor,
    weights: &Tensor,
    neutral: &Crf,
    batch: &CrfBatch,
) -> Result<Tensor, CrfFailure> {
    let (loss, mut gradients) = loss_and_gradients(&values(emissions)?, &values(weights)?, neutral, batch)?;
    let backward = move |grad_loss: &[f32]| {
        gradients.iter_mut().flatten().for_each(|grad| *grad *= grad_loss[0]);
        Ok(gradients)
    };
    Ok(emissions.apply_op2(weights, Fused::new("crf-loss", vec![loss as f32], [1, 1], backward))?)
}

fn to_flushed_f32(grad: &f64) -> f32 {
    if grad.abs() < MIN_GRAD { 0.0 } else { *grad as f32 }
}

/// Unlike `all`, a fold vectorises.
fn are_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |so_far, value| so_far & value.is_finite())
}

/// The loss, and its gradients with respect to `emissions` and `weights`.
fn loss_and_gradients(
    emissions: &[f32],
    weights: &[f32],
    neutral: &Crf,
    batch: &CrfBatch,
) -> Result<(f64, [Vec<f32>; 2]), CrfFailure> {
    if !are_finite(emissions) || !are_finite(weights) {
        return Err(CrfFailure::NotFinite);
    }
    let crf = with_crf_weights(neutral, weights);
    let width: usize = crf.transitions().iter().map(|layer| layer.states()).sum();
    let mut grad_emissions = vec![0.0; emissions.len()];
    let (mut rest, mut grad_rest) = (emissions, grad_emissions.as_mut_slice());
    let mut sentences = Vec::new();
    for (index, (tokens, targets)) in batch.iter().enumerate() {
        let rows = rest.split_off(..tokens * width).zip(grad_rest.split_off_mut(..tokens * width));
        let rows = rows.ok_or_else(|| Error::msg("a batch has more tokens than emissions"))?;
        sentences.push((index, targets, rows));
    }
    let shards: Vec<Result<(f64, Gradient), CrfFailure>> = sentences
        .par_chunks_mut(batch.len().div_ceil(SHARDS).max(1))
        .map(|sentences| {
            let mut loss = 0.0;
            let mut gradient = crf.zero_gradient();
            for (index, targets, (emissions, grad_emissions)) in sentences {
                loss += sentence_loss(&crf, emissions, width, targets, &mut gradient, grad_emissions)
                    .map_err(|NoPath| CrfFailure::NoPath(*index))?;
            }
            Ok((loss, gradient))
        })
        .collect();
    let mut total = 0.0;
    let mut grad_weights = vec![0.0; weights.len()];
    for shard in shards {
        let (loss, gradient) = shard?;
        total += loss;
        let mut sums = grad_weights.iter_mut();
        for grads in gradient.transitions.iter().chain(&gradient.coupling_matrices) {
            grads.iter().zip(&mut sums).for_each(|(grad, sum)| *sum += to_flushed_f32(grad));
        }
    }
    Ok((total, [grad_emissions, grad_weights]))
}

/// [`Crf::loss`] for one sentence whose `emissions` and `grad_emissions` have all layers side by side, in
/// rows of `width`.
fn sentence_loss(
    crf: &Crf,
    emissions: &[f32],
    width: usize,
    targets: &[Target],
    gradient: &mut Gradient,
    grad_emissions: &mut [f32],
) -> Result<f64, NoPath> {
    let mut by_layer = Vec::new();
    let mut start = 0;
    for states in crf.transitions().iter().map(|layer| layer.states()) {
        let mut layer_emissions = Vec::with_capacity(emissions.len() / width * states);
        for row in emissions.chunks_exact(width) {
            layer_emissions.extend(row[start..][..states].iter().map(|&emission| f64::from(emission)));
        }
        by_layer.push(layer_emissions);
        start += states;
    }
    let loss = crf.loss(&by_layer, targets, gradient)?;
    let mut start = 0;
    for (grads, layer) in gradient.emissions.iter().zip(crf.transitions()) {
        for (row, grads) in grad_emissions.chunks_exact_mut(width).zip(grads.chunks_exact(layer.states())) {
            row[start..].iter_mut().zip(grads).for_each(|(cell, grad)| *cell = to_flushed_f32(grad));
        }
        start += layer.states();
    }
    Ok(loss)
}

#[cfg(test)]
mod tests {
    use tagloom_crf::{Allowed, Coupling, Transitions};

    use super::*;
    use crate::ops::check::{assert_finite_differences, assert_twins, random};
    use crate::ops::matrix;

    const STATES: [usize; 2] = [2, 3];
    const LENGTHS: [usize; 5] = [3, 1, 2, 1, 2];

    fn neutral(coupling: Coupling) -> Crf {
        let transitions = STATES.map(|states| Transitions::new(states, vec![0.0; Transitions::size(states)]));
        let matrices = Crf::coupling_matrix_sizes(coupling, &STATES).into_iter().map(|size| vec![0.0; size]);
        Crf::new(coupling, transitions.into(), matrices.collect())
    }

    fn inputs(coupling: Coupling) -> [Tensor; 2] {
        [random([9, 5], 1), random([1, 8 + 15 + if coupling == Coupling::Independent { 0 } else { 6 }], 2)]
    }

    fn gold(sentence: usize, layer: usize, token: usize) -> usize {
        (sentence + 2 * token + layer) % STATES[layer]
    }

    fn fused(coupling: Coupling, inputs: &[Tensor]) -> Result<Tensor, CrfFailure> {
        let mut allowed = vec![[Allowed::default(), Allowed::default()]; LENGTHS.len()];
        for (sentence, layers) in allowed.iter_mut().enumerate() {
            for (layer, known) in layers.iter_mut().enumerate() {
                (0..LENGTHS[sentence]).for_each(|token| known.push([gold(sentence, layer, token)]));
            }
        }
        let targets =
            allowed.iter().map(|layers| layers.iter().map(|allowed| Target { allowed, cost: &[] }).collect());
        let batch: Vec<_> = LENGTHS.into_iter().zip(targets).collect();
        crf_loss(&inputs[0], &inputs[1], &neutral(coupling), &batch)
    }

    /// The score of one `path` of `layer` in a `sentence` of the batch, by the equations of the paper.
    fn path_score(
        coupling: Coupling,
        inputs: &[Tensor],
        sentence: usize,
        layer: usize,
        path: &[usize],
    ) -> candle_core::Result<Tensor> {
        let start: usize = LENGTHS[..sentence].iter().sum();
        let emissions =
            |token, layer: usize| inputs[0].narrow(0, start + token, 1)?.narrow(1, 2 * layer, STATES[layer]);
        // The weights are layer 0's 8 transitions, layer 1's 15, and the coupling matrix of 2 by 3.
        let weight = |index: usize| inputs[1].narrow(1, index, 1);
        let transition = |index: usize| weight(8 * layer + index);
        let states = STATES[layer];
        let mut total = (transition(path[0])? + transition(states + path[path.len() - 1])?)?;
        for (token, &state) in path.iter().enumerate() {
            total = (total + emissions(token, layer)?.narrow(1, state, 1)?)?;
            if token > 0 {
                total = (total + transition((path[token - 1] + 2) * states + state)?)?;
            }
            let other = gold(sentence, 1 - layer, token);
            let coupled = || weight(23 + if layer == 0 { 3 * state + other } else { 3 * other + state });
            total = match (coupling, layer) {
                (Coupling::Independent, _) | (Coupling::Cascaded, 0) => total,
                (Coupling::Factorial, _) => (total + coupled()?)?,
                _ => {
                    let exponentials = emissions(token, 1 - layer)?.exp()?;
                    let likelihood = (exponentials.narrow(1, other, 1)? / exponentials.sum_keepdim(1)?)?;
                    (total + (coupled()? * likelihood)?)?
                }
            };
        }
        Ok(total)
    }

    /// The loss, with a sum over every path.
    fn plain(coupling: Coupling, inputs: &[Tensor]) -> candle_core::Result<Tensor> {
        let mut loss = matrix(vec![0.0], [1, 1])?;
        for (sentence, tokens) in LENGTHS.into_iter().enumerate() {
            for (layer, states) in STATES.into_iter().enumerate() {
                let score = |path: Vec<usize>| path_score(coupling, inputs, sentence, layer, &path);
                let path = |number: usize| {
                    (0..tokens).map(|token| number / states.pow(token as u32) % states).collect()
                };
                let scores = (0..states.pow(tokens as u32))
                    .map(path)
                    .map(score)
                    .collect::<candle_core::Result<Vec<_>>>()?;
                let log_partition = Tensor::cat(&scores, 1)?.exp()?.sum_keepdim(1)?.log()?;
                let gold_path = (0..tokens).map(|token| gold(sentence, layer, token)).collect();
                loss = (loss + (log_partition - score(gold_path)?)?)?;
            }
        }
        Ok(loss)
    }

    #[test]
    fn equals_its_twin_under_the_papers_couplings() {
        for coupling in [Coupling::Independent, Coupling::Factorial, Coupling::Weighted, Coupling::Cascaded] {
            assert_twins(&|x| Ok(fused(coupling, x).unwrap()), &|x| plain(coupling, x), &inputs(coupling));
        }
    }

    #[test]
    fn the_joint_gradient_equals_finite_differences() {
        assert_finite_differences(&|x| Ok(fused(Coupling::Joint, x).unwrap()), &inputs(Coupling::Joint));
    }

    #[test]
    fn a_score_that_is_no_number_is_reported() {
        let [emissions, weights] = inputs(Coupling::Weighted);
        let result = fused(Coupling::Weighted, &[emissions.log().unwrap(), weights]);
        assert!(matches!(result, Err(CrfFailure::NotFinite)));
    }
}
