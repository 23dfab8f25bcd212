//! Keeps cross-validation honest beside silver text.
//!
//! A held-out sentence is often from a document whose other sentences a source has labelled. A model that learnt those
//! knows the document's names, and would seem far better than it is on a new document. So the model of a fold does not
//! learn the sentences that are near one of its held-out ones and share a rare word with it.

use std::collections::{BTreeSet, HashMap};

use tagloom_corpus::Record;

use crate::encoders::normalise;
use crate::train::sequences::{Position, Sequence};

/// Where documents are not marked, sentences that are this close in a source are taken to be from one.
const NEAR: usize = 40;
/// A word is rare if it is in no more than this share of the sentences, or than so many.
const RARE_SHARE: f64 = 0.03;
const RARE_COUNT: usize = 10;

fn words(record: &Record) -> BTreeSet<String> {
    record.tokens.iter().map(|token| normalise(token)).collect()
}

/// For each of the `silver` sequences, the folds whose models must not learn it, given the fold of each `gold` one.
pub(super) fn withheld_from(gold: &[Sequence], folds: &[usize], silver: &[Sequence]) -> Vec<BTreeSet<usize>> {
    let mut fold_at: HashMap<usize, usize> = HashMap::new();
    let mut in_gold: HashMap<String, Vec<(Position, usize)>> = HashMap::new();
    for (sequence, &fold) in gold.iter().zip(folds) {
        let Some(position) = sequence.position else { continue };
        fold_at.insert(position.index, fold);
        words(&sequence.record)
            .into_iter()
            .for_each(|word| in_gold.entry(word).or_default().push((position, fold)));
    }
    let mut counts: HashMap<&str, usize> =
        in_gold.iter().map(|(word, found)| (word.as_str(), found.len())).collect();
    for word in silver.iter().flat_map(|sequence| words(&sequence.record)) {
        counts.get_mut(word.as_str()).into_iter().for_each(|count| *count += 1);
    }
    let most = RARE_COUNT.max((RARE_SHARE * (gold.len() + silver.len()) as f64) as usize);

    let of_sequence = |sequence: &Sequence| {
        let Some(here) = sequence.position else { return BTreeSet::new() };
        let is_near =
            |there: &Position| there.document == here.document || there.index.abs_diff(here.index) <= NEAR;
        let mut rare = words(&sequence.record);
        rare.retain(|word| counts.get(word.as_str()).is_some_and(|&count| count <= most));
        let sharing = rare.iter().flat_map(|word| &in_gold[word]).filter(|(there, _)| is_near(there));
        sharing.map(|&(_, fold)| fold).chain(fold_at.get(&here.index).copied()).collect()
    };
    silver.iter().map(of_sequence).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::sequences::fixtures::{sequence, words};

    #[test]
    fn a_fold_loses_the_sentences_that_are_near_its_own_and_share_a_rare_word() {
        let at = |index: usize, document: usize, text: &str| Sequence {
            position: Some(Position { index, document }),
            ..sequence(words(text), document)
        };
        let gold = [at(0, 0, "the Velm"), at(1, 1, "the Orsk")];
        let mut silver =
            vec![at(2, 2, "VELM Orsk"), at(500, 0, "Velm"), at(501, 501, "Velm"), at(1, 1, "its own copy")];
        silver.extend((3..20).map(|index| at(index, index, "the rest")));
        let withheld = withheld_from(&gold, &[0, 1], &silver);
        assert_eq!(withheld[..4], [[0, 1].into(), [0].into(), [].into(), BTreeSet::from([1])]);
        assert!(withheld[4..].iter().all(BTreeSet::is_empty));
    }
}
