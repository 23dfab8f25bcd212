//! Every dynamic program against enumeration, and every gradient against finite differences.
//!
//! The seeded problems have unknown and partly known labels, forbidden transitions, costs and length 1.

mod bio;
mod problem;
mod sentences;
mod single_precision;

use problem::{Problem, SPANS, distribution, log_sum_exp, marginals};
use tagloom_crf::Coupling::{Cascaded, Factorial, Independent, Joint, Weighted};
use tagloom_crf::{Allowed, Coupling, Crf, NoPath, Posterior, Role, Target, Transitions};

const COUPLINGS: [Coupling; 5] = [Independent, Factorial, Weighted, Cascaded, Joint];

fn problems(coupling: Coupling) -> impl Iterator<Item = Problem> {
    (0..60).map(move |seed| Problem::random(coupling, seed))
}

/// Also the problems in which a layer is known to have a span somewhere, which only the loss reads.
fn training_problems(coupling: Coupling) -> impl Iterator<Item = Problem> {
    problems(coupling).chain(problems(coupling).take(24).map(Problem::must_leave))
}

fn loss(problem: &Problem, crf: &Crf) -> f64 {
    crf.loss(&problem.emissions, &problem.targets(), &mut crf.zero_gradient()).unwrap()
}

#[track_caller]
fn assert_close(got: &[f64], want: &[f64], tolerance: f64) {
    assert_eq!(got.len(), want.len());
    assert!(got.iter().zip(want).all(|(a, b)| (a - b).abs() < tolerance), "{got:?} != {want:?}");
}

/// Checks all that `posterior` says of `layer` against the enumerated distribution `want`.
fn assert_answers(problem: &Problem, posterior: &Posterior, layer: usize, want: &[(Vec<usize>, f64)]) {
    let got = posterior.marginals(layer);
    assert_close(&got, &marginals(want, problem.states[layer]), problem.tolerance());

    // Under `Joint`, a search this wide covers every combination of paths.
    let count = if problem.coupling == Joint { 200 } else { 7 };
    let ranked = posterior.n_best(layer, count);
    assert_eq!(ranked.len(), want.len().min(count));
    for ((path, probability), (wanted_path, wanted)) in ranked.iter().zip(want) {
        assert_eq!(path, wanted_path);
        assert_close(&[*probability], &[*wanted], problem.tolerance());
    }
    if layer == 0 {
        assert_spans(problem, posterior, want);
    }
}

/// Checks the probability of every span of layer 0.
fn assert_spans(problem: &Problem, posterior: &Posterior, want: &[(Vec<usize>, f64)]) {
    const FLOOR: f64 = 0.02;
    let scheme = problem.spans();
    let spans = posterior.spans(0, scheme, &posterior.marginals(0), FLOOR);
    let extents =
        (0..problem.tokens).flat_map(|start| (start + 1..=problem.tokens).map(move |end| (start, end)));
    for (start, end) in extents {
        for kind in 0..scheme.types {
            let has_span = |path: &[usize]| {
                (start..end).all(|t| {
                    scheme.parts(path[t]).is_some_and(|(role, found)| {
                        found == kind && role.starts() == (t == start) && role.ends() == (t + 1 == end)
                    })
                })
            };
            let wanted: f64 = want.iter().filter(|(path, _)| has_span(path)).map(|(_, p)| p).sum();
            let found = spans.iter().find(|span| (span.start, span.end, span.kind) == (start, end, kind));
            assert_close(
                &[found.map_or(0.0, |span| span.probability)],
                &[if wanted > FLOOR { wanted } else { 0.0 }],
                problem.tolerance(),
            );
        }
    }
}

/// Checks that the loss is the sum of each chain's, given the other layers.
fn assert_pseudo_likelihood(problem: &Problem) {
    let layers = 0..problem.states.len();
    let distributions: Vec<_> = layers.clone().map(|k| problem.softmax(k, &problem.allowed[k])).collect();
    let chain_loss = |j| {
        let emissions = problem.conditioned(j, &distributions);
        log_sum_exp(&problem.chain_paths(j, &problem.with_cost(j, &emissions), &Allowed::default()))
            - log_sum_exp(&problem.chain_paths(j, &emissions, &problem.allowed[j]))
    };
    assert_close(&[loss(problem, &problem.crf())], &[layers.map(chain_loss).sum()], problem.tolerance());
}

