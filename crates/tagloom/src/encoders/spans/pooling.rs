//! A span's vector, from those that a pretrained encoder gives its words and the words around it.

use std::ops::Range;

use super::ridge::{add_scaled, dot};

/// The parts of a span's vector are the means of its words, of its last word, of the `NEAR` words on each side, and of all
/// within `FAR`. They are scaled to these lengths, beside sparse features whose length is about 3.5.
const LENGTHS: [f32; 4] = [4.6, 2.6, 2.0, 2.0];
pub(super) const PARTS: usize = LENGTHS.len();
const NEAR: usize = 2;
const FAR: usize = 30;

/// The parts, side by side and not yet scaled. `vectors` has a row for each of so many `tokens`, or is empty.
pub(crate) fn pooled(vectors: &[f32], tokens: usize, Range { start, end }: Range<usize>) -> Vec<f32> {
    let width = vectors.len() / tokens;
    let [near, far] = [NEAR, FAR].map(|reach| start.saturating_sub(reach)..tokens.min(end + reach));
    let parts = [[start..end, 0..0], [end - 1..end, 0..0], [near.start..start, end..near.end], [far, 0..0]];
    let mut pooled = vec![0.0; PARTS * width];
    for (mean, words) in pooled.chunks_exact_mut(width.max(1)).zip(parts) {
        let share = ((words[0].len() + words[1].len()) as f32).recip();
        words
            .into_iter()
            .flatten()
            .for_each(|word| add_scaled(mean, share, &vectors[word * width..][..width]));
    }
    pooled
}

/// Takes the `centre` of the training spans off a `pooled` vector, and scales each part to its length.
pub(super) fn standardised(mut pooled: Vec<f32>, centre: &[f32]) -> Vec<f32> {
    add_scaled(&mut pooled, -1.0, centre);
    for (part, length) in pooled.chunks_exact_mut((centre.len() / PARTS).max(1)).zip(LENGTHS) {
        let scale = length / dot(part, part).sqrt().max(1e-3);
        part.iter_mut().for_each(|value| *value *= scale);
    }
    pooled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_is_the_mean_of_its_words() {
        let vectors = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 63.0];
        assert_eq!(
            pooled(&vectors, 7, 1..3).iter().map(|mean| mean.round()).collect::<Vec<_>>(),
            [3.0, 4.0, 8.0, 18.0]
        );
        assert_eq!(pooled(&[5.0], 1, 0..1), [5.0, 5.0, 0.0, 5.0]);
        assert!(pooled(&[], 3, 0..1).is_empty());
    }
}
