//! Gives span heads a classifier of whole spans, where labels are few and held-out sentences do not speak against it.

use std::ops::Range;

use rayon::prelude::*;
use tagloom_crf::Bioes;

use super::assessment::{Assessment, Trial};
use super::held_out::HeldOutSet;
use super::stacking::Choice;
use super::trainer::{Trainer, of_split};
use crate::Result;
use crate::decode::Marginals;
use crate::encoders::spans::{SpanClassifier, TypedSpan, pooled};
use crate::model::Stage;
use crate::train::data::{Dataset, Example, Split};

/// With more spans than this the CRF has nearly caught up, and the classifier would make training and tagging slow.
const MAX_SPANS: usize = 2000;
/// A CRF that is this good leaves so few errors that a gain on them is mostly chance.
const GOOD_F1: f64 = 0.9;
/// With fewer types there is little to confuse, and with more its weights are too many.
const TYPES: std::ops::RangeInclusive<usize> = 3..=100;
/// By how many standard errors the held-out F1 may fall. The classifier mostly helps, and a few held-out sentences would often
/// reject it by chance, so it has the benefit of the doubt.
const TOLERATED_LOSS: f64 = 1.5;

/// The index of a training example, and the tokens and the type of each of its spans.
type GoldSpans = (usize, Vec<(Range<usize>, usize)>);

/// The spans in `head` whose every state is known, for each of `examples` that has any.
fn gold_spans(examples: &[Example], head: usize, bioes: Bioes) -> Vec<GoldSpans> {
    let of_example = |example: &Example| {
        let (mut spans, mut open) = (Vec::new(), None);
        for token in 0..example.tokens() {
            let parts =
                if let &[state] = example.gold[head].at(token) { bioes.parts(state as usize) } else { None };
            open = parts.and_then(|(role, _)| if role.starts() { Some(token) } else { open });
            if let Some((start, (_, kind))) = open.zip(parts.filter(|(role, _)| role.ends())) {
                spans.push((start..token + 1, kind));
            }
        }
        spans
    };
    examples.iter().map(of_example).enumerate().filter(|(_, spans)| !spans.is_empty()).collect()
}

/// What the classifier of `head` starts from, if it may have one: an empty one, or that of the parent model.
fn starting_point(Trainer { job, heads, .. }: Trainer, head: usize) -> Option<SpanClassifier> {
    let Some(parent) = job.parent.filter(|parent| head < parent.heads.len()) else {
        // A BiLSTM that is not blended is there to be studied alone.
        let may_have = (job.config.has_sparse_weights() || job.config.tuning().is_some())
            && !job.is_silver
            && heads[head].evidence.is_none()
            && !heads[head].answers_with_best_path()
            && TYPES.contains(&heads[head].labels.len());
        return may_have.then(SpanClassifier::default);
    };
    let (inherited, moved) =
        (parent.span_classifiers[head].as_ref()?, parent.heads[head].labels_in(&heads[head]));
    let types = inherited.types.iter().map(|&old| moved[old]).collect();
    Some(inherited.with_types(types, |kind| Vec::from_iter(moved.iter().position(|&new| new == kind))))
}

/// For each of `gold`, its spans with the vectors that `stage` gives them.
fn with_vectors<'a>(
    stage: &Stage,
    examples: &'a [Example],
    gold: &[GoldSpans],
) -> Result<Vec<Vec<TypedSpan<'a>>>> {
    let sentences = Vec::from_iter(gold.iter().map(|(index, _)| &examples[*index].prepared));
    stage.encoder.encode_prepared(&sentences, |position, encoded| {
        let (index, spans) = &gold[position];
        let tokens = &examples[*index].record.tokens;
        let typed = |(span, kind): (Range<usize>, usize)| TypedSpan {
            tokens,
            kind,
            pooled: pooled(encoded.word_vectors(), tokens.len(), span.clone()),
            span,
        };
        Ok(spans.iter().cloned().map(typed).collect())
    })
}

