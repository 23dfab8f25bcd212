//! A tiny random transformer under a linear head, frozen and being tuned. `src/transformer/tests.rs` has a
//! wide one.

use std::sync::Arc;

use tagloom_nn::{
    Activation, Adapters, Architecture, Error, ForwardCtx, LinearHead, Parameters, Positions, SentenceIds,
    Sublayer, Tensor, Transformer, Tuning, Variant, Windows, matrix, values,
};

/// BERT, and between them every way to differ from it.
const VARIANTS: [Variant; 4] = [
    Variant::BERT,
    Variant { positions: Positions::Biased, activation: Activation::Silu, ..Variant::BERT },
    Variant {
        positions: Positions::Disentangled { buckets: 4, max_distance: 8 },
        activation: Activation::GeluTanh,
        convolution: Some(Activation::Tanh),
        ..Variant::BERT
    },
    Variant {
        positions: Positions::Rotary { global_layers: 1, reach: 2, bases: [100.0, 10.0] },
        is_pre_norm: true,
        is_gated: true,
        embedding_width: Some(4),
        ..Variant::BERT
    },
];
const ADAPTERS: Adapters = Adapters { sets: 2, layers: 2, width: 3 };
const WIDTH: usize = 8;
const WORDS: usize = 5;

fn random(count: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| 1.2 * random.f32() - 0.6).collect()
}

fn pretrained(sublayer: Sublayer, [inputs, outputs]: [usize; 2]) -> Result<[Vec<f32>; 2], Error> {
    let seed = format!("{sublayer:?}")
        .bytes()
        .fold(0, |seed: u64, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
    let weights =
        random(inputs * outputs, seed).iter().map(|weight| weight + f32::from(inputs == 1)).collect();
    Ok([weights, random(outputs, !seed)])
}

fn transformer(head: &LinearHead) -> Transformer {
    Transformer::new(head.architecture, tagloom_nn::Quantisation::None, pretrained).unwrap()
}

fn head(variant: Variant, tuning: Tuning) -> LinearHead {
    let outputs = if let Tuning::Adapters(Adapters { sets: 2, .. }) = tuning { vec![2, 1] } else { vec![3] };
    let architecture =
        Architecture { width: WIDTH, heads: 2, ffn_width: 10, layers: 3, epsilon: 1e-5, variant };
    LinearHead {
        features: 2 * WIDTH,
        side_features: 2,
        outputs,
        tuning,
        architecture,
        classifiers: Vec::new(),
    }
}

fn vectors(ctx: &mut ForwardCtx, head: &LinearHead) -> Vec<Tensor> {
    // 9 stands for a special token.
    let word_ids = [9, 0, 1, 1, 2, 9, 9, 3, 4, 9].map(|word| (word < 9).then_some(word)).into();
    let embeddings = random(10 * head.architecture.embedding_width(), 99);
    let windows = Windows { embeddings, lengths: vec![6, 4], word_ids, words: WORDS };
    transformer(head).word_vectors(ctx, head.tuning, &windows, &[0..2, 2..4]).unwrap()
}

/// The loss of the first `outputs`, and the context that gave it. Dropout is the same every time.
fn loss<'a>(parameters: &'a Parameters, head: &LinearHead, outputs: usize) -> (Tensor, ForwardCtx<'a>) {
    let mut ctx = ForwardCtx::training(parameters, 1);
    let sentence = SentenceIds {
        words: vec![None; WORDS],
        side_features: vec![(0, 1), (3, 0)],
        ..SentenceIds::default()
    };
    let vectors = vectors(&mut ctx, head);
    let moments = Arc::from(random(4 * WIDTH, 7));
    let emissions = head.forward(&mut ctx, &[&sentence], &vectors, &moments, 0.1).unwrap().emissions;
    let weights =
        (0..3 * WORDS).map(|cell| (cell as f32 + 1.0).sin() * f32::from(cell % 3 < outputs)).collect();
    ((emissions * matrix(weights, [WORDS, 3]).unwrap()).unwrap().sum_keepdim((0, 1)).unwrap(), ctx)
}

