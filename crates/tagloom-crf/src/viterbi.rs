//! The forward pass of Viterbi over one linear chain. [`crate::n_best`] reads the paths back from it.

use multiversion::multiversion;

use crate::Transitions;
use crate::kernels::{add_scaled, max, raise_to};
use crate::n_best::Trellis;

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
        // A state below this floor loses to the best state on the way to every successor, so it can be
        // skipped.
        let floor = max(best) - transitions.spread;
        for (from, &score) in
            best.iter().enumerate().filter(|(_, score)| score.is_finite() && **score >= floor)
        {
            let (to, indices) = transitions.successors_of(from);
            raise_to(&mut arriving[to], score, &transitions.scores()[indices]);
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
