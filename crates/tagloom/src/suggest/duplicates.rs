//! Tells whether a text is nearly one of those before it.

use std::collections::HashMap;

/// Two texts are nearly the same if each has this share of the other's words.
const SHARED: f64 = 0.8;

/// Texts are sorted sets of numbered words.
#[derive(Default)]
pub(super) struct Seen {
    texts: Vec<Vec<u32>>,
    /// The texts that have each word.
    by_word: HashMap<u32, Vec<u32>>,
}

fn set(words: &[u32]) -> Vec<u32> {
    let mut set = words.to_vec();
    set.sort_unstable();
    set.dedup();
    set
}

fn are_alike(a: &[u32], b: &[u32]) -> bool {
    let least = SHARED * a.len().max(b.len()) as f64;
    a.len().min(b.len()) as f64 >= least
        && a.iter().filter(|word| b.binary_search(word).is_ok()).count() as f64 >= least
}

impl Seen {
    pub(super) fn add(&mut self, words: &[u32]) {
        let words = set(words);
        words.iter().for_each(|&word| self.by_word.entry(word).or_default().push(self.texts.len() as u32));
        self.texts.push(words);
    }

    pub(super) fn has_like(&self, words: &[u32]) -> bool {
        let words = set(words);
        let mut owners =
            Vec::from_iter(words.iter().map(|word| self.by_word.get(word).map_or(&[][..], Vec::as_slice)));
        // A like text lacks few of the words, so it has one of any few more. The rarest lead to the fewest texts.
        owners.sort_by_key(|own| own.len());
        owners.truncate(words.len() + 1 - (SHARED * words.len() as f64).ceil() as usize);
        let mut candidates = owners.concat();
        candidates.sort_unstable();
        candidates.dedup();
        candidates.into_iter().any(|text| are_alike(&words, &self.texts[text as usize]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_what_comparing_every_pair_does() {
        let (mut random, mut seen, mut found) = (fastrand::Rng::with_seed(1), Seen::default(), 0);
        for _ in 0..1000 {
            let words = Vec::from_iter((0..random.usize(1..14)).map(|_| random.u32(..20)));
            let is_alike = seen.texts.iter().any(|other| are_alike(&set(&words), other));
            assert_eq!(seen.has_like(&words), is_alike);
            found += usize::from(is_alike);
            seen.add(&words);
        }
        assert!((100..900).contains(&found), "{found}");
    }
}
