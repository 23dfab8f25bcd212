//! The forward pass of Viterbi over one linear chain. [`crate::n_best`] reads the paths back from it.

use multiversion::multiversion;

use crate::Transitions;
use crate::kernels::{add_scaled, larger, raise_to};
use crate::n_best::Trellis;
use crate::step::{Stepper, TiedStepper};

/// The best score of a path up to each token and state of one chain. Exact, in
/// `O(tokens · allowed transitions)`.
///
/// ```text
/// best[t, j] = emissions[t, j] + max_i (best[t-1, i] + transition[i, j])
/// ```
pub(crate) struct ChainTrellis<'a> {
    transitions: &'a Transitions,
    /// `[tokens, states]`
    best: Vec<f64>,
}

impl<'a> ChainTrellis<'a> {
    pub(crate) fn new(mut emissions: Vec<f64>, transitions: &'a Transitions) -> Self {
        maximise(&mut emissions, transitions);
        Self { transitions, best: emissions }
    }
}

/// Turns `emissions` into `best`, in place.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn maximise(emissions: &mut [f64], transitions: &Transitions) {
    let mut arriving = transitions.scores()[transitions.start_indices()].to_vec();
    for best in emissions.chunks_exact_mut(transitions.states()) {
        add_scaled(best, 1.0, &arriving);
        arriving.fill(f64::NEG_INFINITY);
        if let Stepper::Tied(tied) = &transitions.stepper {
            step_with_ties(best, transitions, tied, &mut arriving);
            continue;
        }
        // In real layers, all states but those within a span have the same successors. One of them that lies below this floor
        // loses to the best on the way to each, so it can be skipped.
        let is_free = |from: usize| transitions.successors_of(from).0.len() > 2;
        let best_free = (0..best.len())
            .filter(|&from| is_free(from))
            .map(|from| best[from])
            .fold(f64::NEG_INFINITY, larger);
        let floor = best_free - transitions.spread();
        for (from, &score) in best.iter().enumerate() {
            if score.is_finite() && !(is_free(from) && score < floor) {
                let (to, indices) = transitions.successors_of(from);
                raise_to(&mut arriving[to], score, &transitions.scores()[indices]);
            }
        }
    }
}

/// Raises `arriving` to the best score by which each state can follow the `best` of a token. A target takes the shared score
/// from the best source of each role with which it has no score of its own.
fn step_with_ties(best: &[f64], transitions: &Transitions, tied: &TiedStepper, arriving: &mut [f64]) {
    let ties = &tied.ties;
    for [from, to] in ties.pairs.iter().map(|pair| pair.map(|state| state as usize)) {
        arriving[to] = larger(arriving[to], best[from] + transitions.scores()[transitions.index(from, to)]);
    }
    for (role, shared) in tied.shared_scores.iter().enumerate() {
        let mut sources =
            Vec::from_iter((0..best.len()).filter(|&from| usize::from(ties.roles[0][from]) == role));
        let mut waiting =
            Vec::from_iter((0..best.len()).filter(|&to| usize::from(ties.roles[1][to]) < shared.len()));
        // Few sources are ever needed, so sorting them all would take longer.
        while !waiting.is_empty()
            && let Some(top) =
                (0..sources.len()).max_by(|&a, &b| best[sources[a]].total_cmp(&best[sources[b]]))
        {
            let from = sources.swap_remove(top);
            waiting.retain(|&to| {
                let is_own = ties.position(from, to).is_some();
                if !is_own {
                    arriving[to] = larger(arriving[to], best[from] + shared[usize::from(ties.roles[1][to])]);
                }
                is_own
            });
        }
    }
}

impl Trellis for ChainTrellis<'_> {
    fn tokens(&self) -> usize {
        self.best.len() / self.transitions.states()
    }

    fn scores_before(&self, token: usize, next: Option<usize>) -> Vec<f64> {
        let transitions = self.transitions;
        let onward = |from| transitions.scores()[transitions.index_or_end(from, next)];
        let best = &self.best[token * transitions.states()..][..transitions.states()];
        best.iter().enumerate().map(|(from, best)| best + onward(from)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::max;

    #[test]
    fn skipping_hopeless_states_changes_no_maximum() {
        let mut random = fastrand::Rng::with_seed(1);
        let states = 11;
        for spread in [0.0, 0.1, 1.0, 9.0] {
            let scores = Vec::from_iter((0..Transitions::size(states)).map(|_| spread * random.f64()));
            let transitions = Transitions::new(states, scores.clone());
            let emissions = Vec::from_iter((0..9 * states).map(|_| 3.0 * random.f64()));
            let mut plain = emissions.clone();
            add_scaled(&mut plain, 1.0, &scores[transitions.start_indices()]);
            for cell in states..plain.len() {
                let before = &plain[(cell / states - 1) * states..];
                let arriving = |from: usize| before[from] + scores[transitions.index(from, cell % states)];
                plain[cell] += max(&Vec::from_iter((0..states).map(arriving)));
            }
            assert_eq!(ChainTrellis::new(emissions, &transitions).best, plain);
        }
    }
}
