//! Draws seeded samples. With one seed a larger sample holds every smaller one, so learning curves compare fairly.

use rand_mt::Mt;
use tagloom_corpus::same_name;

use super::read::Sequence;

/// Removes the token labels from all but this `share` of `sequences`. Classes stay, and so do the layers that are `inputs`.
pub(super) fn hide_token_labels(sequences: &mut [Sequence], share: f64, inputs: &[String], seed: u64) {
    let kept = (share * sequences.len() as f64).ceil() as usize;
    for index in shuffled((0..sequences.len()).collect(), seed).into_iter().skip(kept) {
        let layers = &mut sequences[index].record.to_mut().layers;
        layers.retain(|name, _| inputs.iter().any(|input| same_name(input, name)));
    }
}

/// The first `count` of a shuffle of `items`.
pub(super) fn sample<T>(items: Vec<T>, count: usize, seed: u64) -> Vec<T> {
    let mut items = shuffled(items, seed);
    items.truncate(count);
    items
}

/// The shuffle of Python's `random.Random(seed)`, so that scripts can draw the same sentences.
pub(super) fn shuffled<T>(mut items: Vec<T>, seed: u64) -> Vec<T> {
    // Python seeds its Mersenne Twister with as many 32-bit words as the number has, the lowest first.
    let words = [seed as u32, (seed >> 32) as u32];
    let key = if words[1] > 0 { &words[..] } else { &words[..1] };
    let mut random = Mt::new_with_key(key.iter().copied());
    for last in (1..items.len()).rev() {
        items.swap(last, random_below(&mut random, last as u32 + 1) as usize);
    }
    items
}

/// Draws numbers with as many bits as `bound` has until one is below it, as Python does.
fn random_below(random: &mut Mt, bound: u32) -> u32 {
    loop {
        let number = random.next_u32() >> bound.leading_zeros();
        if number < bound {
            return number;
        }
    }
}

#[cfg(test)]
mod tests {
    use tagloom_corpus::Annotation;

    use super::*;
    use crate::train::sequences::fixtures::{sequence, tagged, with_class};

    #[test]
    fn the_sample_is_pythons() {
        // order = list(range(10)); random.Random(seed).shuffle(order)
        assert_eq!(sample((0..10).collect(), 10, 1), [6, 8, 9, 7, 5, 3, 0, 4, 1, 2]);
        assert_eq!(sample((0..10).collect(), 3, 1), [6, 8, 9]);
        assert_eq!(sample((0..10).collect(), 10, (1 << 40) + 5), [1, 2, 3, 6, 7, 0, 5, 4, 9, 8]);
    }

    #[test]
    fn a_larger_sample_starts_with_every_smaller_one() {
        let all = sample((0..50).collect(), 1000, 7);
        assert_eq!(all.len(), 50);
        for count in 0..50 {
            assert_eq!(sample((0..50).collect(), count, 7), all[..count]);
        }
    }

    #[test]
    fn a_larger_share_keeps_the_token_labels_of_a_smaller_one_and_all_keep_classes_and_inputs() {
        let mut record = with_class(tagged("cue", "O"), "label", "certain");
        record.set_layer("pos", Annotation::of_tags(vec![Some("NOUN".into())]));
        let still_labelled = |share: f64| {
            let mut sequences = Vec::from_iter((0..10).map(|_| sequence(record.clone(), 0)));
            hide_token_labels(&mut sequences, share, &["POS".into()], 1);
            for Sequence { record, .. } in &sequences {
                assert!(record.layer("pos").is_some() && record.label("label").is_some());
            }
            Vec::from_iter((0..10).filter(|&index| sequences[index].record.layer("cue").is_some()))
        };
        // The shuffle starts with 6, 8, 9, 7 and 5, and a share is rounded up.
        assert!(still_labelled(0.0).is_empty());
        assert_eq!(still_labelled(0.25), [6, 8, 9]);
        assert_eq!(still_labelled(0.5), [5, 6, 7, 8, 9]);
    }
}
