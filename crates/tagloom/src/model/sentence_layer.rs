//! A sentence layer with the heads that hold its evidence, and what their labels imply of each other.

use std::collections::BTreeSet;
use std::ops::Range;

use tagloom_corpus::{Criterion, EvidenceSource, Record, Word, quote};
use tagloom_crf::Allowed;

use super::Head;
use crate::settings::Classifier;

#[derive(Clone)]
pub(crate) struct SentenceLayer<'a> {
    pub(super) heads: &'a [Head],
    /// The index of the head of its classes, and those of its witnesses.
    pub(crate) head: usize,
    pub(crate) witnesses: Range<usize>,
}

pub(crate) fn sentence_layers(heads: &[Head]) -> impl Iterator<Item = SentenceLayer<'_>> + Clone {
    (0..heads.len()).filter(|&head| heads[head].class.is_some()).map(move |head| {
        let is_own = |other: &Head| other.witness.as_ref().is_some_and(|own| own.layer == heads[head].layer);
        let first = heads.iter().position(is_own).unwrap_or(0);
        SentenceLayer {
            heads,
            head,
            witnesses: first..first + heads.iter().filter(|other| is_own(other)).count(),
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
        self.heads[self.head].class.as_ref()?.neutral.as_ref()
    }

    pub(crate) fn classifier(&self) -> Classifier {
        self.heads[self.head].class.as_ref().map(|class| class.classifier).unwrap_or_default()
    }

    /// The indices of the classes that have evidence: all but the neutral one.
    pub(crate) fn telling(&self) -> impl Iterator<Item = usize> + Clone + use<'a> {
        let neutral = self.heads[self.head].outside();
        (0..self.classes().len()).filter(move |&class| Some(class) != neutral)
    }

    pub(crate) fn tied_layer(&self) -> Option<&'a Word> {
        self.heads[self.witnesses.clone()]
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
        let witnesses = self.heads[self.witnesses.clone()].iter().flat_map(|head| &head.witness);
        let classes = witnesses.flat_map(|witness| witness.classes.clone()).collect();
        let layer = self.tied_layer().cloned().unwrap_or_default();
        let source = (!self.witnesses.is_empty()).then_some(EvidenceSource { layer, classes });
        let criterion = Criterion { layer: self.name().clone(), neutral: self.neutral().cloned(), source };
        (criterion, self.classifier() != Classifier::Last)
    }

    /// Whether a model file's heads make one.
    pub(super) fn is_sound(&self) -> bool {
        let (own, witnesses) = (&self.heads[self.head], &self.heads[self.witnesses.clone()]);
        let telling: BTreeSet<&Word> = self.telling().map(|class| &self.classes()[class]).collect();
        let speaks = |head: &Head| {
            let mut labels = (0..head.states()).filter_map(|state| head.label_of(state));
            head.class.is_none()
                && head.outside().is_some()
                && head.witness.as_ref().is_some_and(|witness| witness.layer == own.layer)
                && labels.all(|label| head.class_of(label).is_some_and(|class| telling.contains(class)))
        };
        let is_seated = |class| self.states_for(self.witnesses.start, class).next().is_some();
        !own.is_span
            && !telling.is_empty()
            && own.outside().is_some() == self.neutral().is_some()
            && witnesses.iter().all(speaks)
            && match self.classifier() {
                Classifier::Crf => witnesses.is_empty() == self.neutral().is_none(),
                Classifier::Attention => witnesses.len() == 1 && self.telling().all(is_seated),
                Classifier::Last => witnesses.is_empty(),
            }
    }

    /// Adds to `known`, which is for all heads, what the token labels of `record` imply of its class, and a neutral
    /// class of the tokens if `fills_tokens`. Changes nothing, and says why, if they contradict each other.
    pub(crate) fn imply(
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
        let has_labels = has_labels.filter(|&has_any| has_any || self.witnesses.clone().all(is_outside));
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
                known[self.head] = everywhere(&Vec::from_iter(self.telling()))
            }
            _ => {}
        }
        for head in self.witnesses.clone().filter(|_| fills_tokens && is_neutral == Some(true)) {
            known[head] = everywhere(self.heads[head].outside().as_slice());
        }
        Ok(())
    }
}
