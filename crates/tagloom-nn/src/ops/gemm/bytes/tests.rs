use super::quantise::{RUN, rotate, rotate_runs_plain};
use super::*;
use crate::ops::check::{flat, random};
use crate::ops::gemm::{PackedMatrix, Precision, rows};

/// `left · weightsᵀ`
fn product(kernel: Kernel, left: &[f32], weights: &[f32], terms: usize) -> Vec<f32> {
    let right = rows(weights, terms).transposed();
    let packed = PackedMatrix { shape: right.shape, precision: Precision::I8(PackedI8::new(kernel, right)) };
    let written = packed.product(rows(left, terms));
    let mut added = vec![0.0; written.len()];
    packed.add_product(&mut added, rows(left, terms));
    assert!(written.iter().zip(&added).all(|(written, added)| written == added || written.is_nan()));
    written
}

fn true_product(left: &[f32], weights: &[f32], terms: usize) -> Vec<f32> {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum();
    left.chunks(terms).flat_map(|row| weights.chunks(terms).map(move |column| dot(row, column))).collect()
}

fn relative_error(found: &[f32], wanted: &[f32]) -> f32 {
    let errors: f32 = found.iter().zip(wanted).map(|(found, wanted)| (found - wanted).powi(2)).sum();
    (errors / wanted.iter().map(|wanted| wanted * wanted).sum::<f32>()).sqrt()
}

#[test]
fn every_kernel_here_equals_the_plain_one_and_is_near_the_true_product() {
    let mut sizes = fastrand::Rng::with_seed(1);
    for case in 0..16 {
        let (height, terms, width) = (sizes.usize(1..20), sizes.usize(100..800), sizes.usize(30..150));
        let [left, weights] = [height, width].map(|lines| flat(&random([lines, terms], lines as u64)));
        let wanted = product(Kernel::PLAIN, &left, &weights, terms);
        assert!(relative_error(&wanted, &true_product(&left, &weights, terms)) < 0.03, "case {case}");
        for kernel in Kernel::available() {
            assert_eq!(product(kernel, &left, &weights, terms), wanted, "case {case}, {kernel:?}");
        }
        let unpacked = PackedI8::new(Kernel::PLAIN, rows(&weights, terms).transposed()).unpacked();
        let transposed =
            Vec::from_iter((0..terms * width).map(|cell| weights[cell % width * terms + cell / width]));
        assert!(relative_error(&unpacked, &transposed) < 0.025, "case {case}");
    }
}

#[test]
fn an_outlying_dimension_does_not_drown_the_others() {
    let terms = 768;
    let [mut left, mut weights] = [9, 80].map(|lines| flat(&random([lines, terms], lines as u64)));
    left.iter_mut().step_by(terms).for_each(|value| *value += 500.0);
    weights.iter_mut().step_by(terms).for_each(|weight| *weight /= 500.0);
    let found = product(Kernel::fastest(), &left, &weights, terms);
    assert!(relative_error(&found, &true_product(&left, &weights, terms)) < 0.03);
}

#[test]
fn the_largest_sums_do_not_overflow_and_nothing_hides_a_nan() {
    let terms = 256;
    let mut random = fastrand::Rng::with_seed(1);
    for kernel in Kernel::available().chain([Kernel::PLAIN]) {
        // With one column, the gains leave only its signs. The same signs on the left make both sides round alike, so that
        // every product is positive. Rotated, these lines are a spike, a few spikes and noise.
        for flips in [0, 1, 2, 128] {
            let gains = gains(rows(&vec![1.0; terms], terms));
            let mut line = gains.clone();
            (0..flips).for_each(|_| line[random.usize(..terms)] *= -1.0);
            for sign in [1.0, -1.0] {
                let left = Vec::from_iter(line.iter().map(|value| sign * value));
                let found = product(kernel, &left, &line, terms)[0];
                assert!((sign * found / terms as f32 - 1.0).abs() < 0.05, "{kernel:?}, {flips}: {found}");
            }
        }
        let ones = vec![1.0; terms];
        assert_eq!(product(kernel, &vec![0.0; terms], &ones, terms), [0.0]);
        assert_eq!(product(kernel, &ones, &vec![0.0; terms], terms), [0.0]);
        assert!(product(kernel, &[&ones[1..], &[f32::NAN]].concat(), &ones, terms)[0].is_nan());
    }
}

#[test]
fn the_rotation_is_the_hadamard_matrix() {
    for (terms, size, rotate) in
        [(384, 128, rotate as fn(&mut [f32])), (512, 256, rotate), (384, RUN, rotate_runs_plain)]
    {
        let line = flat(&random([1, terms], 1));
        let mut found = line.clone();
        rotate(&mut found);
        for (index, found) in found.iter().enumerate() {
            let sign =
                |term: usize| if (term & (index % size)).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
            let wanted: f32 = (0..size).map(|term| sign(term) * line[index / size * size + term]).sum();
            assert!((found - wanted).abs() < 1e-4, "{size}, {index}");
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn rounding_with_avx2_gives_the_bits_of_its_plain_twin() {
    for seed in 0..20 {
        let mut fast = flat(&random([1, 3 * BLOCK], seed));
        fast[seed as usize] *= seed as f32;
        let mut plain = fast.clone();
        x86::rotate_runs(&mut fast);
        rotate_runs_plain(&mut plain);
        assert_eq!(fast, plain);
        fast[0] *= seed as f32 / 4.0;
        let scale = quantise::scale_plain(&fast);
        assert_eq!(x86::scale(&fast), scale);
        for offset in [0, LIMIT] {
            let [mut found, mut wanted] = [[[0; BLOCK]; 3]; 2];
            x86::round(&fast, scale.recip(), offset, &mut found);
            quantise::round_plain(&fast, scale.recip(), offset, &mut wanted);
            assert_eq!(found, wanted);
        }
    }
}
