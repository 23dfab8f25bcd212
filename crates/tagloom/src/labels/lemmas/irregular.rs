//! The lemmas that no edit rule gives, such as `sein` for `war`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tagloom_corpus::Word;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The most irregular lemmas of one word.
pub(super) const MOST_IRREGULAR: usize = 4;

/// Each word's irregular lemmas, in the order that they were added.
///
/// A word may be someone's name, and its lemma then is too. So the word is held as a hash, and its lemmas are masked by
/// further hashes of it: only those who have the word, or guess it, can read them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct IrregularLemmas(BTreeMap<u64, Vec<Vec<u8>>>);

/// Masks the `bytes` of the lemma with this `index` among those of `word`, or unmasks them.
fn masked(bytes: &[u8], word: &str, index: usize) -> Vec<u8> {
    let seeds = (1..).map(|block| block * MOST_IRREGULAR as u64 + index as u64);
    let mask = seeds.flat_map(|seed| xxh3_64_with_seed(word.as_bytes(), seed).to_le_bytes());
    bytes.iter().zip(mask).map(|(byte, mask)| byte ^ mask).collect()
}

impl IrregularLemmas {
    /// Does nothing if `word` has no room left.
    pub(super) fn add(&mut self, word: &str, lemma: &str) {
        let lemmas = self.0.entry(xxh3_64(word.as_bytes())).or_default();
        if lemmas.len() < MOST_IRREGULAR {
            lemmas.push(masked(lemma.as_bytes(), word, lemmas.len()));
        }
    }

    pub(super) fn get(&self, word: &str, index: usize) -> Option<Word> {
        let bytes = self.0.get(&xxh3_64(word.as_bytes()))?.get(index)?;
        Word::from_utf8(masked(bytes, word, index)).ok()
    }
}
