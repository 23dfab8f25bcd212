//! The annotations of one text, and what they amount to.

use serde::Serialize;
use tagloom_corpus::same_name;
use tagloom_corpus::store::Origin;

use super::{Part, PartLayer, Row};

/// How far a text has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Waiting,
    Skipped,
    Annotated,
    /// Its annotators disagree, and nobody has decided.
    Disputed,
    /// It has a ground truth.
    Decided,
}

/// One annotation's record of a text.
#[derive(Clone, Copy)]
pub(crate) struct Version<'a> {
    pub(crate) row: &'a Row,
    pub(crate) part: &'a Part,
}

impl<'a> Version<'a> {
    /// Who made it, unless it was imported or is a decision.
    pub(crate) fn annotator(self) -> Option<&'a str> {
        let stored = &self.row.stored;
        (!matches!(stored.origin, Origin::Import | Origin::Review)).then_some(&stored.annotator)
    }
}

/// Versions, in the order of their texts' hashes.
pub(crate) struct Texts<'a>(Vec<(u64, Version<'a>)>);

/// All versions of one text. There is at least one.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a>(&'a [(u64, Version<'a>)]);

impl<'a> Texts<'a> {
    pub(super) fn new(versions: impl Iterator<Item = Version<'a>>) -> Self {
        let mut versions = Vec::from_iter(versions.map(|version| (version.part.text, version)));
        versions.sort_by_key(|(hash, _)| *hash);
        Self(versions)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Text<'_>> {
        self.0.chunk_by(|a, b| a.0 == b.0).map(Text)
    }

    pub(crate) fn get(&self, hash: u64) -> Option<Text<'_>> {
        let from = &self.0[self.0.partition_point(|(other, _)| *other < hash)..];
        let count = from.iter().take_while(|(other, _)| *other == hash).count();
        (count > 0).then(|| Text(&from[..count]))
    }
}

impl<'a> Text<'a> {
    pub(crate) fn hash(self) -> u64 {
        self.0[0].0
    }

    pub(crate) fn versions(self) -> impl Iterator<Item = Version<'a>> + Clone {
        self.0.iter().map(|(_, version)| *version)
    }

    /// The numbers of its annotations.
    pub(crate) fn numbers(self) -> Vec<i64> {
        let mut numbers = Vec::from_iter(self.versions().map(|version| version.row.stored.number));
        numbers.dedup();
        numbers
    }

    /// Whether its text has `needle`, which is folded.
    pub(crate) fn contains(self, needle: &str) -> bool {
        self.versions().any(|version| version.part.folded.contains(needle))
    }

    /// Whether a version of a higher rank than `version` has this `layer`.
    pub(crate) fn overrules(self, version: Version, layer: &str) -> bool {
        let rank = version.row.stored.rank();
        self.0.len() > 1
            && self
                .versions()
                .any(|other| other.row.stored.rank() > rank && other.part.layer(layer).is_some())
    }

    /// The layers of each version that a corpus would read.
    pub(crate) fn counting_layers(self) -> impl Iterator<Item = (Version<'a>, &'a PartLayer)> + Clone {
        let all =
            self.versions().flat_map(|version| version.part.layers.iter().map(move |layer| (version, layer)));
        all.filter(move |(version, layer)| !self.overrules(*version, &layer.name))
    }

    /// Those of them that stand: the ground truth's if there is one, and else all.
    pub(crate) fn standing_layers(self) -> impl Iterator<Item = &'a PartLayer> {
        let is_decided = self.is_decided();
        let standing = self
            .counting_layers()
            .filter(move |(version, _)| version.row.stored.is_ground_truth == is_decided);
        standing.map(|(_, layer)| layer)
    }

    fn is_decided(self) -> bool {
        self.versions().any(|version| version.row.stored.is_ground_truth)
    }

    /// Its annotators, each once, sorted.
    pub(crate) fn annotators(self) -> Vec<&'a str> {
        let mut names = Vec::from_iter(self.versions().filter_map(Version::annotator));
        names.sort_unstable();
        names.dedup();
        names
    }

    fn is_disputed(self) -> bool {
        let layers =
            self.counting_layers().filter_map(|(version, layer)| Some((version.annotator()?, layer)));
        self.0.len() > 1
            && layers.clone().any(|(annotator, layer)| {
                layers.clone().any(|(other_annotator, other)| {
                    annotator != other_annotator
                        && layer.digest != other.digest
                        && same_name(&layer.name, &other.name)
                })
            })
    }

    pub(crate) fn state(self) -> State {
        if self.is_decided() {
            State::Decided
        } else if self.is_disputed() {
            State::Disputed
        } else {
            State::Annotated
        }
    }

    /// Orders texts by when they were last worked on.
    pub(crate) fn recency(self) -> (i64, i64) {
        let of_version = |Version { row, .. }| (row.stored.unix_time().unwrap_or(0), row.stored.number);
        self.versions().map(of_version).max().unwrap_or_default()
    }

    /// The only annotator of a text that is to get a second one, when this `share` of all texts does. Somebody without a
    /// name could be anybody, so their texts get none.
    pub(crate) fn awaits_second_after(self, share: f64) -> Option<&'a str> {
        const STEPS: u64 = 10_000;
        if (self.hash() % STEPS) as f64 >= share * STEPS as f64 || self.is_decided() {
            return None;
        }
        let is_from_page = |Version { row, .. }| row.stored.origin == Origin::Api;
        match self.annotators()[..] {
            [only] if !only.is_empty() && self.versions().any(is_from_page) => Some(only),
            _ => None,
        }
    }
}
