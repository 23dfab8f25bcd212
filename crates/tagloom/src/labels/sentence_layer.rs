//! A sentence layer with the heads that hold its evidence, and what their labels imply of each other.

use std::collections::BTreeSet;
use std::ops::Range;

use indexmap::IndexMap;
use tagloom_corpus::{Criterion, EvidenceSource, Indicator, Record, Word, quote};
use tagloom_crf::Allowed;

use super::Head;
use crate::settings::Classifier;

/// A view of a model's heads.
#[derive(Clone)]
pub(crate) struct SentenceLayer<'a> {
    /// All heads of the model.
    pub(crate) heads: &'a [Head],
    /// The index of its class head.
    pub(crate) head: usize,
    /// The indices of its evidence heads, which are adjacent. There may be none.
    pub(crate) evidence_heads: Range<usize>,
}

/// The sentence layers among all of a model's `heads`.
pub(crate) fn sentence_layers(heads: &[Head]) -> impl Iterator<Item = SentenceLayer<'_>> + Clone {
    (0..heads.len()).filter(|&head| heads[head].is_class()).map(move |head| {
        let is_evidence = |other: &Head| is_evidence_for(other, &heads[head].layer);
        // A hidden head follows its class head. Not searching for it keeps the time linear in a set's classes.
        if heads.get(head + 1).is_some_and(|next| next.belongs_to_sentence_layer() && is_evidence(next)) {
            return SentenceLayer { heads, head, evidence_heads: head + 1..head + 2 };
        }
        let first = heads.iter().position(is_evidence).unwrap_or(0);
        let count = heads.iter().filter(|other| is_evidence(other)).count();
        SentenceLayer { heads, head, evidence_heads: first..first + count }
    })
}

/// The same, grouped by the layer that they are written in. A layer of sets has an indicator for each class.
pub(crate) fn by_shown_layer(heads: &[Head]) -> Vec<Vec<SentenceLayer<'_>>> {
    let mut groups: IndexMap<&str, Vec<SentenceLayer>> = IndexMap::new();
    sentence_layers(heads).for_each(|layer| groups.entry(layer.shown_name()).or_default().push(layer));
    groups.into_values().collect()
}

/// The sentence layer whose classes or evidence the head with this index holds.
pub(crate) fn sentence_layer_of(heads: &[Head], head: usize) -> Option<SentenceLayer<'_>> {
    sentence_layers(heads).find(|layer| layer.head == head || layer.evidence_heads.contains(&head))
}

fn is_evidence_for(head: &Head, sentence_layer: &Word) -> bool {
    head.evidence.as_ref().is_some_and(|evidence| evidence.layer == *sentence_layer)
}

