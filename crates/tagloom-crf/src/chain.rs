//! One linear chain: forward-backward, its loss and Viterbi.

use multiversion::multiversion;

use crate::kernels::{absorb, add_four, add_scaled, dot, exponentiate, exponentiate_roughly, max, raise_to};
use crate::paths::Trellis;
use crate::steps::Scratch;
use crate::{NoPath, Target, Transitions};

/// Moves out of a state less likely than this are left out of the gradient; the second is for many states in single precision.
const NEGLIGIBLE: [f64; 2] = [1e-8, 2e-4];
const MANY_STATES: usize = 32;

/// The distribution over the paths of one chain. Exact, in `O(tokens · allowed moves)`.
///
/// ```text
/// α[t, j]   = local[t, j] · Σ_i α[t-1, i] · move[i, j]
/// β[t-1, i] = Σ_j move[i, j] · local[t, j] · β[t, j]
/// P(y[t] = j) = α[t, j] · β[t, j]
/// ```
///
/// All three tables are `[tokens, states]`; `local[t]` is scaled so that `α[t]` sums to 1.
pub(crate) struct Chain<'a> {
    pub(crate) transitions: &'a Transitions,
    pub(crate) log_partition: f64,
    local: Vec<f64>,
    alpha: Vec<f64>,
    beta: Vec<f64>,
}

impl<'a> Chain<'a> {
    pub(crate) fn new(scores: Vec<f64>, transitions: &'a Transitions) -> Result<Self, NoPath> {
        let (alpha, beta) = (vec![0.0; scores.len()], vec![0.0; scores.len()]);
        let mut chain = Self { transitions, log_partition: 0.0, local: scores, alpha, beta };
        forward(&mut chain)?;
        backward(&mut chain);
        Ok(chain)
    }

    pub(crate) fn tokens(&self) -> usize {
        self.alpha.len() / self.transitions.states()
    }

    pub(crate) fn marginals(&self) -> Vec<f64> {
        products(&self.alpha, &self.beta)
    }

    /// The forward mass of the paths that are in `state` at `token`.
    pub(crate) fn enter(&self, token: usize, state: usize) -> f64 {
        self.alpha[token * self.transitions.states() + state]
    }

    /// What is left of the forward `mass` in `from` when it moves on to `to` at `token`.
    pub(crate) fn advance(&self, mass: f64, from: usize, token: usize, to: usize) -> f64 {
        let moved = mass * self.transitions.weights()[self.transitions.index(from, to)];
        moved * self.local[token * self.transitions.states() + to]
    }

    /// The probability of the paths behind the forward `mass` in `state` at `token`.
    pub(crate) fn probability(&self, mass: f64, token: usize, state: usize) -> f64 {
        mass * self.beta[token * self.transitions.states() + state]
    }

    /// A well-formed path that is nearly the best, for far less than Viterbi costs: from the end back, each token's
    /// likeliest state given those after it.
    pub(crate) fn likely_path(&self) -> Vec<usize> {
        let (transitions, mut path) = (self.transitions, Vec::with_capacity(self.tokens()));
        for alpha in self.alpha.chunks_exact(transitions.states()).rev() {
            let step =
                |from| path.last().map_or(transitions.last().start + from, |&to| transitions.index(from, to));
            let masses = alpha
                .iter()
                .enumerate()
                .map(|(from, alpha)| (from, alpha * transitions.weights()[step(from)]));
            path.push(masses.fold((0, 0.0), |best, own| if own.1 > best.1 { own } else { best }).0);
        }
        path.reverse();
        path
    }

