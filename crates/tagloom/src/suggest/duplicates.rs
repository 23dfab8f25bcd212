//! Finds out whether a text is a near-duplicate of an earlier one.

use std::collections::HashMap;

/// Two texts are near-duplicates if each has at least this share of the other's distinct words.
const MIN_OVERLAP: f64 = 0.8;

/// An inverted index of texts, whose words are given as ids.
#[derive(Default)]
pub(super) struct DuplicateIndex {
    /// Each text's distinct words, sorted.
    texts: Vec<Vec<u32>>,
    /// For each word, the indices of the texts that have it.
    postings: HashMap<u32, Vec<u32>>,
}

impl DuplicateIndex {
    pub(super) fn add(&mut self, words: &[u32]) {
        let words = sorted_set(words);
        for &word in &words {
            self.postings.entry(word).or_default().push(self.texts.len() as u32);
        }
        self.texts.push(words);
    }

    pub(super) fn has_near_duplicate(&self, words: &[u32]) -> bool {
        let words = sorted_set(words);
        let mut postings =
            Vec::from_iter(words.iter().map(|word| self.postings.get(word).map_or(&[][..], Vec::as_slice)));
        // Prefix filtering: if a near-duplicate may lack at most k of the words, it has one of any k + 1. So only
        // the k + 1 rarest are looked up, which lead to the fewest texts.
        let may_lack = words.len() - (MIN_OVERLAP * words.len() as f64).ceil() as usize;
        postings.sort_by_key(|texts| texts.len());
        postings.truncate(may_lack + 1);
        let candidates = sorted_set(&postings.concat());
        candidates.into_iter().any(|text| are_near_duplicates(&words, &self.texts[text as usize]))
    }
}

fn sorted_set(ids: &[u32]) -> Vec<u32> {
    let mut set = ids.to_vec();
    set.sort_unstable();
    set.dedup();
    set
}

/// `a` and `b` are sorted sets.
fn are_near_duplicates(a: &[u32], b: &[u32]) -> bool {
    let needed = MIN_OVERLAP * a.len().max(b.len()) as f64;
    a.len().min(b.len()) as f64 >= needed
        && a.iter().filter(|word| b.binary_search(word).is_ok()).count() as f64 >= needed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_what_comparing_every_pair_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut index = DuplicateIndex::default();
        let mut duplicates = 0;
        for _ in 0..1000 {
            let words = Vec::from_iter((0..random.usize(1..14)).map(|_| random.u32(..20)));
            let is_duplicate = index.texts.iter().any(|text| are_near_duplicates(&sorted_set(&words), text));
            assert_eq!(index.has_near_duplicate(&words), is_duplicate);
            duplicates += usize::from(is_duplicate);
            index.add(&words);
        }
        assert!((100..900).contains(&duplicates), "{duplicates}");
    }
}
