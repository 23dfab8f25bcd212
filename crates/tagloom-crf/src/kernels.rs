//! Inner loops, written so that the compiler vectorises them.
//!
//! They are inlined into callers that are compiled once for each instruction set. Sums keep a fixed
//! number of lanes and nothing is fused, so every instruction set gives the same bits.

/// A finite score that lies further than this below its best rival counts as exactly this far below.
pub const SCORE_RANGE: f64 = 100.0;

/// Rescaled probabilities below this become zero, well before they turn subnormal and slow.
const MIN_MASS: f64 = 1e-250;

/// How many partial results a reduction keeps.
const LANES: usize = 8;

/// Ends a reduction over `len` values: joins the `lanes` and the `tail` values that filled no whole chunk, in
/// a fixed order. `start` is the neutral element.
#[inline(always)]
fn reduce(
    len: usize,
    start: f64,
    lanes: [f64; LANES],
    tail: impl Fn(usize) -> f64,
    join: fn(f64, f64) -> f64,
) -> f64 {
    let [a, b, c, d, e, f, g, h] = lanes;
    let rest = (len - len % LANES..len).map(tail).fold(start, join);
    join(join(join(join(a, e), join(c, g)), join(join(b, f), join(d, h))), rest)
}

/// The maximum in one instruction. `f64::max` needs more, to handle NaN.
#[inline(always)]
pub(crate) fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

#[inline(always)]
pub(crate) fn max(values: &[f64]) -> f64 {
    let mut lanes = [f64::NEG_INFINITY; LANES];
    for chunk in values.as_chunks::<LANES>().0 {
        lanes = std::array::from_fn(|lane| larger(lanes[lane], chunk[lane]));
    }
    reduce(values.len(), f64::NEG_INFINITY, lanes, |i| values[i], larger)
}

#[inline(always)]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut lanes = [0.0; LANES];
    for (x, y) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        lanes = std::array::from_fn(|lane| lanes[lane] + x[lane] * y[lane]);
    }
    reduce(a.len(), 0.0, lanes, |i| a[i] * b[i], |x, y| x + y)
}

#[inline(always)]
pub(crate) fn sum(values: &[f64]) -> f64 {
    let mut lanes = [0.0; LANES];
    for chunk in values.as_chunks::<LANES>().0 {
        lanes = std::array::from_fn(|lane| lanes[lane] + chunk[lane]);
    }
    reduce(values.len(), 0.0, lanes, |i| values[i], |x, y| x + y)
}

/// `total += factor · values`
#[inline(always)]
pub(crate) fn add_scaled(total: &mut [f64], factor: f64, values: &[f64]) {
    total.iter_mut().zip(values).for_each(|(total, value)| *total += factor * value);
}

/// [`add_scaled`] for four terms, which then share each load and store of `total`.
#[inline(always)]
pub(crate) fn add_four(total: &mut [f64], [(p, a), (q, b), (r, c), (s, d)]: [(f64, &[f64]); 4]) {
    let length = total.len();
    let (a, b, c, d) = (&a[..length], &b[..length], &c[..length], &d[..length]);
    for index in 0..length {
        total[index] += (p * a[index] + q * b[index]) + (r * c[index] + s * d[index]);
    }
}

/// `best = max(best, offset + values)`
#[inline(always)]
pub(crate) fn raise_to(best: &mut [f64], offset: f64, values: &[f64]) {
    best.iter_mut().zip(values).for_each(|(best, value)| *best = larger(*best, offset + value));
}

/// The terms of the series for `exp` that give a relative error under 1e-12.
const DOUBLE_TERMS: usize = 11;
/// Those that give one under 2e-7.
const SINGLE_TERMS: usize = 7;

/// `exp(x)` for `x` in `[-SCORE_RANGE, 0]`.
#[inline(always)]
fn exp<const TERMS: usize>(x: f64) -> f64 {
    // exp(x) = 2ⁿ · exp(rest) for the integer n nearest to x / ln 2, and exp(rest) is a Taylor series.
    // Adding 1.5 · 2⁵² rounds to an integer and leaves it in the low bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    const INVERSE_FACTORIALS: [f64; DOUBLE_TERMS] = {
        let mut terms = [1.0; DOUBLE_TERMS];
        let mut n = 1;
        while n < terms.len() {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    let rounded = x * std::f64::consts::LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * std::f64::consts::LN_2;
    let series = INVERSE_FACTORIALS[..TERMS - 1]
        .iter()
        .rev()
        .fold(INVERSE_FACTORIALS[TERMS - 1], |sum, term| sum * rest + term);
    series * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

/// Replaces scores by `exp(score - best)` and returns `best`, the largest of them. Only `-inf` becomes zero.
#[inline(always)]
pub(crate) fn exponentiate(scores: &mut [f64]) -> f64 {
    exponentiate_by::<DOUBLE_TERMS>(scores)
}

/// As [`exponentiate`], but only as accurate as single precision.
#[inline(always)]
pub(crate) fn exponentiate_roughly(scores: &mut [f64]) -> f64 {
    exponentiate_by::<SINGLE_TERMS>(scores)
}

/// `ln(x)` for a positive normal `x`, to an absolute error under 1e-12.
#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    // x = 2ᵉ · m with m within √2 of 1, and ln m = 2 atanh((m - 1) / (m + 1)).
    const TWO_TO_52: f64 = 4_503_599_627_370_496.0;
    let biased =
        x.to_bits().wrapping_add(1.0_f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits()) >> 52;
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52));
    let exponent = f64::from_bits(biased | TWO_TO_52.to_bits()) - (TWO_TO_52 + 1023.0);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let terms = [13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0].map(|odd| 2.0 / odd);
    exponent * std::f64::consts::LN_2
        + ratio * terms.iter().fold(0.0, |sum, term| sum * (ratio * ratio) + term)
}

