//! What comparing a model's answers with gold labels shows of each layer.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use tagloom::internal::Matrix;
use tagloom_corpus::{Annotation, ClassPrediction, Classes, NO_CLASS, Record, Span, Word};

use super::excerpts::{ClassExcerpt, ErrorExcerpt};

/// How many of each layer's errors are shown.
const MAX_ERRORS: usize = 30;
/// How many right answers are shown with their evidence, for each class and in all.
const MAX_EXAMPLES_PER_CLASS: usize = 8;
const MAX_EXAMPLES: usize = 60;
/// The most labels in a confusion matrix.
const MAX_CONFUSED_LABELS: usize = 500;
/// The bins of a reliability diagram.
const BINS: usize = 10;

/// One layer's confusions, reliability and errors, gathered record by record.
#[derive(Default)]
pub(super) struct Findings {
    /// The number of errors, by gold and predicted label. `None` means that there is no span with those offsets.
    confusions: BTreeMap<[Option<Word>; 2], usize>,
    pub(super) bins: [Bin; BINS],
    /// The errors in a token layer, the most confident first.
    pub(super) errors: Vec<ErrorExcerpt>,
    /// The errors in a sentence layer, the most confident first.
    pub(super) wrong_classes: Vec<ClassExcerpt>,
    /// The first right answers in a sentence layer that have evidence.
    pub(super) right_classes: Vec<ClassExcerpt>,
}

/// The predictions with about the same confidence.
#[derive(Default, Clone, Copy)]
pub(super) struct Bin {
    pub(super) predictions: usize,
    pub(super) confidence_sum: f64,
    pub(super) correct: usize,
}

impl Findings {
    fn count_prediction(&mut self, confidence: f32, is_correct: bool) {
        let bin = &mut self.bins[((confidence * BINS as f32) as usize).min(BINS - 1)];
        bin.predictions += 1;
        bin.confidence_sum += f64::from(confidence);
        bin.correct += usize::from(is_correct);
    }

    fn count_confusion(&mut self, gold: Option<&Word>, predicted: Option<&Word>) {
        *self.confusions.entry([gold.cloned(), predicted.cloned()]).or_default() += 1;
    }

    /// Keeps the error at the tokens `focus` if it is among the most confident.
    fn keep_error(&mut self, confidence: f32, record: &Record, focus: Range<usize>, spans: [&[Span]; 2]) {
        let rank = self.errors.partition_point(|other| other.confidence >= confidence);
        if rank < MAX_ERRORS {
            self.errors.insert(rank, ErrorExcerpt::new(confidence, record, focus, spans));
            self.errors.truncate(MAX_ERRORS);
        }
    }

    /// Compares a layer of plain tags. `gold` is a layer of `record`, and `predicted` is over the same tokens.
    pub(super) fn add_tags(&mut self, record: &Record, gold: &Annotation, predicted: &Annotation) {
        for (token, (tags, &confidence)) in
            gold.tags.iter().zip(&predicted.tags).zip(&predicted.confidence).enumerate()
        {
            let (Some(gold_tag), Some(predicted_tag)) = tags else { continue };
            self.count_prediction(confidence, gold_tag == predicted_tag);
            if gold_tag != predicted_tag {
                self.count_confusion(Some(gold_tag), Some(predicted_tag));
                let [gold_span, predicted_span] =
                    [gold_tag, predicted_tag].map(|tag| [Span::new(token..token + 1, tag)]);
                self.keep_error(confidence, record, token..token + 1, [&gold_span, &predicted_span]);
            }
        }
    }

    /// As [`Findings::add_tags`], for spans. A predicted span counts only if the gold knows all of its tokens.
    pub(super) fn add_spans(&mut self, record: &Record, gold: &Annotation, predicted: &Annotation) {
        let gold_spans = record.spans(gold);
        let predicted_spans = record.spans(predicted);
        let both: [&[Span]; 2] = [&gold_spans, &predicted_spans];

        // The gold labels that no predicted span has accounted for yet, by their tokens.
        let mut unmatched: HashMap<&Range<usize>, Vec<&Word>> = HashMap::new();
        for span in gold_spans.iter() {
            unmatched.entry(&span.tokens).or_default().push(&span.label);
        }
        let mut wrong = Vec::new();
        let is_gold_known = |span: &&Span| gold.tags[span.tokens.clone()].iter().all(Option::is_some);
        for span in predicted_spans.iter().filter(is_gold_known) {
            let labels = unmatched.entry(&span.tokens).or_default();
            let matching = labels.iter().position(|label| **label == span.label);
            self.count_prediction(span.confidence.unwrap_or(1.0), matching.is_some());
            match matching {
                Some(index) => _ = labels.swap_remove(index),
                None => wrong.push(span),
            }
        }

        // A wrong span is confused with a gold span over the same tokens if one is left, and else it is spurious.
        let mut is_shown = vec![false; record.tokens.len()];
        for span in wrong {
            self.count_confusion(unmatched.get_mut(&span.tokens).and_then(Vec::pop), Some(&span.label));
            self.keep_error(span.confidence.unwrap_or(1.0), record, span.tokens.clone(), both);
            is_shown[span.tokens.clone()].fill(true);
        }

        // The gold spans that remain were missed. One that overlaps a wrong span is shown with that already.
        for span in gold_spans.iter() {
            let Some(label) = unmatched.get_mut(&span.tokens).and_then(Vec::pop) else { continue };
            self.count_confusion(Some(label), None);
            if !is_shown[span.tokens.clone()].contains(&true) {
                // A miss has no confidence, so it takes the lowest among the tags that the model gave there instead.
                let confidence =
                    predicted.confidence[span.tokens.clone()].iter().copied().fold(1.0, f32::min);
                self.keep_error(confidence, record, span.tokens.clone(), both);
            }
        }
    }

