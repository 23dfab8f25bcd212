//! What comparing a model's answers with gold labels shows of each layer.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use tagloom::internal::Matrix;
use tagloom_corpus::{Annotation, ClassPrediction, Place, Record, Span, Word};

use super::evidence::Judged;

/// How many of each layer's errors are shown.
const MOST_ERRORS: usize = 30;
/// The tokens that are shown on each side of an error, and the most of an error itself.
const CONTEXT: usize = 10;
const LONGEST: usize = 60;
/// How many right answers are shown with their evidence, for each class and in all.
const CLASS_EXAMPLES: usize = 8;
const MOST_EXAMPLES: usize = 60;
const MOST_CONFUSED: usize = 500;
const BINS: usize = 10;

#[derive(Default)]
pub(super) struct Findings {
    /// The errors, by gold and predicted label. `None` is no span with those ends.
    confusions: BTreeMap<[Option<Word>; 2], usize>,
    pub(super) bins: [Bin; BINS],
    /// The most confident first.
    pub(super) errors: Vec<Mistake>,
    /// In a sentence layer, those in their place, and some right answers that have evidence.
    pub(super) wrong_classes: Vec<Judged>,
    pub(super) examples: Vec<Judged>,
}

/// The answers with about the same confidence.
#[derive(Default, Clone, Copy)]
pub(super) struct Bin {
    pub(super) answers: usize,
    pub(super) confidence: f64,
    pub(super) right: usize,
}

/// Tokens with a label, and whether they are part of the error.
pub(super) type Mark = (Range<usize>, Word, bool);

pub(super) struct Mistake {
    pub(super) confidence: f32,
    pub(super) place: Place,
    pub(super) tokens: Vec<Word>,
    /// The gold marks and the predicted ones, over `tokens`.
    pub(super) marks: [Vec<Mark>; 2],
}

impl Findings {
    fn answer(&mut self, confidence: f32, is_right: bool) {
        let bin = &mut self.bins[((confidence * BINS as f32) as usize).min(BINS - 1)];
        bin.answers += 1;
        bin.confidence += f64::from(confidence);
        bin.right += usize::from(is_right);
    }

    fn confuse(&mut self, gold: Option<&Word>, predicted: Option<&Word>) {
        *self.confusions.entry([gold.cloned(), predicted.cloned()]).or_default() += 1;
    }

    /// Keeps the error about `focus` if it is among the most confident.
    fn err(&mut self, confidence: f32, record: &Record, focus: Range<usize>, spans: [&[Span]; 2]) {
        let rank = self.errors.partition_point(|other| other.confidence >= confidence);
        if rank >= MOST_ERRORS {
            return;
        }
        let sentence =
            record.sentences().find(|sentence| sentence.contains(&focus.start)).unwrap_or(focus.clone());
        let start = focus.start.saturating_sub(CONTEXT).max(sentence.start);
        let end = (focus.end.min(focus.start + LONGEST) + CONTEXT).min(sentence.end);
        let overlaps = |span: &Span, other: &Range<usize>| {
            span.tokens.start < other.end && other.start < span.tokens.end
        };
        let marks = spans.map(|spans| {
            let mark = |span: &Span| {
                (
                    span.tokens.start.max(start) - start..span.tokens.end.min(end) - start,
                    span.label.clone(),
                    overlaps(span, &focus),
                )
            };
            spans.iter().filter(|span| overlaps(span, &(start..end))).map(mark).collect()
        });
        let (place, tokens) = (record.token_place(focus.start), record.tokens[start..end].into());
        self.errors.insert(rank, Mistake { confidence, place, tokens, marks });
        self.errors.truncate(MOST_ERRORS);
    }

    /// `gold` is a layer of `record`, and `predicted` is over the same tokens.
    pub(super) fn add_tags(&mut self, record: &Record, gold: &Annotation, predicted: &Annotation) {
        for (token, (tags, &confidence)) in
            gold.tags.iter().zip(&predicted.tags).zip(&predicted.confidence).enumerate()
        {
            let (Some(wanted), Some(found)) = tags else { continue };
            self.answer(confidence, wanted == found);
            if wanted != found {
                self.confuse(Some(wanted), Some(found));
                let [wanted, found] = [wanted, found].map(|tag| [Span::new(token..token + 1, tag)]);
                self.err(confidence, record, token..token + 1, [&wanted, &found]);
            }
        }
    }