impl<'a> SentenceLayer<'a> {
    pub(crate) fn name(&self) -> &'a Word {
        let class_head = &self.heads[self.head];
        &class_head.layer
    }

    /// The layer that its answers are written in.
    pub(crate) fn shown_name(&self) -> &'a str {
        self.heads[self.head].shown_layer()
    }

    /// Set if it stands for one class of a layer of sets. It then has the classes `no`, which is neutral, and `yes`.
    pub(crate) fn indicator(&self) -> Option<Indicator<'a>> {
        self.heads[self.head].indicator()
    }

    pub(crate) fn classes(&self) -> &'a [Word] {
        &self.heads[self.head].labels
    }

    pub(crate) fn neutral(&self) -> Option<&'a Word> {
        self.heads[self.head].class()?.neutral.as_ref()
    }

    /// The index of the neutral class.
    pub(crate) fn neutral_index(&self) -> Option<usize> {
        self.heads[self.head].outside()
    }

    pub(crate) fn classifier(&self) -> Classifier {
        self.heads[self.head].class().map(|class| class.classifier).unwrap_or_default()
    }

    /// The indices of the classes that have evidence: all but the neutral one.
    pub(crate) fn non_neutral_classes(&self) -> impl Iterator<Item = usize> + Clone + use<'a> {
        let neutral = self.neutral_index();
        (0..self.classes().len()).filter(move |&class| Some(class) != neutral)
    }

    /// The token layer whose labels are its evidence. `None` if its evidence head is hidden, or if it has none.
    pub(crate) fn tied_layer(&self) -> Option<&'a Word> {
        self.heads[self.evidence_heads.clone()]
            .first()
            .map(|head| &head.layer)
            .filter(|layer| *layer != self.name())
    }

    /// The states of the evidence head `head` that are evidence for `class`.
    pub(crate) fn states_for(
        &self,
        head: usize,
        class: usize,
    ) -> impl Iterator<Item = usize> + Clone + use<'a> {
        let head = &self.heads[head];
        let class = &self.classes()[class];
        (0..head.states()).filter(move |&state| head.class_of_state(state) == Some(class))
    }

    /// Whether its predictions come with evidence.
    pub(crate) fn has_evidence(&self) -> bool {
        self.classifier() != Classifier::Last
    }

    /// How it is scored.
    pub(super) fn criterion(&self) -> Criterion {
        if let Some(indicator) = self.indicator() {
            return Criterion { layer: indicator.layer.into(), neutral: None, source: None };
        }
        let evidence = self.heads[self.evidence_heads.clone()].iter().flat_map(|head| &head.evidence);
        let classes = evidence.flat_map(|evidence| evidence.classes.clone()).collect();
        let layer = self.tied_layer().cloned().unwrap_or_default();
        let source = (!self.evidence_heads.is_empty()).then_some(EvidenceSource { layer, classes });
        Criterion { layer: self.name().clone(), neutral: self.neutral().cloned(), source }
    }

    /// Whether heads that were read from a file make a sentence layer that can be decoded.
    pub(crate) fn is_sound(&self) -> bool {
        let evidence_heads = &self.heads[self.evidence_heads.clone()];
        let non_neutral: BTreeSet<&Word> =
            self.non_neutral_classes().map(|class| &self.classes()[class]).collect();
        let is_sound_evidence = |head: &Head| {
            let mut labels = (0..head.states()).filter_map(|state| head.label_of(state));
            !head.is_class()
                && head.outside().is_some()
                && is_evidence_for(head, self.name())
                && labels.all(|label| head.class_of(label).is_some_and(|class| non_neutral.contains(class)))
        };
        let has_state = |class| self.states_for(self.evidence_heads.start, class).next().is_some();
        let is_yes_or_no = self.classes().iter().eq([false, true].map(Indicator::answer));
        !non_neutral.is_empty()
            && (self.indicator().is_none() || (is_yes_or_no && self.neutral_index() == Some(0)))
            && self.neutral_index().is_some() == self.neutral().is_some()
            && evidence_heads.iter().all(is_sound_evidence)
            && match self.classifier() {
                Classifier::Crf => evidence_heads.is_empty() == self.neutral().is_none(),
                Classifier::Attention => {
                    evidence_heads.len() == 1 && self.non_neutral_classes().all(has_state)
                }
                Classifier::Last => evidence_heads.is_empty(),
            }
    }

    /// Applies the rule of a tie to `known`, which is for all heads: a sentence is neutral if and only if the tied
    /// layer has no label in it.
    ///
    /// The token labels of `record` narrow its class. If `fills_tokens`, a neutral class also makes every token `O`.
    /// If the two contradict each other, nothing is changed, and the error says why.
    pub(crate) fn propagate_tie(
        &self,
        record: &Record,
        known: &mut [Allowed],
        fills_tokens: bool,
    ) -> Result<(), String> {
        let Some((neutral, neutral_index)) = self.neutral().zip(self.neutral_index()) else { return Ok(()) };
        let tokens = record.tokens.len();
        let is_neutral = record.label(self.name()).map(|class| class == neutral);
        let has_labels = self.has_tied_labels(record, known);
        if let Some(layer) = self.tied_layer()
            && is_neutral.is_some()
            && is_neutral == has_labels
        {
            let (is, has) =
                if is_neutral == Some(true) { ("is", "has labels") } else { ("is not", "has no label") };
            return Err(format!(
                "a sentence {is} {}, but {has} in the tied layer {}",
                quote(neutral),
                quote(layer)
            ));
        }
        match is_neutral.or(has_labels.map(|has_labels| !has_labels)) {
            Some(true) => known[self.head] = allow_everywhere(&[neutral_index], tokens),
            Some(false) if known[self.head].is_unconstrained() => {
                known[self.head] = allow_everywhere(&Vec::from_iter(self.non_neutral_classes()), tokens);
            }
            _ => {}
        }
        if fills_tokens && is_neutral == Some(true) {
            for head in self.evidence_heads.clone() {
                known[head] = allow_everywhere(self.heads[head].outside().as_slice(), tokens);
            }
        }
        Ok(())
    }

    /// Whether `record` has any label in the tied layer. `None` if that is not known.
    fn has_tied_labels(&self, record: &Record, known: &[Allowed]) -> Option<bool> {
        let has_labels = record.has_labels_in(self.tied_layer()?)?;
        // In a record that was not annotated for all span types, an `O` still allows the states of the others.
        let is_surely_outside = |head: usize| {
            let outside = self.heads[head].outside().map(|state| state as u32);
            (0..record.tokens.len()).all(|token| known[head].at(token) == outside.as_slice())
        };
        (has_labels || self.evidence_heads.clone().all(is_surely_outside)).then_some(has_labels)
    }
}

/// Allows `states`, and no others, at each of so many `tokens`.
pub(crate) fn allow_everywhere(states: &[usize], tokens: usize) -> Allowed {
    let mut allowed = Allowed::default();
    (0..tokens).for_each(|_| allowed.push(states.iter().copied()));
    allowed
}
