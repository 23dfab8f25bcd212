//! The polls of a span layer, whose items are the stretches of text that somebody marked.
//!
//! Two spans that overlap are rivals, unless one annotator gave both. Such spans are dealt into tiers, the longest first,
//! and each tier is a poll of its own in which nobody's spans overlap. A layer without overlaps has one tier.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use indexmap::IndexSet;

use super::poll::{Answer, Found, Kind, Poll};
use super::text::{Text, known};
use super::verdict::Decision;
use crate::{Annotation, Record, Span, Word};

/// One annotator's span.
struct Marked {
    /// As an item's extent.
    extent: Range<usize>,
    span: Span,
}

/// The spans of a `record` in one of its layers, by where they start.
fn marked(record: &Record, annotation: &Annotation) -> Vec<Marked> {
    let mark = |span: Span| {
        let tokens = &span.tokens;
        let extent = match (&record.text, &span.chars) {
            (Some(_), Some(chars)) => chars.clone(),
            (Some(text), None) => text.offsets[tokens.start].start..text.offsets[tokens.end - 1].end,
            (None, _) => tokens.clone(),
        };
        Marked { extent, span }
    };
    let mut spans = Vec::from_iter(record.spans(annotation).iter().cloned().map(mark));
    spans.sort_by(|a, b| a.key().cmp(&b.key()));
    spans
}

impl Marked {
    /// What is the same when two annotators agree on a span.
    fn key(&self) -> (usize, usize, &Word) {
        (self.extent.start, self.extent.end, &self.span.label)
    }
}

/// The tier of each span of each of the `versions`. Equal spans have the same, and two that overlap in a version do not.
fn tiers(versions: &[Vec<Marked>]) -> Vec<Vec<usize>> {
    let mut distinct = IndexSet::new();
    let mut overlapping: Vec<Vec<usize>> = Vec::new();
    let mut indices = Vec::new();
    for spans in versions {
        // Two spans with gaps may have a piece in common, which then occurs twice.
        let keys =
            spans.chunk_by(|a, b| a.key() == b.key()).flat_map(|same| same.iter().map(Marked::key).zip(0..));
        let own = Vec::from_iter(keys.map(|key: (_, usize)| distinct.insert_full(key).0));
        overlapping.resize(distinct.len(), Vec::new());
        for (first, span) in spans.iter().enumerate() {
            for second in
                (first + 1..spans.len()).take_while(|&later| spans[later].extent.start < span.extent.end)
            {
                overlapping[own[first]].push(own[second]);
                overlapping[own[second]].push(own[first]);
            }
        }
        indices.push(own);
    }
    let mut longest_first = Vec::from_iter(0..distinct.len());
    longest_first.sort_by_key(|&span| {
        let key @ ((start, end, _), _) = distinct[span];
        (Reverse(end - start), key)
    });
    let mut tiers = vec![None; distinct.len()];
    for span in longest_first {
        let taken = IndexSet::<usize>::from_iter(overlapping[span].iter().filter_map(|&other| tiers[other]));
        tiers[span] = (0..).find(|tier| !taken.contains(tier));
    }
    indices.into_iter().map(|own| own.into_iter().filter_map(|span| tiers[span]).collect()).collect()
}

/// What one version of a text has in one tier.
struct Tier<'a> {
    /// `None` for the ground truth.
    annotator: Option<usize>,
    tags: &'a [Option<Word>],
    spans: Vec<&'a Marked>,
}

impl Tier<'_> {
    /// The index of the span that has the most in common with `extent`, and how much that is.
    fn nearest(&self, extent: &Range<usize>) -> Option<(usize, usize)> {
        let first = self.spans.partition_point(|span| span.extent.end <= extent.start);
        let end = self.spans.partition_point(|span| span.extent.start < extent.end);
        let common = |other: &Range<usize>| other.end.min(extent.end) - other.start.max(extent.start);
        (first..end)
            .rev()
            .map(|span| (span, common(&self.spans[span].extent)))
            .max_by_key(|&(_, common)| common)
    }

    fn knows(&self, tokens: &Range<usize>) -> bool {
        self.tags[tokens.clone()].iter().all(Option::is_some)
    }
}

/// A poll for each tier of `layer`.
pub(super) fn polls(texts: &[Text], layer: &str) -> Vec<Poll> {
    let mut polls = vec![Poll::new(Kind::Spans)];
    for (index, text) in texts.iter().enumerate() {
        let versions =
            text.annotations(layer).map(|(version, given)| (Some(version.annotator), &version.record, given));
        let truth = text.truth.as_ref().and_then(|truth| Some((None, truth, known(truth, layer)?)));
        let versions = Vec::from_iter(versions.chain(truth));
        let spans = Vec::from_iter(versions.iter().map(|(_, record, given)| marked(record, given)));
        let tiers = tiers(&spans);
        let depth = tiers.iter().flatten().max().map_or(1, |last| last + 1);
        polls.resize_with(polls.len().max(depth), || Poll::new(Kind::Spans));
        for (tier, poll) in polls[..depth].iter_mut().enumerate() {
            let of_version = |version: usize| {
                let (annotator, _, given) = versions[version];
                let spans = spans[version].iter().zip(&tiers[version]).filter(|(_, other)| **other == tier);
                Tier { annotator, tags: &given.tags, spans: spans.map(|(span, _)| span).collect() }
            };
            add_text(poll, index, text.tokens().len(), &Vec::from_iter((0..versions.len()).map(of_version)));
        }
    }
    polls
}

