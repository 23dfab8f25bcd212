//! Decides the class of a sequence, and makes the labels of its evidence heads agree with it.

use tagloom_crf::{Allowed, SpanProbability};

use super::class_weights::{ClassTerms, ClassWeights};
use super::marginals::Marginals;
use crate::labels::SentenceLayer;

impl SentenceLayer<'_> {
    /// Chooses the class, and then revises the evidence heads under it: a neutral sentence has no label, and any other
    /// has at least one. `marginals` are those of all heads, and `known` is for the class head.
    pub(crate) fn decode_class(
        &self,
        marginals: &mut [Marginals],
        weights: Option<ClassWeights>,
        known: &Allowed,
    ) {
        let terms = self.class_terms(marginals, known);
        let probabilities = match &terms {
            Some(terms) => weights.unwrap_or_default().apply(terms),
            None => marginals[self.head].classes.clone(),
        };
        let non_neutral: f64 = self.non_neutral_classes().map(|class| probabilities[class]).sum();
        marginals[self.head] = Marginals::of_classes(probabilities);
        let class = marginals[self.head].best(0);
        let is_neutral = Some(class) == self.neutral_index();

        let [_, in_any_head] = self.no_label_or_any(marginals);
        for head in self.evidence_heads.clone() {
            let mut any_label = marginals[head].evidence.as_ref().map_or(0.0, |evidence| evidence.any_label);
            // The heads are scaled together, until a label is as likely as a class that is not neutral. Attention has
            // no terms, so its probabilities stay as Rei and Søgaard define them.
            if terms.is_some() {
                any_label = any_label / in_any_head.max(f64::MIN_POSITIVE) * non_neutral;
            }
            marginals[head].revise(&self.heads[head], any_label, is_neutral);
        }
        if !is_neutral {
            self.force_a_span(marginals, class);
        }
    }

    /// What [`ClassWeights`] combines, or `None` if the evidence has no say in the class. `marginals` are those of all
    /// heads, before [`SentenceLayer::decode_class`] has revised them.
    ///
    /// By the evidence, a sentence is neutral if it has no label. The other classes share the remaining probability in
    /// proportion to their expected numbers of tokens.
    pub(crate) fn class_terms(&self, marginals: &[Marginals], known: &Allowed) -> Option<ClassTerms> {
        let neutral = self.neutral_index().filter(|_| self.classifier().is_crf())?;
        let expected_tokens = |class| {
            self.evidence_heads
                .clone()
                .flat_map(|head| self.token_marginals(head, &marginals[head], class))
                .sum()
        };
        let mut by_evidence: Vec<f64> = (0..self.classes().len()).map(expected_tokens).collect();
        let total = by_evidence.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let [no_label, any_label] = self.no_label_or_any(marginals);
        by_evidence.iter_mut().for_each(|tokens| *tokens = any_label * (*tokens / total));
        by_evidence[neutral] = no_label;
        let by_class_head = &marginals[self.head].classes;
        Some(ClassTerms::new(&by_evidence, by_class_head, Some(neutral), |class| known.permits(0, class)))
    }

    /// `[tokens]`: the probability that the evidence head `head` gives each token a label for `class`.
    pub(super) fn token_marginals(&self, head: usize, marginals: &Marginals, class: usize) -> Vec<f64> {
        let head = &self.heads[head];
        let class = &self.classes()[class];
        let labels =
            Vec::from_iter((0..head.labels.len()).filter(|&label| head.class_of(label) == Some(class)));
        let rows =
            marginals.evidence.iter().flat_map(|evidence| evidence.labels.chunks_exact(head.labels.len()));
        rows.map(|row| labels.iter().map(|&label| row[label]).sum()).collect()
    }

    /// The probabilities that no evidence head has a label, and that some head has, if the heads are independent.
    fn no_label_or_any(&self, marginals: &[Marginals]) -> [f64; 2] {
        let mut no_label = 1.0;
        let mut any_label = 0.0;
        for evidence in marginals[self.evidence_heads.clone()].iter().flat_map(|of_head| &of_head.evidence) {
            any_label += no_label * evidence.any_label;
            no_label *= evidence.no_label;
        }
        [no_label, any_label]
    }

    /// Makes sure that some span is left at any threshold. Unless there is one already, it is the best for `class`.
    fn force_a_span(&self, marginals: &mut [Marginals], class: usize) {
        if marginals[self.evidence_heads.clone()].iter().any(|of_head| of_head.spans.has_forced()) {
            return;
        }
        let best_of_head = |head: usize| Some((head, self.best_span(head, &marginals[head], class)?));
        let candidates = self.evidence_heads.clone().filter_map(best_of_head);
        if let Some((head, span)) = candidates.max_by(|a, b| a.1.probability.total_cmp(&b.1.probability)) {
            marginals[head].spans.force_only(span);
        }
    }

    /// The likeliest span of `head` that is evidence for `class`. If none is listed, the likeliest single token.
    fn best_span(&self, head: usize, marginals: &Marginals, class: usize) -> Option<SpanProbability> {
        let head = &self.heads[head];
        let is_for_class = |span: &SpanProbability| head.class_of(span.kind) == Some(&self.classes()[class]);
        if let Some(span) = marginals.spans.all().iter().copied().find(is_for_class) {
            return Some(span);
        }
        let as_span = |(cell, &probability): (usize, &f64)| {
            let token = cell / head.labels.len();
            SpanProbability { start: token, end: token + 1, kind: cell % head.labels.len(), probability }
        };
        let tokens = marginals.evidence.as_ref()?.labels.iter().enumerate().map(as_span);
        let possible = tokens.filter(|span| is_for_class(span) && span.probability > 0.0);
        possible.max_by(|a, b| a.probability.total_cmp(&b.probability))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::labels::{ClassOptions, Evidence, Head, HeadKind, sentence_layers};
    use crate::settings::Classifier;

    /// Decodes two tokens that are cues with these probabilities, in a sentence that the class head finds a hedge with
    /// the probability `by_class_head`. Returns the probability of a hedge, and the tokens that are cues at `threshold`.
    fn decode(cues: [f64; 2], by_class_head: f64, threshold: f64) -> (f64, Vec<usize>) {
        let options = ClassOptions { neutral: Some("no".into()), classifier: Classifier::Crf };
        let evidence = Evidence { layer: "hedge".into(), classes: [("cue".into(), "yes".into())].into() };
        let heads = [
            Head { evidence: Some(evidence), ..Head::for_test("cues", HeadKind::Tag, &["O", "cue"]) },
            Head::for_test("hedge", HeadKind::Class(options), &["no", "yes"]),
        ];
        let unknown = Allowed::default();
        let mut marginals = [
            Marginals::for_test(&heads[0], &cues.map(|cue| [1.0 - cue, cue]), &unknown),
            Marginals::for_test(&heads[1], &[[1.0 - by_class_head, by_class_head], [1.0, 1.0]], &unknown),
        ];
        sentence_layers(&heads).next().unwrap().decode_class(&mut marginals, None, &unknown);
        (marginals[1].classes[1], marginals[0].spans_above(threshold).iter().map(|tag| tag.start).collect())
    }

    #[test]
    fn a_class_that_is_not_neutral_keeps_its_best_evidence_at_any_threshold() {
        // By the evidence the odds of a hedge are 0.28 : 0.72. The default weights are 0.5 and 0.4.
        let odds = (0.28_f64 / 0.72).powf(0.5) * 99_f64.powf(0.4);
        let (hedge, cues) = decode([0.1, 0.2], 0.99, 0.9);
        assert!((hedge - odds / (1.0 + odds)).abs() < 1e-9, "{hedge}");
        assert_eq!(cues, [1]);
        // The other token is now a cue with the probability 0.1 / 0.28 · 0.797 = 0.284.
        assert_eq!(decode([0.1, 0.2], 0.99, 0.28).1, [1, 0]);
        assert_eq!(decode([0.1, 0.2], 0.99, 0.29).1, [1]);
    }

    #[test]
    fn a_neutral_class_leaves_no_evidence() {
        let (hedge, cues) = decode([0.6, 0.2], 0.01, 0.01);
        assert!(hedge < 0.5 && cues.is_empty(), "{hedge}, {cues:?}");
    }
}