/// Random parameters. Unlike those that training starts from, none is zero, so every matrix has a gradient.
fn parameters(head: &LinearHead) -> Parameters {
    let parameters = Parameters::from_values(&head.param_specs(), |spec| Ok(random(spec.size(), 3))).unwrap();
    transformer(head).load_pretrained(head.tuning, &parameters, pretrained).unwrap();
    parameters
}

/// Each matrix's name and gradient.
fn gradients(parameters: &Parameters, head: &LinearHead, outputs: usize) -> Vec<(String, Vec<f32>)> {
    let (total, ctx) = loss(parameters, head, outputs);
    let mut grads = ctx.gradients(&total).unwrap().to_dense(parameters).unwrap().into_iter();
    head.param_specs()
        .iter()
        .map(|spec| (spec.name.clone(), grads.by_ref().take(spec.size()).collect()))
        .collect()
}

#[test]
fn tuning_starts_from_the_frozen_encoder() {
    for variant in VARIANTS {
        let at_start = |tuning| {
            let head = head(variant, tuning);
            let parameters = Parameters::new(&head.param_specs(), 1).unwrap();
            transformer(&head).load_pretrained(tuning, &parameters, pretrained).unwrap();
            vectors(&mut ForwardCtx::inference(&parameters), &head)
        };
        let frozen = at_start(Tuning::Frozen).remove(0);
        let tuned =
            [Tuning::Adapters(ADAPTERS), Tuning::Top(1), Tuning::Top(3), Tuning::Full].map(at_start).concat();
        assert_eq!(tuned.len(), 5);
        for tuned in &tuned {
            let (tuned, frozen) = (values(tuned).unwrap(), values(&frozen).unwrap());
            assert!(tuned.iter().zip(frozen.iter()).all(|(a, b)| (a - b).abs() < 1e-5), "{variant:?}");
        }
    }
}

#[test]
fn every_trainable_matrix_gets_the_gradient_that_finite_differences_give() {
    // With several sets, fusion cuts the gradient on purpose.
    let tunings =
        [Tuning::Frozen, Tuning::Adapters(Adapters { sets: 1, ..ADAPTERS }), Tuning::Top(2), Tuning::Full];
    for head in
        &Vec::from_iter(VARIANTS.into_iter().flat_map(|variant| tunings.map(|tuning| head(variant, tuning))))
    {
        let parameters = parameters(head);
        for (name, grads) in gradients(&parameters, head, 3) {
            let norm = grads.iter().map(|grad| grad * grad).sum::<f32>().sqrt();
            let step = 0.005;
            assert!(norm > 1e-3, "{name} has no gradient");
            let after = |distance: f32| {
                let shift = |weights: &mut [f32], _| {
                    weights.iter_mut().zip(&grads).for_each(|(a, b)| *a += distance * b / norm)
                };
                parameters.edit(&name, shift).unwrap();
                values(&loss(&parameters, head, 3).0).unwrap()[0]
            };
            let [up, down, _] = [step, -2.0 * step, step].map(after);
            let measured = (up - down) / (2.0 * step);
            assert!((measured - norm).abs() < 0.01 * norm + 1e-3, "{name}: {measured} for {norm}");
        }
    }
}

#[test]
fn each_set_of_adapters_learns_from_its_own_outputs_alone() {
    let head = &head(Variant::BERT, Tuning::Adapters(ADAPTERS));
    for outputs in [2, 3] {
        for (name, grads) in gradients(&parameters(head), head, outputs) {
            let learns = grads.iter().any(|&grad| grad != 0.0);
            assert_eq!(learns, outputs == 3 || !name.starts_with("adapter.1"), "{name}");
        }
    }
}

#[test]
fn gradients_add_up() {
    let head = &head(Variant::BERT, Tuning::Adapters(ADAPTERS));
    let parameters = parameters(head);
    let of = |outputs| {
        let (total, ctx) = loss(&parameters, head, outputs);
        ctx.gradients(&total).unwrap()
    };
    let [first, second, both] =
        [of(1), of(3), of(1).plus(of(3)).unwrap()].map(|gradients| gradients.to_dense(&parameters).unwrap());
    assert_eq!(both, Vec::from_iter(first.iter().zip(second).map(|(a, b)| a + b)));
}
