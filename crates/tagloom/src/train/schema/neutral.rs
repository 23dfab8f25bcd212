//! Finds the neutral class of a sentence layer from the token layer that it is tied to.

use std::collections::BTreeMap;

use tagloom_corpus::{Record, Word};

/// The Jaccard index that the sentences of the neutral class must have with the sentences that have no token label.
const LEAST_AGREEMENT: f64 = 0.9;

/// The sentences of one class, by whether any of their tokens is labelled.
#[derive(Default)]
struct ClassCounts {
    with_labels: usize,
    without_labels: usize,
}

/// The class of the sentences that have no label in `token_layer`, if there clearly is one. Only records that are
/// annotated in both layers count.
pub(super) fn find_neutral_class(
    records: &[Record],
    sentence_layer: &str,
    token_layer: &str,
) -> Option<Word> {
    let mut by_class: BTreeMap<&Word, ClassCounts> = BTreeMap::new();
    for record in records {
        match record.label(sentence_layer).zip(record.has_labels_in(token_layer)) {
            Some((class, true)) => by_class.entry(class).or_default().with_labels += 1,
            Some((class, false)) => by_class.entry(class).or_default().without_labels += 1,
            None => {}
        }
    }
    let (&class, counts) = by_class.iter().max_by_key(|(_, counts)| counts.without_labels)?;
    let all_without_labels: usize = by_class.values().map(|counts| counts.without_labels).sum();
    let intersection = counts.without_labels;
    let union = all_without_labels + counts.with_labels;
    (intersection > 0 && intersection as f64 >= LEAST_AGREEMENT * union as f64).then(|| class.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::sequences::fixtures::{tagged, with_class};

    /// Each group is a number of sentences, their class and their tags.
    fn neutral_class(groups: &[(usize, &str, &str)]) -> Option<Word> {
        let records = groups
            .iter()
            .flat_map(|&(count, class, tags)| vec![with_class(tagged("cue", tags), "label", class); count]);
        find_neutral_class(&Vec::from_iter(records), "label", "cue")
    }

    #[test]
    fn the_neutral_class_must_agree_with_having_no_label_nine_times_in_ten() {
        let hedges = (20, "hedge", "O CUE");
        let certain = (9, "certain", "O O");
        let certain_with_a_cue = (1, "certain", "CUE O");
        let hedge_without_a_cue = (1, "hedge", "O O");
        assert_eq!(neutral_class(&[hedges, certain]).unwrap(), "certain");
        assert_eq!(neutral_class(&[hedges, certain, certain_with_a_cue]).unwrap(), "certain");
        assert_eq!(neutral_class(&[hedges, certain, hedge_without_a_cue]).unwrap(), "certain");
        assert_eq!(neutral_class(&[hedges, certain, certain_with_a_cue, hedge_without_a_cue]), None);
    }

    #[test]
    fn sentences_with_unknown_tags_are_not_sentences_without_labels() {
        assert_eq!(neutral_class(&[(5, "hedge", "O CUE"), (5, "certain", "O _")]), None);
        assert_eq!(neutral_class(&[(50, "hedge", "_ _"), (1, "certain", "O O")]).unwrap(), "certain");
    }
}
