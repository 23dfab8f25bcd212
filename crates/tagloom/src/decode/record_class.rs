//! Combines the classes of a record's sequences into the prediction that is written for the record.

use indexmap::IndexMap;
use tagloom_corpus::{ClassPrediction, Word};

use super::Calibration;
use super::annotation::HeadPrediction;
use crate::labels::SentenceLayer;

/// Evidence is written for only so many of the likeliest classes.
const MAX_EXPLAINED: usize = 20;

/// What is predicted for a sentence layer in one sequence.
#[derive(Default)]
pub(super) struct SequenceClass {
    tokens: usize,
    /// For each class.
    pub(super) probabilities: Vec<f64>,
    pub(super) class: usize,
    /// Whether the known labels left no other class.
    pub(super) is_given: bool,
    /// For the likeliest classes, each token's score as evidence.
    evidence: IndexMap<usize, Vec<f64>>,
}

impl SequenceClass {
    /// The probability of its class.
    fn probability(&self) -> f64 {
        self.probabilities[self.class]
    }
}

impl SentenceLayer<'_> {
    /// `predictions` are those of all heads once the class is decided. `emissions` gives a head's `[tokens, states]` in
    /// the first stage; without it, no evidence is scored.
    pub(super) fn class_of_sequence(
        &self,
        predictions: &[HeadPrediction],
        emissions: Option<&dyn Fn(usize) -> Vec<f64>>,
        tokens: usize,
    ) -> SequenceClass {
        let HeadPrediction { marginals, known, .. } = predictions[self.head];
        let mut evidence = IndexMap::new();
        if let Some(emissions) = emissions.filter(|_| self.has_evidence()) {
            let likeliest = marginals.likely(0).iter().take(MAX_EXPLAINED).map(|&(class, _)| class as usize);
            let explained = Vec::from_iter(likeliest.filter(|&class| Some(class) != self.neutral_index()));
            let scores = self.evidence_scores(&explained, predictions, emissions);
            evidence.extend(explained.into_iter().zip(scores));
        }
        SequenceClass {
            tokens,
            probabilities: marginals.classes.clone(),
            class: marginals.best(0),
            is_given: known.at(0).len() == 1,
            evidence,
        }
    }

    /// The class of a record that was tagged in these `sequences`, or `None` if there are none.
    pub(super) fn class_of_record(
        &self,
        sequences: Vec<SequenceClass>,
        calibration: &Calibration,
        n_best: usize,
    ) -> Option<(Word, ClassPrediction)> {
        let (class, probabilities) = combine(&sequences, self.neutral_index())?;
        let name = |class: usize| self.classes()[class].clone();
        // Ranked in single precision, as `Marginals` ranks them, so that the first is the class that was chosen.
        let mut ranked = Vec::from_iter(0..probabilities.len());
        ranked.sort_by(|&a, &b| (probabilities[b] as f32).total_cmp(&(probabilities[a] as f32)));

        let mut explained = Vec::from_iter(ranked.iter().copied().take(MAX_EXPLAINED));
        explained.retain(|class| sequences.iter().any(|sequence| sequence.evidence.contains_key(class)));
        explained.sort_unstable();

        let is_given = sequences.iter().all(|sequence| sequence.is_given);
        let confidence = if is_given { 1.0 } else { calibration.tokens.apply(probabilities[class]) as f32 };
        let prediction = ClassPrediction {
            confidence: Some(confidence),
            evidence: explained
                .into_iter()
                .map(|class| (name(class), joined_evidence(&sequences, class)))
                .collect(),
            by_class: IndexMap::new(),
            n_best: ranked
                .into_iter()
                .take(n_best)
                .map(|class| (name(class), probabilities[class]))
                .collect(),
        };
        Some((name(class), prediction))
    }
}

/// The class of a record, and the probability of each class.
fn combine(sequences: &[SequenceClass], neutral: Option<usize>) -> Option<(usize, Vec<f64>)> {
    let deciding = match (sequences, neutral) {
        ([only], _) => only,
        (_, Some(neutral)) => deciding_sequence(sequences, neutral)?,
        (_, None) => return geometric_mean(sequences),
    };
    Some((deciding.class, deciding.probabilities.clone()))
}

