//! The steps for a layer whose transitions have [`Ties`].

use std::sync::Arc;

use crate::kernels::larger;
use crate::ties::{ByRole, ROLES, Ties};

#[derive(Debug, Clone)]
pub(crate) struct TiedStepper {
    pub(crate) ties: Arc<Ties>,
    /// The score that the tied pairs between each two roles share.
    pub(crate) shared_scores: [[f64; ROLES]; ROLES],
    /// Their weight.
    shared: [[f64; ROLES]; ROLES],
    /// For each own pair, its weight less that which it would share.
    excess: Vec<f64>,
    /// The least weight between any two roles. An excess may be negative, and this bounds what rounding then leaves of a sum.
    least: f64,
}

impl TiedStepper {
    /// `own` gives the weight of each own pair, and `weigh` that of a score.
    pub(crate) fn new(
        ties: Arc<Ties>,
        shared_scores: [[f64; ROLES]; ROLES],
        own: impl Iterator<Item = f64>,
        weigh: impl Fn(f64) -> f64,
    ) -> Self {
        let shared = shared_scores.map(|row| row.map(&weigh));
        let mut least = shared.into_iter().flatten().fold(f64::INFINITY, f64::min);
        let excess = |(&[from, to], weight): (&[u32; 2], f64)| {
            least = least.min(weight);
            weight - ties.shared_by(from as usize, to as usize).map_or(0.0, |[from, to]| shared[from][to])
        };
        let excess = ties.pairs.iter().zip(own).map(excess).collect();
        Self { ties, shared_scores, shared, excess, least }
    }

    /// Sets `outputs` to `inputs` times the weights. The inputs are on the `SIDE` of the sources, or 1 for the targets.
    #[inline(always)]
    pub(super) fn step<const SIDE: usize>(&self, inputs: &[f64], outputs: &mut [f64]) {
        let sums = self.ties.sums_by_role(SIDE, inputs);
        let weight = |input: usize, output: usize| match SIDE {
            0 => self.shared[input][output],
            _ => self.shared[output][input],
        };
        let (mut totals, mut floors): (ByRole<f64>, ByRole<f64>) = Default::default();
        for output in 0..ROLES {
            totals[output] = (0..ROLES).map(|input| sums[input] * weight(input, output)).sum();
            floors[output] = self.least * sums.iter().sum::<f64>();
        }
        let roles = &self.ties.roles[1 - SIDE];
        outputs
            .iter_mut()
            .zip(roles)
            .for_each(|(output, &role)| *output = totals[usize::from(role) % totals.len()]);
        for (pair, excess) in self.ties.pairs.iter().zip(&self.excess) {
            outputs[pair[1 - SIDE] as usize] += excess * inputs[pair[SIDE] as usize];
        }
        for (output, &role) in outputs.iter_mut().zip(roles) {
            *output = larger(*output, floors[usize::from(role) % floors.len()]);
        }
    }
}
