//! Scores a treebank's tags, such as `Case=Nom|Number=Sing`, feature by feature.

use super::counts::Counts;
use super::tally::Claim;

/// The name and the value of each feature of `tag`.
fn features(tag: &str) -> impl Iterator<Item = (&str, &str)> {
    tag.split('|').filter_map(|feature| feature.split_once('=')).filter(|(name, _)| !name.is_empty())
}

pub(super) fn is_bundle(tag: &str) -> bool {
    tag.contains('=') && features(tag).next().is_some()
}

/// A claim for each feature that the `gold` or the `predicted` tag of a `token` has. It is correct if both give it the
/// same value.
pub(super) fn claims(token: usize, gold: &str, predicted: &str) -> Vec<Claim> {
    let of_gold = features(gold).map(|feature @ (name, _)| {
        let is_correct = features(predicted).any(|other| other == feature);
        (name, Counts { gold: 1, predicted: 0, correct: is_correct.into() })
    });
    let of_prediction = features(predicted).map(|(name, _)| (name, Counts::of(false, true)));
    of_gold.chain(of_prediction).map(|(name, counts)| Claim::new(token..token + 1, name, counts)).collect()
}
