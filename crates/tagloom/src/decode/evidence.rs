//! Scores each token, from 0 to 1, as evidence for a class.

use super::annotation::HeadPrediction;
use super::calibration::sigmoid;
use crate::labels::SentenceLayer;

/// The highest score of a token that was not given a label for the class.
const BELOW_HALF: f64 = 0.4999;

impl SentenceLayer<'_> {
    /// `[classes][tokens]`. `predictions` are those of all heads once the class is decided, and `emissions` gives a
    /// head's `[tokens, states]` in the first stage.
    pub(super) fn evidence_scores(
        &self,
        classes: &[usize],
        predictions: &[HeadPrediction],
        emissions: &dyn Fn(usize) -> Vec<f64>,
    ) -> Vec<Vec<f64>> {
        if classes.is_empty() {
            Vec::new()
        } else if self.evidence_heads.is_empty() {
            from_contributions(&emissions(self.head), &predictions[self.head].marginals.classes, classes)
        } else if self.classifier().is_crf() {
            classes.iter().map(|&class| self.scores_from_labels(predictions, class)).collect()
        } else {
            let logits = emissions(self.evidence_heads.start);
            classes.iter().map(|&class| self.scores_from_attention(&logits, class)).collect()
        }
    }

    /// A token scores 0.5 or more just if it was given a label for `class`. On each side of 0.5, a token whose label is
    /// likelier scores higher.
    fn scores_from_labels(&self, predictions: &[HeadPrediction], class: usize) -> Vec<f64> {
        let mut scores = vec![0.0_f64; predictions[self.evidence_heads.start].marginals.tokens()];
        for index in self.evidence_heads.clone() {
            let prediction = predictions[index];
            let probabilities = self.token_marginals(index, prediction.marginals, class);
            for ((score, probability), (state, _)) in
                scores.iter_mut().zip(probabilities).zip(prediction.decode())
            {
                let probability = probability.min(1.0);
                let is_labelled = prediction.head.class_of_state(state) == Some(&self.classes()[class]);
                *score =
                    score.max(if is_labelled { 0.5 + 0.5 * probability } else { BELOW_HALF * probability });
            }
        }
        scores
    }

    /// The attention weights, before they are normalised over the sentence. Their `[tokens, states]` `logits` are the
    /// emissions of the layer's one evidence head.
    fn scores_from_attention(&self, logits: &[f64], class: usize) -> Vec<f64> {
        let head = self.evidence_heads.start;
        let states = self.states_for(head, class);
        let highest = |row: &[f64]| states.clone().map(|state| row[state]).fold(f64::NEG_INFINITY, f64::max);
        logits.chunks_exact(self.heads[head].states()).map(highest).map(sigmoid).collect()
    }
}

/// For a layer without evidence heads, given the `[tokens, classes]` emissions of its class head.
///
/// A token contributes to a class what its emission has above the mean of all classes. The token that contributes most
/// scores the probability of the class, and the others score in proportion.
fn from_contributions(emissions: &[f64], probabilities: &[f64], classes: &[usize]) -> Vec<Vec<f64>> {
    let rows = emissions.chunks_exact(probabilities.len());
    let means: Vec<f64> = rows.clone().map(|row| row.iter().sum::<f64>() / row.len() as f64).collect();
    let of_class = |&class: &usize| {
        let contributions =
            Vec::from_iter(rows.clone().zip(&means).map(|(row, mean)| (row[class] - mean).max(0.0)));
        let largest = contributions.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        contributions
            .into_iter()
            .map(|contribution| probabilities[class].min(1.0) * (contribution / largest))
            .collect()
    };
    classes.iter().map(of_class).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_that_contributes_most_scores_the_probability_of_the_class() {
        // The three tokens are 2, 1 and -1 above their means for the first class.
        let scores = from_contributions(&[4.0, 0.0, 7.0, 5.0, 0.0, 2.0], &[0.75, 0.25], &[0, 1]);
        assert_eq!(scores, [[0.75, 0.375, 0.0], [0.0, 0.0, 0.25]]);
    }
}
