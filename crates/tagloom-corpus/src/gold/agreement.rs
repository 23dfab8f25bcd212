//! Several annotators' versions of one text: how far they agree, and the one record that they amount to.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};

use crate::scheme::OUTSIDE;
use crate::{Annotation, Counts, Notes, Record, Schema, Span, Word};

/// How far annotators agree in one layer: each is scored against each other who labelled the same text.
#[derive(Debug, Clone, Default)]
pub struct Agreement {
    /// The records that several labelled.
    pub records: usize,
    /// Their F1 is the share of spans, tags other than `O`, or classes on which two annotators agree.
    pub counts: Counts,
}

impl Agreement {
    /// Annotators who all found nothing agree.
    pub fn f1(&self) -> f64 {
        if self.counts.gold == 0 { 1.0 } else { self.counts.f1() }
    }
}

/// One annotator's claim that these tokens have this label. A class is a claim about no tokens.
type Claim = (Range<usize>, Word);

/// What the annotators of one text said in one layer.
#[derive(Default)]
struct Tally<'a> {
    /// Each annotator's tags, which say which tokens they left unknown. A class has none.
    annotators: Vec<&'a [Option<Word>]>,
    /// How many annotators made each claim.
    votes: HashMap<Claim, usize>,
}

/// A span counts as a whole, whether it was given as one or as tags. `O` claims nothing.
fn claims(record: &Record, annotation: &Annotation, is_span: bool) -> IndexSet<Claim> {
    if is_span {
        return record
            .spans(annotation)
            .iter()
            .map(|span| (span.tokens.clone(), span.label.clone()))
            .collect();
    }
    let tags = annotation.tags.iter().enumerate();
    tags.filter_map(|(token, tag)| Some((token..token + 1, tag.clone().filter(|tag| tag != OUTSIDE)?)))
        .collect()
}

/// What the annotators said in each layer, given their `versions` of one text.
fn tallies<'a>(versions: &'a [Record], schema: &Schema) -> IndexMap<&'a Word, Tally<'a>> {
    let mut tallies: IndexMap<&Word, Tally> = IndexMap::new();
    for record in versions {
        let layers = record.layers.iter().filter(|(_, layer)| !layer.is_unknown());
        let layers =
            layers.map(|(name, layer)| (name, &layer.tags[..], claims(record, layer, schema.is_span(name))));
        let classes =
            record.labels.iter().map(|(name, class)| (name, &[][..], [(0..0, class.clone())].into()));
        for (name, tags, claims) in layers.chain(classes) {
            let tally = tallies.entry(name).or_default();
            tally.annotators.push(tags);
            claims.into_iter().for_each(|claim| *tally.votes.entry(claim).or_default() += 1);
        }
    }
    tallies
}

/// Adds the `versions` of one text to the `agreement` of each layer. Every ordered pair of annotators is counted as if
/// the first were gold and the second a prediction.
pub(crate) fn count_agreement(
    versions: &[Record],
    schema: &Schema,
    agreement: &mut IndexMap<Word, Agreement>,
) {
    if versions.len() < 2 {
        return;
    }
    for (name, tally) in tallies(versions, schema).into_iter().filter(|(_, tally)| tally.annotators.len() > 1)
    {
        let Agreement { records, counts } = agreement.entry(name.clone()).or_default();
        *records += 1;
        for ((tokens, _), votes) in tally.votes {
            // Someone who left these tokens unknown neither agrees nor disagrees.
            let abstains = |tags: &&&[Option<Word>]| {
                !tokens.is_empty()
                    && tags.get(tokens.clone()).is_none_or(|tags| tags.iter().all(Option::is_none))
            };
            let others =
                tally.annotators.len().saturating_sub(tally.annotators.iter().filter(abstains).count() + 1);
            counts.correct += votes * (votes - 1);
            counts.gold += votes * others;
            counts.predicted += votes * others;
        }
    }
}

/// One record with what all `versions` agree on; the tokens of any other claim are unknown.
pub(crate) fn merge(mut versions: Vec<Record>, schema: &Schema, notes: &Notes) -> Record {
    if versions.len() == 1 {
        return versions.remove(0);
    }
    let mut merged = Record { layers: IndexMap::new(), labels: IndexMap::new(), ..versions[0].clone() };
    for record in &versions[1..] {
        merged.breaks.retain(|token| record.breaks.binary_search(token).is_ok());
    }
    let mut is_disputed = false;
    for (name, Tally { annotators, votes }) in tallies(&versions, schema) {
        let disputed: HashSet<usize> = votes
            .iter()
            .filter(|(_, votes)| **votes < annotators.len())
            .flat_map(|(claim, _)| claim.0.clone())
            .collect();
        let is_unanimous = votes.values().all(|&votes| votes == annotators.len());
        is_disputed |= !is_unanimous;
        if let Some(class) =
            versions.iter().find_map(|record| record.labels.get(name)).filter(|_| is_unanimous)
        {
            merged.labels.insert(name.clone(), class.clone());
        }
        if let Some(first) =
            versions.iter().filter_map(|record| record.layers.get(name)).find(|layer| !layer.is_unknown())
        {
            merged.layers.insert(name.clone(), forget_disputed(first.clone(), disputed));
        }
    }
    notes.add(merged.place(), "the labels of several annotators are merged; pick one with --annotator");
    if is_disputed {
        notes.add(merged.place(), "annotators disagree, and the labels in question are read as unknown");
    }
    merged
}

/// `annotation` with nothing known of the `disputed` tokens, nor of the spans that touch them.
fn forget_disputed(mut annotation: Annotation, mut disputed: HashSet<usize>) -> Annotation {
    if let Some(spans) = &mut annotation.spans {
        // Dropping a span makes its tokens unknown, which drops the spans that overlap it, and so on. One sweep
        // forwards and one backwards reach the whole chain, since spans are sorted.
        for _ in 0..2 {
            spans.retain(|Span { tokens, .. }| {
                let is_touched = tokens.clone().any(|token| disputed.contains(&token));
                if is_touched {
                    disputed.extend(tokens.clone());
                }
                !is_touched
            });
            spans.reverse();
        }
    }
    disputed.into_iter().for_each(|token| annotation.tags[token] = None);
    annotation
}