#[test]
fn likelihood_equals_enumeration() {
    for problem in training_problems(Independent).chain(training_problems(Joint)) {
        let costly: Vec<_> =
            problem.emissions.iter().enumerate().map(|(j, s)| problem.with_cost(j, s)).collect();
        let want = log_sum_exp(&problem.joint_paths(&costly, &problem.unconstrained()))
            - log_sum_exp(&problem.joint_paths(&problem.emissions, &problem.allowed));
        assert_close(&[loss(&problem, &problem.crf())], &[want], 1e-9);
    }
}

#[test]
fn pseudo_likelihood_equals_enumeration_of_each_conditional_chain() {
    for problem in [Factorial, Weighted, Cascaded].into_iter().flat_map(training_problems) {
        assert_pseudo_likelihood(&problem);
    }
}

#[test]
fn gradients_equal_finite_differences() {
    const STEP: f64 = 1e-5;
    type Field = fn(&mut Problem) -> &mut Vec<Vec<f64>>;
    let fields: [Field; 3] = [|p| &mut p.emissions, |p| &mut p.transitions, |p| &mut p.coupling_matrices];
    for mut problem in COUPLINGS.into_iter().flat_map(training_problems) {
        let mut gradient = problem.crf().zero_gradient();
        problem.crf().loss(&problem.emissions, &problem.targets(), &mut gradient).unwrap();
        for (field, got) in
            fields.iter().zip([gradient.emissions, gradient.transitions, gradient.coupling_matrices])
        {
            for (table, got) in got.iter().enumerate() {
                let mut finite_difference = |cell: usize| {
                    let value = field(&mut problem)[table][cell];
                    let [up, down, _] = [STEP, -STEP, 0.0].map(|step| {
                        field(&mut problem)[table][cell] = value + step;
                        loss(&problem, &problem.crf())
                    });
                    (up - down) / (2.0 * STEP)
                };
                assert_close(got, &(0..got.len()).map(&mut finite_difference).collect::<Vec<_>>(), 1e-6);
            }
        }
    }
}

#[test]
fn exact_posteriors_equal_enumeration() {
    for problem in problems(Independent).chain(problems(Joint)) {
        for allowed in [problem.unconstrained(), problem.allowed.clone()] {
            let crf = problem.crf();
            let all = problem.joint_paths(&problem.emissions, &allowed);
            let posterior = crf.infer(problem.emissions.clone(), &allowed).unwrap();
            let best = all.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            for layer in 0..problem.states.len() {
                let of_layer: Vec<_> =
                    all.iter().map(|(paths, score)| (paths[layer].clone(), *score)).collect();
                assert_answers(&problem, &posterior, layer, &distribution(&of_layer));
                assert_eq!(posterior.viterbi(layer), best.0[layer]);
            }
        }
    }
}

#[test]
fn cascaded_decodes_each_chain_given_the_best_paths_before_it() {
    for problem in problems(Cascaded) {
        let crf = problem.crf();
        let posterior = crf.infer(problem.emissions.clone(), &problem.allowed).unwrap();
        let mut distributions = Vec::new();
        for layer in 0..problem.states.len() {
            let want = distribution(&problem.chain_paths(
                layer,
                &problem.conditioned(layer, &distributions),
                &problem.allowed[layer],
            ));
            assert_answers(&problem, &posterior, layer, &want);
            distributions.push(marginals(&[(want[0].0.clone(), 1.0)], problem.states[layer]));
        }
    }
}

#[test]
fn weighted_ends_with_the_last_chain_given_the_others_marginals() {
    for problem in problems(Weighted) {
        let crf = problem.crf();
        let last = problem.states.len() - 1;
        let posterior = crf.infer(problem.emissions.clone(), &problem.allowed).unwrap();
        let distributions: Vec<_> = (0..last).map(|layer| posterior.marginals(layer)).collect();
        let want = distribution(&problem.chain_paths(
            last,
            &problem.conditioned(last, &distributions),
            &problem.allowed[last],
        ));
        assert_answers(&problem, &posterior, last, &want);
    }
}

