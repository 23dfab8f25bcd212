//! A random transformer that is wide enough for the 16-bit integer products that real models use. The tiny
//! ones in `tests/` are always multiplied in `f32`.

use super::*;
use crate::ops::check::{flat, random};
use crate::ops::{has_integer_products, record_integer_products};

const WIDTH: usize = 192;
const FFN_WIDTH: usize = 224;
const ARCHITECTURE: Architecture = Architecture {
    width: WIDTH,
    heads: 3,
    ffn_width: FFN_WIDTH,
    layers: 2,
    epsilon: 1e-5,
    variant: Variant::BERT,
};
/// The first layer's adapter gets its gradient through the second layer's frozen weights.
const ADAPTERS: Tuning = Tuning::Adapters(Adapters { sets: 1, layers: 2, width: 4 });
/// The gradient of a matrix is a sum over the subwords, which must be this many to be quantised too.
const SUBWORDS: usize = 171;
const WORDS: usize = 100;

/// The right-hand sides of the products: in the forward pass, for the gradients of inputs, and for those of
/// weights.
const FORWARD_SHAPES: [[usize; 2]; 4] =
    [[WIDTH, 3 * WIDTH], [WIDTH, WIDTH], [WIDTH, FFN_WIDTH], [FFN_WIDTH, WIDTH]];
const INPUT_GRAD_SHAPES: [[usize; 2]; 1] = [[3 * WIDTH, WIDTH]];
const WEIGHT_GRAD_SHAPES: [[usize; 2]; 3] = [[SUBWORDS, 3 * WIDTH], [SUBWORDS, WIDTH], [SUBWORDS, FFN_WIDTH]];

fn scaled_random(count: usize, seed: u64, scale: f32) -> Vec<f32> {
    flat(&random([1, count], seed)).iter().map(|value| scale * value).collect()
}

/// Linear layers that keep the size of their input, and layer norms with gains near 1.
fn pretrained() -> impl FnMut(Sublayer, [usize; 2]) -> Result<[Vec<f32>; 2]> {
    let mut seed = 100;
    move |sublayer, [inputs, outputs]| {
        seed += 2;
        let mut weights = scaled_random(inputs * outputs, seed, 0.25);
        weights.iter_mut().for_each(|weight| *weight += f32::from(sublayer.is_norm()));
        Ok([weights, scaled_random(outputs, seed + 1, 0.25)])
    }
}

/// An encoder with the parameters that are tuned.
struct Encoder {
    transformer: Transformer,
    tuning: Tuning,
    parameters: Parameters,
}

impl Encoder {
    fn fused(tuning: Tuning) -> Self {
        Self::new(None, tuning)
    }

    fn plain(tuning: Tuning) -> Self {
        Self::new(Some(Device::Cpu), tuning)
    }

    fn new(device: Option<Device>, tuning: Tuning) -> Self {
        let transformer =
            Transformer::on_device(device, ARCHITECTURE, Quantisation::None, pretrained()).unwrap();
        let specs = ARCHITECTURE.param_specs(tuning);
        let parameters =
            Parameters::from_values(&specs, |spec| Ok(scaled_random(spec.size(), 3, 0.5))).unwrap();
        transformer.load_pretrained(tuning, &parameters, pretrained()).unwrap();
        Self { transformer, tuning, parameters }
    }

    fn vectors(&self, ctx: &mut ForwardCtx) -> Tensor {
        let windows = Windows {
            embeddings: scaled_random(SUBWORDS * WIDTH, 1, 1.0),
            lengths: [[9; 18].as_slice(), &[8, 1]].concat(),
            word_ids: (0..SUBWORDS).map(|subword| Some((subword * WORDS / SUBWORDS) as u32)).collect(),
            words: WORDS,
        };
        self.transformer.word_vectors(ctx, self.tuning, &windows, &[1..2, 2..3]).unwrap().remove(0)
    }

    /// A weighted sum of the vectors, and the context that gave it. Dropout is the same every time.
    fn loss(&self) -> (Tensor, ForwardCtx<'_>) {
        let mut ctx = ForwardCtx::training(&self.parameters, 1);
        let weighted = self.vectors(&mut ctx) * random([WORDS, 2 * WIDTH], 2);
        (weighted.unwrap().sum_keepdim((0, 1)).unwrap(), ctx)
    }

