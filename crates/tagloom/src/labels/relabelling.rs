//! A trained head whose labels are renamed, merged or dropped, and where its parameters come from.

use std::collections::BTreeSet;

use tagloom_corpus::{Indicator, LabelMap, Word};
use tagloom_crf::Bioes;

use super::WeightLayout;
use super::head::{Head, HeadKind};

/// For each new state or column, the old ones that it stands for. A dropped label's are in no list.
pub(crate) type Sources = Vec<Vec<usize>>;

pub(crate) struct Relabelling {
    pub(crate) head: Head,
    /// For each old label, its index now; `None` if it is dropped.
    labels: Vec<Option<usize>>,
    old_spans: Option<Bioes>,
    drops_types: bool,
}

/// What `label` becomes in `layer`; `None` if it is dropped.
fn mapped(map: &LabelMap, layer: &str, label: &Word, is_span: bool) -> Option<Word> {
    let new = if is_span { map.get_type(layer, label) } else { map.get(layer, label).map(Word::as_str) };
    Some(new.map_or_else(|| label.clone(), Word::from)).filter(|new| !new.is_empty() || label.is_empty())
}

impl Relabelling {
    /// A span type that is dropped stays among the labels, as [`Head::dropped`] says. A tag or a class does not.
    pub(crate) fn new(old: &Head, map: &LabelMap) -> Self {
        let Some(Indicator { layer, class }) = old.indicator() else { return Self::of_labels(old, map) };
        // A class of a set is in the name of its heads, whose own labels stay.
        let name = Indicator { layer, class: map.get(layer, class).map_or(class, Word::as_str) }.name();
        let mut same = Self::of_labels(old, &LabelMap::default());
        same.head.name = old.name.replacen(old.layer.as_str(), &name, 1).into();
        same.head.evidence.iter_mut().for_each(|evidence| evidence.layer.clone_from(&name));
        same.head.layer = name;
        same
    }

    fn of_labels(old: &Head, map: &LabelMap) -> Self {
        let is_span = old.is_span() && !old.belongs_to_sentence_layer();
        let keeps_dropped = is_span && old.evidence.is_none();
        let of_label = |label: &Word| {
            let as_dropped = || keeps_dropped.then(|| format!("{label} (dropped)").into());
            mapped(map, &old.layer, label, is_span).or_else(as_dropped)
        };
        let names = Vec::from_iter(old.labels.iter().map(of_label));
        let mut head = old.clone();
        head.labels = BTreeSet::from_iter(names.iter().flatten().cloned()).into_iter().collect();
        if head.labels != old.labels || names.iter().flatten().ne(&old.labels) {
            // A dropped label keeps its place, so that the ids of the others stay.
            let in_order =
                |labels: &[Word]| labels.iter().map(|label| of_label(label).unwrap_or_default()).collect();
            head.original = in_order(&old.original_labels());
            head.added = in_order(&old.added);
        }
        let is_dropped = |label: &&Word| keeps_dropped && mapped(map, &old.layer, label, true).is_none();
        head.dropped.extend(old.labels.iter().filter(is_dropped).filter_map(of_label));
        head.dropped.sort();
        head.dropped.dedup();
        head.background = old.background.as_ref().and_then(of_label);
        if let HeadKind::Class(options) = &mut head.kind {
            options.neutral = options.neutral.as_ref().and_then(of_label);
        }
        if let Some(evidence) = &mut head.evidence {
            let pair = |(label, class)| Some((of_label(label)?, mapped(map, &evidence.layer, class, false)?));
            evidence.classes = evidence.classes.iter().filter_map(pair).collect();
        }
        let labels = names.iter().map(|name| head.label_index(name.as_ref()?)).collect();
        Self { drops_types: head.dropped != old.dropped, head, labels, old_spans: old.spans() }
    }

    /// Whether no label is merged or dropped, so that the head answers as it did.
    pub(crate) fn only_renames(&self) -> bool {
        self.head.labels.len() == self.labels.len() && !self.drops_types
    }

    /// Whether each label is where it was, be it under another name.
    pub(crate) fn keeps_order(&self) -> bool {
        self.labels.iter().enumerate().all(|(index, label)| *label == Some(index))
    }

    pub(crate) fn labels(&self) -> Sources {
        let mut sources = vec![Vec::new(); self.head.labels.len()];
        for (old, new) in self.labels.iter().enumerate() {
            new.iter().for_each(|&new| sources[new].push(old));
        }
        sources
    }

    pub(crate) fn states(&self) -> Sources {
        let labels = self.labels();
        let Some((spans, old_spans)) = self.head.spans().zip(self.old_spans) else { return labels };
        let of_state = |state| match spans.parts(state) {
            None => vec![Bioes::OUTSIDE],
            Some((role, kind)) => labels[kind].iter().map(|&old| old_spans.state(role, old)).collect(),
        };
        (0..spans.states()).map(of_state).collect()
    }

    /// Those of its [`WeightLayout`], without the padding.
    pub(crate) fn columns(&self) -> Sources {
        let mut columns = self.states();
        if let Some(old_spans) = self.old_spans {
            let (roles, first_type) = WeightLayout::shared_columns(old_spans);
            columns.extend(roles.map(|column| vec![column]));
            columns.extend(
                self.labels().iter().map(|kinds| kinds.iter().map(|kind| first_type + kind).collect()),
            );
        }
        columns
    }
}

/// The weight of a feature or a transition for a merged label, given `those` for the labels that it stands for.
///
/// The label should score about as the best of them did. Their mean would score it too low and their maximum too high,
/// and on dev sets a weight between the two did better than either.
pub(crate) fn merged(those: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = those.len() as f64;
    let (sum, max) =
        those.fold((0.0, f64::NEG_INFINITY), |(sum, max), weight| (sum + weight, weight.max(max)));
    max.midpoint(sum / count)
}
