//! Which labels most need work.

use std::cmp::Ordering;

use tagloom_corpus::Counts;

/// A label with fewer errors than this may have a low F1 by chance, and mending it would gain little.
const FEWEST_ERRORS: usize = 3;
/// The same as a share of its layer's errors.
const LEAST_SHARE: f64 = 0.01;

/// The lowest F1 first, and among equals the most errors.
pub(crate) fn by_weakness(a: Counts, b: Counts) -> Ordering {
    a.f1().total_cmp(&b.f1()).then(b.errors().cmp(&a.errors()))
}

/// At most `count` of the `labels` that have errors, the weakest first. Those with hardly any errors only fill up.
pub(crate) fn weakest<T>(mut labels: Vec<(T, Counts)>, count: usize) -> Vec<T> {
    labels.retain(|(_, counts)| counts.errors() > 0);
    let errors: usize = labels.iter().map(|(_, counts)| counts.errors()).sum();
    let fewest = FEWEST_ERRORS.max((LEAST_SHARE * errors as f64) as usize);
    let is_rare = |counts: &Counts| counts.errors() < fewest;
    labels.sort_by(|(_, a), (_, b)| is_rare(a).cmp(&is_rare(b)).then(by_weakness(*a, *b)));
    labels.truncate(count);
    labels.sort_by(|(_, a), (_, b)| by_weakness(*a, *b));
    labels.into_iter().map(|(label, _)| label).collect()
}
