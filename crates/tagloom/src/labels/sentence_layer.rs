//! A sentence layer with the heads that hold its evidence, and what their labels imply of each other.

use std::collections::BTreeSet;
use std::ops::Range;

use tagloom_corpus::{Criterion, EvidenceSource, Record, Word, quote};
use tagloom_crf::Allowed;

use super::Head;
use crate::settings::Classifier;

#[derive(Clone)]
pub(crate) struct SentenceLayer<'a> {
    pub(crate) heads: &'a [Head],
    /// The index of the head of its classes, and those of its witnesses.
    pub(crate) head: usize,
    pub(crate) evidence_heads: Range<usize>,
}

pub(crate) fn sentence_layers(heads: &[Head]) -> impl Iterator<Item = SentenceLayer<'_>> + Clone {
    (0..heads.len()).filter(|&head| heads[head].is_class()).map(move |head| {
        let is_own = |other: &Head| other.evidence.as_ref().is_some_and(|own| own.layer == heads[head].layer);
        let first = heads.iter().position(is_own).unwrap_or(0);
        SentenceLayer {
            heads,
            head,
            evidence_heads: first..first + heads.iter().filter(|other| is_own(other)).count(),
        }
    })
}

impl<'a> SentenceLayer<'a> {
    pub(crate) fn name(&self) -> &'a Word {
        let Head { layer, .. } = &self.heads[self.head];
        layer
    }

    pub(crate) fn classes(&self) -> &'a [Word] {
        &self.heads[self.head].labels
    }

    pub(crate) fn neutral(&self) -> Option<&'a Word> {
        self.heads[self.head].class()?.neutral.as_ref()
    }

    pub(crate) fn classifier(&self) -> Classifier {
        self.heads[self.head].class().map(|class| class.classifier).unwrap_or_default()
    }

    /// The indices of the classes that have evidence: all but the neutral one.
    pub(crate) fn non_neutral_classes(&self) -> impl Iterator<Item = usize> + Clone + use<'a> {
        let neutral = self.heads[self.head].outside();
        (0..self.classes().len()).filter(move |&class| Some(class) != neutral)
    }

    pub(crate) fn tied_layer(&self) -> Option<&'a Word> {
        self.heads[self.evidence_heads.clone()]
            .first()
            .map(|head| &head.layer)
            .filter(|layer| *layer != self.name())
    }

    /// The states of witness `head` that are evidence for `class`.
    pub(crate) fn states_for(
        &self,
        head: usize,
        class: usize,
    ) -> impl Iterator<Item = usize> + Clone + use<'a> {
        let (head, class) = (&self.heads[head], &self.classes()[class]);
        (0..head.states())
            .filter(move |&state| head.label_of(state).and_then(|own| head.class_of(own)) == Some(class))
    }

    /// How it is scored, and whether it has evidence.
    pub(crate) fn criterion(&self) -> (Criterion, bool) {
        let evidence_heads = self.heads[self.evidence_heads.clone()].iter().flat_map(|head| &head.evidence);
        let classes = evidence_heads.flat_map(|witness| witness.classes.clone()).collect();
        let layer = self.tied_layer().cloned().unwrap_or_default();
        let source = (!self.evidence_heads.is_empty()).then_some(EvidenceSource { layer, classes });
        let criterion = Criterion { layer: self.name().clone(), neutral: self.neutral().cloned(), source };
        (criterion, self.classifier() != Classifier::Last)
    }

    /// Whether a model file's heads make one.
    pub(crate) fn is_sound(&self) -> bool {
        let (own, evidence_heads) = (&self.heads[self.head], &self.heads[self.evidence_heads.clone()]);
        let telling: BTreeSet<&Word> =
            self.non_neutral_classes().map(|class| &self.classes()[class]).collect();
        let speaks = |head: &Head| {
            let mut labels = (0..head.states()).filter_map(|state| head.label_of(state));
            !head.is_class()
                && head.outside().is_some()
                && head.evidence.as_ref().is_some_and(|witness| witness.layer == own.layer)
                && labels.all(|label| head.class_of(label).is_some_and(|class| telling.contains(class)))
        };
        let is_seated = |class| self.states_for(self.evidence_heads.start, class).next().is_some();
        !own.is_span()
            && !telling.is_empty()
            && own.outside().is_some() == self.neutral().is_some()
            && evidence_heads.iter().all(speaks)
            && match self.classifier() {
                Classifier::Crf => evidence_heads.is_empty() == self.neutral().is_none(),
                Classifier::Attention => {
                    evidence_heads.len() == 1 && self.non_neutral_classes().all(is_seated)
                }
                Classifier::Last => evidence_heads.is_empty(),
            }
    }

    /// Adds to `known`, which is for all heads, what the token labels of `record` imply of its class, and a neutral
    /// class of the tokens if `fills_tokens`. Changes nothing, and says why, if they contradict each other.
    pub(crate) fn propagate_tie(
        &self,
        record: &Record,
        known: &mut [Allowed],
        fills_tokens: bool,
    ) -> Result<(), String> {
        let Some((name, neutral)) = self.neutral().zip(self.heads[self.head].outside()) else {
            return Ok(());
        };
        let (tokens, is_neutral) =
            (0..record.tokens.len(), record.label(self.name()).map(|class| class == name));
        let is_outside = |head: usize| {
            let outside = Vec::from_iter(self.heads[head].outside().map(|state| state as u32));
            tokens.clone().all(|token| known[head].at(token) == outside)
        };
        // An `O` may leave some span types open.
        let has_labels = self.tied_layer().and_then(|layer| record.has_labels_in(layer));
        let has_labels = has_labels.filter(|&has_any| has_any || self.evidence_heads.clone().all(is_outside));
        let everywhere = |states: &[usize]| {
            let mut allowed = Allowed::default();
            tokens.clone().for_each(|_| allowed.push(states.iter().copied()));
            allowed
        };
        if let Some(layer) = self.tied_layer().filter(|_| is_neutral.is_some() && is_neutral == has_labels) {
            let (is, has) =
                if is_neutral == Some(true) { ("is", "has labels") } else { ("is not", "has no label") };
            return Err(format!(
                "a sentence {is} {}, but {has} in the tied layer {}",
                quote(name),
                quote(layer)
            ));
        }
        match is_neutral.or(has_labels.map(|has_any| !has_any)) {
            Some(true) => known[self.head] = everywhere(&[neutral]),
            Some(false) if known[self.head].is_unconstrained() => {
                known[self.head] = everywhere(&Vec::from_iter(self.non_neutral_classes()))
            }
            _ => {}
        }
        for head in self.evidence_heads.clone().filter(|_| fills_tokens && is_neutral == Some(true)) {
            known[head] = everywhere(self.heads[head].outside().as_slice());
        }
        Ok(())
    }
}
