//! One chain of the CRF, and the labels that its states stand for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tagloom_corpus::scheme::{self, OUTSIDE};
use tagloom_corpus::{Indicator, Word};
use tagloom_crf::{Bioes, Coupling, Crf, Role, Transitions};

use crate::settings::{Classifier, Decoding};

/// The most labels of a tag layer. Time grows with their square.
pub(crate) const MAX_TAGS: usize = 2000;
/// The most types of a span layer, each of which has four states.
pub(crate) const MAX_TYPES: usize = 500;

/// The most heads of a model: enough for the most layers, and for a layer of sets with the most classes.
pub(crate) const MAX_HEADS: usize = tagloom_corpus::limits::LAYERS + 2 * MAX_TYPES;

/// One chain of the CRF. A layer has one head, unless its spans overlap or are grouped: then each head learns some of them.
#[derive(Debug, Clone)]
pub(crate) struct Head {
    /// That of its layer or of its group of types, or `LAYER#2` and so on for a layer's further heads.
    pub(crate) name: Word,
    /// For a class of a layer of sets, and for its evidence, this is the name of an [`Indicator`].
    pub(crate) layer: Word,
    pub(crate) kind: HeadKind,
    /// The tags, span types or classes, sorted.
    pub(crate) labels: Vec<Word>,
    /// Heads of one layer and one group learn the same types, at successive depths of nesting.
    pub(crate) group: usize,
    /// From 0 to 1. The emission of an `I` state is this share of its score, and for the rest that of `O`. Below 1,
    /// long spans are found more by their edges than by the words inside them.
    pub(crate) inside_weight: f32,
    /// The labels that trainings with `--init` have added, in the order that they did so.
    pub(crate) added: Vec<Word>,
    /// Once `--map` has changed its labels: those that it started with, in their first order. Here and in `added` each
    /// has its present name, which is empty if it was dropped.
    pub(crate) original: Vec<Word>,
    /// The span types among its labels that `--map` has dropped. The head still finds them, or their tokens would go to
    /// the next likeliest type, but answers `O` for them.
    pub(crate) dropped: Vec<Word>,
    /// Set if its tags or spans are the evidence for a sentence layer's classes.
    pub(crate) evidence: Option<Evidence>,
    /// In a tag layer, the tag that stands for nothing to find. The others are rare beside it and seldom the
    /// likeliest, so they are cut at a threshold, as spans are.
    pub(crate) background: Option<Word>,
    /// Whether a span that is surely there is kept, however doubtful its type is. Models of format 5 do not.
    pub(crate) keeps_sure_spans: bool,
    /// Whether a network scores `S` as `B` and `E` as `I`, which makes this span head a BIO chain.
    pub(crate) is_bio: bool,
    pub(crate) decoding: Decoding,
}

/// What the states of a head stand for.
#[derive(Debug, Clone)]
pub(crate) enum HeadKind {
    /// A state for each tag.
    Tag,
    /// `O`, and the four states of BIOES for each span type.
    Span,
    /// A state for each class of the sentence. The chain never changes its state.
    Class(ClassOptions),
}

/// How a sentence layer is classified.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ClassOptions {
    /// The class of a sentence in which there is nothing to find, and which therefore has no evidence.
    pub(crate) neutral: Option<Word>,
    pub(crate) classifier: Classifier,
}

/// Makes a head an evidence head, whose labels are evidence for the classes of a sentence layer.
///
/// The head either learns a token layer that is tied to the sentence layer, or is hidden. A hidden head belongs to the
/// sentence layer itself, and its labels are not written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// The sentence layer.
    pub(crate) layer: Word,
    /// The class that each label is evidence for. A label that the head lacks is learnt as the label that is named
    /// after its class.
    pub(crate) classes: BTreeMap<Word, Word>,
}

/// What each token's emissions are multiplied by in a class head: `1 / √tokens`. Their plain sum would make the class
/// of a long text too sure, and their mean would drown a single decisive word.
pub(crate) fn class_pooling(tokens: usize) -> f64 {
    (tokens as f64).sqrt().recip()
}

impl Head {
    pub(crate) fn new(layer: &Word, kind: HeadKind, labels: BTreeSet<Word>) -> Self {
        Self {
            name: layer.clone(),
            layer: layer.clone(),
            kind,
            labels: labels.into_iter().collect(),
            group: 0,
            inside_weight: 1.0,
            added: Vec::new(),
            original: Vec::new(),
            dropped: Vec::new(),
            evidence: None,
            background: None,
            keeps_sure_spans: true,
            is_bio: false,
            decoding: Decoding::Marginals,
        }
    }

