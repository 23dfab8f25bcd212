//! The loss of coupled CRFs, whose gradient reaches the scores, the transitions and the matrices between layers.

use candle_core::{Error, Tensor};
use rayon::prelude::*;
use tagloom_crf::{Crf, Gradient, NoPath, Target};

use super::fused::{Fused, values};

/// A batch is summed in this many parts, whatever the number of threads, so that rounding is the same.
const PARTS: usize = 4;
/// Smaller slopes become zero, since their products would be subnormal and slow.
const NEGLIGIBLE: f64 = 1e-12;

/// For each sentence, its number of tokens and a target for each layer.
pub type CrfBatch<'a> = [(usize, Vec<Target<'a>>)];

#[derive(Debug)]
pub enum CrfFailure {
    /// No path fits the targets of this sentence of the batch.
    NoPath(usize),
    /// A score is infinite, or no number.
    NotFinite,
    Tensor(Error),
}

impl From<Error> for CrfFailure {
    fn from(error: Error) -> Self {
        Self::Tensor(error)
    }
}

/// `neutral` with `matrices` added to it: each layer's transitions, and then each pair's matrix.
pub fn with_crf_weights(neutral: &Crf, matrices: &[f32]) -> Crf {
    let (mut crf, mut matrices) = (neutral.clone(), matrices.iter());
    let mut added =
        |scores: &[f64]| scores.iter().zip(&mut matrices).map(|(a, &b)| a + f64::from(b)).collect();
    for (layer, transitions) in neutral.transitions().iter().enumerate() {
        crf.set_transitions(layer, added(transitions.scores()));
    }
    neutral
        .coupling_matrices()
        .enumerate()
        .for_each(|(pair, matrix)| crf.set_coupling_matrix(pair, added(matrix)));
    crf
}

/// The sum of [`Crf::loss`] over a batch, as `[1, 1]`.
///
/// `scores` has a row for each token, with the states of one layer after another. `matrices` is one row, as
/// [`with_crf_weights`] takes it.
pub fn crf_loss(
    scores: &Tensor,
    matrices: &Tensor,
    neutral: &Crf,
    batch: &CrfBatch,
) -> Result<Tensor, CrfFailure> {
    let (loss, mut gradients) = loss_and_gradients(&values(scores)?, &values(matrices)?, neutral, batch)?;
    let backward = move |of_loss: &[f32]| {
        gradients.iter_mut().flatten().for_each(|slope| *slope *= of_loss[0]);
        Ok(gradients)
    };
    Ok(scores.apply_op2(matrices, Fused::new("crf-loss", vec![loss as f32], [1, 1], backward))?)
}

fn narrowed(slope: &f64) -> f32 {
    if slope.abs() < NEGLIGIBLE { 0.0 } else { *slope as f32 }
}

fn loss_and_gradients(
    scores: &[f32],
    matrices: &[f32],
    neutral: &Crf,
    batch: &CrfBatch,
) -> Result<(f64, [Vec<f32>; 2]), CrfFailure> {
    if ![scores, matrices].iter().all(|all| all.iter().fold(true, |so_far, value| so_far & value.is_finite()))
    {
        return Err(CrfFailure::NotFinite);
    }
    let crf = with_crf_weights(neutral, matrices);
    let width: usize = crf.transitions().iter().map(|layer| layer.states()).sum();
    let mut of_scores = vec![0.0; scores.len()];
    let (mut rest, mut of_rest, mut sentences) = (scores, of_scores.as_mut_slice(), Vec::new());
    for (index, (tokens, targets)) in batch.iter().enumerate() {
        let own = rest.split_off(..tokens * width).zip(of_rest.split_off_mut(..tokens * width));
        sentences.push((
            index,
            targets,
            own.ok_or_else(|| Error::msg("a batch has more tokens than scores"))?,
        ));
    }
    let parts: Vec<Result<(f64, Gradient), CrfFailure>> = sentences
        .par_chunks_mut(batch.len().div_ceil(PARTS).max(1))
        .map(|sentences| {
            let (mut loss, mut gradient) = (0.0, crf.zero_gradient());
            for (index, targets, (scores, of_scores)) in sentences {
                loss += sentence_loss(&crf, scores, width, targets, &mut gradient, of_scores)
                    .map_err(|NoPath| CrfFailure::NoPath(*index))?;
            }
            Ok((loss, gradient))
        })
        .collect();
    let (mut total, mut of_matrices) = (0.0, vec![0.0; matrices.len()]);
    for part in parts {
        let (loss, gradient) = part?;
        total += loss;
        let mut rest = of_matrices.iter_mut();
        for slopes in gradient.transitions.iter().chain(&gradient.coupling_matrices) {
            slopes.iter().zip(&mut rest).for_each(|(slope, total)| *total += narrowed(slope));
        }
    }
    Ok((total, [of_scores, of_matrices]))
}

