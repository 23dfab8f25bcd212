//! Variables of a whole sentence: whether a layer has any span, and a class that is coupled to every token.

use tagloom_crf::Coupling::{Independent, Joint};
use tagloom_crf::{Allowed, Bioes, Crf, NoPath, Target, Transitions};

use super::problem::{Problem, SPANS, distribution, log_sum_exp, marginals};
use super::{assert_close, loss, problems};

#[test]
fn the_chance_of_any_span_equals_enumeration() {
    for problem in problems(Independent).chain(problems(Joint)) {
        let crf = problem.crf();
        let posterior = crf.infer(problem.emissions.clone(), &problem.allowed).unwrap();
        let all = problem.joint_paths(&problem.emissions, &problem.allowed);
        for layer in 0..problem.states.len() {
            let stays = all.iter().filter(|(paths, _)| paths[layer].iter().all(|&state| state == 0));
            let stays: f64 = stays.map(|(_, score)| (score - log_sum_exp(&all)).exp()).sum();
            assert_close(&posterior.stays_or_leaves(layer, 0), &[stays, 1.0 - stays], 1e-9);
        }
    }
}

#[test]
fn a_span_that_the_model_thinks_impossible_still_has_its_exact_loss_and_gradient() {
    let crf = Crf::new(Independent, vec![Transitions::new(5, SPANS.well_formed())], Vec::new());
    let emissions = vec![[80.0, 0.0, 0.0, 0.0, 0.0].repeat(4)];
    let allowed = Allowed::default().must_leave(0);
    let mut gradient = crf.zero_gradient();
    let loss = crf.loss(&emissions, &[Target { allowed: &allowed, cost: &[] }], &mut gradient).unwrap();
    assert_close(&[loss], &[80.0 - 4.0_f64.ln()], 1e-9);
    assert_close(&gradient.emissions[0], &[0.25, 0.0, -0.25, 0.0, 0.0].repeat(4), 1e-9);
    let [_, leaves] = crf.infer(emissions, &[Allowed::default()]).unwrap().stays_or_leaves(0, Bioes::OUTSIDE);
    assert_close(&[leaves.ln()], &[-loss], 1e-9);
}

#[test]
fn a_sentence_that_is_all_outside_cannot_have_a_span() {
    let crf = Crf::new(Independent, vec![Transitions::new(5, SPANS.well_formed())], Vec::new());
    let mut allowed = Allowed::default();
    (0..2).for_each(|_| allowed.push([Bioes::OUTSIDE]));
    let target = Target { allowed: &allowed.must_leave(Bioes::OUTSIDE), cost: &[] };
    assert_eq!(crf.loss(&[vec![0.0; 10]], &[target], &mut crf.zero_gradient()), Err(NoPath));
}

#[test]
fn a_constant_chain_is_a_class_that_is_coupled_to_every_token() {
    for seed in (0..120).filter(|seed| [0, 3].contains(&(seed % 6))) {
        let mut problem = Problem::random(Joint, seed);
        let (tokens, classes) = (problem.tokens, problem.states[1]);
        let class = seed as usize / 6 % classes;
        let mut known = Allowed::default();
        (0..tokens).for_each(|_| known.push([class]));
        problem.transitions[1] = Transitions::constant(classes);
        problem.allowed[1] = known;
        problem.costs = vec![Vec::new(); 2];

        // By the definition: a sum over the classes, and under each a chain whose emissions have the class's
        // column.
        let under = |class: usize, allowed: &Allowed| {
            let class_score: f64 = problem.emissions[1].iter().skip(class).step_by(classes).sum();
            let emissions = problem.emissions[0].iter().enumerate();
            let emissions = Vec::from_iter(
                emissions.map(|(cell, score)| score + problem.coupling_score(0, cell % 5, 1, class)),
            );
            Vec::from_iter(
                problem
                    .chain_paths(0, &emissions, allowed)
                    .into_iter()
                    .map(|(path, score)| (path, score + class_score)),
            )
        };
        let by_class = Vec::from_iter((0..classes).map(|class| under(class, &Allowed::default())));
        let all = by_class.concat();
        let crf = problem.crf();
        let posterior = crf.infer(problem.emissions.clone(), &problem.unconstrained()).unwrap();
        let wanted =
            Vec::from_iter(by_class.iter().map(|paths| (log_sum_exp(paths) - log_sum_exp(&all)).exp()));
        assert_close(&posterior.marginals(1), &wanted.repeat(tokens), 1e-9);
        assert_close(&posterior.marginals(0), &marginals(&distribution(&all), 5), 1e-9);
        let wanted = log_sum_exp(&all) - log_sum_exp(&under(class, &problem.allowed[0]));
        assert_close(&[loss(&problem, &crf)], &[wanted], 1e-9);
    }
}
