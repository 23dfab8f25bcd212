//! Cuts the marginals of a layer's heads into its tags or spans, each with its confidence.

use tagloom_corpus::{Annotation, Span};
use tagloom_crf::Allowed;

use super::{Calibration, Marginals};
use crate::labels::Head;

/// One head's say in one sentence.
#[derive(Clone, Copy)]
pub(super) struct HeadPrediction<'a> {
    pub(super) head: &'a Head,
    pub(super) calibration: &'a Calibration,
    pub(super) marginals: &'a Marginals,
    pub(super) known: &'a Allowed,
}

/// The annotation of one sentence in one layer, from the answers of the layer's heads.
pub(super) fn annotation(answers: &[HeadPrediction]) -> Annotation {
    let confidence_of = |answer: &HeadPrediction, token: usize, probability: f64| {
        if answer.known.at(token).is_empty() {
            answer.calibration.tokens.apply(probability) as f32
        } else {
            1.0
        }
    };
    let decoded =
        |answer: &HeadPrediction| answer.marginals.decode(answer.head, answer.calibration.threshold);
    let (first, tokens) = (&answers[0], answers[0].marginals.tokens());
    if !first.head.is_span() {
        let tag = |(token, (state, p))| (Some(first.head.tag(state)), confidence_of(first, token, p));
        let (tags, confidence) = decoded(first).into_iter().enumerate().map(tag).unzip();
        return Annotation { tags, confidence, ..Annotation::default() };
    }
    let mut spans = Vec::new();
    for HeadPrediction { head, calibration, marginals, known } in answers {
        spans.extend(marginals.spans_above(calibration.threshold).iter().map(|span| {
            let is_given = span.probability > 1.0 - 1e-9 && !known.at(span.start).is_empty();
            let confidence = if is_given { 1.0 } else { calibration.spans.apply(span.probability) as f32 };
            Span { confidence: Some(confidence), ..Span::new(span.start..span.end, &head.labels[span.kind]) }
        }));
    }
    let mut annotation = Annotation::of_spans(spans, tokens);
    // With several heads, a token is as sure as the least sure of those that give it its tag.
    annotation.confidence = vec![1.0; tokens];
    for answer in answers {
        for (token, (state, probability)) in decoded(answer).into_iter().enumerate() {
            if answers.len() == 1 || annotation.tags[token].as_ref() == Some(&answer.head.tag(state)) {
                annotation.confidence[token] =
                    annotation.confidence[token].min(confidence_of(answer, token, probability));
            }
        }
    }
    annotation
}