#[test]
fn belief_propagation_is_exact_without_loops_and_close_with_them() {
    let mut errors = Vec::new();
    for problem in problems(Factorial) {
        let crf = problem.crf();
        let all = problem.joint_paths(&problem.emissions, &problem.unconstrained());
        let posterior = crf.infer(problem.emissions.clone(), &problem.unconstrained()).unwrap();
        for layer in 0..problem.states.len() {
            let of_layer: Vec<_> = all.iter().map(|(paths, score)| (paths[layer].clone(), *score)).collect();
            let want = distribution(&of_layer);
            if problem.tokens == 1 {
                assert_answers(&problem, &posterior, layer, &want);
            }
            let want = marginals(&want, problem.states[layer]);
            errors.extend(posterior.marginals(layer).iter().zip(want).map(|(got, want)| (got - want).abs()));
        }
    }
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    assert!(mean < 0.01, "mean error {mean}");
}

#[test]
fn a_pruned_joint_keeps_to_the_known_labels_and_nears_the_exact_one() {
    let mut errors = Vec::new();
    for problem in problems(Joint).filter(|problem| problem.states.len() > 1) {
        let exact = problem.crf();
        let all: usize = problem.states.iter().product();
        let want = exact.infer(problem.emissions.clone(), &problem.allowed).unwrap();
        for budget in [1, 4, all - 1] {
            let crf = problem.crf().with_budget(budget);
            assert!(crf.prunes() && loss(&problem, &crf) > -1e-9);
            let posterior = crf.infer(problem.emissions.clone(), &problem.allowed).unwrap();
            for (layer, allowed) in problem.allowed.iter().enumerate() {
                let possible = problem.chain_paths(layer, &problem.emissions[layer], allowed);
                assert!(possible.iter().any(|(path, _)| *path == posterior.viterbi(layer)));
                if budget == all - 1 {
                    errors.extend(
                        posterior
                            .marginals(layer)
                            .iter()
                            .zip(want.marginals(layer))
                            .map(|(a, b)| (a - b).abs()),
                    );
                }
            }
        }
    }
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    assert!(mean < 0.002, "mean error {mean}");
}

#[test]
fn span_states_allow_exactly_the_well_formed_paths() {
    let problem = Problem::random(Independent, 4);
    // The ways to mark spans among n tokens are the Fibonacci number F(2n + 1).
    assert_eq!(
        (problem.tokens, problem.chain_paths(0, &problem.emissions[0], &Allowed::default()).len()),
        (5, 89)
    );
    let three = tagloom_crf::Bioes { types: 3 };
    for (role, kind) in Role::ALL.into_iter().flat_map(|role| (0..3).map(move |kind| (role, kind))) {
        assert_eq!(three.parts(three.state(role, kind)), Some((role, kind)));
    }
}

#[test]
fn labels_that_no_path_fits_are_an_error() {
    for coupling in COUPLINGS {
        let mut problem = Problem::random(coupling, 0);
        problem.allowed[0] = Allowed::default();
        problem.allowed[0].push([SPANS.state(Role::Inside, 0)]);
        let crf = problem.crf();
        assert_eq!(crf.loss(&problem.emissions, &problem.targets(), &mut crf.zero_gradient()), Err(NoPath));
        assert!(crf.infer(problem.emissions.clone(), &problem.allowed).is_err());
    }
}

#[test]
fn long_sentences_and_huge_scores_do_not_overflow() {
    const TOKENS: usize = 20_000;
    let mut random = fastrand::Rng::with_seed(7);
    let mut known = Allowed::default();
    (0..TOKENS).for_each(|token| known.push((token % 3 == 0).then_some(SPANS.state(Role::Single, 0))));
    let allowed = [known, Allowed::default()];
    for coupling in COUPLINGS {
        let transitions = vec![Transitions::new(5, SPANS.well_formed()), Transitions::new(2, vec![1.0; 8])];
        let crf = Crf::new(
            coupling,
            transitions,
            Crf::coupling_matrix_sizes(coupling, &[5, 2]).into_iter().map(|size| vec![0.5; size]).collect(),
        );
        let emissions =
            [5, 2].map(|states| (0..TOKENS * states).map(|_| 2000.0 * random.f64()).collect::<Vec<_>>());

        let mut gradient = crf.zero_gradient();
        let targets = [0, 1].map(|layer| Target { allowed: &allowed[layer], cost: &[] });
        assert!(crf.loss(&emissions, &targets, &mut gradient).unwrap().is_finite());
        assert!(
            gradient.emissions.iter().chain(&gradient.transitions).flatten().all(|grad| grad.is_finite())
        );

        let marginals = crf.infer(emissions.to_vec(), &allowed).unwrap().marginals(0);
        assert!(marginals.chunks(5).all(|row| (row.iter().sum::<f64>() - 1.0).abs() < 1e-6));
    }
}
