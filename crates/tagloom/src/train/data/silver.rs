//! What the sources of silver labels say of the examples, as states.

use std::collections::BTreeSet;

use tagloom_corpus::{Corpus, Record, Schema, Word};
use tagloom_crf::Allowed;

use crate::decode::Marginals;
use crate::labels::{ClassOptions, Head, HeadKind, by_layer, gold_states};
use crate::settings::Classifier;
use crate::train::job::Job;
use crate::train::schema::label_limit;
use crate::train::sources::labels_in;

/// The sources of one training.
pub(crate) struct Sources {
    /// The model's heads, without ties, and with the labels added that only sources have.
    pub(crate) heads: Vec<Head>,
    /// For each source and each head, the labels that the source uses; `None` if it does not have the head's layer.
    pub(crate) labels: Vec<Vec<Option<BTreeSet<Word>>>>,
}

/// What one source says of one example, in the states of one of [`Sources::heads`].
#[derive(Default)]
pub(crate) struct Testimony {
    /// Its own labels, which are unknown where it has none.
    pub(crate) given: Allowed,
    /// What a model of the source predicts that has not seen the example. `None` if there is no such model.
    pub(crate) predicted: Option<Marginals>,
}

impl Sources {
    pub(super) fn new(job: &Job, heads: &[Head]) -> Self {
        let labels_of = |source: &Corpus| {
            let of_head = |head: &Head| {
                let has_layer = match head.belongs_to_sentence_layer() {
                    true => head.is_class() && source.schema.sentence_layer(head.shown_layer()).is_some(),
                    false => source.schema.kind(&head.layer).is_some(),
                };
                has_layer.then(|| labels_in(source, &head.layer))
            };
            Vec::from_iter(heads.iter().map(of_head))
        };
        let labels = Vec::from_iter(job.sources.iter().map(labels_of));

        let mut of_sources: Vec<Head> = Vec::new();
        for layer_heads in by_layer(heads) {
            let first = of_sources.len();
            of_sources.extend(layer_heads.iter().map(untied));
            let limit = label_limit(layer_heads[0].is_span());
            for label in labels.iter().flat_map(|of_source| of_source[first].iter().flatten()) {
                let is_known = layer_heads.iter().any(|head| head.label_index(label).is_some());
                if !is_known && of_sources[first].labels.len() < limit {
                    of_sources[first].add_label(label);
                }
            }
        }
        Self { heads: of_sources, labels }
    }

    /// The sources that have the layer of `head`.
    pub(crate) fn of_head(&self, head: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.labels.len()).filter(move |&source| self.labels[source][head].is_some())
    }

    pub(crate) fn uses(&self, source: usize, head: usize, label: &str) -> bool {
        self.labels[source][head].iter().any(|used| used.contains(label))
    }

    /// For each source and each head, given each source's version of a sequence, which is in BIO.
    pub(super) fn testimonies(&self, versions: &[Option<Record>]) -> Vec<Vec<Testimony>> {
        let of_source = |source: usize| {
            let Some(Some(version)) = versions.get(source) else {
                return self.heads.iter().map(|_| Testimony::default()).collect();
            };
            let states =
                by_layer(&self.heads).flat_map(|heads| gold_states(version, heads, &Schema::default()).0);
            states.map(|given| Testimony { given, predicted: None }).collect()
        };
        (0..self.labels.len()).map(of_source).collect()
    }
}

/// `head` as a chain by itself, which knows nothing of classes and their evidence.
pub(crate) fn untied(head: &Head) -> Head {
    let kind = match &head.kind {
        HeadKind::Class(_) => HeadKind::Class(ClassOptions { neutral: None, classifier: Classifier::Crf }),
        kind => kind.clone(),
    };
    Head { kind, evidence: None, dropped: Vec::new(), ..head.clone() }
}