    /// The chain's scores, each token's shifted by a constant.
    pub(crate) fn relative_scores(&self) -> Vec<f64> {
        self.local.iter().map(|factor| factor.ln()).collect()
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn forward(chain: &mut Chain<'_>) -> Result<(), NoPath> {
    let transitions = chain.transitions;
    let (states, weights) = (transitions.states(), transitions.weights());
    let (mut previous, mut scratch): (&[f64], _) = (&[], Scratch::default());
    for (alpha, local) in chain.alpha.chunks_exact_mut(states).zip(chain.local.chunks_exact_mut(states)) {
        if previous.is_empty() {
            alpha.copy_from_slice(&weights[transitions.first()]);
        } else {
            transitions.steps.forward(previous, alpha, &mut scratch);
        }
        let best =
            if transitions.steps.is_exact() { exponentiate(local) } else { exponentiate_roughly(local) };
        chain.log_partition += best + transitions.shift() + absorb(alpha, local)?.ln();
        previous = alpha;
    }
    let ending = dot(previous, &weights[transitions.last()]);
    if !ending.is_normal() {
        return Err(NoPath);
    }
    chain.log_partition += transitions.shift() + ending.ln();
    let last_row = chain.beta.len() - states;
    add_scaled(&mut chain.beta[last_row..], 1.0 / ending, &weights[transitions.last()]);
    Ok(())
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn backward(chain: &mut Chain<'_>) {
    let transitions = chain.transitions;
    let states = transitions.states();
    let (mut ahead, mut scratch) = (vec![0.0; states], Scratch::default());
    for row in (1..chain.tokens()).rev().map(|token| token * states) {
        multiply(&mut ahead, &chain.local[row..], &chain.beta[row..]);
        let before = row - states..row;
        let beta = &mut chain.beta[before.clone()];
        transitions.steps.backward(&ahead, beta, &mut scratch);
        for (beta, &alpha) in beta.iter_mut().zip(&chain.alpha[before]) {
            *beta = if alpha > 0.0 { *beta } else { 0.0 };
        }
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn products(a: &[f64], b: &[f64]) -> Vec<f64> {
    let mut products = a.to_vec();
    products.iter_mut().zip(b).for_each(|(a, b)| *a *= b);
    products
}

#[inline(always)]
fn multiply(product: &mut [f64], a: &[f64], b: &[f64]) {
    product.iter_mut().zip(a.iter().zip(b)).for_each(|(product, (a, b))| *product = a * b);
}

/// Adds `sign` times the gradient of the log partition function, which is the expected count of
/// each state and move.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn add_expected_counts(chain: &Chain<'_>, sign: f64, of_states: &mut [f64], of_moves: &mut [f64]) {
    let transitions = chain.transitions;
    let (states, tokens) = (transitions.states(), chain.tokens());
    let (marginals, mut ahead) = (chain.marginals(), vec![0.0; (tokens - 1) * states]);
    add_scaled(of_states, sign, &marginals);
    add_scaled(&mut of_moves[transitions.first()], sign, &marginals);
    add_scaled(&mut of_moves[transitions.last()], sign, &marginals[(tokens - 1) * states..]);
    multiply(&mut ahead, &chain.local[states..], &chain.beta[states..]);
    // count[i, j] = move[i, j] · Σ_t α[t, i] · ahead[t, j]
    let (mut sums, mut terms) = (vec![0.0; states], Vec::with_capacity(tokens));
    let negligible = NEGLIGIBLE[usize::from(!transitions.steps.is_exact() && states > MANY_STATES)];
    for from in 0..states {
        let (to, moves) = transitions.moves_from(from);
        terms.clear();
        for row in (0..tokens - 1).map(|token| token * states) {
            if marginals[row + from] > negligible {
                terms.push((sign * chain.alpha[row + from], &ahead[row..][to.clone()]));
            }
        }
        if terms.is_empty() {
            continue;
        }
        let (sums, (fours, rest)) = (&mut sums[to], terms.as_chunks::<4>());
        sums.fill(0.0);
        for &four in fours {
            add_four(sums, four);
        }
        for &(mass, ahead) in rest {
            add_scaled(sums, mass, ahead);
        }
        for (count, (weight, sum)) in
            of_moves[moves.clone()].iter_mut().zip(transitions.weights()[moves].iter().zip(sums))
        {
            *count += weight * *sum;
        }
    }
}

/// `ln Z(scores + cost) - ln Z(allowed scores)`. Adds its gradient to `of_scores` and `of_moves`.
pub(crate) fn loss(
    scores: &[f64],
    transitions: &Transitions,
    target: Target,
    of_scores: &mut [f64],
    of_moves: &mut [f64],
) -> Result<f64, NoPath> {
    if target.allowed.is_unconstrained() {
        return Ok(0.0);
    }
    let states = transitions.states();
    let wanted = if let Some(path) = target.allowed.only_path(scores.len() / states) {
        let cells = || path.iter().enumerate().map(|(token, &state)| token * states + state as usize);
        let score = cells()
            .map(|cell| scores[cell])
            .chain(transitions.steps(path).map(|step| transitions.scores()[step]));
        let score: f64 = score.sum();
        if !score.is_finite() {
            return Err(NoPath);
        }
        cells().for_each(|cell| of_scores[cell] -= 1.0);
        transitions.steps(path).for_each(|step| of_moves[step] -= 1.0);
        score
    } else {
        let allowed = Chain::new(target.allowed.mask(scores.to_vec(), states), transitions)?;
        add_expected_counts(&allowed, -1.0, of_scores, of_moves);
        allowed.log_partition
    };
    let all = Chain::new(target.with_cost(scores), transitions)?;
    add_expected_counts(&all, 1.0, of_scores, of_moves);
    Ok(all.log_partition - wanted)
}

/// The best score of a path up to each token and state of one chain.
///
/// ```text
/// best[t, j] = scores[t, j] + max_i (best[t-1, i] + move[i, j])
/// ```
pub(crate) struct ChainTrellis<'a> {
    transitions: &'a Transitions,
    best: Vec<f64>,
}

impl<'a> ChainTrellis<'a> {
    pub(crate) fn new(mut scores: Vec<f64>, transitions: &'a Transitions) -> Self {
        maximise(&mut scores, transitions);
        Self { transitions, best: scores }
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn maximise(scores: &mut [f64], transitions: &Transitions) {
    let mut arriving = transitions.scores()[transitions.first()].to_vec();
    for best in scores.chunks_exact_mut(transitions.states()) {
        add_scaled(best, 1.0, &arriving);
        arriving.fill(f64::NEG_INFINITY);
        // From any lower state, every move loses to the same move from the best one.
        let floor = max(best) - transitions.spread;
        for (from, &score) in
            best.iter().enumerate().filter(|(_, score)| score.is_finite() && **score >= floor)
        {
            let (to, moves) = transitions.moves_from(from);
            raise_to(&mut arriving[to], score, &transitions.scores()[moves]);
        }
    }
}

impl Trellis for ChainTrellis<'_> {
    fn tokens(&self) -> usize {
        self.best.len() / self.transitions.states()
    }

    fn scores_before(&self, token: usize, next: Option<usize>) -> Vec<f64> {
        let transitions = self.transitions;
        let step = |from| next.map_or(transitions.last().start + from, |to| transitions.index(from, to));
        let best = &self.best[token * transitions.states()..][..transitions.states()];
        best.iter().enumerate().map(|(from, best)| best + transitions.scores()[step(from)]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipping_hopeless_states_changes_no_maximum() {
        let (mut random, states) = (fastrand::Rng::with_seed(1), 11);
        for spread in [0.0, 0.1, 1.0, 9.0] {
            let moves = (0..Transitions::size(states)).map(|_| spread * random.f64()).collect();
            let (moves, scores) = (
                Transitions::new(states, moves),
                Vec::from_iter((0..9 * states).map(|_| 3.0 * random.f64())),
            );
            let mut plain = scores.clone();
            add_scaled(&mut plain, 1.0, &moves.scores()[moves.first()]);
            for cell in states..plain.len() {
                let (before, to) = (&plain[(cell / states - 1) * states..], cell % states);
                plain[cell] += max(&Vec::from_iter(
                    (0..states).map(|from| before[from] + moves.scores()[moves.index(from, to)]),
                ));
            }
            assert_eq!(ChainTrellis::new(scores, &moves).best, plain);
        }
    }
}
