//! Shares the overlapping spans of one layer out among several heads, since one chain can hold no overlap.
//!
//! Types that often overlap each other go to different *groups*. Within a group, the first head gets the longest spans,
//! and each further head the longest of those that found no room, so there is a head for each *depth* of nesting.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use tagloom_corpus::{Record, Span, Word, scheme};

use super::head::{Head, HeadKind};

/// The most heads for one group of types, which is the deepest nesting that is learnt. It is also the most groups that
/// are made unasked.
pub(crate) const MAX_DEPTH: usize = 6;

/// Two types go to different groups if more than this share of the rarer one's spans overlap the other's.
const MAX_OVERLAP_SHARE: f64 = 0.2;

/// The heads that learn `layer`, whose spans in each sentence, sorted by their starts, are `sentences`.
///
/// `named_groups` has the types of each group that the user asked for.
pub(crate) fn plan(
    layer: &Word,
    sentences: &[Cow<[Span]>],
    named_groups: &IndexMap<String, Vec<String>>,
) -> Vec<Head> {
    let mut heads = Vec::new();
    let groups = group_types(&TypeCounts::new(sentences), named_groups);
    for (group, TypeGroup { name, types }) in groups.into_iter().enumerate() {
        for (depth, labels) in types_by_depth(sentences, &types).into_iter().enumerate() {
            let name = match name {
                Some(name) if depth == 0 => name.into(),
                _ if heads.is_empty() => layer.clone(),
                _ => format!("{layer}#{}", heads.len() + 1).into(),
            };
            heads.push(Head { name, group, ..Head::new(layer, HeadKind::Span, labels) });
        }
    }
    heads
}

/// How often the span types of a layer occur and overlap.
#[derive(Default)]
struct TypeCounts<'a> {
    spans: BTreeMap<&'a Word, usize>,
    /// For two types, in sorted order, how many pairs of their spans overlap.
    overlaps: BTreeMap<(&'a Word, &'a Word), usize>,
}

impl<'a> TypeCounts<'a> {
    fn new(sentences: &'a [Cow<[Span]>]) -> Self {
        let mut counts = Self::default();
        for spans in sentences {
            for (index, span) in spans.iter().enumerate() {
                *counts.spans.entry(&span.label).or_default() += 1;
                for later in
                    spans[index + 1..].iter().take_while(|later| later.tokens.start < span.tokens.end)
                {
                    *counts.overlaps.entry(sorted_pair(&span.label, &later.label)).or_default() += 1;
                }
            }
        }
        counts
    }

    fn commonest_first(&self) -> Vec<&'a Word> {
        let mut types = Vec::from_iter(self.spans.keys().copied());
        types.sort_by_key(|label| Reverse(self.spans[label]));
        types
    }

    /// A single overlap is not often, however rare the types are.
    fn often_overlap(&self, a: &Word, b: &Word) -> bool {
        let overlaps = self.overlaps.get(&sorted_pair(a, b)).copied().unwrap_or(0);
        overlaps > 1 && overlaps as f64 > MAX_OVERLAP_SHARE * self.spans[a].min(self.spans[b]) as f64
    }
}

fn sorted_pair<'a>(a: &'a Word, b: &'a Word) -> (&'a Word, &'a Word) {
    (a.min(b), a.max(b))
}

struct TypeGroup<'a> {
    /// Set if the user asked for the group.
    name: Option<&'a str>,
    types: BTreeSet<Word>,
}

/// Each type, the commonest first, joins the first unnamed group with no type that it often overlaps, unless it is in
/// one of `named_groups`. Those come last.
fn group_types<'a>(
    counts: &TypeCounts,
    named_groups: &'a IndexMap<String, Vec<String>>,
) -> Vec<TypeGroup<'a>> {
    let mut named: IndexMap<&str, BTreeSet<Word>> = IndexMap::new();
    let mut unnamed: Vec<BTreeSet<Word>> = Vec::new();
    for label in counts.commonest_first() {
        if let Some((name, _)) =
            named_groups.iter().find(|(_, types)| types.iter().any(|listed| listed == label))
        {
            named.entry(name).or_default().insert(label.clone());
            continue;
        }
        let has_room = |types: &BTreeSet<Word>| types.iter().all(|other| !counts.often_overlap(label, other));
        let group = unnamed.iter().position(has_room).unwrap_or(unnamed.len()).min(MAX_DEPTH - 1);
        if group == unnamed.len() {
            unnamed.push(BTreeSet::new());
        }
        unnamed[group].insert(label.clone());
    }
    let unnamed = unnamed.into_iter().map(|types| TypeGroup { name: None, types });
    unnamed.chain(named.into_iter().map(|(name, types)| TypeGroup { name: Some(name), types })).collect()
}

