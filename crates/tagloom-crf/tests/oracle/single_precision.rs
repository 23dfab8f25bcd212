//! The steps in single precision, which [`tagloom_crf::Transitions::new`] gives a layer of 8 states or more.
//!
//! `Joint` is left out, since its lattice is always summed in double precision.

use tagloom_crf::Coupling::{Cascaded, Factorial, Independent, Weighted};
use tagloom_crf::{Allowed, Coupling};

use super::problem::{Problem, distribution, log_sum_exp, marginals};
use super::{assert_answers, assert_close, assert_pseudo_likelihood};

/// A span layer and a tag layer. Their sizes lie on both sides of a vector's 8 and 16 lanes, and of the 32
/// states past which the gradient leaves out unlikely transitions.
fn problems(coupling: Coupling) -> impl Iterator<Item = Problem> {
    let shapes = [(1, [9, 8]), (4, [9, 8]), (3, [13, 16]), (3, [17, 17]), (2, [37, 40])];
    (0..20).zip(shapes.into_iter().cycle()).map(move |(seed, (tokens, states))| Problem {
        is_exact: false,
        ..Problem::with_shape(coupling, tokens, states.into(), seed)
    })
}

/// How often each cell of the transitions is used, on average over `distribution`.
fn transition_counts(distribution: &[(Vec<usize>, f64)], states: usize) -> Vec<f64> {
    let mut counts = vec![0.0; (2 + states) * states];
    for (path, probability) in distribution {
        counts[path[0]] += probability;
        counts[states + path[path.len() - 1]] += probability;
        for step in path.windows(2) {
            counts[(2 + step[0]) * states + step[1]] += probability;
        }
    }
    counts
}

fn difference(a: Vec<f64>, b: Vec<f64>) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// Otherwise the tests below would only repeat those of double precision.
#[test]
fn every_layer_of_these_problems_is_rounded_differently_from_exact_sums() {
    for problem in problems(Independent) {
        let crfs = [problem.crf(), Problem { is_exact: true, ..problem.clone() }.crf()];
        let [single, double] = crfs
            .each_ref()
            .map(|crf| crf.infer(problem.emissions.clone(), &problem.unconstrained()).unwrap());
        for layer in 0..problem.states.len() {
            assert_ne!(single.marginals(layer), double.marginals(layer));
        }
    }
}

#[test]
fn posteriors_equal_enumeration() {
    for problem in problems(Independent) {
        let crf = problem.crf();
        for allowed in [problem.unconstrained(), problem.allowed.clone()] {
            let posterior = crf.infer(problem.emissions.clone(), &allowed).unwrap();
            for (layer, allowed) in allowed.iter().enumerate() {
                let want = distribution(&problem.chain_paths(layer, &problem.emissions[layer], allowed));
                assert_answers(&problem, &posterior, layer, &want);
                assert_eq!(posterior.viterbi(layer), want[0].0);
            }
        }
    }
}

/// Finite differences would drown in the rounding, so the gradient is compared with enumerated counts.
#[test]
fn likelihood_and_gradient_equal_enumeration() {
    for problem in problems(Independent) {
        let crf = problem.crf();
        let mut gradient = crf.zero_gradient();
        let loss = crf.loss(&problem.emissions, &problem.targets(), &mut gradient).unwrap();
        let mut wanted_loss = 0.0;
        for (layer, &states) in problem.states.iter().enumerate() {
            let emissions = &problem.emissions[layer];
            let all = problem.chain_paths(layer, &problem.with_cost(layer, emissions), &Allowed::default());
            let allowed = problem.chain_paths(layer, emissions, &problem.allowed[layer]);
            wanted_loss += log_sum_exp(&all) - log_sum_exp(&allowed);

            let [all, allowed] = [all, allowed].map(|paths| distribution(&paths));
            let want = difference(marginals(&all, states), marginals(&allowed, states));
            assert_close(&gradient.emissions[layer], &want, problem.tolerance());
            // A large layer leaves out the transitions from a state whose marginal is below 2e-4.
            let left_out = if states > 32 { 2e-4 * (problem.tokens - 1) as f64 } else { 0.0 };
            let want = difference(transition_counts(&all, states), transition_counts(&allowed, states));
            assert_close(&gradient.transitions[layer], &want, problem.tolerance() + left_out);
        }
        assert_close(&[loss], &[wanted_loss], problem.tolerance());
    }
}

#[test]
fn pseudo_likelihood_equals_enumeration_of_each_conditional_chain() {
    for problem in [Factorial, Weighted, Cascaded].into_iter().flat_map(problems) {
        assert_pseudo_likelihood(&problem);
    }
}
