//! One chain of the CRF, and the labels that its states stand for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tagloom_corpus::scheme::{self, Known, OUTSIDE};
use tagloom_corpus::{Record, Scheme, Word};
use tagloom_crf::{Allowed, Bioes, Coupling, Crf, Role, Transitions};

use crate::settings::Classifier;

/// The most labels of a tag layer, and types of a span layer. Time grows with their square.
pub(crate) const MAX_TAGS: usize = 2000;
pub(crate) const MAX_TYPES: usize = 500;

/// One chain of the CRF. A layer has one head, unless its spans overlap or are grouped: then each head learns some of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "StoredHead", into = "StoredHead")]
pub(crate) struct Head {
    pub(crate) name: Word,
    pub(crate) layer: Word,
    pub(crate) kind: HeadKind,
    /// The tags, span types or classes, sorted.
    pub(crate) labels: Vec<Word>,
    /// Heads of one layer and one group learn the same types, at successive depths of nesting.
    pub(crate) group: usize,
    /// How much a token's emissions count for being inside a span rather than outside, from 0 to 1.
    pub(crate) inside_weight: f32,
    /// The labels that later trainings gave it, in that order.
    pub(crate) added: Vec<Word>,
    /// Set if its tags or spans are the evidence for a sentence layer's classes.
    pub(crate) evidence: Option<Evidence>,
    /// In a tag layer, the tag that stands for nothing to find. The others are rare beside it and seldom the
    /// likeliest, so they are cut at a threshold, as spans are.
    pub(crate) background: Option<Word>,
    /// Whether a span that is surely there is kept, however doubtful its type is. Models of format 5 do not.
    pub(crate) keeps_sure_spans: bool,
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

/// A head as a model file has it.
#[derive(Serialize, Deserialize)]
struct StoredHead {
    name: Word,
    layer: Word,
    is_span: bool,
    labels: Vec<Word>,
    group: usize,
    inside_weight: f32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    added: Vec<Word>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    class: Option<ClassOptions>,
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "witness")]
    evidence: Option<Evidence>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    background: Option<Word>,
    #[serde(default)]
    keeps_sure_spans: bool,
}

impl From<Head> for StoredHead {
    fn from(head: Head) -> Self {
        let is_span = head.is_span();
        let class = head.class().cloned();
        let Head {
            name,
            layer,
            labels,
            group,
            inside_weight,
            added,
            evidence,
            background,
            keeps_sure_spans,
            ..
        } = head;
        Self {
            name,
            layer,
            is_span,
            labels,
            group,
            inside_weight,
            added,
            class,
            evidence,
            background,
            keeps_sure_spans,
        }
    }
}

impl TryFrom<StoredHead> for Head {
    type Error = &'static str;