fn add_text(poll: &mut Poll, index: usize, tokens: usize, versions: &[Tier]) {
    let truth = versions.iter().find(|version| version.annotator.is_none());
    let annotated = || versions.iter().filter_map(|version| Some((version.annotator?, version)));
    let work = Vec::from_iter(
        annotated().map(|(annotator, version)| (annotator, version.tags.iter().flatten().count())),
    );
    let is_known = (0..tokens).map(|token| versions.iter().any(|version| version.tags[token].is_some()));
    poll.start_text(index, &work, truth.is_some(), is_known.collect());

    let claims = Vec::from_iter(annotated().map(|(annotator, version)| {
        Vec::from_iter(version.spans.iter().map(|marked| poll.claim(annotator, &marked.span.label)))
    }));
    let all = versions.iter().flat_map(|version| &version.spans);
    let extents = BTreeMap::from_iter(
        all.map(|marked| ((marked.extent.start, marked.extent.end), &marked.span.tokens)),
    );
    for ((start, end), tokens) in extents {
        let extent = start..end;
        let answer = |((annotator, version), claims): ((usize, &Tier), &Vec<usize>)| {
            let found = version.nearest(&extent).map(|(span, common)| {
                let own = &version.spans[span].extent;
                Found {
                    claim: claims[span],
                    is_exact: *own == extent,
                    share: common as f32 / own.len() as f32,
                }
            });
            (found.is_some() || version.knows(tokens)).then_some(Answer { annotator, found })
        };
        let answers = annotated().zip(&claims).filter_map(answer).collect();
        let label = truth.and_then(|truth| {
            let nearest = truth.nearest(&extent).map(|(span, _)| truth.spans[span]);
            let same = nearest.filter(|marked| marked.extent == extent);
            (nearest.is_some() || truth.knows(tokens))
                .then(|| same.map(|marked| poll.label(&marked.span.label)))
        });
        poll.add([tokens.clone(), extent], answers, label);
    }
}

/// The merged `layer` of a `text`. Each span is a copy of an annotator's, with its characters, link and members.
pub(super) fn annotation(text: &Text, layer: &str, decisions: Vec<Decision>) -> Annotation {
    let mut originals = originals(text, layer);
    let has_text = text.records().any(|record| record.text.is_some());
    let mut is_unknown = vec![true; text.tokens().len()];
    for (_, given) in text.annotations(layer) {
        is_unknown.iter_mut().zip(&given.tags).for_each(|(is_unknown, tag)| *is_unknown &= tag.is_none());
    }
    let mut spans = Vec::new();
    for Decision { tokens, extent, label } in decisions {
        let Some(label) = label else {
            is_unknown[tokens].fill(true);
            continue;
        };
        let original = originals.get_mut(&(extent.clone(), label.clone())).and_then(Vec::pop);
        spans.push(
            original
                .unwrap_or_else(|| Span { chars: has_text.then_some(extent), ..Span::new(tokens, &label) }),
        );
    }
    unlink_lone_pieces(&mut spans);
    spans.iter().for_each(|span| is_unknown[span.tokens.clone()].fill(false));
    let mut annotation = Annotation::of_spans(spans, is_unknown.len());
    annotation
        .tags
        .iter_mut()
        .zip(is_unknown)
        .filter(|(_, is_unknown)| *is_unknown)
        .for_each(|(tag, _)| *tag = None);
    annotation
}

/// For each extent and label, the spans of the first annotator who gave it a link, or else of the first who gave it at
/// all, with the members that only others gave it. Links are numbered anew, since each annotator has their own numbers.
fn originals(text: &Text, layer: &str) -> HashMap<(Range<usize>, Word), Vec<Span>> {
    let mut originals: HashMap<_, Vec<Span>> = HashMap::default();
    let mut links = IndexSet::new();
    for (index, (version, given)) in text.annotations(layer).enumerate() {
        for same in marked(&version.record, given).chunk_by(|a, b| a.key() == b.key()) {
            let mut others = Vec::from_iter(same.iter().map(|Marked { span, .. }| {
                let link = span.link.map(|link| links.insert_full((index, link)).0 as u32);
                Span { link, ..span.clone() }
            }));
            let kept = originals.entry((same[0].extent.clone(), same[0].span.label.clone())).or_default();
            if kept.first().is_none_or(|span| span.link.is_none() && others[0].link.is_some()) {
                std::mem::swap(kept, &mut others);
            }
            for (key, value) in others.into_iter().filter_map(|span| span.extra).flat_map(|members| *members)
            {
                kept[0].extra.get_or_insert_default().entry(key).or_insert(value);
            }
        }
    }
    originals
}

/// A piece whose other pieces lost their vote is a span without gaps.
fn unlink_lone_pieces(spans: &mut [Span]) {
    let mut pieces: HashMap<u32, usize> = HashMap::default();
    spans.iter().filter_map(|span| span.link).for_each(|link| *pieces.entry(link).or_default() += 1);
    spans.iter_mut().for_each(|span| span.link = span.link.filter(|link| pieces[link] > 1));
}
