//! Picks records one by one, each time the one with the most uncertainty for the cost of labelling it.
//!
//! Plain uncertainty sampling picks oddities, and picks the same uncertain word many times. So a token's uncertainty
//! counts for more if its word is common in the pool, and for less each time that the word has been picked:
//!
//! ```text
//! value(token) = uncertainty · min(records with its word, FREQUENCY_CAP) ^ FREQUENCY_EXPONENT
//! gain(record) = Σ value(token) · DISCOUNT ^ (times its word was picked) / (tokens + RECORD_COST)
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::duplicates::DuplicateIndex;

const FREQUENCY_EXPONENT: f32 = 0.5;
const FREQUENCY_CAP: u32 = 50;
const DISCOUNT: f32 = 0.5;
/// Turning to a new record costs an annotator as much as labelling this many tokens.
const RECORD_COST: f32 = 2.0;

/// A record of the pool.
pub(super) struct Candidate {
    /// The id of each token's word.
    pub(super) words: Vec<u32>,
    /// `[layers][tokens]`. In a sentence layer, every token has the uncertainty of the class.
    pub(super) uncertainties: Vec<Vec<f32>>,
}

/// The indices of at most `count` eligible `candidates`, the best first. None is a near-duplicate of another or of a
/// text that is `taken` already. All word ids are below `vocabulary_size`.
///
/// The search is lazy greedy. A gain only ever falls, so the heap holds upper bounds, and a candidate that is still on
/// top once its gain has been recomputed is the best of all.
pub(super) fn pick(
    candidates: &[Candidate],
    is_eligible: impl Fn(usize) -> bool,
    mut taken: DuplicateIndex,
    vocabulary_size: usize,
    count: usize,
) -> Vec<usize> {
    let values = token_values(candidates, vocabulary_size);
    let mut times_picked = vec![0; vocabulary_size];
    // Floats that are not negative have the order of their bits. Of equal gains, the earlier record wins.
    let priority = |index: usize, times_picked: &mut [i32]| {
        (gain(&candidates[index].words, &values[index], times_picked).to_bits(), Reverse(index))
    };
    let eligible = (0..candidates.len()).filter(|&index| is_eligible(index));
    let mut heap: BinaryHeap<_> = eligible.map(|index| priority(index, &mut times_picked)).collect();

    let mut picked = Vec::new();
    while picked.len() < count
        && let Some((_, Reverse(index))) = heap.pop()
    {
        let current = priority(index, &mut times_picked);
        let words = &candidates[index].words;
        if heap.peek().is_some_and(|best| *best > current) {
            heap.push(current);
        } else if !taken.has_near_duplicate(words) {
            taken.add(words);
            words.iter().for_each(|&word| times_picked[word as usize] += 1);
            picked.push(index);
        }
    }
    picked
}

/// A word that the record repeats is discounted within it too. `times_picked` counts those repeats meanwhile, and is
/// left as it was.
fn gain(words: &[u32], values: &[f32], times_picked: &mut [i32]) -> f32 {
    let mut total = 0.0;
    for (&word, value) in words.iter().zip(values) {
        total += value * DISCOUNT.powi(times_picked[word as usize]);
        times_picked[word as usize] += 1;
    }
    words.iter().for_each(|&word| times_picked[word as usize] -= 1);
    total / (words.len() as f32 + RECORD_COST)
}

/// `[candidates][tokens]`. Each layer's uncertainties are normalised to sum to 1 over the pool, so that a hard layer
/// counts no more than an easy one.
fn token_values(candidates: &[Candidate], vocabulary_size: usize) -> Vec<Vec<f32>> {
    let frequencies = record_frequencies(candidates, vocabulary_size);
    let mut layer_totals = Vec::new();
    for Candidate { uncertainties, .. } in candidates {
        layer_totals.resize(uncertainties.len(), 0.0);
        for (total, of_layer) in layer_totals.iter_mut().zip(uncertainties) {
            *total += of_layer.iter().copied().map(f64::from).sum::<f64>();
        }
    }
    let of_candidate = |Candidate { words, uncertainties }: &Candidate| {
        let of_token = |(token, &word): (usize, &u32)| {
            let layers = uncertainties.iter().zip(&layer_totals);
            let uncertainty: f32 = layers.map(|(of_layer, total)| of_layer[token] / *total as f32).sum();
            uncertainty * (frequencies[word as usize].min(FREQUENCY_CAP) as f32).powf(FREQUENCY_EXPONENT)
        };
        words.iter().enumerate().map(of_token).collect()
    };
    candidates.iter().map(of_candidate).collect()
}

/// For each word, the number of `candidates` that have it.
fn record_frequencies(candidates: &[Candidate], vocabulary_size: usize) -> Vec<u32> {
    let mut frequencies = vec![0; vocabulary_size];
    let mut last_seen_in = vec![usize::MAX; vocabulary_size];
    for (index, candidate) in candidates.iter().enumerate() {
        for word in candidate.words.iter().map(|&word| word as usize) {
            frequencies[word] += u32::from(last_seen_in[word] != index);
            last_seen_in[word] = index;
        }
    }
    frequencies
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picked_word_counts_less_and_a_duplicate_is_never_picked() {
        let candidate = |words: [u32; 2], uncertainties: [f32; 2]| Candidate {
            words: words.into(),
            uncertainties: vec![uncertainties.into()],
        };
        // The gains are in the ratio 0.9·√3 : 0.8·√3 : 1 : 0.7·√3, and picking one with word 0 halves the others'.
        let pool = [
            candidate([0, 1], [0.9, 0.0]),
            candidate([0, 2], [0.8, 0.0]),
            candidate([3, 4], [1.0, 0.0]),
            candidate([0, 1], [0.7, 0.0]),
        ];
        assert_eq!(pick(&pool, |_| true, DuplicateIndex::default(), 5, 9), [0, 2, 1]);
        assert_eq!(pick(&pool, |index| index != 0, DuplicateIndex::default(), 5, 2), [1, 2]);
    }
}
