//! Chooses the probability above which a span is predicted, so that the expected F1 is highest.

use tagloom_crf::Bioes;

use super::trial::{Outcome, Trial};
use crate::decode::{Calibration, Platt, SPAN_FLOOR};
use crate::labels::Head;

/// An evidence head is mostly learnt from classes, and fewer gold labels than this say little of where to cut it. A tag
/// head with a background needs as many.
const MIN_GOLD_LABELS: usize = 20;
/// Where an evidence head is cut if it has too few.
const EVIDENCE_THRESHOLD: f64 = 0.25;
/// A span that is likelier than not is always predicted.
pub(crate) const MAX_THRESHOLD: f64 = 0.5;

/// The threshold for `head`, or a default if `trials` cannot tell or the head has no use for one.
pub(super) fn for_head(head: &Head, trials: &[Trial]) -> f64 {
    let is_evidence = head.evidence.is_some();
    let best = match head.spans() {
        Some(bioes) => best_threshold(bioes, trials, |_| true, if is_evidence { MIN_GOLD_LABELS } else { 1 }),
        None if is_evidence || head.background().is_some() => best_tag_threshold(head, trials),
        None => None,
    };
    let default = if is_evidence { EVIDENCE_THRESHOLD } else { Calibration::default().threshold };
    best.map_or(default, |best| best.min(MAX_THRESHOLD))
}

/// The best threshold for the span types for which `is_counted` holds. `None` if they have fewer gold spans than
/// `min_gold`.
pub(crate) fn best_threshold(
    bioes: Bioes,
    trials: &[Trial],
    is_counted: impl Fn(usize) -> bool + Copy,
    min_gold: usize,
) -> Option<f64> {
    let gold = trials.iter().map(|trial| trial.gold_spans(bioes, is_counted)).sum();
    let outcomes = trials.iter().flat_map(|trial| trial.span_outcomes(bioes, SPAN_FLOOR, is_counted));
    (gold >= min_gold).then(|| maximise_expected_f1(outcomes.collect(), gold))
}

/// The same for a tag head whose tags are cut as spans are.
fn best_tag_threshold(head: &Head, trials: &[Trial]) -> Option<f64> {
    // The gold count is the same at any threshold.
    let gold = trials.iter().map(|trial| trial.counts(head, 1.0).gold).sum();
    let outcomes = trials.iter().flat_map(|trial| trial.tag_outcomes(SPAN_FLOOR));
    (gold >= MIN_GOLD_LABELS).then(|| maximise_expected_f1(outcomes.collect(), gold))
}

/// The threshold at which the candidate spans with these `outcomes` have the highest expected F1, given so many `gold`
/// spans.
///
/// The measured F1 is jagged in the threshold, and with few spans its peak is mostly luck. So each span counts as right
/// with the chance that a Platt scaling of all the outcomes gives it.
pub(crate) fn maximise_expected_f1(mut outcomes: Vec<Outcome>, gold: usize) -> f64 {
    let scaling = Platt::fit(&outcomes);
    outcomes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut expected_correct = 0.0;
    let mut best_f1 = 0.0_f64;
    for (predicted, &(probability, _)) in (1..).zip(&outcomes) {
        expected_correct += scaling.apply(probability);
        best_f1 = best_f1.max(2.0 * expected_correct / (gold + predicted) as f64);
    }
    // One more span raises the expected F1 just if its chance of being right is above half of that F1.
    scaling.inverse(best_f1.min(1.0) / 2.0).clamp(SPAN_FLOOR, 1.0 - SPAN_FLOOR)
}

#[cfg(test)]
mod tests {
    use tagloom_crf::Allowed;

    use super::*;
    use crate::decode::Marginals;
    use crate::labels::{Evidence, HeadKind};

    #[test]
    fn no_other_threshold_has_a_higher_expected_f1() {
        let mut random = fastrand::Rng::with_seed(1);
        // The model is calibrated, too sure or too unsure, and some gold spans are not among its candidates.
        for (exponent, missed) in [(1.0, 0), (2.0, 10), (0.5, 100)] {
            let outcome = |_| {
                let probability = random.f64();
                (probability, random.f64() < probability.powf(exponent))
            };
            let outcomes = Vec::from_iter((0..200).map(outcome));
            let gold = missed + outcomes.iter().filter(|(_, is_right)| *is_right).count();
            let scaling = Platt::fit(&outcomes);
            let expected_f1 = |threshold: f64| {
                let kept = outcomes.iter().filter(|(probability, _)| *probability > threshold);
                let correct: f64 = kept.clone().map(|&(probability, _)| scaling.apply(probability)).sum();
                2.0 * correct / (gold + kept.count()) as f64
            };
            let best = outcomes.iter().map(|&(cut, _)| expected_f1(cut)).fold(expected_f1(0.0), f64::max);
            let chosen = maximise_expected_f1(outcomes.clone(), gold);
            assert!((expected_f1(chosen) - best).abs() < 1e-12, "{exponent}: {chosen}");
        }
    }

    #[test]
    fn a_calibrated_model_is_cut_at_half_its_best_f1() {
        let tenths = |right: usize| (0..10).map(move |span| (right as f64 / 10.0, span < right));
        // With 10 gold spans, those at 0.8 have an F1 of 16 / 20, and those at 0.2 would lower it to 20 / 30.
        let threshold = maximise_expected_f1(tenths(2).chain(tenths(8)).collect(), 10);
        assert!((threshold - 0.4).abs() < 1e-6, "{threshold}");
    }

    /// The threshold for sentences of one token that is `O` or a span, each with these outcomes of that span.
    fn threshold_of(head: &Head, outcomes: &[Outcome]) -> f64 {
        let sentence = |&(probability, is_right): &Outcome| {
            let mut gold = Allowed::default();
            gold.push([if is_right { 2 } else { Bioes::OUTSIDE }]);
            let weights = [[1.0 - probability, 0.0, probability, 0.0, 0.0]];
            (Marginals::for_test(head, &weights, &Allowed::default()), gold)
        };
        let sentences = Vec::from_iter(outcomes.iter().map(sentence));
        for_head(head, &Vec::from_iter(sentences.iter().map(|(marginals, gold)| Trial { marginals, gold })))
    }

    #[test]
    fn a_head_is_cut_at_a_default_without_enough_gold_and_never_above_a_half() {
        let head = Head::for_test("ner", HeadKind::Span, &["X"]);
        assert_eq!(threshold_of(&head, &[(0.8, false); 5]), Calibration::default().threshold);
        // This model is far too sure: its spans at 0.6 are all wrong.
        let outcomes = |right: usize| [vec![(0.6, false); 100], vec![(0.89, true); right]].concat();
        assert_eq!(threshold_of(&head, &outcomes(MIN_GOLD_LABELS - 1)), MAX_THRESHOLD);

        let head = Head { evidence: Some(Evidence { layer: "hedge".into(), classes: [].into() }), ..head };
        assert_eq!(threshold_of(&head, &outcomes(MIN_GOLD_LABELS - 1)), EVIDENCE_THRESHOLD);
        assert_eq!(threshold_of(&head, &outcomes(MIN_GOLD_LABELS)), MAX_THRESHOLD);
    }
}
