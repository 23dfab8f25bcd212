//! Helpers for the tests that compare an operation with its plain twin and with finite differences.

use candle_core::{DType, Result, Tensor, Var};

use super::{backward, matrix};

/// Uniform between -0.5 and 0.5.
pub(crate) fn random(shape: [usize; 2], seed: u64) -> Tensor {
    let mut random = fastrand::Rng::with_seed(seed);
    matrix((0..shape[0] * shape[1]).map(|_| random.f32() - 0.5).collect(), shape).unwrap()
}

pub(crate) fn flat(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

#[track_caller]
pub(super) fn assert_near(found: &[f32], wanted: &[f32], what: &str) {
    assert_eq!(found.len(), wanted.len(), "{what}");
    for (index, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        assert!(
            (found - wanted).abs() <= 2e-4 * (1.0 + wanted.abs()),
            "{what}[{index}]: {found}, not {wanted}"
        );
    }
}

type Operation<'a> = &'a dyn Fn(&[Tensor]) -> Result<Tensor>;

/// A sum of the output in which every value has another weight, so that a misplaced gradient shows.
fn loss(output: &Tensor) -> Tensor {
    let weights = random(output.dims2().unwrap().into(), 99);
    (output * weights).unwrap().to_dtype(DType::F64).unwrap().sum_all().unwrap()
}

fn output_and_gradients(operation: Operation, inputs: &[Tensor]) -> (Vec<f32>, Vec<Vec<f32>>) {
    let tracked: Vec<Tensor> =
        inputs.iter().map(|input| Var::from_tensor(input).unwrap().into_inner()).collect();
    let output = operation(&tracked).unwrap();
    let gradients = backward(&loss(&output)).unwrap();
    (flat(&output), tracked.iter().map(|input| flat(gradients.get(input).unwrap())).collect())
}

/// Checks that `fused` equals `twin` in both directions, and that its gradient equals finite differences.
#[track_caller]
pub(super) fn assert_twins(fused: Operation, twin: Operation, inputs: &[Tensor]) {
    let [(output, gradients), (wanted_output, wanted_gradients)] =
        [fused, twin].map(|operation| output_and_gradients(operation, inputs));
    assert_near(&output, &wanted_output, "output");
    for (index, (found, wanted)) in gradients.iter().zip(&wanted_gradients).enumerate() {
        assert_near(found, wanted, &format!("gradient {index}"));
    }
    assert_finite_differences(fused, inputs);
}

/// Checks about 60 cells of the gradient of each input.
#[track_caller]
pub(super) fn assert_finite_differences(operation: Operation, inputs: &[Tensor]) {
    const STEP: f32 = 0.01;
    for (index, gradient) in output_and_gradients(operation, inputs).1.iter().enumerate() {
        for cell in (0..gradient.len()).step_by(gradient.len() / 60 + 1) {
            let [above, below] = [STEP, -STEP].map(|step| {
                let mut inputs = inputs.to_vec();
                let mut values = flat(&inputs[index]);
                values[cell] += step;
                inputs[index] = matrix(values, inputs[index].dims2().unwrap().into()).unwrap();
                loss(&operation(&inputs).unwrap()).to_scalar::<f64>().unwrap()
            });
            let measured = ((above - below) / f64::from(2.0 * STEP)) as f32;
            let found = gradient[cell];
            assert!(
                (measured - found).abs() < 2e-3 * (1.0 + measured.abs()),
                "input {index}[{cell}]: {found}, not {measured}"
            );
        }
    }
}