    /// As [`Findings::add_tags`]. A predicted span counts only if the gold knows all of its tokens.
    pub(super) fn add_spans(&mut self, record: &Record, gold: &Annotation, predicted: &Annotation) {
        let (wanted, found) = (record.spans(gold), record.spans(predicted));
        let mut unmatched: HashMap<&Range<usize>, Vec<&Word>> = HashMap::new();
        wanted.iter().for_each(|span| unmatched.entry(&span.tokens).or_default().push(&span.label));
        let mut wrong = Vec::new();
        for span in found.iter().filter(|span| gold.tags[span.tokens.clone()].iter().all(Option::is_some)) {
            let labels = unmatched.entry(&span.tokens).or_default();
            let right =
                labels.iter().position(|label| **label == span.label).map(|index| labels.swap_remove(index));
            self.answer(span.confidence.unwrap_or(1.0), right.is_some());
            wrong.extend(right.is_none().then_some(span));
        }
        let mut is_shown = vec![false; record.tokens.len()];
        for span in wrong {
            self.confuse(unmatched.get_mut(&span.tokens).and_then(Vec::pop), Some(&span.label));
            self.err(span.confidence.unwrap_or(1.0), record, span.tokens.clone(), [&wanted, &found]);
            is_shown[span.tokens.clone()].fill(true);
        }
        for span in wanted.iter() {
            let Some(label) = unmatched.get_mut(&span.tokens).and_then(Vec::pop) else { continue };
            self.confuse(Some(label), None);
            // The model is as sure of a miss as of the least sure tag that it gave there instead.
            if !is_shown[span.tokens.clone()].contains(&true) {
                let confidence =
                    predicted.confidence[span.tokens.clone()].iter().copied().fold(1.0, f32::min);
                self.err(confidence, record, span.tokens.clone(), [&wanted, &found]);
            }
        }
    }

    /// `classes` are the gold one and that of `predicted`.
    pub(super) fn add_class(&mut self, predicted: &Record, classes: [&Word; 2], verdict: &ClassPrediction) {
        let ([wanted, found], confidence) = (classes, verdict.confidence.unwrap_or(1.0));
        self.answer(confidence, wanted == found);
        if wanted != found {
            self.confuse(Some(wanted), Some(found));
            let rank = self.wrong_classes.partition_point(|other| other.confidence >= confidence);
            self.wrong_classes.insert(rank, Judged::new(predicted, classes, verdict));
            self.wrong_classes.truncate(MOST_ERRORS);
        } else if verdict.evidence.contains_key(found) && self.examples.len() < MOST_EXAMPLES {
            let own = self.examples.iter().filter(|other| other.classes[1] == found).count();
            self.examples.extend((own < CLASS_EXAMPLES).then(|| Judged::new(predicted, classes, verdict)));
        }
    }

    /// The mean gap between confidence and the share of right answers.
    pub(super) fn calibration_error(&self) -> Option<f64> {
        let answers: usize = self.bins.iter().map(|bin| bin.answers).sum();
        (answers > 0).then(|| {
            self.bins.iter().map(|bin| (bin.confidence - bin.right as f64).abs()).sum::<f64>()
                / answers as f64
        })
    }

    /// `None` if there are no errors.
    pub(super) fn confusions(&self) -> Option<Matrix> {
        let mut counts: BTreeMap<&Option<Word>, usize> = BTreeMap::new();
        for (pair, count) in &self.confusions {
            pair.iter().for_each(|label| *counts.entry(label).or_default() += count);
        }
        // The gold may have any number of labels, and the matrix grows with its square.
        let mut labels: Vec<&Option<Word>> = counts.keys().copied().collect();
        labels.sort_by_key(|label| std::cmp::Reverse(counts[label]));
        labels.truncate(MOST_CONFUSED);
        labels.sort();
        let mut values = vec![0.0; labels.len() * labels.len()];
        for (pair, &count) in &self.confusions {
            if let [Ok(row), Ok(column)] = pair.each_ref().map(|label| labels.binary_search(&label)) {
                values[row * labels.len() + column] = count as f64;
            }
        }
        let names: Vec<String> =
            labels.iter().map(|label| label.as_deref().unwrap_or("(no span)").into()).collect();
        let titles = ["gold", "predicted"].map(String::from);
        (!names.is_empty()).then(|| Matrix { titles, labels: [names.clone(), names], values })
    }
}
