//! The passages of text that the page shows, cut from their records so that the records need not be kept.

use std::ops::Range;

use tagloom_corpus::{ClassPrediction, Place, Record, Span, Word};

/// The tokens that are shown on each side of an error.
const CONTEXT_TOKENS: usize = 10;
/// The most tokens that are shown of an error itself.
const MAX_ERROR_TOKENS: usize = 60;
/// The most tokens that are shown of a classified record.
const MAX_RECORD_TOKENS: usize = 120;

/// A gold or predicted span over an excerpt.
pub(super) struct Mark {
    /// Counted from the start of the excerpt.
    pub(super) tokens: Range<usize>,
    pub(super) label: Word,
    /// Whether it is part of the error, and not just near it.
    pub(super) is_focus: bool,
}

/// A wrong tag or span, in its context.
pub(super) struct ErrorExcerpt {
    pub(super) confidence: f32,
    pub(super) place: Place,
    pub(super) tokens: Vec<Word>,
    pub(super) gold: Vec<Mark>,
    pub(super) predicted: Vec<Mark>,
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

impl ErrorExcerpt {
    /// The error at the tokens `focus` of `record`, with the gold and the predicted `spans` around it.
    pub(super) fn new(confidence: f32, record: &Record, focus: Range<usize>, spans: [&[Span]; 2]) -> Self {
        let sentence =
            record.sentences().find(|sentence| sentence.contains(&focus.start)).unwrap_or(focus.clone());
        let start = focus.start.saturating_sub(CONTEXT_TOKENS).max(sentence.start);
        let end = (focus.end.min(focus.start + MAX_ERROR_TOKENS) + CONTEXT_TOKENS).min(sentence.end);
        let mark = |span: &Span| Mark {
            tokens: span.tokens.start.max(start) - start..span.tokens.end.min(end) - start,
            label: span.label.clone(),
            is_focus: overlap(&span.tokens, &focus),
        };
        let [gold, predicted] = spans.map(|spans| {
            spans.iter().filter(|span| overlap(&span.tokens, &(start..end))).map(mark).collect()
        });
        let place = record.token_place(focus.start);
        Self { confidence, place, tokens: record.tokens[start..end].into(), gold, predicted }
    }
}

/// A record with the class that a model gave it, rightly or not.
pub(super) struct ClassExcerpt {
    pub(super) confidence: f32,
    pub(super) place: Place,
    pub(super) gold: Word,
    pub(super) predicted: Word,
    /// Each with its evidence for the predicted class. The neutral class has no evidence, so if that is predicted,
    /// it is the evidence for the gold class.
    pub(super) tokens: Vec<(Word, f32)>,
    /// Whether text is left out before the tokens, and after them.
    pub(super) is_cut_before: bool,
    pub(super) is_cut_after: bool,
}

impl ClassExcerpt {
    /// Of a long `record` it keeps the tokens around the strongest evidence.
    pub(super) fn new(record: &Record, [gold, predicted]: [&Word; 2], prediction: &ClassPrediction) -> Self {
        let evidence = prediction.evidence.get(predicted).or_else(|| prediction.evidence.get(gold));
        let score = |token: usize| evidence.map_or(0.0, |scores| scores[token]);
        let count = record.tokens.len();
        // `max_by` returns the last of equals, so in reverse it finds the first.
        let strongest = (0..count).rev().max_by(|a, b| score(*a).total_cmp(&score(*b))).unwrap_or(0);
        let end = (strongest.saturating_sub(MAX_RECORD_TOKENS / 2) + MAX_RECORD_TOKENS).min(count);
        let start = end.saturating_sub(MAX_RECORD_TOKENS);
        Self {
            confidence: prediction.confidence_of(predicted).unwrap_or(1.0),
            place: record.place().clone(),
            gold: gold.clone(),
            predicted: predicted.clone(),
            tokens: (start..end).map(|token| (record.tokens[token].clone(), score(token))).collect(),
            is_cut_before: start > 0,
            is_cut_after: end < count,
        }
    }
}
