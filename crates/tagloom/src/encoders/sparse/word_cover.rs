//! What the words of a lexicon that occur in a passage say of each of its pieces.
//!
//! The `words` are ranges of pieces, in the order of their starts. They may overlap.

use std::ops::Range;

/// What a listed word costs in a cover, and a piece that stands alone without being one.
const LISTED_COST: usize = 2;
const UNLISTED_COST: usize = 3;

/// A piece's place in a cover. Features hold these numbers, so the order must not change.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum CoverRole {
    Unlisted,
    Single,
    Begin,
    Inside,
    End,
}

/// For each of so many `pieces`, the lengths of the longest of `words` that start with it, have it inside, and end with
/// it; 0 where there is none. Words of one piece do not count.
pub(super) fn longest_words(words: &[Range<usize>], pieces: usize) -> Vec<[usize; 3]> {
    let mut lengths = vec![[0; 3]; pieces];
    for word in words.iter().filter(|word| word.len() > 1) {
        for (position, lengths) in lengths[word.clone()].iter_mut().enumerate() {
            let longest = &mut lengths[usize::from(position > 0) + usize::from(position + 1 == word.len())];
            *longest = word.len().max(*longest);
        }
    }
    lengths
}

/// The role of each of so many `pieces` in their cheapest cover with `words` and unlisted pieces. Exact, in linear time.
///
/// ```text
/// cost[end] = min(cost[end - 1] + UNLISTED_COST, cost[start] + LISTED_COST for each word start..end)
/// ```
pub(super) fn roles_in_fewest_words(words: &[Range<usize>], pieces: usize) -> Vec<CoverRole> {
    // For each end, its cost, and the start of the word that ends there if one does.
    let mut best = vec![(usize::MAX, None); pieces + 1];
    best[0].0 = 0;
    let mut words = words.iter().peekable();
    for start in 0..pieces {
        let before = best[start].0;
        let mut offer = |end: usize, cost: usize, word_start: Option<usize>| {
            if before + cost < best[end].0 {
                best[end] = (before + cost, word_start);
            }
        };
        offer(start + 1, UNLISTED_COST, None);
        while let Some(word) = words.next_if(|word| word.start == start) {
            offer(word.end, LISTED_COST, Some(start));
        }
    }

    let mut roles = vec![CoverRole::Unlisted; pieces];
    let mut end = pieces;
    while end > 0 {
        if let Some(start) = best[end].1 {
            roles[start..end].fill(CoverRole::Inside);
            roles[end - 1] = CoverRole::End;
            roles[start] = if end - start == 1 { CoverRole::Single } else { CoverRole::Begin };
        }
        end = best[end].1.unwrap_or(end - 1);
    }
    roles
}

#[cfg(test)]
mod tests {
    use super::CoverRole::*;
    use super::*;

    /// Every cover of the pieces from `start` on, with its cost.
    fn covers(words: &[Range<usize>], start: usize, pieces: usize) -> Vec<(usize, Vec<CoverRole>)> {
        if start == pieces {
            return vec![(0, Vec::new())];
        }
        let of_word = |word: &Range<usize>| match word.len() {
            1 => (LISTED_COST, vec![Single]),
            length => (LISTED_COST, [vec![Begin], vec![Inside; length - 2], vec![End]].concat()),
        };
        let firsts = words.iter().filter(|word| word.start == start).map(of_word);
        let mut all = Vec::new();
        for (cost, first) in firsts.chain([(UNLISTED_COST, vec![Unlisted])]) {
            let rests = covers(words, start + first.len(), pieces).into_iter();
            all.extend(rests.map(|(more, rest)| (cost + more, [&first[..], &rest].concat())));
        }
        all
    }

    #[test]
    fn the_cover_is_the_cheapest_of_all() {
        let mut random = fastrand::Rng::with_seed(1);
        for pieces in (0..8).cycle().take(400) {
            let ranges = (0..pieces).flat_map(|start| (start + 1..=pieces).map(move |end| start..end));
            let words = Vec::from_iter(ranges.filter(|_| random.u8(..4) == 0));
            let all = covers(&words, 0, pieces);
            let least = all.iter().map(|(cost, _)| *cost).min().unwrap();
            assert!(all.contains(&(least, roles_in_fewest_words(&words, pieces))), "{words:?}");
        }
    }
}
