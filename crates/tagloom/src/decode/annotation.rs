//! Cuts the marginals of a layer's heads into its tags or spans, each with its confidence.

use tagloom_corpus::{Annotation, Span};
use tagloom_crf::Allowed;

use super::{Calibration, Marginals};
use crate::labels::Head;

/// All that decoding needs of one head in one sequence.
#[derive(Clone, Copy)]
pub(super) struct HeadPrediction<'a> {
    pub(super) head: &'a Head,
    pub(super) calibration: &'a Calibration,
    pub(super) marginals: &'a Marginals,
    pub(super) known: &'a Allowed,
}

impl HeadPrediction<'_> {
    /// Each token's state at the head's threshold, and the probability of its tag.
    pub(super) fn decode(self) -> Vec<(usize, f64)> {
        self.marginals.decode(self.head, self.calibration.threshold)
    }

    fn is_known(self, token: usize) -> bool {
        !self.known.at(token).is_empty()
    }

    fn token_confidence(self, token: usize, probability: f64) -> f32 {
        if self.is_known(token) { 1.0 } else { self.calibration.tokens.apply(probability) as f32 }
    }

    fn spans(self) -> impl Iterator<Item = Span> {
        self.marginals.spans_above(self.calibration.threshold).iter().map(move |span| {
            // A span whose start is known may still have an open end, and is then less than certain.
            let is_given = span.probability > 1.0 - 1e-9 && self.is_known(span.start);
            let confidence =
                if is_given { 1.0 } else { self.calibration.spans.apply(span.probability) as f32 };
            Span {
                confidence: Some(confidence),
                ..Span::new(span.start..span.end, &self.head.labels[span.kind])
            }
        })
    }
}

/// The annotation of one sequence in one layer, from the `predictions` of the layer's heads.
pub(super) fn annotation(predictions: &[HeadPrediction]) -> Annotation {
    if predictions[0].head.is_span() { span_annotation(predictions) } else { tag_annotation(predictions[0]) }
}

fn tag_annotation(prediction: HeadPrediction) -> Annotation {
    let of_token = |(token, (state, probability))| {
        (Some(prediction.head.tag(state)), prediction.token_confidence(token, probability))
    };
    let (tags, confidence) = prediction.decode().into_iter().enumerate().map(of_token).unzip();
    Annotation { tags, confidence, ..Annotation::default() }
}

fn span_annotation(predictions: &[HeadPrediction]) -> Annotation {
    let tokens = predictions[0].marginals.tokens();
    let mut spans = Vec::new();
    predictions.iter().for_each(|prediction| spans.extend(prediction.spans()));
    let annotation = Annotation::of_spans(spans, tokens);

    // With several heads, a token is as sure as the least sure of those that give it the tag that is written.
    let mut confidence = vec![1.0_f32; tokens];
    for prediction in predictions {
        for (token, (state, probability)) in prediction.decode().into_iter().enumerate() {
            if predictions.len() == 1 || annotation.tags[token].as_ref() == Some(&prediction.head.tag(state))
            {
                confidence[token] = confidence[token].min(prediction.token_confidence(token, probability));
            }
        }
    }
    Annotation { confidence, ..annotation }
}
