//! The features that speak most for each label, by name. A model has only hashes, so this needs sentences.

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
const FEWEST_SENTENCES: u32 = 5;

/// For each head and label: names, each with what it adds to the label's score. The strongest is first.
pub(crate) type Strongest = Vec<Vec<Vec<(String, f32)>>>;

/// A short word is its own prefix at several lengths, which are one feature to a reader.
fn without_length(name: &str) -> &str {
    let is_affix = name.starts_with("prefix ") || name.starts_with("suffix ");
    name.rsplit_once(' ').filter(|_| is_affix).map_or(name, |(affix, _)| affix)
}

/// Among the features that are common in `sentences`.
pub(crate) fn strongest<'a>(
    weights: &[Weights],
    heads: &[Head],
    featuriser: &Featuriser,
    sentences: impl Iterator<Item = (&'a Record, &'a Features)> + Clone,
) -> Strongest {
    let mut values = vec![0.0; featuriser.vocabulary.len()];
    // For each feature, how many sentences have it, and the last that does.
    let (mut counts, mut seen) = (vec![(0, usize::MAX); values.len()], HashSet::default());
    let different = sentences.clone().filter(|(sentence, _)| seen.insert(fingerprint(&sentence.tokens)));
    for (index, (_, features)) in different.enumerate() {
        for &(feature, value) in features.all() {
            let (count, last) = &mut counts[feature as usize];
            *count += u32::from(std::mem::replace(last, index) != index);
            if *count >= FEWEST_SENTENCES {
                values[feature as usize] = value;
            }
        }
    }
    let ranked: Vec<_> =
        weights.iter().zip(heads).map(|(own, head)| own.strongest(head, &values, CANDIDATES)).collect();
    let (mut is_unnamed, mut names) = (vec![false; values.len()], HashMap::default());
    ranked.iter().flatten().flatten().for_each(|&(feature, _)| is_unnamed[feature as usize] = true);
    for (sentence, features) in sentences {
        if features.all().any(|&(feature, _)| is_unnamed[feature as usize]) {
            featuriser.spell(sentence, |feature, name| {
                if std::mem::take(&mut is_unnamed[feature as usize]) {
                    names.insert(feature, without_length(name).to_owned());
                }
            });
        }
    }
    let named = |features: &Vec<(u32, f32)>| {
        let mut totals: IndexMap<&String, f32> = IndexMap::new();
        for (name, score) in features.iter().filter_map(|(feature, score)| Some((names.get(feature)?, score)))
        {
            *totals.entry(name).or_default() += score;
        }
        totals.sort_by(|_, a, _, b| b.total_cmp(a));
        totals.into_iter().take(LISTED).map(|(name, score)| (name.clone(), score)).collect()
    };
    ranked.iter().map(|labels| labels.iter().map(named).collect()).collect()
}
