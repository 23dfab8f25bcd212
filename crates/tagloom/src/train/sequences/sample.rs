//! Draws sequences by the seed.

use tagloom_corpus::same_name;

use super::Sequence;

/// Leaves the token labels to only this `share` of `sentences`. Smaller shares are parts of larger ones.
pub(super) fn hide_token_labels(sentences: &mut [Sequence], share: f64, inputs: &[String], seed: u64) {
    let kept = (share * sentences.len() as f64).ceil() as usize;
    for index in sample((0..sentences.len()).collect(), usize::MAX, seed).into_iter().skip(kept) {
        sentences[index]
            .record
            .to_mut()
            .layers
            .retain(|name, _| inputs.iter().any(|own| same_name(own, name)));
    }
}

/// The first `count` of a shuffle, so that a larger sample holds every smaller one.
///
/// It is the shuffle of Python's `random.Random(seed)`, so that scripts can draw the same sentences.
pub(super) fn sample<T>(mut items: Vec<T>, count: usize, seed: u64) -> Vec<T> {
    let key = [seed as u32, (seed >> 32) as u32];
    let mut random = rand_mt::Mt::new_with_key(key[..1 + usize::from(key[1] > 0)].iter().copied());
    for last in (1..items.len()).rev() {
        let unused_bits = (last as u32 + 1).leading_zeros();
        let other = std::iter::repeat_with(|| (random.next_u32() >> unused_bits) as usize)
            .find(|&other| other <= last);
        items.swap(last, other.unwrap_or(last));
    }
    items.truncate(count);
    items
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_sample_is_pythons() {
        // order = list(range(10)); random.Random(seed).shuffle(order)
        assert_eq!(super::sample((0..10).collect(), 10, 1), [6, 8, 9, 7, 5, 3, 0, 4, 1, 2]);
        assert_eq!(super::sample((0..10).collect(), 3, 1), [6, 8, 9]);
    }
}
