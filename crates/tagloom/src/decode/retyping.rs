//! Revises the types of a head's spans by what a classifier says of each span as a whole. Their edges stay as likely as they
//! were.

use std::ops::Range;

use tagloom_crf::{Bioes, SpanProbability};

use super::Marginals;
use super::likely_states::LikelyStates;
use crate::labels::Head;

/// A type's new probability is in proportion to `(old + FLOOR)^crf · exp(classifier · score)`.
#[derive(Clone, Copy)]
pub(crate) struct Exponents {
    pub(crate) crf: f64,
    pub(crate) classifier: f64,
}

/// It lets a type win that the CRF had all but ruled out.
const FLOOR: f64 = 0.003;

/// Names in a list, and to a lesser degree in a sentence, tend to be of one type. So a span's weight for a type is multiplied
/// by 1 plus the probability of that type in the spans around it, each times the first of these if at most `LIST_GAP` tokens
/// lie between the two, and else times the second.
const LIKENESS: [f64; 2] = [1.5, 0.45];
const LIST_GAP: usize = 2;
/// How many spans on each side count.
const NEIGHBOURS: usize = 8;

/// A span whose type is open.
struct Candidate {
    span: SpanProbability,
    /// The probability of its edges, with any type.
    edges: f64,
    /// For each of the head's types, its probability given the edges.
    by_type: Vec<f64>,
}

impl Candidate {
    /// Lets `types` share anew the probability that they have together, by `weights`.
    fn reweigh(&mut self, types: &[usize], weights: Vec<f64>) {
        let scale = types.iter().map(|&kind| self.by_type[kind]).sum::<f64>() / weights.iter().sum::<f64>();
        types.iter().zip(weights).for_each(|(&kind, weight)| self.by_type[kind] = scale * weight);
    }

    /// The weight of each of `types` by the CRF and by these `scores`. A dropped type has none.
    fn weights(&self, head: &Head, types: &[usize], exponents: Exponents, scores: Vec<f32>) -> Vec<f64> {
        let weight = |(&kind, score): (&usize, f32)| match head.dropped.contains(&head.labels[kind]) {
            true => 0.0,
            false => {
                (self.by_type[kind] + FLOOR).powf(exponents.crf)
                    * (exponents.classifier * f64::from(score)).clamp(-99.0, 99.0).exp()
            }
        };
        types.iter().zip(scores).map(weight).collect()
    }
}

/// The weight of each of `types` in the one of `candidates` with this `index`, given the others. They are in order.
fn weights_among(candidates: &[Candidate], index: usize, types: &[usize]) -> Vec<f64> {
    let Candidate { span, by_type, .. } = &candidates[index];
    let mut support = vec![1.0; types.len()];
    let (before, after) = (candidates[..index].iter().rev(), candidates[index + 1..].iter());
    for other in before.take(NEIGHBOURS).chain(after.take(NEIGHBOURS)) {
        let gap = other.span.start.saturating_sub(span.end).max(span.start.saturating_sub(other.span.end));
        let likeness = LIKENESS[usize::from(gap > LIST_GAP)] * other.edges;
        support.iter_mut().zip(types).for_each(|(support, &kind)| *support += likeness * other.by_type[kind]);
    }
    support.into_iter().zip(types).map(|(support, &kind)| support * by_type[kind]).collect()
}

impl Marginals {
    /// `score` gives a span a score for each of `types`, which share anew the probability that they have together. A span
    /// over a token that `is_settled` stays as it is, and so does a best path.
    pub(crate) fn retype(
        &mut self,
        head: &Head,
        is_settled: &dyn Fn(usize) -> bool,
        types: &[usize],
        exponents: Exponents,
        score: impl Fn(Range<usize>) -> Vec<f32>,
    ) {
        let Some(bioes) = head.spans().filter(|_| !head.answers_with_best_path()) else { return };
        let is_open =
            |span: &&SpanProbability| types.contains(&span.kind) && !(span.start..span.end).any(is_settled);
        let mut candidates = Vec::new();
        for &span in self.spans.all().iter().filter(is_open) {
            let (by_type, edges) = type_probabilities(&self.states, bioes, &span);
            let mut candidate = Candidate { span, edges, by_type };
            candidate.reweigh(types, candidate.weights(head, types, exponents, score(span.start..span.end)));
            candidates.push(candidate);
        }
        if candidates.is_empty() {
            return;
        }
        candidates.sort_by_key(|candidate| candidate.span.start);
        let weights =
            Vec::from_iter((0..candidates.len()).map(|index| weights_among(&candidates, index, types)));
        candidates.iter_mut().zip(weights).for_each(|(candidate, weights)| candidate.reweigh(types, weights));

        let mut table = self.states.to_table(bioes.states());
        self.spans.revise(|span| {
            let Ok(index) = candidates.binary_search_by_key(&span.start, |candidate| candidate.span.start)
            else {
                return;
            };
            let Candidate { edges, by_type, .. } = &candidates[index];
            span.kind =
                (0..by_type.len()).max_by(|&a, &b| by_type[a].total_cmp(&by_type[b])).unwrap_or(span.kind);
            span.probability = edges * by_type[span.kind];
            for row in
                table[span.start * bioes.states()..span.end * bioes.states()].chunks_exact_mut(bioes.states())
            {
                share_among_types(row, bioes, by_type);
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
    use tagloom_crf::Allowed;

    use super::*;
    use crate::labels::HeadKind;

    const EXPONENTS: Exponents = Exponents { crf: 0.3, classifier: 6.0 };

    /// The type and the probability of the span of one token, which is `O`, `S-X`, `S-Y` or `S-Z`, and those of its tag.
    fn retyped(known: &Allowed, types: &[usize], scores: &[f32]) -> [(usize, f64); 2] {
        let head = Head::for_test("ner", HeadKind::Span, &["X", "Y", "Z"]);
        let mut weights = [[0.0; 13]];
        [(0, 0.2), (2, 0.5), (4, 0.2), (6, 0.1)]
            .into_iter()
            .for_each(|(state, weight)| weights[0][state] = weight);
        let mut marginals = Marginals::for_test(&head, &weights, known);
        marginals.retype(&head, &|token| !known.at(token).is_empty(), types, EXPONENTS, |_| scores.to_vec());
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
    fn a_span_in_doubt_takes_the_type_of_the_one_beside_it() {
        let head = Head::for_test("ner", HeadKind::Span, &["X", "Y"]);
        let single = |x: f64| [0.0, 0.0, x, 0.0, 1.0 - x, 0.0, 0.0, 0.0, 0.0];
        let mut marginals = Marginals::for_test(&head, &[single(0.6), single(0.001)], &Allowed::default());
        marginals.retype(&head, &|_| false, &[0, 1], EXPONENTS, |_| vec![0.0; 2]);
        assert!(marginals.spans_above(0.0).iter().map(|span| span.kind).eq([1, 1]));
    }

    #[test]
    fn a_known_label_stays() {
        let mut known = Allowed::default();
        known.push([2]);
        assert_eq!(retyped(&known, &[0, 1, 2], &[0.0, 9.0, 0.0]).map(|(kind, _)| kind), [0, 0]);
    }
}