/// For each depth to which the spans of a group's `types` nest, the types that occur at that depth or deeper.
fn types_by_depth(sentences: &[Cow<[Span]>], types: &BTreeSet<Word>) -> Vec<BTreeSet<Word>> {
    let mut depths = vec![BTreeSet::new(); MAX_DEPTH];
    for spans in sentences {
        let mut unplaced = Vec::from_iter(spans.iter().filter(|span| types.contains(&span.label)));
        for labels in &mut depths {
            labels.extend(unplaced.iter().map(|span| span.label.clone()));
            let tokens = unplaced.iter().map(|span| span.tokens.end).max().unwrap_or(0);
            (_, unplaced) = scheme::encode(unplaced, tokens);
        }
    }
    depths.retain(|labels| !labels.is_empty());
    depths
}

/// One head's part of a record's labels: a tag for each token, or `None` where that is unknown.
pub(super) type HeadTags<'a> = Cow<'a, [Option<Word>]>;

/// The tags of `record` for each of `heads`, which are all those of one layer, and the number of spans that nest too
/// deep for them.
pub(super) fn tags_by_head<'a>(record: &'a Record, heads: &[Head]) -> (Vec<HeadTags<'a>>, usize) {
    let tokens = record.tokens.len();
    if heads[0].is_class() {
        // Every token has the class. Nothing is known of a hidden evidence head.
        let class_of = |head: &Head| head.class().and(record.label(&head.layer)).cloned();
        return (heads.iter().map(|head| vec![class_of(head); tokens].into()).collect(), 0);
    }
    let Some(annotation) = record.layer(&heads[0].layer) else {
        return (vec![vec![None; tokens].into(); heads.len()], 0);
    };
    if heads.len() == 1 && (annotation.spans.is_none() || !heads[0].is_span()) {
        return (vec![annotation.tags.as_slice().into()], 0);
    }

    let spans = record.spans(annotation);
    let given_tags = record.bio_tags(annotation);
    // A type that no head has goes to the first group.
    let group_of = |span: &Span| {
        heads.iter().find(|head| head.label_index(&span.label).is_some()).map_or(0, |head| head.group)
    };
    let mut by_head = Vec::new();
    let mut too_deep = 0;
    for group in heads.chunk_by(|a, b| a.group == b.group) {
        let mut unplaced = Vec::from_iter(spans.iter().filter(|span| group_of(span) == group[0].group));
        for _depth in 0..group.len() {
            let mut tags;
            (tags, unplaced) = scheme::encode(unplaced, tokens);
            restore_unknown(&mut tags, &given_tags);
            by_head.push(tags.into());
        }
        too_deep += unplaced.len();
    }
    (by_head, too_deep)
}

/// Makes `tags`, which were encoded from spans, unknown wherever the layer's `given` BIO tags are.
fn restore_unknown(tags: &mut [Option<Word>], given: &[Option<Word>]) {
    for token in (0..tags.len()).filter(|&token| given[token].is_none()) {
        tags[token] = None;
        // Encoding starts every span with `B`. But one that was given with `I` here started among the unknown tags.
        if let (Some(Some(next)), Some(Some(given_next))) = (tags.get_mut(token + 1), given.get(token + 1))
            && next.get(1..) == given_next.get(1..)
            && next != scheme::OUTSIDE
            && given_next != scheme::OUTSIDE
        {
            next.clone_from(given_next);
        }
    }
}

#[cfg(test)]
mod tests {
    use tagloom_corpus::Annotation;

    use super::*;

    /// Reads spans that are written as `PER:0-2 LOC:1-2`.
    fn spans(text: &str) -> Vec<Span> {
        let span = |text: &str| {
            let parts = Vec::from_iter(text.split([':', '-']));
            Span::new(parts[1].parse().unwrap()..parts[2].parse().unwrap(), parts[0])
        };
        text.split(' ').map(span).collect()
    }