    fn try_from(stored: StoredHead) -> Result<Self, Self::Error> {
        let StoredHead {
            name,
            layer,
            labels,
            group,
            inside_weight,
            added,
            evidence,
            background,
            keeps_sure_spans,
            ..
        } = stored;
        let kind = match (stored.is_span, stored.class) {
            (false, None) => HeadKind::Tag,
            (true, None) => HeadKind::Span,
            (false, Some(options)) => HeadKind::Class(options),
            (true, Some(_)) => return Err("a head has both spans and classes"),
        };
        Ok(Self {
            name,
            layer,
            kind,
            labels,
            group,
            inside_weight,
            added,
            evidence,
            background,
            keeps_sure_spans,
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ClassOptions {
    pub(crate) neutral: Option<Word>,
    pub(crate) classifier: Classifier,
}

/// That of a tied layer, or that of a hidden head, which belongs to the sentence layer itself and is not written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// The sentence layer.
    pub(crate) layer: Word,
    /// The class that each label speaks for. A label that the head lacks is learnt as the one with its class's name.
    pub(crate) classes: BTreeMap<Word, Word>,
}

/// What each token's scores are multiplied by in a chain of one class. Their plain sum would make long texts too
/// sure, and their mean would lose a single telling word.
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
            evidence: None,
            background: None,
            keeps_sure_spans: true,
        }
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

    pub(crate) fn add_label(&mut self, label: &Word) {
        if let Err(place) = self.labels.binary_search(label) {
            self.labels.insert(place, label.clone());
            self.added.push(label.clone());
        }
    }

    /// For each label, its index in `larger`, which has them all.
    pub(crate) fn labels_in(&self, larger: &Self) -> Vec<usize> {
        self.labels.iter().filter_map(|label| larger.label_index(label)).collect()
    }

    /// For each state, the same one of `larger`.
    pub(crate) fn states_in(&self, larger: &Self) -> Vec<usize> {
        let labels = self.labels_in(larger);
        let Some((own, other)) = self.spans().zip(larger.spans()) else { return labels };
        let moved =
            |state| own.parts(state).map_or(Bioes::OUTSIDE, |(role, kind)| other.state(role, labels[kind]));
        (0..own.states()).map(moved).collect()
    }

    /// The numbers by which a second pass's features know each label and each state. They are the indices
    /// until labels are added, and adding labels changes none.
    pub(crate) fn stable_ids(&self) -> [Vec<usize>; 2] {
        let (first, mut counted) = (self.labels.len() - self.added.len(), 0..);
        let number = |label| {
            self.added
                .iter()
                .position(|own| own == label)
                .map(|added| first + added)
                .or_else(|| counted.next())
        };
        let labels: Vec<usize> = self.labels.iter().filter_map(number).collect();
        let Some(spans) = self.spans() else { return [labels.clone(), labels] };
        let of_state = |state| match spans.parts(state).map(|(role, kind)| (role, labels[kind])) {
            None => Bioes::OUTSIDE,
            Some((role, number)) if number < first => Bioes { types: first }.state(role, number),
            Some((role, number)) => Bioes { types: number }.states() + role as usize,
        };
        let states = (0..spans.states()).map(of_state).collect();
        [labels, states]
    }

    pub(crate) fn spans(&self) -> Option<Bioes> {
        self.is_span().then_some(Bioes { types: self.labels.len() })
    }

    pub(crate) fn states(&self) -> usize {
        self.spans().map_or(self.labels.len(), Bioes::states)
    }

    /// The state of a token without a label, or the neutral class.
    pub(crate) fn outside(&self) -> Option<usize> {
        match &self.kind {
            HeadKind::Tag => self.label_index(OUTSIDE),
            HeadKind::Span => Some(Bioes::OUTSIDE),
            HeadKind::Class(options) => self.label_index(options.neutral.as_ref()?),
        }
    }

    /// The state of the background tag. Evidence has none, since its class decides when it is cut.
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

    /// Whether it belongs to a sentence layer, as its class or its hidden evidence.
    pub(crate) fn is_of_sentence(&self) -> bool {
        self.is_class() || self.evidence.as_ref().is_some_and(|witness| witness.layer == self.layer)
    }

    pub(crate) fn label_index(&self, label: &str) -> Option<usize> {
        self.labels.binary_search_by(|known| known.as_str().cmp(label)).ok()
    }

    /// Transition scores that forbid ill-formed paths and favour none.
    pub(crate) fn neutral_transitions(&self) -> Vec<f64> {
        if self.is_class() {
            return Transitions::constant(self.states());
        }
        self.spans().map_or_else(|| vec![0.0; Transitions::size(self.states())], Bioes::well_formed)
    }

    /// For each transition, a number that moves between the same two roles share, whatever their types.
    pub(crate) fn transition_classes(&self) -> impl Iterator<Item = usize> {
        let role = |state: Option<usize>| match state {
            None => 0,
            Some(state) => {
                self.spans().and_then(|spans| spans.parts(state)).map_or(1, |(role, _)| 2 + role as usize)
            }
        };
        Transitions::layout(self.states()).map(move |(from, to)| 6 * role(from) + role(to))
    }

    /// The tag of `state`, in BIO for spans.
    pub(crate) fn tag(&self, state: usize) -> Word {
        match self.spans().map(|spans| spans.parts(state)) {
            None => self.labels[state].clone(),
            Some(None) => OUTSIDE.into(),
            Some(Some((role, kind))) => scheme::bio_tag(role.starts(), &self.labels[kind]),
        }
    }

    /// The states that the `tags` of `record` allow. A label that the head lacks allows any.
    pub(crate) fn allowed(&self, record: &Record, tags: &[Option<Word>], scheme: Scheme) -> Allowed {
        let mut allowed = Allowed::default();
        let index = |label: &str| {
            self.label_index(label).or_else(|| self.label_index(self.evidence.as_ref()?.classes.get(label)?))
        };
        let Some(spans) = self.spans() else {
            tags.iter().for_each(|tag| allowed.push(tag.as_deref().and_then(index)));
            return allowed;
        };
        for known in record.sentences().flat_map(|sentence| scheme::known(&tags[sentence], scheme)) {
            match known {
                Known::Nothing => allowed.push([]),
                Known::Outside => allowed.push([Bioes::OUTSIDE]),
                Known::Inside { label, starts, ends } => {
                    let fits = |role: &Role| {
                        starts.is_none_or(|starts| starts == role.starts())
                            && ends.is_none_or(|ends| ends == role.ends())
                    };
                    let states =
                        |kind| Role::ALL.into_iter().filter(fits).map(move |role| spans.state(role, kind));
                    allowed.push(index(label).into_iter().flat_map(states));
                }
            }
        }
        allowed
    }
}

/// A CRF over `heads` that forbids ill-formed paths and favours none.
pub(crate) fn neutral_crf(coupling: Coupling, heads: &[&Head]) -> Crf {
    let states: Vec<usize> = heads.iter().map(|head| head.states()).collect();
    let transitions = heads.iter().map(|head| Transitions::new(head.states(), head.neutral_transitions()));
    let pairs = Crf::coupling_matrix_sizes(coupling, &states).into_iter().map(|size| vec![0.0; size]);
    Crf::new(coupling, transitions.collect(), pairs.collect())
}