/// A record is neutral only if all of it is, so one sequence stands for the whole.
///
/// Those that are not neutral vote for their classes, each with its probability, and the surest of the winning class
/// decides. If all are neutral, the least sure does.
fn deciding_sequence(sequences: &[SequenceClass], neutral: usize) -> Option<&SequenceClass> {
    let voters = sequences.iter().filter(|sequence| sequence.class != neutral);
    let mut votes = vec![0.0; sequences.first()?.probabilities.len()];
    voters.clone().for_each(|sequence| votes[sequence.class] += sequence.probability());
    let by_probability = |a: &&SequenceClass, b: &&SequenceClass| a.probability().total_cmp(&b.probability());
    voters
        .max_by(|a, b| votes[a.class].total_cmp(&votes[b.class]).then(by_probability(a, b)))
        .or_else(|| sequences.iter().min_by(by_probability))
}

/// The best class under the normalised geometric mean of the probabilities, in which each sequence counts by its
/// length, and that mean.
fn geometric_mean(sequences: &[SequenceClass]) -> Option<(usize, Vec<f64>)> {
    let classes = sequences.first()?.probabilities.len();
    let tokens: f64 = sequences.iter().map(|sequence| sequence.tokens as f64).sum();
    let of_class = |class: usize| {
        let weighted_log = |sequence: &SequenceClass| {
            sequence.tokens as f64 * sequence.probabilities[class].max(f64::MIN_POSITIVE).ln()
        };
        (sequences.iter().map(weighted_log).sum::<f64>() / tokens).exp()
    };
    let means = Vec::from_iter((0..classes).map(of_class));
    let total: f64 = means.iter().sum();
    let best = (0..classes).max_by(|&a, &b| means[a].total_cmp(&means[b]))?;
    Some((best, means.into_iter().map(|mean| mean / total).collect()))
}

/// The score of each token of the record as evidence for `class`. It is 0 in a sequence that did not explain the class.
pub(super) fn joined_evidence(sequences: &[SequenceClass], class: usize) -> Vec<f32> {
    let mut joined = Vec::new();
    for sequence in sequences {
        match sequence.evidence.get(&class) {
            Some(scores) => joined.extend(scores.iter().map(|&score| score as f32)),
            None => joined.resize(joined.len() + sequence.tokens, 0.0),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sequence(tokens: usize, class: usize, probabilities: &[f64]) -> SequenceClass {
        SequenceClass { tokens, class, probabilities: probabilities.into(), ..SequenceClass::default() }
    }

    #[test]
    fn the_surest_sequence_of_the_class_with_most_votes_decides() {
        let sequences = [
            sequence(50, 0, &[1.0, 0.0, 0.0]),
            sequence(5, 1, &[0.1, 0.9, 0.0]),
            sequence(5, 2, &[0.3, 0.0, 0.7]),
            sequence(5, 2, &[0.4, 0.0, 0.6]),
        ];
        assert_eq!(combine(&sequences, Some(0)), Some((2, vec![0.3, 0.0, 0.7])));
    }

    #[test]
    fn a_neutral_record_is_as_sure_as_its_least_sure_sequence() {
        let sequences =
            [sequence(5, 0, &[0.9, 0.1]), sequence(5, 0, &[0.6, 0.4]), sequence(5, 0, &[0.8, 0.2])];
        assert_eq!(combine(&sequences, Some(0)), Some((0, vec![0.6, 0.4])));
    }

    #[test]
    fn without_a_neutral_class_sequences_count_by_their_lengths() {
        // The odds are (1/8)^(1/3) · 8^(2/3) = 2.
        let sequences = [sequence(1, 0, &[8.0 / 9.0, 1.0 / 9.0]), sequence(2, 1, &[1.0 / 9.0, 8.0 / 9.0])];
        let (class, probabilities) = combine(&sequences, None).unwrap();
        assert!(class == 1 && (probabilities[1] - 2.0 / 3.0).abs() < 1e-12, "{probabilities:?}");
        assert_eq!([combine(&[], None), combine(&[], Some(0))], [None, None]);
    }
}
