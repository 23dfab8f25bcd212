//! Makes one record of several annotators' versions of a text.
//!
//! 1. [`align`] puts the versions of each text on the same tokens.
//! 2. Each layer becomes a [`Poll`]: items, with every annotator's answer to each. `tags.rs` has the items of tags and
//!    classes, and `spans.rs` those of spans.
//! 3. `model/` or `vote.rs` gives each item a [`Verdict`], and the verdicts become the merged record's labels.
//! 4. `quality.rs` scores each annotator against what was found.

mod align;
mod model;
mod poll;
mod quality;
mod spans;
mod tags;
mod text;
mod unanimous;
mod verdict;
mod vote;

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

pub(crate) use self::align::{align, spelling};
use self::model::Words;
use self::poll::Poll;
pub use self::quality::{Confusion, Mistake, Quality};
pub(crate) use self::text::forget_annotator;
use self::text::{Text, Version};
use self::verdict::Verdict;
use crate::{ClassSet, Classes, LayerKind, Record, Result, Schema, Word};

/// How several annotators' labels become one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Merge {
    /// A model of each annotator's errors decides where they differ.
    #[default]
    Model,
    /// The commonest answer wins, and a tie is unknown.
    Vote,
    /// Whatever they differ on is unknown.
    Unanimous,
}

impl Merge {
    pub const ALL: [Self; 3] = [Self::Model, Self::Vote, Self::Unanimous];

    pub fn name(self) -> &'static str {
        ["model", "vote", "unanimous"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|merge| merge.name().eq_ignore_ascii_case(name))
    }

    /// How a text is merged on its own, with no others to learn its annotators' errors from.
    pub(crate) fn without_model(self) -> Self {
        if self == Self::Model { Self::Vote } else { self }
    }
}

/// What [`merge_versions`] gives.
#[derive(Debug, Default)]
pub struct Merged {
    /// A record for each text, in their order.
    pub records: Vec<Record>,
    /// The indices of the records in which a disagreement was left unknown.
    pub undecided: Vec<usize>,
    /// By layer, and then by annotator. It has those who labelled a text that somebody else labelled too.
    pub quality: IndexMap<Word, IndexMap<Word, Quality>>,
}

/// Merges each of the `texts`, which is a list of annotators' names with their versions of it.
///
/// The versions of a text may be cut into other tokens, and may lack layers or labels. A text with one version keeps it.
/// One that its [`ToolMetadata`](crate::ToolMetadata) marks as ground truth wins. The result depends on nothing but the
/// arguments.
///
/// Fails if the versions of a text differ in more than white space, or if a span layer has a tag of no scheme.
pub fn merge_versions(texts: Vec<Vec<(Word, Record)>>, merge: Merge) -> Result<Merged> {
    let schema = Schema::of(texts.iter().flatten().map(|(_, record)| record))?;
    schema.check()?;
    let mut annotators = IndexSet::new();
    let mut aligned = Vec::with_capacity(texts.len());
    for versions in texts {
        let (names, mut records): (Vec<Word>, Vec<Record>) = versions.into_iter().unzip();
        align(&mut records, &schema)?;
        let version = |(name, record)| Version { annotator: annotators.insert_full(name).0, record };
        let (truths, versions): (Vec<_>, _) =
            names.into_iter().zip(records).map(version).partition(Version::is_ground_truth);
        let truth = (!truths.is_empty()).then(|| {
            let truths = vec![Text { versions: truths, truth: None }];
            merge_texts(truths, &annotators, &schema, merge.without_model()).records.remove(0)
        });
        aligned.push(Text { versions, truth });
    }
    Ok(merge_texts(aligned, &annotators, &schema, merge))
}

fn merge_texts(texts: Vec<Text>, annotators: &IndexSet<Word>, schema: &Schema, merge: Merge) -> Merged {
    let mut merger = Merger {
        texts: &texts,
        annotators,
        merge,
        words: None,
        merged: texts.iter().map(|text| text.needs_merging().then(|| text.without_labels())).collect(),
        is_undecided: vec![false; texts.len()],
        quality: IndexMap::new(),
    };
    schema.layers().for_each(|(layer, kind)| merger.merge_token_layer(layer, kind));
    for layer in &schema.sentence_layers {
        match schema.class_set(layer) {
            Some(classes) => merger.merge_class_sets(layer, classes),
            None => merger.merge_sentence_layer(layer),
        }
    }
    let Merger { mut merged, mut is_undecided, quality, .. } = merger;
    if merge == Merge::Unanimous {
        for ((text, record), is_undecided) in texts.iter().zip(&mut merged).zip(&mut is_undecided) {
            *is_undecided =
                record.as_mut().is_some_and(|record| unanimous::forget_disputed(text, schema, record));
        }
    }
    Merged {
        records: texts
            .into_iter()
            .zip(merged)
            .map(|(text, merged)| merged.unwrap_or_else(|| text.into_record()))
            .collect(),
        undecided: (0..is_undecided.len()).filter(|&text| is_undecided[text]).collect(),
        quality,
    }
}

