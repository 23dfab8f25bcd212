//! A paired test of the difference in F1 between two systems.
//!
//! A difference may be due to the test records, or to the seeds, which draw the training sentences too. A
//! bootstrap over both covers that, but finds significance too easily where the systems differ on a handful of
//! records. A permutation test is exact there, but blind to seeds. A difference must pass both.

use tagloom_corpus::Counts;

use crate::experiment::outcome::RecordCounts;

const ROUNDS: usize = 2000;

/// The F1 of `records` together.
pub(super) fn f1<'a>(records: impl IntoIterator<Item = &'a [u32; 3]>) -> f64 {
    let of_record = |record: &[u32; 3]| {
        let [gold, predicted, correct] = record.map(|count| count as usize);
        Counts { gold, predicted, correct }
    };
    records.into_iter().map(of_record).sum::<Counts>().f1()
}

/// The two-sided p-value for no difference in mean F1. `pairs` has both systems' counts for each seed, all on the
/// same records.
pub(super) fn p_value(pairs: &[[&RecordCounts; 2]]) -> f64 {
    bootstrap(pairs).max(permutation(pairs))
}

/// Each round draws records and seeds with replacement, the same for both systems.
fn bootstrap(pairs: &[[&RecordCounts; 2]]) -> f64 {
    let mut random = fastrand::Rng::with_seed(1);
    let records = pairs[0][0].len();
    let mut drawn = vec![0; records];
    // The rounds with a difference of at most 0, and of at least 0. They start at 1, so that p is never 0.
    let mut not_above = 1;
    let mut not_below = 1;
    for _ in 0..ROUNDS {
        drawn.fill_with(|| random.u32(..records as u32) as usize);
        let of_seed = |_| {
            let pair = pairs[random.u32(..pairs.len() as u32) as usize];
            let [system, baseline] = pair.map(|counts| f1(drawn.iter().map(|&record| &counts[record])));
            system - baseline
        };
        let difference: f64 = pairs.iter().map(of_seed).sum();
        not_above += usize::from(difference <= 0.0);
        not_below += usize::from(difference >= 0.0);
    }
    (2.0 * not_above.min(not_below) as f64 / (ROUNDS + 1) as f64).min(1.0)
}

/// Each round swaps the systems' answers on a random half of the records, the same for all seeds.
fn permutation(pairs: &[[&RecordCounts; 2]]) -> f64 {
    let abs_difference = |swaps: &[usize]| {
        let of_seed = |pair: &[&RecordCounts; 2]| {
            let side =
                |side: usize| f1(swaps.iter().enumerate().map(|(record, swap)| &pair[side ^ swap][record]));
            side(0) - side(1)
        };
        pairs.iter().map(of_seed).sum::<f64>().abs()
    };
    let mut random = fastrand::Rng::with_seed(1);
    // For each record, 1 if the systems trade places on it.
    let mut swaps = vec![0; pairs[0][0].len()];
    let observed = abs_difference(&swaps);
    let is_as_large = |_: &usize| {
        swaps.fill_with(|| usize::from(random.bool()));
        abs_difference(&swaps) >= observed - 1e-12
    };
    (1 + (0..ROUNDS).filter(is_as_large).count()) as f64 / (ROUNDS + 1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn system(random: &mut fastrand::Rng, accuracy: f64) -> RecordCounts {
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
            let runs: Vec<[RecordCounts; 2]> =
                (0..3).map(|_| [0.6 + gain, 0.6].map(|accuracy| system(&mut random, accuracy))).collect();
            p_value(&runs.iter().map(<[RecordCounts; 2]>::each_ref).collect::<Vec<_>>()) < 0.05
        };
        assert!((0..40).filter(|_| is_significant(0.0)).count() <= 3);
        assert!((0..5).all(|_| is_significant(0.25)));
    }

    #[test]
    fn a_gain_that_one_seed_alone_has_is_not_significant() {
        let mut random = fastrand::Rng::with_seed(1);
        let [lucky, typical] = [0.95, 0.5].map(|accuracy| system(&mut random, accuracy));
        assert!(p_value(&[[&lucky, &typical]]) < 0.01);
        assert!(p_value(&[[&lucky, &typical], [&typical, &typical], [&typical, &typical]]) > 0.3);
    }
}
