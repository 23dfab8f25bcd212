//! Gives the span heads of a sparse model a classifier of whole spans, where labels are few and held-out sentences gain by it.

use rayon::prelude::*;
use tagloom_crf::{Allowed, Bioes};

use super::assessment::{Assessment, Trial};
use super::held_out::HeldOutSet;
use super::stacking::Choice;
use super::trainer::Trainer;
use crate::encoders::sparse::{SpanClassifier, TypedSpan};
use crate::train::data::{Dataset, Example, Split};

/// With more spans than this the CRF has caught up, and the classifier would only make the model larger and slower.
const MAX_SPANS: usize = 2000;
/// With fewer types there is little to confuse, and with more its dense weights are too many.
const TYPES: std::ops::RangeInclusive<usize> = 3..=100;

/// The spans of `example` in `head` whose every state is known.
fn gold_spans<'a>(example: &'a Example, head: usize, bioes: Bioes) -> Vec<TypedSpan<'a>> {
    let (mut spans, mut open) = (Vec::new(), None);
    for token in 0..example.tokens() {
        let parts =
            if let &[state] = example.gold[head].at(token) { bioes.parts(state as usize) } else { None };
        open = parts.and_then(|(role, _)| if role.starts() { Some(token) } else { open });
        if let Some((start, (_, kind))) = open.zip(parts.filter(|(role, _)| role.ends())) {
            spans.push(TypedSpan { tokens: &example.record.tokens, span: start..token + 1, kind });
        }
    }
    spans
}

/// What the classifier of `head` starts from, if it may have one: an empty one, or that of the parent model.
fn starting_point(Trainer { job, heads, .. }: Trainer, head: usize) -> Option<SpanClassifier> {
    let Some(parent) = job.parent.filter(|parent| head < parent.heads.len()) else {
        let may_have = !job.config.has_network()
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

/// Adds the classifiers to `choice`, and revises its predictions by them.
pub(crate) fn add_span_classifiers(trainer: Trainer, data: &Dataset, choice: &mut Choice) {
    let Trainer { job, heads, .. } = trainer;
    let held_out = HeldOutSet::new(trainer, data, choice.scored_folds);
    for (head, bioes) in heads.iter().enumerate().filter_map(|(index, head)| Some((index, head.spans()?))) {
        let Some(start) = starting_point(trainer, head) else { continue };
        let is_inherited = !start.types.is_empty();
        if !is_inherited && choice.assessments[head].support() == 0 {
            continue;
        }
        let spans_of = |split: Split| {
            let examples = data
                .train
                .iter()
                .enumerate()
                .filter(|(index, _)| split.includes(*index, data.plan.cv_folds()));
            Vec::from_iter(examples.flat_map(|(_, example)| gold_spans(example, head, bioes)))
        };
        // Sentences that were annotated for new types alone would teach it to give every span one of those.
        let is_frozen = trainer.context(data).frozen([head].into_iter()).any();
        if !is_frozen && spans_of(Split::All).len() > MAX_SPANS {
            continue;
        }
        let fit = |split: Split| {
            if is_frozen { start.clone() } else { start.fitted(&spans_of(split), job.config.seed) }
        };
        let mut by_split: Vec<_> =
            Vec::from_iter(Split::with_folds(choice.scored_folds)).into_par_iter().map(fit).collect();

        let retyped: Vec<_> = (held_out.examples.par_iter().zip(&choice.predictions))
            .map(|((example, split), predicted)| {
                let (classifier, mut marginals) = (&by_split[split.index()], predicted[head].clone());
                marginals.retype(
                    &heads[head],
                    &Allowed::default(),
                    &classifier.types,
                    classifier.scorer(&example.record.tokens),
                );
                marginals
            })
            .collect();
        let trials = held_out.gold(head).zip(&retyped).map(|(gold, marginals)| Trial { marginals, gold });
        let assessment = Assessment::new(&heads[head], &Vec::from_iter(trials));
        if is_inherited || assessment.f1() > choice.assessments[head].f1() {
            choice.assessments[head] = assessment;
            choice
                .predictions
                .iter_mut()
                .zip(retyped)
                .for_each(|(predicted, marginals)| predicted[head] = marginals);
            choice.stages.span_classifiers[head] = Some(by_split.swap_remove(0));
        }
    }
}