/// Merges one layer after another.
struct Merger<'a> {
    texts: &'a [Text],
    annotators: &'a IndexSet<Word>,
    merge: Merge,
    /// Made when the model first needs them.
    words: Option<Vec<Words>>,
    /// The merged record of each text that needs one.
    merged: Vec<Option<Record>>,
    is_undecided: Vec<bool>,
    quality: IndexMap<Word, IndexMap<Word, Quality>>,
}

impl Merger<'_> {
    fn merge_token_layer(&mut self, layer: &Word, kind: LayerKind) {
        let is_shared = self
            .texts
            .iter()
            .any(|text| text.records().filter_map(|record| text::known(record, layer)).count() > 1);
        let polls = match kind {
            _ if !is_shared => Vec::new(),
            LayerKind::Tag => vec![tags::poll_of_tags(self.texts, layer)],
            LayerKind::Span(_) => spans::polls(self.texts, layer),
        };
        let decisions = self.decide(layer, polls);
        for ((text, merged), decisions) in self.texts.iter().zip(&mut self.merged).zip(decisions) {
            let Some(merged) = merged else { continue };
            let mut given = text.annotations(layer).map(|(_, annotation)| annotation);
            let Some(first) = given.next() else { continue };
            let annotation = match kind {
                _ if self.merge == Merge::Unanimous || given.all(|other| other == first) => first.clone(),
                LayerKind::Tag => tags::annotation(first.tags.len(), decisions),
                LayerKind::Span(_) => spans::annotation(text, layer, decisions),
            };
            merged.layers.insert(layer.clone(), annotation);
        }
    }

    fn merge_sentence_layer(&mut self, layer: &Word) {
        let decisions = self.decide(layer, vec![tags::poll_of_classes(self.texts, layer)]);
        for (merged, decisions) in self.merged.iter_mut().zip(decisions) {
            if let Some((merged, class)) =
                merged.as_mut().zip(decisions.into_iter().find_map(|decision| decision.label))
            {
                merged.set_label(layer, class, None);
            }
        }
    }

    /// Each of the layer's `classes` has a poll of its own, since an annotator may overlook one and know another well.
    fn merge_class_sets(&mut self, layer: &Word, classes: &BTreeSet<Word>) {
        let polls = classes.iter().map(|class| tags::poll_of_indicator(self.texts, layer, class));
        let decisions = self.decide(layer, polls.collect());
        for ((text, merged), decisions) in self.texts.iter().zip(&mut self.merged).zip(decisions) {
            let Some(merged) =
                merged.as_mut().filter(|_| text.records().any(|record| record.is_labelled_in(layer)))
            else {
                continue;
            };
            // A poll has an item for a text just if somebody answered, and the decisions are in the order of the polls.
            let mut decisions = decisions.into_iter();
            let answer = |class: &Word| {
                let is_answered = text
                    .records()
                    .any(|record| record.classes(layer).and_then(|given| given.has(class)).is_some());
                let label = is_answered.then(|| decisions.next()?.label).flatten();
                (class.clone(), label.map(|label| label == class))
            };
            merged.set_classes(
                layer,
                Classes::Several(ClassSet::of_answers(classes.iter().map(answer))),
                None,
            );
        }
    }

    /// Decides the `polls` of one layer, and scores its annotators. Returns the decisions for each text.
    fn decide(&mut self, layer: &Word, mut polls: Vec<Poll>) -> Vec<Vec<verdict::Decision>> {
        let mut decisions = Vec::from_iter(self.texts.iter().map(|_| Vec::new()));
        for poll in &mut polls {
            let verdicts = if self.merge == Merge::Model && model::can_learn_from(poll) {
                let words = || self.texts.iter().map(|text| Words::new(text.tokens())).collect();
                model::decide(poll, self.words.get_or_insert_with(words))
            } else {
                vote::decide(poll)
            };
            for (item, verdict) in poll.items.iter().zip(verdicts) {
                if self.merged[item.text].is_some() {
                    self.is_undecided[item.text] |= verdict == Verdict::Unknown;
                    decisions[item.text].extend(verdict.on(item, poll));
                }
            }
        }
        let quality = quality::by_annotator(&polls, self.annotators);
        self.quality.extend((!quality.is_empty()).then(|| (layer.clone(), quality)));
        decisions
    }
}
