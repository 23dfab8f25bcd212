//! A paired test of the difference in F1 between two systems.
//!
//! A difference may be owed to the test records, or to the seeds, which draw the training sentences too. A
//! bootstrap over both covers that, but is too bold where the systems differ on a handful of records. A
//! permutation test is exact there, but blind to seeds. A difference must pass both.

const ROUNDS: usize = 2000;

/// Each test record's gold, predicted and correct labels.
pub(super) type Counts = Vec<[u32; 3]>;

pub(super) fn f1<'a>(records: impl IntoIterator<Item = &'a [u32; 3]>) -> f64 {
    let (mut labels, mut correct) = (0, 0);
    for [gold, predicted, right] in records.into_iter().map(|counts| counts.map(u64::from)) {
        (labels, correct) = (labels + gold + predicted, correct + right);
    }
    2.0 * correct as f64 / labels.max(1) as f64
}

/// The two-sided p-value for no difference in mean F1. `pairs` has both systems' counts for each seed, all on the
/// same records.
pub(super) fn p_value(pairs: &[[&Counts; 2]]) -> f64 {
    bootstrap(pairs).max(permutation(pairs))
}

/// Each round draws records and seeds with replacement, the same for both systems.
fn bootstrap(pairs: &[[&Counts; 2]]) -> f64 {
    let (mut random, records) = (fastrand::Rng::with_seed(1), pairs[0][0].len());
    let (mut drawn, mut not_above, mut not_below) = (vec![0; records], 1, 1);
    for _ in 0..ROUNDS {
        drawn.fill_with(|| random.u32(..records as u32) as usize);
        let of_seed = |_| {
            let pair = pairs[random.u32(..pairs.len() as u32) as usize];
            let [own, other] = pair.map(|counts| f1(drawn.iter().map(|&record| &counts[record])));
            own - other
        };
        let difference: f64 = pairs.iter().map(of_seed).sum();
        not_above += usize::from(difference <= 0.0);
        not_below += usize::from(difference >= 0.0);
    }
    (2.0 * not_above.min(not_below) as f64 / (ROUNDS + 1) as f64).min(1.0)
}

/// Each round swaps the systems' answers on a random half of the records, the same for all seeds.
fn permutation(pairs: &[[&Counts; 2]]) -> f64 {
    let gap = |swaps: &[usize]| {
        let of_seed = |pair: &[&Counts; 2]| {
            let side =
                |side: usize| f1(swaps.iter().enumerate().map(|(record, swap)| &pair[side ^ swap][record]));
            side(0) - side(1)
        };
        pairs.iter().map(of_seed).sum::<f64>().abs()
    };
    let (mut random, mut swaps) = (fastrand::Rng::with_seed(1), vec![0; pairs[0][0].len()]);
    let observed = gap(&swaps);
    let is_as_large = |_: &usize| {
        swaps.fill_with(|| usize::from(random.bool()));
        gap(&swaps) >= observed - 1e-12
    };
    (1 + (0..ROUNDS).filter(is_as_large).count()) as f64 / (ROUNDS + 1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn system(random: &mut fastrand::Rng, accuracy: f64) -> Counts {
        (0..150).map(|_| [1, 1, u32::from(random.f64() < accuracy)]).collect()
    }

    #[test]
    fn with_one_seed_and_one_label_a_record_it_is_the_exact_sign_test() {
        let side = |wins: std::ops::Range<usize>| {
            (0..200).map(|record| [1, 1, u32::from(wins.contains(&record))]).collect()
        };
        for (wins, losses, exact) in [(20, 10, 0.099), (4, 0, 0.125), (0, 7, 0.016), (0, 0, 1.0)] {
            let found = p_value(&[[&side(0..wins), &side(wins..wins + losses)]]);
            assert!((found / exact - 1.0).abs() < 0.3, "{wins} to {losses}: {found}");
        }
    }

    #[test]
    fn equal_systems_seldom_differ_and_a_real_gain_is_found() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut is_significant = |gain: f64| {
            let runs: Vec<[Counts; 2]> =
                (0..3).map(|_| [0.6 + gain, 0.6].map(|own| system(&mut random, own))).collect();
            p_value(&runs.iter().map(<[Counts; 2]>::each_ref).collect::<Vec<_>>()) < 0.05
        };
        assert!((0..40).filter(|_| is_significant(0.0)).count() <= 3);
        assert!((0..5).all(|_| is_significant(0.25)));
    }

    #[test]
    fn a_gain_that_one_seed_alone_has_is_not_significant() {
        let mut random = fastrand::Rng::with_seed(1);
        let [lucky, usual] = [0.95, 0.5].map(|accuracy| system(&mut random, accuracy));
        assert!(p_value(&[[&lucky, &usual]]) < 0.01);
        assert!(p_value(&[[&lucky, &usual], [&usual, &usual], [&usual, &usual]]) > 0.3);
    }
}
