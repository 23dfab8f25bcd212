//! Gives span heads a classifier of whole spans, where labels are few and held-out sentences do not speak against it.

use std::ops::Range;

use rayon::prelude::*;
use tagloom_crf::{Allowed, Bioes};

use super::assessment::{Assessment, Trial};
use super::held_out::HeldOutSet;
use super::stacking::Choice;
use super::trainer::Trainer;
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

/// Adds the classifiers to `choice`, and revises its predictions by them.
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

        let fit = |split: Split| {
            let stage = choice.first_stage_of(split);
            let included = gold.iter().filter(|(index, _)| split.includes(*index, data.plan.cv_folds()));
            let spans = with_vectors(stage, &data.train, &Vec::from_iter(included.cloned()))?;
            let classifier = start.fitted(&Vec::from_iter(spans.iter().flatten()), job.config.seed);

            let examples = held_out.examples.iter().zip(&choice.predictions).enumerate();
            let examples = Vec::from_iter(examples.filter(|(_, ((_, of_example), _))| *of_example == split));
            let sentences = Vec::from_iter(examples.iter().map(|(_, ((example, _), _))| &example.prepared));
            let retyped = stage.encoder.encode_prepared(&sentences, |position, encoded| {
                let (index, ((example, _), predicted)) = examples[position];
                let mut marginals = predicted[head].clone();
                classifier.retype(
                    &mut marginals,
                    &heads[head],
                    &Allowed::default(),
                    &example.record.tokens,
                    encoded.word_vectors(),
                );
                Ok((index, marginals))
            })?;
            Ok((classifier, retyped))
        };
        let by_split = Vec::from_iter(Split::with_folds(choice.scored_folds))
            .into_par_iter()
            .map(fit)
            .collect::<Result<Vec<_>>>()?;
        let (mut classifiers, retyped): (Vec<_>, Vec<_>) = by_split.into_iter().unzip();
        let mut retyped: Vec<(usize, Marginals)> = retyped.into_iter().flatten().collect();
        retyped.sort_by_key(|(index, _)| *index);

        let trials =
            held_out.gold(head).zip(&retyped).map(|(gold, (_, marginals))| Trial { marginals, gold });
        let assessment = Assessment::new(&heads[head], &Vec::from_iter(trials));
        // It mostly helps, and by more on new text than a few held-out sentences show, so it has the benefit of the doubt.
        if is_inherited || !choice.assessments[head].clearly_beats(&assessment) {
            choice.assessments[head] = assessment;
            retyped.into_iter().for_each(|(index, marginals)| choice.predictions[index][head] = marginals);
            choice.stages.span_classifiers[head] = Some(classifiers.swap_remove(0));
        }
    }
    Ok(())
}
