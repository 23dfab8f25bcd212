//! Revises the types of a head's spans by what a classifier says of each span as a whole. Their edges stay as likely as they
//! were.

use std::ops::Range;

use tagloom_crf::{Allowed, Bioes, SpanProbability};

use super::Marginals;
use super::likely_states::LikelyStates;
use crate::labels::Head;

/// A type's new probability is in proportion to `(old + FLOOR)^CRF_POWER · exp(SHARPNESS · score)`. The floor lets a type
/// win that the CRF had all but ruled out.
const FLOOR: f64 = 0.003;
const CRF_POWER: f64 = 0.3;
const SHARPNESS: f64 = 6.0;

impl Marginals {
    /// `score` gives a span a score for each of `types`, which share anew the probability that they have together. A span
    /// over a token with a `known` label stays as it is, and so does a best path.
    pub(crate) fn retype(
        &mut self,
        head: &Head,
        known: &Allowed,
        types: &[usize],
        score: impl Fn(Range<usize>) -> Vec<f32>,
    ) {
        let Some(bioes) = head.spans().filter(|_| !head.answers_with_best_path()) else { return };
        let mut table = self.states.to_table(bioes.states());
        self.spans.revise(|span| {
            if !types.contains(&span.kind) || (span.start..span.end).any(|token| !known.at(token).is_empty())
            {
                return;
            }
            let (before, edges) = type_probabilities(&self.states, bioes, span);
            let mut after = before.clone();
            let mut weights =
                Vec::from_iter(types.iter().zip(score(span.start..span.end)).map(|(&kind, score)| {
                    CRF_POWER * (before[kind] + FLOOR).ln() + SHARPNESS * f64::from(score)
                }));
            let dropped = Vec::from_iter(head.dropped.iter().filter_map(|label| head.label_index(label)));
            let highest = weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            for (weight, kind) in weights.iter_mut().zip(types) {
                *weight = if dropped.contains(kind) {
                    0.0
                } else {
                    (*weight - highest).exp().max(f64::MIN_POSITIVE)
                };
            }
            let scale = types.iter().map(|&kind| before[kind]).sum::<f64>() / weights.iter().sum::<f64>();
            types.iter().zip(weights).for_each(|(&kind, weight)| after[kind] = scale * weight);

            span.kind = (0..after.len()).max_by(|&a, &b| after[a].total_cmp(&after[b])).unwrap_or(span.kind);
            span.probability = edges * after[span.kind];
            for row in table.chunks_exact_mut(bioes.states()).take(span.end).skip(span.start) {
                share_among_types(row, bioes, &after);
            }
        });
        self.states = LikelyStates::new(&table, bioes.states(), 1.0, None);
    }
}

/// The probability of each type at the tokens of `span`, given that they are in one, and that of its edges with any type.
fn type_probabilities(states: &LikelyStates, bioes: Bioes, span: &SpanProbability) -> (Vec<f64>, f64) {
    let mut by_type = vec![0.0; bioes.types];
    // The span's own states may be too unlikely to be listed.
    by_type[span.kind] = f64::EPSILON;
    let mut least_inside: f64 = 1.0;
    for token in span.start..span.end {
        for &(state, probability) in states.at(token) {
            bioes
                .parts(state as usize)
                .into_iter()
                .for_each(|(_, kind)| by_type[kind] += f64::from(probability));
        }
        least_inside = least_inside.min(states.probability(token, |state| state != Bioes::OUTSIDE));
    }
    let total: f64 = by_type.iter().sum();
    by_type.iter_mut().for_each(|probability| *probability /= total);
    let edges = (span.probability / by_type[span.kind]).min(least_inside);
    (by_type, edges)
}

/// Divides the probability of each role in a token's `row` of marginals among the types, by these `shares`.
fn share_among_types(row: &mut [f64], bioes: Bioes, shares: &[f64]) {
    for role in tagloom_crf::Role::ALL {
        let of_role: f64 = (0..bioes.types).map(|kind| row[bioes.state(role, kind)]).sum();
        shares.iter().enumerate().for_each(|(kind, share)| row[bioes.state(role, kind)] = of_role * share);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::labels::HeadKind;

    /// The type and the probability of the span of one token, which is `O`, `S-X`, `S-Y` or `S-Z`, and those of its tag.
    fn retyped(known: &Allowed, types: &[usize], scores: &[f32]) -> [(usize, f64); 2] {
        let head = Head::for_test("ner", HeadKind::Span, &["X", "Y", "Z"]);
        let mut weights = [[0.0; 13]];
        [(0, 0.2), (2, 0.5), (4, 0.2), (6, 0.1)]
            .into_iter()
            .for_each(|(state, weight)| weights[0][state] = weight);
        let mut marginals = Marginals::for_test(&head, &weights, known);
        marginals.retype(&head, known, types, |_| scores.to_vec());
        let (span, (state, probability)) = (marginals.spans_above(0.0)[0], marginals.decode(&head, 0.0)[0]);
        [(span.kind, span.probability), (head.label_of(state).unwrap(), probability)]
    }

    #[test]
    fn the_classifiers_types_share_their_probability_anew_in_the_span_and_in_its_tags() {
        for (types, scores, wanted) in
            [(&[0, 1, 2][..], &[0.0, 9.0, 0.0][..], 0.8), (&[0, 1], &[0.0, 9.0], 0.7)]
        {
            for (kind, probability) in retyped(&Allowed::default(), types, scores) {
                assert!(kind == 1 && (probability - wanted).abs() < 1e-6, "{kind}, {probability}");
            }
        }
    }

    #[test]
    fn a_known_label_stays() {
        let mut known = Allowed::default();
        known.push([2]);
        assert_eq!(retyped(&known, &[0, 1, 2], &[0.0, 9.0, 0.0]).map(|(kind, _)| kind), [0, 0]);
    }
}
