//! Deals the overlapping spans of one layer to several heads, each of which sees none overlap.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use tagloom_corpus::{Record, Span, Word, scheme};

use super::head::{Head, HeadKind};

/// The most heads for one group of types, which is the deepest nesting that is learnt.
pub(crate) const MAX_DEPTH: usize = 6;

/// Two types go to different groups if more than this share of the rarer one's spans overlap the other's.
const OFTEN: f64 = 0.2;

/// The heads that learn `layer`, whose spans in each sentence are `sentences`.
///
/// Types named in `groups` go where they are told. Of the others, those that often overlap are parted,
/// the commonest first. Each group then gets a head for every depth at which its own spans nest.
pub(crate) fn plan(
    layer: &Word,
    sentences: &[Cow<[Span]>],
    groups: &IndexMap<String, Vec<String>>,
) -> Vec<Head> {
    let mut counts: BTreeMap<&Word, usize> = BTreeMap::new();
    let mut overlaps: BTreeMap<(&Word, &Word), usize> = BTreeMap::new();
    for spans in sentences {
        for (index, span) in spans.iter().enumerate() {
            *counts.entry(&span.label).or_default() += 1;
            for later in spans[index + 1..].iter().take_while(|later| later.tokens.start < span.tokens.end) {
                *overlaps
                    .entry((Ord::min(&span.label, &later.label), Ord::max(&span.label, &later.label)))
                    .or_default() += 1;
            }
        }
    }
    let clash = |a: &Word, b: &Word| {
        overlaps.get(&(a.min(b), a.max(b))).is_some_and(|&overlaps| {
            overlaps > 1 && overlaps as f64 > OFTEN * counts[a].min(counts[b]) as f64
        })
    };
    let mut types: Vec<&Word> = counts.keys().copied().collect();
    types.sort_by_key(|label| std::cmp::Reverse(counts[label]));
    let mut named: IndexMap<&str, BTreeSet<Word>> = IndexMap::new();
    let mut parted: Vec<BTreeSet<Word>> = Vec::new();
    for label in types {
        let set = if let Some((name, _)) =
            groups.iter().find(|(_, types)| types.iter().any(|named| named == label))
        {
            named.entry(name).or_default()
        } else {
            let free = parted.iter().position(|set| set.iter().all(|other| !clash(label, other)));
            let index = free.unwrap_or(parted.len()).min(MAX_DEPTH - 1);
            parted.resize_with(parted.len().max(index + 1), BTreeSet::new);
            &mut parted[index]
        };
        set.insert(label.clone());
    }

    let mut heads = Vec::new();
    let groups = parted
        .into_iter()
        .map(|types| (None, types))
        .chain(named.into_iter().map(|(name, types)| (Some(name), types)));
    for (group, (name, types)) in groups.enumerate() {
        let mut depths: Vec<BTreeSet<Word>> = vec![BTreeSet::new(); MAX_DEPTH];
        for spans in sentences {
            let mut left: Vec<&Span> = spans.iter().filter(|span| types.contains(&span.label)).collect();
            for labels in &mut depths {
                labels.extend(left.iter().map(|span| span.label.clone()));
                let end = left.iter().map(|span| span.tokens.end).max().unwrap_or(0);
                left = scheme::encode(left, end).1;
            }
        }
        for (depth, labels) in depths.into_iter().take_while(|labels| !labels.is_empty()).enumerate() {
            let name = match (name, depth, heads.len()) {
                (Some(name), 0, _) => name.into(),
                (_, _, 0) => layer.clone(),
                (_, _, before) => format!("{layer}#{}", before + 1).into(),
            };
            heads.push(Head { name, group, ..Head::new(layer, HeadKind::Span, labels) });
        }
    }
    heads
}

/// One head's part of a sentence's labels.
pub(crate) type Tags<'a> = Cow<'a, [Option<Word>]>;

/// The tags of `record` for each of `heads`, which are all those of one layer, and the
/// number of spans that nest too deep for them.
pub(crate) fn deal<'a>(record: &'a Record, heads: &[Head]) -> (Vec<Tags<'a>>, usize) {
    let tokens = record.tokens.len();
    if heads[0].is_class() {
        let of_head = |head: &Head| head.class().and(record.label(&head.layer)).cloned();
        return (heads.iter().map(|head| vec![of_head(head); tokens].into()).collect(), 0);
    }
    let Some(annotation) = record.layer(&heads[0].layer) else {
        return (vec![vec![None; tokens].into(); heads.len()], 0);
    };
    if heads.len() == 1 && (annotation.spans.is_none() || !heads[0].is_span()) {
        return (vec![annotation.tags.as_slice().into()], 0);
    }
    let (spans, outermost) = (record.spans(annotation), record.bio_tags(annotation));
    let group_of = |span: &Span| {
        heads.iter().find(|head| head.label_index(&span.label).is_some()).map_or(0, |head| head.group)
    };
    let (mut dealt, mut too_deep) = (Vec::new(), 0);
    for group in heads.chunk_by(|a, b| a.group == b.group) {
        let mut left: Vec<&Span> = spans.iter().filter(|span| group_of(span) == group[0].group).collect();
        for _ in group {
            let mut tags;
            (tags, left) = scheme::encode(left, tokens);
            for token in (0..tokens).filter(|&token| outermost[token].is_none()) {
                tags[token] = None;
                // A span that comes out of unknown tags may have started among them.
                if let (Some(Some(next)), Some(Some(given))) =
                    (tags.get_mut(token + 1), outermost.get(token + 1))
                    && next.get(1..) == given.get(1..)
                    && next != scheme::OUTSIDE
                    && given != scheme::OUTSIDE
                {
                    next.clone_from(given);
                }
            }
            dealt.push(tags.into());
        }
        too_deep += left.len();
    }
    (dealt, too_deep)
}