fn sentence_loss(
    crf: &Crf,
    scores: &[f32],
    width: usize,
    targets: &[Target],
    gradient: &mut Gradient,
    of_scores: &mut [f32],
) -> Result<f64, NoPath> {
    let (mut layers, mut start) = (Vec::new(), 0);
    for states in crf.transitions().iter().map(|layer| layer.states()) {
        let mut own = Vec::with_capacity(scores.len() / width * states);
        for row in scores.chunks_exact(width) {
            own.extend(row[start..][..states].iter().map(|&score| f64::from(score)));
        }
        layers.push(own);
        start += states;
    }
    let (loss, mut start) = (crf.loss(&layers, targets, gradient)?, 0);
    for (slopes, layer) in gradient.emissions.iter().zip(crf.transitions()) {
        for (row, slopes) in of_scores.chunks_exact_mut(width).zip(slopes.chunks_exact(layer.states())) {
            row[start..].iter_mut().zip(slopes).for_each(|(cell, slope)| *cell = narrowed(slope));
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
        let pairs = Crf::coupling_matrix_sizes(coupling, &STATES).into_iter().map(|size| vec![0.0; size]);
        Crf::new(coupling, transitions.into(), pairs.collect())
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
            for (layer, own) in layers.iter_mut().enumerate() {
                (0..LENGTHS[sentence]).for_each(|token| own.push([gold(sentence, layer, token)]));
            }
        }
        let targets =
            allowed.iter().map(|own| own.iter().map(|allowed| Target { allowed, cost: &[] }).collect());
        let batch: Vec<_> = LENGTHS.into_iter().zip(targets).collect();
        crf_loss(&inputs[0], &inputs[1], &neutral(coupling), &batch)
    }

    /// The paper's equations, with a sum over every path.
    fn plain(coupling: Coupling, inputs: &[Tensor]) -> candle_core::Result<Tensor> {
        let cell = |index: usize| inputs[1].narrow(1, index, 1);
        let scores = |token, layer: usize| inputs[0].narrow(0, token, 1)?.narrow(1, 2 * layer, STATES[layer]);
        let (mut loss, mut start) = (matrix(vec![0.0], [1, 1])?, 0);
        for (sentence, tokens) in LENGTHS.into_iter().enumerate() {
            for (layer, states) in STATES.into_iter().enumerate() {
                let score_of = |path: &[usize]| {
                    let mut total =
                        (cell(8 * layer + path[0])? + cell(8 * layer + states + path[tokens - 1])?)?;
                    for (token, &state) in path.iter().enumerate() {
                        total = (total + scores(start + token, layer)?.narrow(1, state, 1)?)?;
                        if token > 0 {
                            total = (total + cell(8 * layer + (path[token - 1] + 2) * states + state)?)?;
                        }
                        let (other, weights) =
                            (gold(sentence, 1 - layer, token), scores(start + token, 1 - layer)?.exp()?);
                        let pair =
                            || cell(23 + if layer == 0 { 3 * state + other } else { 3 * other + state });
                        total = match (coupling, layer) {
                            (Coupling::Independent, _) | (Coupling::Cascaded, 0) => total,
                            (Coupling::Factorial, _) => (total + pair()?)?,
                            _ => {
                                (total
                                    + (pair()?
                                        * (weights.narrow(1, other, 1)? / weights.sum_keepdim(1)?)?)?)?
                            }
                        };
                    }
                    Ok(total)
                };
                let path =
                    |number: usize| (0..tokens).map(move |token| number / states.pow(token as u32) % states);
                let all =
                    (0..states.pow(tokens as u32)).map(|number| score_of(&path(number).collect::<Vec<_>>()));
                let partition =
                    Tensor::cat(&all.collect::<candle_core::Result<Vec<_>>>()?, 1)?.exp()?.sum_keepdim(1)?;
                let wanted: Vec<usize> = (0..tokens).map(|token| gold(sentence, layer, token)).collect();
                loss = (loss + (partition.log()? - score_of(&wanted)?)?)?;
            }
            start += tokens;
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
        let [scores, matrices] = inputs(Coupling::Weighted);
        let result = fused(Coupling::Weighted, &[scores.log().unwrap(), matrices]);
        assert!(matches!(result, Err(CrfFailure::NotFinite)));
    }
}