    fn heads_for(sentences: &[&str], named_groups: &[(&str, &str)]) -> Vec<Head> {
        let sentences = Vec::from_iter(sentences.iter().map(|text| Cow::Owned(spans(text))));
        let named_groups = named_groups.iter().map(|&(name, label)| (name.into(), vec![label.into()]));
        plan(&"ner".into(), &sentences, &named_groups.collect())
    }

    /// Each head's name, group and types.
    fn describe(heads: &[Head]) -> Vec<String> {
        heads.iter().map(|head| format!("{} {} {}", head.name, head.group, head.labels.join(","))).collect()
    }

    /// Each head's tags, with `?` for an unknown one, and the number of spans that are too deep.
    fn share_out(annotation: Annotation, heads: &[Head]) -> (Vec<String>, usize) {
        let mut record = Record { tokens: vec!["word".into(); annotation.tags.len()], ..Record::default() };
        record.set_layer("ner", annotation);
        let (by_head, too_deep) = tags_by_head(&record, heads);
        let show =
            |tags: &HeadTags| Vec::from_iter(tags.iter().map(|tag| tag.as_deref().unwrap_or("?"))).join(" ");
        (by_head.iter().map(show).collect(), too_deep)
    }

    #[test]
    fn spans_that_only_touch_need_one_head() {
        assert_eq!(describe(&heads_for(&["A:0-2 B:2-3", "B:0-1 A:1-2"], &[])), ["ner 0 A,B"]);
    }

    #[test]
    fn types_that_often_overlap_are_parted_and_the_commonest_comes_first() {
        let heads = heads_for(&["A:0-3 B:1-2", "A:0-3 B:1-2", "B:0-1 C:1-2"], &[]);
        assert_eq!(describe(&heads), ["ner 0 B,C", "ner#2 1 A"]);
    }

    #[test]
    fn types_that_seldom_overlap_share_a_group_with_a_head_for_each_depth() {
        assert_eq!(describe(&heads_for(&["A:0-3 B:1-2"], &[])), ["ner 0 A,B", "ner#2 0 B"]);
        // Two overlaps in ten spans are just not more than a fifth.
        let sentences = [vec!["A:0-3 B:1-2"; 2], vec!["A:0-1 B:1-2"; 8]].concat();
        assert_eq!(describe(&heads_for(&sentences, &[])), ["ner 0 A,B", "ner#2 0 B"]);
        assert_eq!(describe(&heads_for(&sentences[..9], &[])), ["ner 0 A", "ner#2 1 B"]);
    }

    #[test]
    fn a_named_group_comes_last_and_names_its_first_head() {
        let heads = heads_for(&["A:0-3 A:1-2 B:4-5"], &[("places", "A")]);
        assert_eq!(describe(&heads), ["ner 0 B", "places 1 A", "ner#3 1 A"]);
    }

    #[test]
    fn nesting_is_learnt_only_to_the_greatest_depth() {
        let nested = Vec::from_iter((0..MAX_DEPTH + 2).map(|start| format!("A:{start}-9"))).join(" ");
        let heads = heads_for(&[&nested], &[]);
        assert_eq!(heads.len(), MAX_DEPTH);
        assert_eq!(share_out(Annotation::of_spans(spans(&nested), 9), &heads).1, 2);
    }

    #[test]
    fn each_span_goes_to_its_group_and_the_longest_to_the_first_head() {
        let heads = heads_for(&["A:0-3 A:1-2 B:4-5"], &[("other", "B")]);
        let (tags, too_deep) = share_out(Annotation::of_spans(spans("A:0-1 A:0-3 B:2-4 A:3-4"), 4), &heads);
        assert_eq!(tags, ["B-A I-A I-A B-A", "B-A O O O", "O O B-B I-B"]);
        assert_eq!(too_deep, 0);
    }

    #[test]
    fn an_unknown_tag_is_unknown_to_every_head_and_a_span_may_start_there() {
        let heads = heads_for(&["A:0-1 B:1-2"], &[("other", "B")]);
        let given = ["O", "?", "I-A", "B-B"].map(|tag| (tag != "?").then(|| tag.into()));
        assert_eq!(share_out(Annotation::of_tags(given.into()), &heads).0, ["O ? I-A O", "O ? O B-B"]);
    }
}