#[inline(always)]
fn exponentiate_by<const TERMS: usize>(scores: &mut [f64]) -> f64 {
    let best = max(scores);
    for score in scores {
        let weight = exp::<TERMS>(larger(*score - best, -SCORE_RANGE));
        *score = if *score == f64::NEG_INFINITY { 0.0 } else { weight };
    }
    best
}

#[inline(always)]
pub(crate) fn softmax(scores: &mut [f64]) {
    exponentiate(scores);
    let scale = 1.0 / sum(scores);
    scores.iter_mut().for_each(|weight| *weight *= scale);
}

/// Visits the indices of the `values` above `floor`, which are expected to be few.
#[inline]
pub fn for_each_above(values: &[f64], floor: f64, mut visit: impl FnMut(usize)) {
    for (number, chunk) in values.chunks(u64::BITS as usize).enumerate() {
        for_each_bit(bits_above(chunk, floor), |bit| visit(number * u64::BITS as usize + bit));
    }
}

/// Visits the positions of the set `bits`, from the lowest.
#[inline(always)]
pub(crate) fn for_each_bit(mut bits: u64, mut visit: impl FnMut(usize)) {
    while bits != 0 {
        visit(bits.trailing_zeros() as usize);
        bits &= bits - 1;
    }
}

/// A bit for each of up to 64 `values` that is above `floor`.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn bits_above(values: &[f64], floor: f64) -> u64 {
    values.iter().enumerate().fold(0, |bits, (index, &value)| bits | u64::from(value > floor) << index)
}

/// Ends a forward step: multiplies `alpha` by the token's `potentials`, and rescales it to sum to 1. Returns
/// the sum that it had before, by which `potentials` is divided too.
///
/// Unreachable states get a potential of zero, or their backward values could overflow.
#[inline(always)]
pub(crate) fn absorb(alpha: &mut [f64], potentials: &mut [f64]) -> Result<f64, crate::NoPath> {
    let total = dot(alpha, potentials);
    if !total.is_normal() {
        return Err(crate::NoPath);
    }
    let scale = 1.0 / total;
    for (alpha, potentials) in alpha.iter_mut().zip(potentials) {
        let factor = *potentials * scale;
        *potentials = if *alpha * factor < MIN_MASS { 0.0 } else { factor };
        *alpha *= *potentials;
    }
    Ok(total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_equal_their_plain_twins() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 1..40 {
            let mut draw = || (0..len).map(|_| 99.0 * random.f64() - 50.0).collect::<Vec<f64>>();
            let (a, b) = (draw(), draw());
            let best = a.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            assert_eq!(max(&a), best);
            assert!((dot(&a, &b) - a.iter().zip(&b).map(|(x, y)| x * y).sum::<f64>()).abs() < 1e-9);

            let (repeated, mut above) = (a.repeat(3), Vec::new());
            for_each_above(&repeated, 9.0, |index| above.push(index));
            assert!(above.into_iter().eq((0..3 * len).filter(|&index| repeated[index] > 9.0)));

            let mut total = a.clone();
            add_four(&mut total, [(1.0, &a), (2.0, &b), (-3.0, &a), (5.0, &b)]);
            assert!((0..len).all(|i| (total[i] - (7.0 * b[i] - a[i])).abs() < 1e-9));

            let mut weights = a.clone();
            assert_eq!(exponentiate(&mut weights), best);
            for (weight, score) in weights.iter().zip(&a) {
                assert!((weight / (score - best).exp() - 1.0).abs() < 1e-12, "exp({})", score - best);
                assert!((ln(*weight) - (score - best)).abs() < 2e-12, "ln({weight})");
                assert!((exp::<SINGLE_TERMS>(score - best) / weight - 1.0).abs() < 2e-7);
            }
        }
    }

    #[test]
    fn only_forbidden_scores_lose_all_weight() {
        let mut scores = [0.0, -1e9, f64::NEG_INFINITY];
        exponentiate(&mut scores);
        assert!(scores[0] == 1.0 && scores[1] > 0.0 && scores[2] == 0.0, "{scores:?}");
    }
}