    /// Each matrix's name and gradient.
    fn gradients(&self) -> Vec<(String, Vec<f32>)> {
        let (loss, ctx) = self.loss();
        let mut all = ctx.gradients(&loss).unwrap().to_dense(&self.parameters).unwrap().into_iter();
        let of_matrix = |(name, weights): (&str, &Tensor)| {
            (name.to_owned(), all.by_ref().take(weights.elem_count()).collect())
        };
        self.parameters.iter().map(of_matrix).collect()
    }
}

/// Runs `work`, and checks that it multiplied by a matrix of each of `shapes` in integers, if this machine
/// does that.
fn in_integers<T: Send>(shapes: &[[usize; 2]], work: impl FnOnce() -> T + Send) -> T {
    let (result, quantised) = record_integer_products(work);
    for shape in shapes {
        assert_eq!(quantised.contains(shape), has_integer_products(), "{shape:?}");
    }
    result
}

fn norm(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().map(|value| value * value).sum::<f32>().sqrt()
}

fn relative_error(found: &[f32], wanted: &[f32]) -> f32 {
    assert_eq!(found.len(), wanted.len());
    norm(found.iter().zip(wanted).map(|(found, wanted)| found - wanted)) / norm(wanted.iter().copied())
}

#[test]
fn word_vectors_equal_the_plain_twins() {
    let vectors = |encoder: Encoder| flat(&encoder.vectors(&mut ForwardCtx::inference(&encoder.parameters)));
    // Full tuning starts from the frozen weights, so the twin of one is that of the other.
    let wanted = vectors(Encoder::plain(Tuning::Frozen));
    for tuning in [Tuning::Frozen, Tuning::Full] {
        let found = in_integers(&FORWARD_SHAPES, || vectors(Encoder::fused(tuning)));
        let error = relative_error(&found, &wanted);
        assert!(error < 1e-3, "{tuning:?}: {error}");
        assert!(found.iter().zip(&wanted).all(|(found, wanted)| (found - wanted).abs() < 5e-3), "{tuning:?}");
    }
}

fn assert_gradients_equal_the_plain_twins(tuning: Tuning, quantised_shapes: &[[usize; 2]]) {
    let found = in_integers(quantised_shapes, || Encoder::fused(tuning).gradients());
    for ((name, found), (_, wanted)) in found.iter().zip(Encoder::plain(tuning).gradients()) {
        let error = relative_error(found, &wanted);
        assert!(error < 2e-3, "{name}: {error}");
    }
}

#[test]
fn the_gradients_of_adapters_equal_the_plain_twins() {
    assert_gradients_equal_the_plain_twins(ADAPTERS, &[&FORWARD_SHAPES[..], &INPUT_GRAD_SHAPES].concat());
}

#[test]
fn the_gradients_of_full_tuning_equal_the_plain_twins() {
    let shapes = [&FORWARD_SHAPES[..], &INPUT_GRAD_SHAPES, &WEIGHT_GRAD_SHAPES].concat();
    assert_gradients_equal_the_plain_twins(Tuning::Full, &shapes);
}

/// Along a matrix's gradient, the derivative of the loss is the gradient's norm.
#[test]
fn gradients_equal_finite_differences() {
    // Rounding to integers makes the loss jump a little, so a smaller step would measure noise.
    const STEP: f32 = 0.05;
    for tuning in [ADAPTERS, Tuning::Full] {
        let encoder = Encoder::fused(tuning);
        for (name, grads) in in_integers(&INPUT_GRAD_SHAPES, || encoder.gradients()) {
            let grad_norm = norm(grads.iter().copied());
            let shift = |distance: f32| {
                let edit = |weights: &mut [f32], _| {
                    weights
                        .iter_mut()
                        .zip(&grads)
                        .for_each(|(weight, grad)| *weight += distance * grad / grad_norm)
                };
                encoder.parameters.edit(&name, edit).unwrap();
            };
            let [up, down] = [STEP, -2.0 * STEP].map(|distance| {
                shift(distance);
                flat(&encoder.loss().0)[0]
            });
            shift(STEP);
            let measured = (up - down) / (2.0 * STEP);
            assert!((measured - grad_norm).abs() < 0.01 * grad_norm, "{name}: {measured} for {grad_norm}");
        }
    }
}