/// One head's classifier, as it is tried on each split.
struct Candidate<'a> {
    head: usize,
    start: SpanClassifier,
    gold: Vec<GoldSpans>,
    trainer: Trainer<'a>,
    data: &'a Dataset<'a>,
}

impl Candidate<'_> {
    /// The classifier of the examples in `split`, on the vectors of that split's `stage`.
    fn fit(&self, split: Split, stage: &Stage) -> Result<SpanClassifier> {
        let included =
            self.gold.iter().filter(|(index, _)| split.includes(*index, self.data.plan.cv_folds()));
        let spans = with_vectors(stage, &self.data.train, &Vec::from_iter(included.cloned()))?;
        Ok(self.start.fitted(&Vec::from_iter(spans.iter().flatten()), self.trainer.job.config.seed))
    }

    /// The classifier of all the examples, and each held-out example's marginals as that of its own split revises them.
    fn try_out(&self, held_out: &HeldOutSet, choice: &Choice) -> Result<(SpanClassifier, Vec<Marginals>)> {
        let on_split = |split: Split| {
            let stage = choice.first.get(split);
            let classifier = self.fit(split, stage)?;
            let (indices, examples) = of_split(&held_out.examples, split);
            let sentences = Vec::from_iter(examples.iter().map(|example| &example.prepared));
            let retyped = stage.encoder.encode_prepared(&sentences, |position, encoded| {
                let mut marginals = choice.predictions[indices[position]][self.head].clone();
                let (head, tokens) = (&self.trainer.heads[self.head], &examples[position].record.tokens);
                classifier.retype(&mut marginals, head, &|_| false, tokens, encoded.word_vectors());
                Ok((indices[position], marginals))
            })?;
            Ok((classifier, retyped))
        };
        let splits = Vec::from_iter(Split::with_folds(choice.scored_folds));
        let (mut classifiers, retyped): (Vec<_>, Vec<_>) =
            splits.into_par_iter().map(on_split).collect::<Result<_>>()?;
        let mut retyped = Vec::from_iter(retyped.into_iter().flatten());
        retyped.sort_by_key(|(index, _)| *index);
        Ok((classifiers.swap_remove(0), retyped.into_iter().map(|(_, marginals)| marginals).collect()))
    }
}

/// Adds the classifiers to `choice`, and revises its predictions by them. A training that was stopped gets no new one.
pub(crate) fn add_span_classifiers(trainer: Trainer, data: &Dataset, choice: &mut Choice) -> Result<()> {
    let Trainer { job, heads, .. } = trainer;
    let held_out = HeldOutSet::new(trainer, data, choice.scored_folds);
    for (head, bioes) in heads.iter().enumerate().filter_map(|(index, head)| Some((index, head.spans()?))) {
        let Some(start) = starting_point(trainer, head) else { continue };
        let is_inherited = !start.types.is_empty();
        // Sentences that were annotated for new types alone would teach it to give every span one of those.
        let is_frozen = trainer.context(data).frozen([head].into_iter()).any();
        let gold = if is_frozen { Vec::new() } else { gold_spans(&data.train, head, bioes) };
        let count: usize = gold.iter().map(|(_, spans)| spans.len()).sum();
        let has_room = choice.assessments[head].f1().is_some_and(|f1| f1 < GOOD_F1);
        if count > MAX_SPANS || !(is_inherited || has_room) {
            continue;
        }
        if !is_inherited && job.monitor.is_stopped() {
            choice.stages.is_interrupted = true;
            continue;
        }

        let (classifier, retyped) =
            Candidate { head, start, gold, trainer, data }.try_out(&held_out, choice)?;
        let trials = held_out.gold(head).zip(&retyped).map(|(gold, marginals)| Trial { marginals, gold });
        let assessment = Assessment::new(&heads[head], &Vec::from_iter(trials));
        if is_inherited || !choice.assessments[head].beats_by(TOLERATED_LOSS, &assessment) {
            choice.assessments[head] = assessment;
            for (predicted, marginals) in choice.predictions.iter_mut().zip(retyped) {
                predicted[head] = marginals;
            }
            choice.stages.span_classifiers[head] = Some(classifier);
        }
    }
    Ok(())
}
