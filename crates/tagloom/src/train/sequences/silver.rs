//! The sequences that the sources of silver labels have labelled.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use tagloom_corpus::{Notes, Word};

use super::read::{Position, Sequence, sequences_of};
use crate::Result;
use crate::labels::fingerprint;
use crate::model::SeenSentences;
use crate::train::job::Job;
use crate::train::sources::SourceText;

/// The different sequences of the sources, but for those of the dev and test sets and those to whose `gold` labels they
/// have no layer to add. These and the `gold` ones get the sources' versions of them, and their positions in the sources.
pub(crate) fn read_silver<'a>(
    job: &Job,
    class_layers: &[Word],
    feature_names: &[Word],
    gold: &mut [Sequence],
) -> Result<Vec<Sequence<'a>>> {
    if job.sources.is_empty() {
        return Ok(Vec::new());
    }
    let text = SourceText::new(job)?;
    let all = sequences_of(&text.corpus, &job.tokeniser, class_layers, feature_names, job.notes)?;
    let mut gold_with_text: HashMap<u64, Vec<usize>> = HashMap::new();
    for (index, sequence) in gold.iter_mut().enumerate() {
        sequence.versions = text.versions_of(&sequence.record)?;
        gold_with_text.entry(fingerprint(&sequence.record.tokens)).or_default().push(index);
    }
    let mut scored = SeenSentences::default();
    for corpus in job.scored_on() {
        let sequences = sequences_of(corpus, &job.tokeniser, class_layers, &[], &Notes::default())?;
        scored = scored.with(sequences.iter().map(|sequence| sequence.record.as_ref()));
    }
    let in_gold = SeenSentences::default().with(gold.iter().map(|sequence| sequence.record.as_ref()));

    // Gold that was annotated for some span types only has a gap at every `O`.
    let may_have_open_types = !job.config.annotated.is_empty() || job.parent.is_some();
    let mut seen = HashSet::new();
    let mut silver = Vec::new();
    for (index, Sequence { record, document, .. }) in all.into_iter().enumerate() {
        let fingerprint = fingerprint(&record.tokens);
        if !seen.insert(fingerprint) || scored.has(&record) {
            continue;
        }
        let position = Some(Position { index, document });
        let copies = gold_with_text.get(&fingerprint).map_or(&[][..], Vec::as_slice);
        copies.iter().for_each(|&copy| gold[copy].position = position);
        let (mut record, is_gold) = match copies.first() {
            Some(&copy) if may_have_open_types || gold[copy].lacks_silver_labels() => {
                (gold[copy].record.clone().into_owned(), true)
            }
            None if !in_gold.has(&record) => (record.into_owned(), false),
            _ => continue,
        };
        let versions = text.versions_of(&record)?;
        if !is_gold {
            record.layers.retain(|name, _| job.is_input(name));
            record.labels.clear();
        }
        silver.push(Sequence { versions, position, ..Sequence::new(Cow::Owned(record), document) });
    }
    Ok(silver)
}

impl Sequence<'_> {
    /// Whether a source has a label where its own labels have a gap.
    fn lacks_silver_labels(&self) -> bool {
        self.versions.iter().flatten().any(|version| {
            let lacks_tag =
                |layer: &Word| self.record.layer(layer).is_none_or(|gold| gold.tags.contains(&None));
            version.layers.keys().any(lacks_tag)
                || version.labels.keys().any(|layer| self.record.label(layer).is_none())
        })
    }
}
