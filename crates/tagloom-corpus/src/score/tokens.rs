//! Matches the tags and spans of a token layer with the gold's.

use std::collections::HashSet;
use std::ops::Range;

use super::counts::Counts;
use super::features;
use super::layer::{LayerScore, tag_counts};
use super::pairing::Side;
use super::tally::{Claim, Location, Sample};
use crate::scheme::{self, OUTSIDE};
use crate::text::is_blank;
use crate::{Annotation, Scheme, Word};

/// Counts each gold token whose tag is known. `annotations` and `schemes` are the gold's and then the prediction's,
/// and a tag layer has no schemes.
pub(super) fn add_tokens(
    score: &mut LayerScore,
    location: Location,
    sides: &[Side; 2],
    annotations: [&Annotation; 2],
    schemes: Option<[Scheme; 2]>,
) {
    // conlleval compares tags as they are written, which only makes sense within one scheme.
    let [wanted, found] = [0, 1].map(|side| match schemes {
        Some([gold, predicted]) if gold != predicted => sides[side].record.bio_tags(annotations[side]),
        _ => annotations[side].tags.as_slice().into(),
    });
    let is_same_split = sides[1].has_tokens_of(&sides[0]);
    let mut pairs = Vec::new();
    for (token, wanted) in wanted.iter().enumerate().filter_map(|(token, tag)| Some((token, tag.as_ref()?))) {
        // Where the two were tokenised differently, a tag counts only on a token with just the same extent.
        let same_token = if is_same_split { Some(token) } else { sides[1].same_token(&sides[0], token) };
        let is_marked = |token: usize| found[token].as_ref().is_some_and(|tag| tag != OUTSIDE);
        let marked =
            Counts::of(wanted != OUTSIDE, sides[1].covering(&sides[0].extents[token]).any(is_marked));
        score.marked.get_or_insert_default().add(location, token, [marked]);
        let found = same_token.and_then(|same_token| found[same_token].as_ref());
        score.known += 1;
        score.right += usize::from(found == Some(wanted));
        if !score.is_span {
            pairs.push((token..token + 1, wanted, found));
        }
    }
    // A tag on a token that the gold does not have is wrong, unless the gold's tags there are unknown.
    let outside = Word::from(OUTSIDE);
    for (token, under) in sides[1].miscut(&sides[0]).filter(|_| !score.is_span) {
        if wanted[under.clone()].iter().all(Option::is_some) {
            pairs.push((under, &outside, found[token].as_ref()));
        }
    }
    pairs.sort_by_key(|(tokens, ..)| tokens.start);
    for (tokens, wanted, found) in pairs {
        claim_tag(score, location, tokens, wanted, found);
    }
}

fn claim_tag(
    score: &mut LayerScore,
    location: Location,
    tokens: Range<usize>,
    gold: &Word,
    predicted: Option<&Word>,
) {
    let claim = |(label, counts): (&Word, Counts)| Claim::new(tokens.clone(), label, counts);
    score.claims.extend(tag_counts(gold, predicted).map(claim));
    let predicted = predicted.map_or("", Word::as_str);
    if features::is_bundle(gold) || features::is_bundle(predicted) {
        score.features.add(location, &features::claims(tokens.start, gold, predicted), None);
    }
}

/// Counts the tokens that both sides have cut alike from one text. Tokens of white space do not count.
pub(super) fn add_cutting(tokens: &mut Sample, location: Location, [gold, predicted]: &[Side; 2]) {
    let is_visible = |side: &Side, token: usize| !side.record.tokens[token].chars().all(is_blank);
    let of_gold = (0..gold.extents.len())
        .filter(|&token| is_visible(gold, token))
        .map(|token| (token, Counts::of(true, predicted.same_token(gold, token).is_some())));
    let miscut = predicted
        .miscut(gold)
        .filter(|&(token, _)| is_visible(predicted, token))
        .map(|(_, under)| (under.start, Counts::of(false, true)));
    let mut all = Vec::from_iter(of_gold.chain(miscut));
    all.sort_unstable();
    all.into_iter().for_each(|(token, counts)| tokens.add(location, token, [counts]));
}

/// Counts spans with exactly the same extent and label as correct. Tokens whose gold tag is unknown are cut out of both
/// sides' spans. On a side with a strict scheme, only well-formed spans count.
pub(super) fn add_spans(
    score: &mut LayerScore,
    sides: &[Side; 2],
    annotations: [&Annotation; 2],
    strict_schemes: [Option<Scheme>; 2],
) {
    let unknown: Vec<&Range<usize>> = sides[0]
        .extents
        .iter()
        .zip(&annotations[0].tags)
        .filter(|(_, tag)| tag.is_none())
        .map(|(extent, _)| extent)
        .collect();
    let [wanted, found] = [0, 1].map(|index| {
        let side = &sides[index];
        let annotation = annotations[index];
        let spans = match strict_schemes[index].filter(|_| annotation.spans.is_none()) {
            Some(scheme) => {
                side.record.spans_by(annotation, |tags| scheme::decode_strictly(tags, scheme)).into()
            }
            None => side.record.spans(annotation),
        };
        let pieces = spans.iter().flat_map(|span| {
            known_pieces(side.extent(span), &unknown).into_iter().map(|piece| (piece, span.label.clone()))
        });
        pieces.collect::<HashSet<_>>()
    });
    for span @ (extent, label) in wanted.union(&found) {
        let counts = Counts::of(wanted.contains(span), found.contains(span));
        score.claims.push(Claim::new(sides[0].covering(extent), label, counts));
    }
}

/// What is left of `extent` without the `unknown` ranges, which are in order.
fn known_pieces(extent: Range<usize>, unknown: &[&Range<usize>]) -> Vec<Range<usize>> {
    let first = unknown.partition_point(|gap| gap.end <= extent.start);
    let mut pieces = Vec::new();
    let mut start = extent.start;
    for gap in unknown[first..].iter().take_while(|gap| gap.start < extent.end) {
        pieces.push(start..gap.start);
        start = gap.end;
    }
    pieces.push(start..extent.end);
    pieces.retain(|piece| !piece.is_empty());
    pieces
}
