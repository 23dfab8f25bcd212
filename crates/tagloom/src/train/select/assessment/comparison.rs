//! A paired comparison of two candidates' F1 on the same sentences.

use tagloom_corpus::Counts;

/// By how many standard errors a candidate must lead.
const MARGIN: f64 = 0.5;

/// Whether `challenger` has a clearly higher F1 than `incumbent`. Both have the counts of each sentence.
pub(super) fn clearly_beats(challenger: &[Counts], incumbent: &[Counts]) -> bool {
    beats_by(MARGIN, challenger, incumbent)
}

pub(super) fn beats_by(standard_errors: f64, challenger: &[Counts], incumbent: &[Counts]) -> bool {
    f1(challenger) - f1(incumbent) > standard_errors * standard_error(challenger, incumbent)
}

fn f1(sentences: &[Counts]) -> f64 {
    sentences.iter().copied().sum::<Counts>().f1()
}

/// That of the difference between two F1 scores, by the delta method, with sentences as the independent units.
fn standard_error(a: &[Counts], b: &[Counts]) -> f64 {
    influences(a).zip(influences(b)).map(|(on_a, on_b)| (on_a - on_b).powi(2)).sum::<f64>().sqrt()
}

/// For each sentence, the derivative of the F1 by the weight of that sentence.
fn influences(sentences: &[Counts]) -> impl Iterator<Item = f64> {
    let total: Counts = sentences.iter().copied().sum();
    sentences.iter().map(move |counts| 2.0 * counts.surplus(total) / total.labels().max(1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sentences with one gold span and one predicted, which is right where `pattern` has a `+`.
    fn sentences(pattern: &str) -> Vec<Counts> {
        pattern
            .chars()
            .map(|mark| Counts { gold: 1, predicted: 1, correct: usize::from(mark == '+') })
            .collect()
    }

    #[test]
    fn the_same_lead_is_clear_only_if_the_candidates_seldom_disagree() {
        // F1 is the accuracy here. With n sentences, d disagreements and a lead of 1, the variance is (d - 1/n) / n².
        let incumbent = sentences("++++----");
        for (pattern, disagreements, is_clear) in
            [("+++++---", 1.0, true), ("+++-++--", 3.0, true), ("++--+++-", 5.0, false)]
        {
            let challenger = sentences(pattern);
            let expected = f64::sqrt(disagreements - 1.0 / 8.0) / 8.0;
            assert!((standard_error(&challenger, &incumbent) - expected).abs() < 1e-12, "{pattern}");
            assert_eq!(clearly_beats(&challenger, &incumbent), is_clear, "{pattern}");
            assert!(!clearly_beats(&incumbent, &challenger), "{pattern}");
        }
    }

    #[test]
    fn a_tie_is_no_win() {
        for counts in [sentences("+-+"), vec![Counts::default(); 3], Vec::new()] {
            assert!(!clearly_beats(&counts, &counts));
        }
    }
}
