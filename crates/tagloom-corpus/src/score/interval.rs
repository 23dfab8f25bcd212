//! 95% intervals for an F1, and for the difference between two, by a bootstrap over documents.
//!
//! The plain percentile bootstrap is too narrow on small test sets, and has no width at all where nothing is wrong. So
//! this is Rubin's Bayesian bootstrap, which gives each document a random weight, with two corrections:
//!
//! - Each round adds half a right and half a wrong document. For independent labels that is Jeffreys's interval.
//! - Each round's distance from the estimate is stretched as Student's t stretches a normal variable.
//!
//! Both fade as the test set grows. A "unit" below is what gets a weight: a document, or a sentence.

use foldhash::HashMap;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand_distr::{ChiSquared, Distribution, Gamma};

use super::counts::Counts;

/// The lower and the upper end.
pub type Interval = [f64; 2];

const ROUNDS: usize = 2000;
/// The share of the rounds that lies beyond each end.
const TAIL: f64 = 0.025;
/// The weight of each made-up unit.
const PRIOR_WEIGHT: f64 = 0.5;
/// Fewer units than this show too little of how units differ, so their interval is the whole range.
const FEWEST_UNITS: f64 = 1.5;

/// How many units had each set of counts. `N` is 1 for one system, and 2 for an old and a new one on the same units.
///
/// Units with the same counts share an entry, so a million sentences take little more time and memory than a thousand,
/// and their order does not matter.
#[derive(Debug, Clone, Default)]
pub(super) struct Units<const N: usize>(HashMap<[Counts; N], usize>);

/// The value of the only system, or that of the new one less that of the old.
fn contrast<const N: usize>(values: [f64; N]) -> f64 {
    values[N - 1] - values[..N - 1].iter().sum::<f64>()
}

/// The labels of a unit, in the gold and in the predictions together.
fn size<const N: usize>(unit: &[Counts; N]) -> f64 {
    unit.iter().map(|counts| counts.labels() as f64).sum()
}

fn gamma(shape: f64) -> Gamma<f64> {
    Gamma::new(shape, 1.0).expect("a weight is positive")
}

impl<const N: usize> Units<N> {
    /// A unit without labels has no bearing on any F1, and is left out.
    pub(super) fn add(&mut self, unit: [Counts; N]) {
        if size(&unit) > 0.0 {
            *self.0.entry(unit).or_default() += 1;
        }
    }

    /// Kish's effective number of units: as many of equal size would say as much.
    pub(super) fn effective_count(&self) -> f64 {
        let sum =
            |power| self.0.iter().map(|(unit, &times)| times as f64 * size(unit).powi(power)).sum::<f64>();
        sum(1).powi(2) / sum(2).max(1.0)
    }

    /// The interval of the F1, or of the difference. It always holds the estimate, and is the same on every run.
    pub(super) fn interval(&self) -> Interval {
        if N > 1 && self.0.keys().all(|unit| unit[0] == unit[N - 1]) {
            return [0.0; 2];
        }
        let [lowest, highest] = [if N == 1 { 0.0 } else { -1.0 }, 1.0];
        let count = self.effective_count();
        if count < FEWEST_UNITS {
            return [lowest, highest];
        }
        let bootstrap = Bootstrap::new(self);
        let estimate = contrast(bootstrap.total.map(Counts::f1));
        // A Bayesian bootstrap's variance is `(n - 1) / (n + 1)` of the unbiased one, and `t = z · √((n - 1) / χ²)`.
        let chi_squared = ChiSquared::new(count - 1.0).expect("there is more than one unit");
        let mut random = SmallRng::seed_from_u64(1);
        let mut distances = Vec::from_iter((0..ROUNDS).map(|_| {
            let stretch = ((count + 1.0) / chi_squared.sample(&mut random)).sqrt();
            stretch * (bootstrap.round(&mut random) - estimate)
        }));
        distances.sort_unstable_by(f64::total_cmp);
        let beyond = (TAIL * ROUNDS as f64) as usize;
        let ends = [distances[beyond].min(0.0), distances[ROUNDS - 1 - beyond].max(0.0)];
        ends.map(|distance| (estimate + distance).clamp(lowest, highest))
    }
}

struct Bootstrap<const N: usize> {
    total: [Counts; N],
    /// Each set of counts with the distribution of its weight. The weights of `k` units add up to a `Gamma(k)`.
    entries: Vec<([Counts; N], Gamma<f64>)>,
}

impl<const N: usize> Bootstrap<N> {
    fn new(units: &Units<N>) -> Self {
        let mut entries = Vec::from_iter(units.0.iter().map(|(&unit, &times)| (unit, times)));
        entries.sort_unstable();
        let total =
            std::array::from_fn(|system| entries.iter().map(|(unit, times)| unit[system] * *times).sum());
        let labels = telling_size(&entries, total);
        // In one made-up unit only the last system is right, and in the other only that one is wrong.
        let made_up = [true, false].map(|is_last_right| {
            let counts = |system| {
                let is_right = (system == N - 1) == is_last_right;
                Counts { gold: labels, predicted: labels, correct: if is_right { labels } else { 0 } }
            };
            (std::array::from_fn(counts), gamma(PRIOR_WEIGHT))
        });
        let observed = entries.into_iter().map(|(unit, times)| (unit, gamma(times as f64)));
        Self { total, entries: observed.chain(made_up).collect() }
    }

    /// The F1, or the difference, under new weights.
    fn round(&self, random: &mut SmallRng) -> f64 {
        let mut sums = [(0.0, 0.0); N];
        for (unit, weight) in &self.entries {
            let weight = weight.sample(random);
            for ((correct, labels), counts) in sums.iter_mut().zip(unit) {
                *correct += weight * counts.correct as f64;
                *labels += weight * counts.labels() as f64;
            }
        }
        contrast(sums.map(|(correct, labels)| 2.0 * correct / labels))
    }
}

/// The labels of a made-up unit: by how many those units that move the estimate most depart from the average.
///
/// Where errors come a whole document at a time, the test set may as well have missed a whole document of them.
fn telling_size<const N: usize>(entries: &[([Counts; N], usize)], total: [Counts; N]) -> usize {
    let departure =
        |unit: &[Counts; N]| contrast::<N>(std::array::from_fn(|system| unit[system].surplus(total[system])));
    let moment = |power| {
        entries.iter().map(|(unit, times)| *times as f64 * departure(unit).abs().powi(power)).sum::<f64>()
    };
    (moment(3) / moment(2).max(1.0)).round().max(1.0) as usize
}
