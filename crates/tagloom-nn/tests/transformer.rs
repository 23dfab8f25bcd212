//! A tiny random transformer under a probe, frozen and being tuned.

use std::sync::Arc;

use tagloom_nn::{
    Adapters, Architecture, Error, ForwardCtx, LinearHead, Parameters, SentenceIds, Sublayer, Tensor,
    Transformer, Tuning, Windows, matrix, values,
};

const ARCHITECTURE: Architecture =
    Architecture { width: 6, heads: 2, ffn_width: 10, layers: 3, epsilon: 1e-5 };
const ADAPTERS: Adapters = Adapters { sets: 2, layers: 2, width: 3 };
const WORDS: usize = 5;

fn random(count: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| 1.2 * random.f32() - 0.6).collect()
}

fn pretrained() -> impl FnMut(Sublayer, [usize; 2]) -> Result<[Vec<f32>; 2], Error> {
    let mut seeds = 0..;
    move |_, [inputs, outputs]| {
        let mut next = |count| random(count, seeds.next().unwrap());
        let factors = next(inputs * outputs).iter().map(|factor| factor + f32::from(inputs == 1)).collect();
        Ok([factors, next(outputs)])
    }
}

fn transformer() -> Transformer {
    Transformer::new(ARCHITECTURE, pretrained()).unwrap()
}

fn probe(tuning: Tuning) -> LinearHead {
    let outputs = if let Tuning::Adapters(Adapters { sets: 2, .. }) = tuning { vec![2, 1] } else { vec![3] };
    LinearHead {
        features: 12,
        side_features: 2,
        outputs,
        tuning,
        architecture: ARCHITECTURE,
        classifiers: Vec::new(),
    }
}

fn vectors(ctx: &mut ForwardCtx, tuning: Tuning) -> Vec<Tensor> {
    let owners = [9, 0, 1, 1, 2, 9, 9, 3, 4, 9].map(|word| (word < 9).then_some(word)).into();
    let windows = Windows { embeddings: random(60, 99), lengths: vec![6, 4], word_ids: owners, words: WORDS };
    transformer().word_vectors(ctx, tuning, &windows, &[0..2, 2..4]).unwrap()
}

/// The loss of the first `outputs`, and the pass that gave it. Dropout is the same every time.
fn loss(parameters: &Parameters, tuning: Tuning, outputs: usize) -> (Tensor, ForwardCtx<'_>) {
    let mut ctx = ForwardCtx::training(parameters, 1);
    let sentence = SentenceIds {
        words: vec![None; WORDS],
        side_features: vec![(0, 1), (3, 0)],
        ..SentenceIds::default()
    };
    let (vectors, moments) = (vectors(&mut ctx, tuning), Arc::from(random(24, 7)));
    let scores = probe(tuning).forward(&mut ctx, &[&sentence], &vectors, &moments, 0.1).unwrap().emissions;
    let weights =
        (0..3 * WORDS).map(|cell| (cell as f32 + 1.0).sin() * f32::from(cell % 3 < outputs)).collect();
    ((scores * matrix(weights, [WORDS, 3]).unwrap()).unwrap().sum_keepdim((0, 1)).unwrap(), ctx)
}

/// Unlike those that training starts from, none is zero.
fn parameters(tuning: Tuning) -> Parameters {
    let parameters =
        Parameters::from_values(&probe(tuning).param_specs(), |part| Ok(random(part.size(), 3))).unwrap();
    if tuning == Tuning::Full {
        transformer().load_pretrained(&parameters, pretrained()).unwrap();
    }
    parameters
}

/// Each matrix's name and gradient.
fn gradients(parameters: &Parameters, tuning: Tuning, outputs: usize) -> Vec<(String, Vec<f32>)> {
    let (total, ctx) = loss(parameters, tuning, outputs);
    let mut slopes = ctx.gradients(&total).unwrap().to_dense(parameters).unwrap().into_iter();
    probe(tuning)
        .param_specs()
        .iter()
        .map(|part| (part.name.clone(), slopes.by_ref().take(part.size()).collect()))
        .collect()
}

#[test]
fn tuning_starts_from_the_frozen_encoder() {
    let at_start = |tuning, parameters: Parameters| vectors(&mut ForwardCtx::inference(&parameters), tuning);
    let frozen = at_start(Tuning::Frozen, Parameters::default()).remove(0);
    let adapters = Tuning::Adapters(ADAPTERS);
    let adapted = at_start(adapters, Parameters::new(&probe(adapters).param_specs(), 1).unwrap());
    assert_eq!(adapted.len(), 2);
    for tuned in adapted.iter().chain(&at_start(Tuning::Full, parameters(Tuning::Full))) {
        let (tuned, frozen) = (values(tuned).unwrap(), values(&frozen).unwrap());
        assert!(tuned.iter().zip(frozen.iter()).all(|(a, b)| (a - b).abs() < 1e-5));
    }
}

#[test]
fn every_trainable_matrix_gets_the_gradient_that_finite_differences_give() {
    // With several sets, fusion cuts the gradient on purpose.
    for tuning in [Tuning::Frozen, Tuning::Adapters(Adapters { sets: 1, ..ADAPTERS }), Tuning::Full] {
        let parameters = parameters(tuning);
        for (name, slopes) in gradients(&parameters, tuning, 3) {
            let (norm, step) = (slopes.iter().map(|slope| slope * slope).sum::<f32>().sqrt(), 0.005);
            assert!(norm > 1e-3, "{name} has no gradient");
            let after = |distance: f32| {
                let shift = |own: &mut [f32], _| {
                    own.iter_mut().zip(&slopes).for_each(|(a, b)| *a += distance * b / norm)
                };
                parameters.edit(&name, shift).unwrap();
                values(&loss(&parameters, tuning, 3).0).unwrap()[0]
            };
            let [up, down, _] = [step, -2.0 * step, step].map(after);
            let measured = (up - down) / (2.0 * step);
            assert!((measured - norm).abs() < 0.01 * norm + 1e-3, "{name}: {measured} for {norm}");
        }
    }
}

#[test]
fn each_set_of_adapters_learns_from_its_own_outputs_alone() {
    let tuning = Tuning::Adapters(ADAPTERS);
    for outputs in [2, 3] {
        for (name, slopes) in gradients(&parameters(tuning), tuning, outputs) {
            let learns = slopes.iter().any(|&slope| slope != 0.0);
            assert_eq!(learns, outputs == 3 || !name.starts_with("adapter.1"), "{name}");
        }
    }
}

#[test]
fn gradients_add_up() {
    let (tuning, parameters) = (Tuning::Adapters(ADAPTERS), parameters(Tuning::Adapters(ADAPTERS)));
    let of = |outputs| {
        let (total, ctx) = loss(&parameters, tuning, outputs);
        ctx.gradients(&total).unwrap()
    };
    let [first, second, both] =
        [of(1), of(3), of(1).plus(of(3)).unwrap()].map(|own| own.to_dense(&parameters).unwrap());
    assert_eq!(both, Vec::from_iter(first.iter().zip(second).map(|(a, b)| a + b)));
}