    /// Compares the gold and the predicted of `classes`, in a sentence layer of the tagged `record`.
    pub(super) fn add_class(&mut self, record: &Record, classes: [&Word; 2], prediction: &ClassPrediction) {
        let [gold, predicted] = classes;
        let confidence = prediction.confidence.unwrap_or(1.0);
        self.count_prediction(confidence, gold == predicted);
        if gold != predicted {
            self.count_confusion(Some(gold), Some(predicted));
            self.keep_wrong_class(ClassExcerpt::new(record, classes, prediction));
        } else {
            self.keep_right_class(record, predicted, prediction);
        }
    }

    /// The same in a layer of sets, whose classes are `known`. A wrong class is confused with a missed one while any is
    /// left.
    pub(super) fn add_class_sets(
        &mut self,
        record: &Record,
        [gold, predicted]: [&Classes; 2],
        known: Option<&BTreeSet<Word>>,
        prediction: &ClassPrediction,
    ) {
        let is_known = |class: &str| known.is_some_and(|known| known.contains(class));
        let [mut missed, found] = [gold, predicted].map(|classes| classes.members(is_known));
        let mut wrong = Vec::new();
        for class in found.iter().filter(|class| gold.has(class).is_some()) {
            let is_right = missed.contains(class);
            self.count_prediction(prediction.confidence_of(class).unwrap_or(1.0), is_right);
            if is_right {
                self.keep_right_class(record, class, prediction)
            } else {
                wrong.push(class.clone())
            }
        }
        missed.retain(|class| !found.contains(class));
        let none = Word::from(NO_CLASS);
        let pair = |index: usize| [&missed, &wrong].map(|classes| classes.get(index).unwrap_or(&none));
        let errors = missed.len().max(wrong.len());
        (0..errors).map(pair).for_each(|[gold, predicted]| self.count_confusion(Some(gold), Some(predicted)));
        if errors > 0 {
            let [gold, predicted] = [gold, predicted].map(|classes| classes.to_string().into());
            self.keep_wrong_class(ClassExcerpt {
                gold,
                predicted,
                ..ClassExcerpt::new(record, pair(0), prediction)
            });
        }
    }

    fn keep_wrong_class(&mut self, excerpt: ClassExcerpt) {
        let rank = self.wrong_classes.partition_point(|other| other.confidence >= excerpt.confidence);
        self.wrong_classes.insert(rank, excerpt);
        self.wrong_classes.truncate(MAX_ERRORS);
    }

    fn keep_right_class(&mut self, record: &Record, class: &Word, prediction: &ClassPrediction) {
        let of_this_class = self.right_classes.iter().filter(|other| other.predicted == class);
        if prediction.evidence.contains_key(class)
            && self.right_classes.len() < MAX_EXAMPLES
            && of_this_class.count() < MAX_EXAMPLES_PER_CLASS
        {
            self.right_classes.push(ClassExcerpt::new(record, [class; 2], prediction));
        }
    }

    /// The expected calibration error: the gap between a bin's mean confidence and its accuracy, averaged over the
    /// bins by their sizes. `None` if nothing was predicted.
    pub(super) fn calibration_error(&self) -> Option<f64> {
        let predictions: usize = self.bins.iter().map(|bin| bin.predictions).sum();
        let gaps: f64 = self.bins.iter().map(|bin| (bin.confidence_sum - bin.correct as f64).abs()).sum();
        (predictions > 0).then(|| gaps / predictions as f64)
    }

    /// The gold and the predicted label of the commonest error in which one of them is `label`, and its count.
    pub(super) fn commonest_confusion(&self, label: &Word) -> Option<(&[Option<Word>; 2], &usize)> {
        let of_label =
            self.confusions.iter().filter(|(pair, _)| pair.iter().flatten().any(|side| side == label));
        of_label.max_by_key(|(_, count)| **count)
    }

    /// The errors as `[gold, predicted]` counts, or `None` if there are none.
    pub(super) fn confusion_matrix(&self) -> Option<Matrix> {
        let mut counts: BTreeMap<&Option<Word>, usize> = BTreeMap::new();
        for (pair, count) in &self.confusions {
            for label in pair {
                *counts.entry(label).or_default() += count;
            }
        }
        // The gold may have any number of labels, and the matrix grows with its square, so only the most confused
        // labels are kept.
        let mut labels: Vec<&Option<Word>> = counts.keys().copied().collect();
        labels.sort_by_key(|label| std::cmp::Reverse(counts[label]));
        labels.truncate(MAX_CONFUSED_LABELS);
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
