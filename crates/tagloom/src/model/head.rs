//! One chain of the CRF, and the labels that its states stand for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tagloom_corpus::scheme::{self, Known, OUTSIDE};
use tagloom_corpus::{Scheme, Word};
use tagloom_crf::{Allowed, Bioes, Coupling, Crf, Role, Transitions};

/// The most labels of a tag layer, and types of a span layer. Time grows with their square.
pub(crate) const MAX_TAGS: usize = 2000;
pub(crate) const MAX_TYPES: usize = 500;

/// A layer has one head, unless its spans overlap or are grouped: then each head learns some of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) name: Word,
    pub(crate) layer: Word,
    pub(crate) is_span: bool,
    /// The tags or span types, sorted.
    pub(crate) labels: Vec<Word>,
    /// Heads of one layer and one group learn the same types, at successive depths of nesting.
    pub(crate) group: usize,
    /// How much a token's own scores count for being inside a span rather than outside, from 0 to 1.
    pub(crate) inside_weight: f32,
    /// The labels that later trainings gave it, in that order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) added: Vec<Word>,
}

impl Head {
    pub(crate) fn new(layer: &Word, is_span: bool, labels: BTreeSet<Word>) -> Self {
        Self {
            name: layer.clone(),
            layer: layer.clone(),
            is_span,
            labels: labels.into_iter().collect(),
            group: 0,
            inside_weight: 1.0,
            added: Vec::new(),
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
    pub(crate) fn numbers(&self) -> [Vec<usize>; 2] {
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
        self.is_span.then_some(Bioes { types: self.labels.len() })
    }

    pub(crate) fn states(&self) -> usize {
        self.spans().map_or(self.labels.len(), Bioes::states)
    }

    pub(crate) fn label_index(&self, label: &str) -> Option<usize> {
        self.labels.binary_search_by(|known| known.as_str().cmp(label)).ok()
    }

    /// Transition scores that forbid ill-formed paths and favour none.
    pub(crate) fn neutral_transitions(&self) -> Vec<f64> {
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

    /// The states that one sentence's tags allow. A label that the head lacks allows any.
    pub(crate) fn allowed(&self, tags: &[Option<Word>], scheme: Scheme) -> Allowed {
        let mut allowed = Allowed::default();
        let Some(spans) = self.spans() else {
            tags.iter().for_each(|tag| allowed.push(tag.as_ref().and_then(|tag| self.label_index(tag))));
            return allowed;
        };
        for known in scheme::known(tags, scheme) {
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
                    allowed.push(self.label_index(label).into_iter().flat_map(states));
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
    let pairs = Crf::pair_sizes(coupling, &states).into_iter().map(|size| vec![0.0; size]);
    Crf::new(coupling, transitions.collect(), pairs.collect())
}
