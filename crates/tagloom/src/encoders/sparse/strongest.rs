//! Lists, by name, the features that add most to each label's score.
//!
//! A model has only the hashes of its features, so their names are found again in the training sentences.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use tagloom_corpus::Record;

use super::{Features, Featuriser, Weights};
use crate::labels::{Head, fingerprint};

/// How many features are listed for each label, and how many are looked at to find them.
const LISTED: usize = 10;
const CANDIDATES: usize = 30;
/// A feature's name quotes the text, and the model keeps it. So only one that this many different sentences have is
/// listed: a rarer one may be someone's name or number.
const MIN_SENTENCES: u32 = 5;

/// For each head and label: names, each with what it adds to the label's score. The strongest is first.
pub(crate) type Strongest = Vec<Vec<Vec<(String, f32)>>>;

/// The strongest among the features that are common in `sentences`.
pub(crate) fn strongest<'a>(
    weights: &[Weights],
    heads: &[Head],
    featuriser: &Featuriser,
    sentences: impl Iterator<Item = (&'a Record, &'a Features)> + Clone,
) -> Strongest {
    let values = values_if_common(featuriser.vocabulary.len(), sentences.clone());
    let ranked = Vec::from_iter(
        weights.iter().zip(heads).map(|(weights, head)| weights.strongest(head, &values, CANDIDATES)),
    );
    let candidates = ranked.iter().flatten().flatten().map(|&(feature, _)| feature);
    let names = find_names(candidates, featuriser, sentences);
    let of_label = |features: &Vec<(u32, f32)>| {
        let mut by_name: IndexMap<&String, f32> = IndexMap::new();
        for (feature, score) in features {
            if let Some(name) = names.get(feature) {
                *by_name.entry(name).or_default() += score;
            }
        }
        by_name.sort_by(|_, a, _, b| b.total_cmp(a));
        by_name.into_iter().take(LISTED).map(|(name, score)| (name.clone(), score)).collect()
    };
    ranked.iter().map(|labels| labels.iter().map(of_label).collect()).collect()
}

/// For each of so many `features`, the last value that it has in `sentences`, or 0 if it is too rare to be listed.
fn values_if_common<'a>(
    features: usize,
    sentences: impl Iterator<Item = (&'a Record, &'a Features)>,
) -> Vec<f32> {
    let mut values = vec![0.0; features];
    // For each feature, how many sentences have it, and the last that does.
    let mut counts = vec![(0, usize::MAX); features];
    let mut seen = HashSet::default();
    let distinct = sentences.filter(|(sentence, _)| seen.insert(fingerprint(&sentence.tokens)));
    for (index, (_, features)) in distinct.enumerate() {
        for &(feature, value) in features.all_entries() {
            let (count, last) = &mut counts[feature as usize];
            *count += u32::from(std::mem::replace(last, index) != index);
            if *count >= MIN_SENTENCES {
                values[feature as usize] = value;
            }
        }
    }
    values
}

/// The names of the `wanted` features. Naming is slow, so a sentence is skipped unless it has one that is still missing.
fn find_names<'a>(
    wanted: impl Iterator<Item = u32>,
    featuriser: &Featuriser,
    sentences: impl Iterator<Item = (&'a Record, &'a Features)>,
) -> HashMap<u32, String> {
    let mut is_missing = vec![false; featuriser.vocabulary.len()];
    wanted.for_each(|feature| is_missing[feature as usize] = true);
    let mut names = HashMap::default();
    for (sentence, features) in sentences {
        if features.all_entries().any(|&(feature, _)| is_missing[feature as usize]) {
            featuriser.for_each_name(sentence, |feature, name| {
                if std::mem::take(&mut is_missing[feature as usize]) {
                    names.insert(feature, without_length(name).to_owned());
                }
            });
        }
    }
    names
}

/// Drops the length from the name of an affix. A short word is its own prefix at several lengths, and to a reader
/// those are one feature.
fn without_length(name: &str) -> &str {
    let is_affix = name.starts_with("prefix ") || name.starts_with("suffix ");
    name.rsplit_once(' ').filter(|_| is_affix).map_or(name, |(affix, _)| affix)
}
