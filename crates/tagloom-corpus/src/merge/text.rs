//! The versions of one text, and what a merged record keeps of them besides labels.

use indexmap::IndexMap;

use crate::read::{ANNOTATOR, GROUND_TRUTH};
use crate::{Annotation, Record, Word, comments};

/// Members that say whose version a record is.
const SIGNATURES: [&str; 6] =
    [ANNOTATOR, GROUND_TRUTH, "annotation_id", "annotation_agent", "_annotator_id", "_session_id"];

pub(super) struct Version {
    /// The annotator's index.
    pub(super) annotator: usize,
    pub(super) record: Record,
}

impl Version {
    pub(super) fn is_ground_truth(&self) -> bool {
        self.record.origin.tool.as_ref().is_some_and(|tool| tool.is_ground_truth)
    }
}

/// The versions of one text, which have the same tokens.
pub(super) struct Text {
    pub(super) versions: Vec<Version>,
    /// The ground truth, which is not among the `versions`.
    pub(super) truth: Option<Record>,
}

/// The record's `layer`, if it has any label there.
pub(super) fn known<'a>(record: &'a Record, layer: &str) -> Option<&'a Annotation> {
    record.layer(layer).filter(|annotation| !annotation.is_unknown())
}

/// Removes the members and the treebank's comments that name the record's annotator.
pub(crate) fn forget_annotator(record: &mut Record) {
    let is_signature = |key: &str| SIGNATURES.iter().any(|name| key.eq_ignore_ascii_case(name));
    record.extra.retain(|key, _| !is_signature(key));
    record.origin.conllu.retain(|line| {
        !line.strip_prefix('#').and_then(comments::key_and_value).is_some_and(|(key, _)| is_signature(key))
    });
}

impl Text {
    /// The versions, and then the ground truth.
    pub(super) fn records(&self) -> impl Iterator<Item = &Record> {
        self.versions.iter().map(|version| &version.record).chain(&self.truth)
    }

    pub(super) fn tokens(&self) -> &[Word] {
        self.records().next().map_or(&[], |record| &record.tokens)
    }

    /// The versions that have any label in `layer`, each with that layer.
    pub(super) fn annotations<'a>(
        &'a self,
        layer: &'a str,
    ) -> impl Iterator<Item = (&'a Version, &'a Annotation)> {
        self.versions.iter().filter_map(move |version| Some((version, known(&version.record, layer)?)))
    }

    pub(super) fn needs_merging(&self) -> bool {
        self.truth.is_none() && self.versions.len() > 1
    }

    /// The merged record as far as it needs no decision. It has each member from the first version that has it, and the
    /// sentence breaks that all have, so that none cuts a span.
    pub(super) fn without_labels(&self) -> Record {
        let mut merged =
            Record { layers: IndexMap::new(), labels: IndexMap::new(), ..self.versions[0].record.clone() };
        for record in self.records().skip(1) {
            merged.breaks.retain(|token| record.breaks.binary_search(token).is_ok());
            for (key, value) in &record.extra {
                merged.extra.entry(key).or_insert_with(|| value.clone());
            }
        }
        forget_annotator(&mut merged);
        merged
    }

    /// The record of a text that needs no merging.
    pub(super) fn into_record(mut self) -> Record {
        self.truth.or_else(|| Some(self.versions.pop()?.record)).unwrap_or_default()
    }
}
