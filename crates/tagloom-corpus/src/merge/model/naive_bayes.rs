//! A naive Bayes classifier that judges each of its own examples from all the others.

use foldhash::HashMap;

use super::posterior::log_sum_exp;

/// The power of each feature's likelihood. Features overlap, so at 1 the same evidence would count several times.
const FEATURE_WEIGHT: f64 = 0.4;
/// An example with more features than this gets a lower power, or a long text would outvote any annotator.
const USUAL_FEATURES: f64 = 12.0;
/// How many examples it takes for a feature's own labels to count as much as those of all examples.
const FEATURE_PRIOR: f64 = 2.0;

/// An example's labels, each with its probability.
pub(super) type Labels<'a> = &'a [(usize, f64)];

/// Counts only what it will be asked about, so its size depends on neither the rest of the corpus nor all its labels.
pub(super) struct NaiveBayes {
    /// Each label's share of all examples.
    shares: Vec<f64>,
    by_feature: HashMap<u64, f64>,
    by_label: HashMap<(u64, usize), f64>,
}

impl NaiveBayes {
    pub(super) fn new(shares: Vec<f64>) -> Self {
        Self { shares, by_feature: HashMap::default(), by_label: HashMap::default() }
    }

    /// Makes room for an example that will be judged. All such come before any is added.
    pub(super) fn expect(&mut self, features: &[u64], labels: Labels) {
        for &feature in features {
            self.by_feature.insert(feature, 0.0);
            self.by_label.extend(labels.iter().map(|&(label, _)| ((feature, label), 0.0)));
        }
    }

    pub(super) fn add(&mut self, features: &[u64], labels: Labels) {
        for &feature in features {
            let Some(total) = self.by_feature.get_mut(&feature) else { continue };
            for &(label, probability) in labels.iter().filter(|(_, probability)| *probability > 0.0) {
                *total += probability;
                self.by_label.entry((feature, label)).and_modify(|count| *count += probability);
            }
        }
    }

    /// The log probabilities of the `labels` of an example that was expected and added, as if it had not been added. All
    /// other labels count as one.
    pub(super) fn judge(&self, features: &[u64], labels: Labels) -> Vec<f64> {
        let weight = FEATURE_WEIGHT * (USUAL_FEATURES / features.len() as f64).sqrt().min(1.0);
        let mut shares = Vec::from_iter(labels.iter().map(|&(label, _)| self.shares[label]));
        if labels.len() < self.shares.len() {
            shares.push(1.0 - shares.iter().sum::<f64>());
        }
        let mut scores = Vec::from_iter(shares.iter().map(|share| share.ln()));
        for &feature in features {
            let mut rest = self.by_feature[&feature];
            for (index, (score, share)) in scores.iter_mut().zip(&shares).enumerate() {
                let (count, own) = labels
                    .get(index)
                    .map_or((rest, 0.0), |&(label, own)| (self.by_label[&(feature, label)], own));
                rest -= count;
                *score += weight * ((count - own).max(0.0) / share + FEATURE_PRIOR).ln();
            }
        }
        let total = log_sum_exp(&scores);
        scores[..labels.len()].iter().map(|score| score - total).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_example_is_judged_as_if_it_had_not_been_added() {
        let others: [(&[u64], Labels); 3] =
            [(&[1, 2], &[(0, 1.0)]), (&[1, 3], &[(0, 0.5), (1, 0.25)]), (&[2], &[(2, 1.0)])];
        let judge = |own: Labels| {
            let mut model = NaiveBayes::new(vec![0.3, 0.3, 0.4]);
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