    /// Set if it learns one class of a layer of sets, or the evidence for that.
    pub(crate) fn indicator(&self) -> Option<Indicator<'_>> {
        Indicator::named(&self.layer)
    }

    /// The layer that its answers are written in.
    pub(crate) fn shown_layer(&self) -> &str {
        Indicator::layer_of(&self.layer)
    }

    pub(crate) fn is_span(&self) -> bool {
        matches!(self.kind, HeadKind::Span)
    }

    pub(crate) fn is_class(&self) -> bool {
        self.class().is_some()
    }

    pub(crate) fn class(&self) -> Option<&ClassOptions> {
        match &self.kind {
            HeadKind::Class(options) => Some(options),
            HeadKind::Tag | HeadKind::Span => None,
        }
    }

    /// How its states are numbered, if it is a span head.
    pub(crate) fn spans(&self) -> Option<Bioes> {
        self.is_span().then_some(Bioes { types: self.labels.len() })
    }

    pub(crate) fn states(&self) -> usize {
        self.spans().map_or(self.labels.len(), Bioes::states)
    }

    /// The state whose weights a network scores `state` by.
    pub(crate) fn scored_as(&self, state: usize) -> usize {
        self.spans().filter(|_| self.is_bio).map_or(state, |spans| spans.twin(state))
    }

    /// Whether its answer is its best path. A class revises the marginals of its evidence, so neither ever is.
    pub(crate) fn answers_with_best_path(&self) -> bool {
        self.decoding == Decoding::Viterbi && !self.is_class() && self.evidence.is_none()
    }

    /// The state `O`, or the neutral class, if the head has it.
    pub(crate) fn outside(&self) -> Option<usize> {
        match &self.kind {
            HeadKind::Tag => self.label_index(OUTSIDE),
            HeadKind::Span => Some(Bioes::OUTSIDE),
            HeadKind::Class(options) => self.label_index(options.neutral.as_ref()?),
        }
    }

    /// The state of the background tag. An evidence head has none, since the sentence's class decides whether any of
    /// its tags are kept.
    pub(crate) fn background(&self) -> Option<usize> {
        self.label_index(self.background.as_ref().filter(|_| self.evidence.is_none())?)
    }

    /// The state that counts as finding nothing: the background tag, `O`, or the neutral class.
    pub(crate) fn negative_state(&self) -> Option<usize> {
        self.background().or(self.outside())
    }

    /// The index of the span type or the tag of `state`, unless that is `O`.
    pub(crate) fn label_of(&self, state: usize) -> Option<usize> {
        match self.spans() {
            Some(spans) => spans.parts(state).map(|(_, kind)| kind),
            None => (self.labels[state] != OUTSIDE).then_some(state),
        }
    }

    /// The class for which the label with this index is evidence.
    pub(crate) fn class_of(&self, label: usize) -> Option<&Word> {
        self.evidence.as_ref()?.classes.get(&self.labels[label])
    }

    /// The class for which `state` is evidence. `O` has none.
    pub(crate) fn class_of_state(&self, state: usize) -> Option<&Word> {
        self.class_of(self.label_of(state)?)
    }

    /// Whether it belongs to a sentence layer, as its class or its hidden evidence.
    pub(crate) fn belongs_to_sentence_layer(&self) -> bool {
        self.is_class() || self.evidence.as_ref().is_some_and(|evidence| evidence.layer == self.layer)
    }

    /// The labels that it answers with.
    pub(crate) fn shown_labels(&self) -> impl Iterator<Item = &Word> {
        self.labels.iter().filter(|label| !self.dropped.contains(label))
    }

    /// The states of its dropped types.
    pub(crate) fn dropped_states(&self) -> impl Iterator<Item = usize> {
        let types = self.dropped.iter().filter_map(|label| self.spans().zip(self.label_index(label)));
        types.flat_map(|(spans, kind)| Role::ALL.map(|role| spans.state(role, kind)))
    }

    /// Whether `label` of its shown layer is among its answers.
    pub(crate) fn predicts(&self, label: &str) -> bool {
        self.indicator().map_or(self.label_index(label).is_some(), |indicator| indicator.class == label)
    }

    pub(crate) fn label_index(&self, label: &str) -> Option<usize> {
        self.labels.binary_search_by(|candidate| candidate.as_str().cmp(label)).ok()
    }

    /// Transition scores that forbid ill-formed paths and favour none.
    pub(crate) fn neutral_transitions(&self) -> Vec<f64> {
        if self.is_class() {
            return Transitions::constant(self.states());
        }
        self.spans().map_or_else(|| vec![0.0; Transitions::size(self.states())], Bioes::well_formed)
    }

    /// For each score of its `transitions`, a number that it shares with all transitions between the same two roles, whatever their
    /// span types. Training gives those an extra weight in common.
    pub(crate) fn transition_groups(&self, transitions: &Transitions) -> impl Iterator<Item = usize> {
        // The edge of the sentence, a state outside spans, and the four roles within one.
        const POSITIONS: usize = 2 + Role::ALL.len();
        let position = |state: Option<usize>| {
            let Some(state) = state else { return 0 };
            self.spans().and_then(|spans| spans.parts(state)).map_or(1, |(role, _)| 2 + role as usize)
        };
        transitions.cells().map(move |(from, to)| POSITIONS * position(from) + position(to))
    }

    /// The tag of `state`, in BIO for spans.
    pub(crate) fn tag(&self, state: usize) -> Word {
        match self.spans().map(|spans| spans.parts(state)) {
            None => self.labels[state].clone(),
            Some(None) => OUTSIDE.into(),
            Some(Some((_, kind))) if self.dropped.contains(&self.labels[kind]) => OUTSIDE.into(),
            Some(Some((role, kind))) => scheme::bio_tag(role.starts(), &self.labels[kind]),
        }
    }
}

/// A CRF over `heads` that forbids ill-formed paths and favours none.
pub(crate) fn neutral_crf(coupling: Coupling, heads: &[&Head]) -> Crf {
    let states: Vec<usize> = heads.iter().map(|head| head.states()).collect();
    let transitions = heads.iter().map(|head| Transitions::new(head.states(), head.neutral_transitions()));
    let coupling_matrices =
        Crf::coupling_matrix_sizes(coupling, &states).into_iter().map(|size| vec![0.0; size]);
    Crf::new(coupling, transitions.collect(), coupling_matrices.collect())
        .with_twin_states(heads.iter().map(|head| head.is_bio).collect())
}

#[cfg(test)]
impl Head {
    /// A head of the layer `layer` with these `labels`.
    pub(crate) fn for_test(layer: &str, kind: HeadKind, labels: &[&str]) -> Self {
        Self::new(&layer.into(), kind, labels.iter().map(|&label| label.into()).collect())
    }
}
