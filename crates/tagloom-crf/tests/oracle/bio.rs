//! A BIOES chain whose twin states have equal scores, against the BIO chain that it stands for.

use tagloom_crf::{Allowed, Bioes, Crf, Target, Transitions};

use crate::{COUPLINGS, assert_close};

const SPANS: Bioes = Bioes { types: 1 };
const TOKENS: usize = 4;
/// The states are `O`, `B` and `I` in BIO, and three tags in the second layer.
const LABELS: usize = 3;

fn label(state: usize) -> usize {
    SPANS.twin(state) / 2
}

/// Repeats the columns of a `[rows, labels]` table for the states of [`SPANS`].
fn widened(table: &[f64]) -> Vec<f64> {
    table.chunks(LABELS).flat_map(|row| (0..SPANS.states()).map(|state| row[label(state)])).collect()
}

/// Adds up the columns of twins.
fn narrowed(table: &[f64]) -> Vec<f64> {
    table.chunks(SPANS.states()).flat_map(|row| [row[0], row[1] + row[2], row[3] + row[4]]).collect()
}

fn known(states: [&[usize]; TOKENS]) -> Allowed {
    let mut allowed = Allowed::default();
    states.iter().for_each(|states| allowed.push(states.iter().copied()));
    allowed
}

#[test]
fn the_loss_its_gradient_and_the_marginals_are_those_of_bio() {
    for (seed, coupling) in (0..).zip(COUPLINGS) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut draw = |size: usize| Vec::from_iter((0..size).map(|_| 4.0 * random.f64() - 2.0));
        let [of_spans, of_tags] = [(); 2].map(|()| draw(TOKENS * LABELS));
        let tags = Transitions::exact(LABELS, draw(Transitions::size(LABELS)));
        let matrices =
            Vec::from_iter(Crf::coupling_matrix_sizes(coupling, &[LABELS; 2]).into_iter().map(&mut draw));
        let mut bio = draw(Transitions::size(LABELS));
        let cells = Vec::from_iter(Transitions::layout(LABELS));
        for (score, cell) in bio.iter_mut().zip(&cells) {
            if matches!(cell, (None | Some(0), Some(2))) {
                *score = f64::NEG_INFINITY;
            }
        }
        let of_cell = |((from, to), ban): ((Option<usize>, Option<usize>), f64)| {
            ban + bio[cells.iter().position(|&cell| cell == (from.map(label), to.map(label))).unwrap()]
        };
        let bioes = Transitions::layout(SPANS.states()).zip(SPANS.well_formed()).map(of_cell).collect();
        let bioes = Transitions::exact(SPANS.states(), bioes);
        let wide_matrices = matrices.iter().map(|matrix| widened(matrix)).collect();
        let wide =
            Crf::new(coupling, vec![tags.clone(), bioes], wide_matrices).with_twin_states(vec![false, true]);
        let narrow = Crf::new(coupling, vec![tags, Transitions::exact(LABELS, bio)], matrices);

        let gold_tags = known([&[0], &[], &[2], &[1]]);
        let results = [
            (wide, widened(&of_spans), known([&[1], &[4], &[0], &[]])),
            (narrow, of_spans, known([&[1], &[2], &[0], &[]])),
        ]
        .map(|(crf, of_spans, gold)| {
            let emissions = vec![of_tags.clone(), of_spans];
            let mut gradient = crf.zero_gradient();
            let targets = [&gold_tags, &gold].map(|allowed| Target { allowed, cost: &[] });
            let loss = crf.loss(&emissions, &targets, &mut gradient).unwrap();
            let posterior = crf.infer(emissions, &vec![Allowed::default(); 2]).unwrap();
            (loss, gradient.emissions, [0, 1].map(|layer| posterior.marginals(layer)))
        });
        let [(loss, gradient, marginals), (bio_loss, bio_gradient, bio_marginals)] = results;
        assert_close(&[loss], &[bio_loss], 1e-9);
        for (found, wanted) in [(&gradient[..], &bio_gradient[..]), (&marginals, &bio_marginals)] {
            assert_close(&found[0], &wanted[0], 1e-5);
            assert_close(&narrowed(&found[1]), &wanted[1], 1e-5);
        }
    }
}
