//! A naive Bayes classifier that judges each of its own examples from all the others.

use foldhash::HashMap;

use super::posterior::log_sum_exp;

/// The power of each feature's likelihood. Features overlap, so at 1 the same evidence would count several times.
const FEATURE_WEIGHT: f64 = 0.4;
/// An example with more features than this gets a lower power, or a long text would outvote any annotator.
const USUAL_FEATURES: f64 = 12.0;
/// How many examples it takes for a feature's own labels to count as much as those of all examples.
const FEATURE_PRIOR: f64 = 2.0;
/// Added to each label's count, so that no share is 0.
pub(super) const LABEL_SMOOTHING: f64 = 0.5;

/// An example's labels, each with its probability.
pub(super) type Labels<'a> = &'a [(usize, f64)];

/// Counts only what it will be asked about, so its size depends on neither the rest of the corpus nor all its labels.
pub(super) struct NaiveBayes {
    examples: f64,
    by_label: Vec<f64>,
    by_feature: HashMap<u64, f64>,
    by_both: HashMap<(u64, usize), f64>,
}

impl NaiveBayes {
    pub(super) fn new(labels: usize) -> Self {
        Self {
            examples: 0.0,
            by_label: vec![0.0; labels],
            by_feature: HashMap::default(),
            by_both: HashMap::default(),
        }
    }

    /// Makes room for an example that will be judged. All such come before any is added.
    pub(super) fn expect(&mut self, features: &[u64], labels: Labels) {
        for &feature in features {
            self.by_feature.insert(feature, 0.0);
            self.by_both.extend(labels.iter().map(|&(label, _)| ((feature, label), 0.0)));
        }
    }

    pub(super) fn add(&mut self, features: &[u64], labels: Labels) {
        for &(label, probability) in labels.iter().filter(|(_, probability)| *probability > 0.0) {
            self.examples += probability;
            self.by_label[label] += probability;
            for &feature in features {
                let Some(count) = self.by_feature.get_mut(&feature) else { continue };
                *count += probability;
                self.by_both.entry((feature, label)).and_modify(|count| *count += probability);
            }
        }
    }

    /// The log probabilities of the `labels` of an example that was expected and added, as if it had not been added. All
    /// other labels count as one.
    ///
    /// Each feature multiplies a label's share by a power of how much more often the two occur together than by chance.
    pub(super) fn judge(&self, features: &[u64], labels: Labels) -> Vec<f64> {
        let weight = FEATURE_WEIGHT * (USUAL_FEATURES / features.len() as f64).sqrt().min(1.0);
        let (by_label, examples) = without_own(labels, self.examples, |label| self.by_label[label]);
        let all_labels = self.by_label.len() as f64;
        let share = |index: usize| {
            let joined = if index < labels.len() { 1.0 } else { all_labels - labels.len() as f64 };
            (by_label[index] + LABEL_SMOOTHING * joined) / (examples + LABEL_SMOOTHING * all_labels)
        };
        let shares = Vec::from_iter((0..by_label.len().min(self.by_label.len())).map(share));
        let mut scores = Vec::from_iter(shares.iter().map(|share| share.ln()));
        for &feature in features {
            let (together, with_feature) =
                without_own(labels, self.by_feature[&feature], |label| self.by_both[&(feature, label)]);
            for (index, (score, share)) in scores.iter_mut().zip(&shares).enumerate() {
                let by_chance = with_feature * by_label[index] / examples.max(1.0);
                *score += weight
                    * ((together[index] + FEATURE_PRIOR * share) / (by_chance + FEATURE_PRIOR * share)).ln();
            }
        }
        let total = log_sum_exp(&scores);
        scores[..labels.len()].iter().map(|score| score - total).collect()
    }
}

/// The `count` of each of an example's `labels` and then that of the rest, and their `total`, all without the example.
fn without_own(labels: Labels, total: f64, count: impl Fn(usize) -> f64) -> (Vec<f64>, f64) {
    let mut counts = Vec::from_iter(labels.iter().map(|&(label, own)| (count(label) - own).max(0.0)));
    let total = (total - labels.iter().map(|(_, own)| own).sum::<f64>()).max(0.0);
    counts.push((total - counts.iter().sum::<f64>()).max(0.0));
    (counts, total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_example_is_judged_as_if_it_had_not_been_added() {
        let others: [(&[u64], Labels); 3] =
            [(&[1, 2], &[(0, 1.0)]), (&[1, 3], &[(0, 0.5), (1, 0.25)]), (&[2], &[(2, 1.0)])];
        let judge = |own: Labels| {
            let mut model = NaiveBayes::new(3);
            model.expect(&[1, 2], own);
            others
                .into_iter()
                .chain([(&[1, 2][..], own)])
                .for_each(|(features, labels)| model.add(features, labels));
            model.judge(&[1, 2], own)
        };
        let (with, without) = (judge(&[(0, 0.1), (1, 0.9)]), judge(&[(0, 0.0), (1, 0.0)]));
        assert!(with.iter().zip(&without).all(|(a, b)| (a - b).abs() < 1e-12), "{with:?} is not {without:?}");
        assert!(with[0] > with[1] + 0.5, "{with:?}");
    }
}
