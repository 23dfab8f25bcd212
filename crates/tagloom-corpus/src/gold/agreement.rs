//! Several annotators' versions of one text: how far they agree.

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;

use crate::{Counts, Record, Schema, Word};

/// How far annotators agree in one layer: each is scored against each other who labelled the same text.
#[derive(Debug, Clone, Default)]
pub struct Agreement {
    /// The records that several labelled.
    pub records: usize,
    /// Their F1 is the share of spans, tags other than `O`, or classes on which two annotators agree.
    pub counts: Counts,
    /// The same for each label.
    pub by_label: HashMap<Word, Counts>,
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

/// What the annotators said in each layer, given their `versions` of one text.
fn tallies<'a>(versions: &'a [Record], schema: &Schema) -> IndexMap<&'a Word, Tally<'a>> {
    let mut tallies: IndexMap<&Word, Tally> = IndexMap::new();
    for record in versions {
        let layers = record.layers.iter().filter(|(_, layer)| !layer.is_unknown());
        let layers =
            layers.map(|(name, layer)| (name, &layer.tags[..], record.claims(layer, schema.is_span(name))));
        let classes = record.labels.iter().map(|(name, classes)| {
            (name, &[][..], classes.chosen().iter().map(|class| (0..0, class.clone())).collect())
        });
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
        let Agreement { records, counts, by_label } = agreement.entry(name.clone()).or_default();
        *records += 1;
        for ((tokens, label), votes) in tally.votes {
            // Someone who left these tokens unknown neither agrees nor disagrees.
            let abstains = |tags: &&&[Option<Word>]| {
                !tokens.is_empty()
                    && tags.get(tokens.clone()).is_none_or(|tags| tags.iter().all(Option::is_none))
            };
            let others =
                tally.annotators.len().saturating_sub(tally.annotators.iter().filter(abstains).count() + 1);
            let pairs =
                Counts { correct: votes * (votes - 1), gold: votes * others, predicted: votes * others };
            for counts in [&mut *counts, by_label.entry(label).or_default()] {
                *counts = *counts + pairs;
            }
        }
    }
}
