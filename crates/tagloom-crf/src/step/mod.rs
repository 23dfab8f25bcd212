//! One step of forward-backward along a chain: a vector times the matrix of transition weights, or its
//! transpose.
//!
//! A tag layer or a span layer with enough states is multiplied in [`single`] precision, to a relative error
//! of about 1e-6, unless exact sums are asked for. Any other layer is multiplied in [`double`] precision.
//! Where most transitions of a large layer share a score, [`tied`] needs no matrix at all.

mod double;
mod single;
mod tied;

use std::ops::Range;

use double::BlockMatrix;
use single::DenseStepper;
pub(crate) use single::Scratch;
pub(crate) use tied::TiedStepper;

use crate::Bioes;

/// Fewer states gain nothing from single precision.
const MIN_STATES_FOR_SINGLE: usize = 8;

/// The two patterns of allowed transitions that real layers have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pattern {
    Tags,
    Spans(Bioes),
}

impl Pattern {
    /// `successors` has for each state the shortest range that holds all that may follow it.
    pub(crate) fn of(successors: &[Range<usize>]) -> Option<Self> {
        let states = successors.len();
        if successors.iter().all(|row| row.len() == states) {
            return Some(Self::Tags);
        }
        let spans = Bioes { types: states / 4 };
        let fits = states == spans.states()
            && successors.iter().cloned().eq((0..states).map(|from| spans.successors(from)));
        fits.then_some(Self::Spans(spans))
    }

    pub(crate) fn spans(self) -> Option<Bioes> {
        match self {
            Self::Tags => None,
            Self::Spans(spans) => Some(spans),
        }
    }
}

/// One layer's transition weights, laid out for the steps. A step costs `O(allowed transitions)`.
#[derive(Debug, Clone)]
pub(crate) enum Stepper {
    /// The matrices `[from, to]` and `[to, from]`.
    Double([BlockMatrix; 2]),
    Single(DenseStepper),
    Tied(TiedStepper),
}

impl Stepper {
    /// `weights` is `[from, to]`, and `successors` has for each row the shortest range that holds all its
    /// weight.
    pub(crate) fn new(weights: &[f64], successors: &[Range<usize>], is_exact: bool) -> Self {
        if !is_exact
            && successors.len() >= MIN_STATES_FOR_SINGLE
            && let Some(dense) = DenseStepper::new(weights, successors)
        {
            return Self::Single(dense);
        }
        Self::Double(BlockMatrix::both_ways(weights, successors))
    }

    /// Whether all its sums must run in double precision.
    pub(crate) fn is_exact(&self) -> bool {
        matches!(self, Self::Double(_))
    }

    /// Sets `after`, which must be zero, to `before · weights`.
    #[inline(always)]
    pub(crate) fn forward(&self, before: &[f64], after: &mut [f64], scratch: &mut Scratch) {
        match self {
            Self::Double([matrix, _]) => matrix.apply(before, after),
            Self::Single(dense) => dense.forward(before, after, scratch),
            Self::Tied(tied) => tied.step::<0>(before, after),
        }
    }

    /// Sets `before`, which must be zero, to `weights · after`.
    #[inline(always)]
    pub(crate) fn backward(&self, after: &[f64], before: &mut [f64], scratch: &mut Scratch) {
        match self {
            Self::Double([_, transposed]) => transposed.apply(after, before),
            Self::Single(dense) => dense.backward(after, before, scratch),
            Self::Tied(tied) => tied.step::<1>(after, before),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Allowed, Bioes, Coupling, Crf, Target, Transitions};

    #[test]
    fn single_precision_agrees_with_exact_sums() {
        let mut random = fastrand::Rng::with_seed(1);
        let tags = [8, 17, 50, 130].map(|states| (states, vec![0.0; Transitions::size(states)]));
        let spans = [2, 7, 45].map(|types| (Bioes { types }.states(), Bioes { types }.well_formed()));
        let cases = tags.into_iter().chain(spans).flat_map(|layer| [(layer.clone(), 9.0), (layer, 200.0)]);
        for ((states, mut transitions), spread) in cases {
            transitions.iter_mut().for_each(|score| *score += 6.0 * random.f64());
            let emissions = [Vec::from_iter((0..30 * states).map(|_| spread * random.f64()))];
            let mut allowed = Allowed::default();
            (0..30).for_each(|token| allowed.push((token % 7 == 3).then_some(2)));
            let loss_and_gradient = |transitions: Transitions, is_exact: bool| {
                assert_eq!(transitions.stepper.is_exact(), is_exact, "{states}");
                let crf = Crf::new(Coupling::Independent, vec![transitions], Vec::new());
                let mut gradient = crf.zero_gradient();
                let target = Target { allowed: &allowed, cost: &[] };
                (crf.loss(&emissions, &[target], &mut gradient).unwrap(), gradient)
            };
            let (fast_loss, fast) = loss_and_gradient(Transitions::new(states, transitions.clone()), false);
            let (exact_loss, exact) = loss_and_gradient(Transitions::exact(states, transitions), true);
            let is_near = |a: &[f64], b: &[f64], within| a.iter().zip(b).all(|(a, b)| (a - b).abs() < within);
            assert!((fast_loss - exact_loss).abs() < 1e-4, "{states}");
            assert!(is_near(&fast.emissions[0], &exact.emissions[0], 1e-5), "{states}");
            assert!(is_near(&fast.transitions[0], &exact.transitions[0], 2e-3), "{states}");
        }
    }
}
