//! A tiny random transformer under a linear head, frozen and being tuned. `src/transformer/tests.rs` has a
//! wide one.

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
        let weights = next(inputs * outputs).iter().map(|weight| weight + f32::from(inputs == 1)).collect();
        Ok([weights, next(outputs)])
    }
}

fn transformer() -> Transformer {
    Transformer::new(ARCHITECTURE, pretrained()).unwrap()
}

fn head(tuning: Tuning) -> LinearHead {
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
    // 9 stands for a special token.
    let word_ids = [9, 0, 1, 1, 2, 9, 9, 3, 4, 9].map(|word| (word < 9).then_some(word)).into();
    let windows = Windows { embeddings: random(60, 99), lengths: vec![6, 4], word_ids, words: WORDS };
    transformer().word_vectors(ctx, tuning, &windows, &[0..2, 2..4]).unwrap()
}

/// The loss of the first `outputs`, and the context that gave it. Dropout is the same every time.
fn loss(parameters: &Parameters, tuning: Tuning, outputs: usize) -> (Tensor, ForwardCtx<'_>) {
    let mut ctx = ForwardCtx::training(parameters, 1);
    let sentence = SentenceIds {
        words: vec![None; WORDS],
        side_features: vec![(0, 1), (3, 0)],
        ..SentenceIds::default()
    };
    let vectors = vectors(&mut ctx, tuning);
    let moments = Arc::from(random(24, 7));
    let emissions = head(tuning).forward(&mut ctx, &[&sentence], &vectors, &moments, 0.1).unwrap().emissions;
    let weights =
        (0..3 * WORDS).map(|cell| (cell as f32 + 1.0).sin() * f32::from(cell % 3 < outputs)).collect();
    ((emissions * matrix(weights, [WORDS, 3]).unwrap()).unwrap().sum_keepdim((0, 1)).unwrap(), ctx)
}

/// Random parameters. Unlike those that training starts from, none is zero, so every matrix has a gradient.
fn parameters(tuning: Tuning) -> Parameters {
    let parameters =
        Parameters::from_values(&head(tuning).param_specs(), |spec| Ok(random(spec.size(), 3))).unwrap();
    if tuning == Tuning::Full {
        transformer().load_pretrained(&parameters, pretrained()).unwrap();
    }
    parameters
}

/// Each matrix's name and gradient.
fn gradients(parameters: &Parameters, tuning: Tuning, outputs: usize) -> Vec<(String, Vec<f32>)> {
    let (total, ctx) = loss(parameters, tuning, outputs);
    let mut grads = ctx.gradients(&total).unwrap().to_dense(parameters).unwrap().into_iter();
    head(tuning)
        .param_specs()
        .iter()
        .map(|spec| (spec.name.clone(), grads.by_ref().take(spec.size()).collect()))
        .collect()
}

#[test]
fn tuning_starts_from_the_frozen_encoder() {
    let at_start = |tuning, parameters: Parameters| vectors(&mut ForwardCtx::inference(&parameters), tuning);
    let frozen = at_start(Tuning::Frozen, Parameters::default()).remove(0);
    let adapters = Tuning::Adapters(ADAPTERS);
    let adapted = at_start(adapters, Parameters::new(&head(adapters).param_specs(), 1).unwrap());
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
        for (name, grads) in gradients(&parameters, tuning, 3) {
            let norm = grads.iter().map(|grad| grad * grad).sum::<f32>().sqrt();
            let step = 0.005;
            assert!(norm > 1e-3, "{name} has no gradient");
            let after = |distance: f32| {
                let shift = |weights: &mut [f32], _| {
                    weights.iter_mut().zip(&grads).for_each(|(a, b)| *a += distance * b / norm)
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
        for (name, grads) in gradients(&parameters(tuning), tuning, outputs) {
            let learns = grads.iter().any(|&grad| grad != 0.0);
            assert_eq!(learns, outputs == 3 || !name.starts_with("adapter.1"), "{name}");
        }
    }
}

#[test]
fn gradients_add_up() {
    let tuning = Tuning::Adapters(ADAPTERS);
    let parameters = parameters(tuning);
    let of = |outputs| {
        let (total, ctx) = loss(&parameters, tuning, outputs);
        ctx.gradients(&total).unwrap()
    };
    let [first, second, both] =
        [of(1), of(3), of(1).plus(of(3)).unwrap()].map(|gradients| gradients.to_dense(&parameters).unwrap());
    assert_eq!(both, Vec::from_iter(first.iter().zip(second).map(|(a, b)| a + b)));
}
