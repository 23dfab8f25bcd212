//! Lists of a layer's likeliest sequences of tags.

use tagloom_corpus::Word;
use tagloom_crf::Posterior;

use crate::labels::Head;

/// Sequences of tags with their probabilities, the likeliest first.
pub(crate) type Ranking = Vec<(Vec<Word>, f64)>;

/// The `count` likeliest sequences of tags of `head`, which is that `layer` of `posterior`. A sentence layer has none.
pub(crate) fn best_tags(posterior: &Posterior, layer: usize, head: &Head, count: usize) -> Ranking {
    if count == 0 || head.belongs_to_sentence_layer() {
        return Ranking::new();
    }
    let tags = |path: Vec<usize>| path.into_iter().map(|state| head.tag(state)).collect();
    posterior.n_best(layer, count).into_iter().map(|(path, probability)| (tags(path), probability)).collect()
}

/// The `count` likeliest pairs of an entry of `first` and one of `second`, which are independent. `combine` makes one
/// sequence of a pair.
pub(super) fn best_pairs(
    first: &Ranking,
    second: &Ranking,
    count: usize,
    combine: impl Fn(&[Word], &[Word]) -> Vec<Word>,
) -> Ranking {
    // There are (i + 1) · (j + 1) pairs that are no worse than (i, j) on either side, so it can be among the best only
    // if that is at most `count`.
    let mut pairs = Vec::new();
    for (i, (first_tags, first_probability)) in first.iter().enumerate() {
        for (second_tags, second_probability) in second.iter().take(count / (i + 1)) {
            pairs.push((first_probability * second_probability, first_tags, second_tags));
        }
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs.truncate(count);
    pairs.into_iter().map(|(probability, first, second)| (combine(first, second), probability)).collect()
}

/// The tags of two heads of one layer as one sequence, with `|` between the tags of a token that has several.
pub(super) fn overlaid(outer: &[Word], inner: &[Word]) -> Vec<Word> {
    let both = |(outer, inner): (&Word, &Word)| match (outer.as_str(), inner.as_str()) {
        (_, "O") => outer.clone(),
        ("O", _) => inner.clone(),
        _ => format!("{outer}|{inner}").into(),
    };
    outer.iter().zip(inner).map(both).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_pairs_are_the_first_of_all_pairs() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut ranking = || {
            let entries = 0..random.usize(..8);
            let mut ranking: Ranking =
                entries.map(|tag| (vec![tag.to_string().into()], random.f64())).collect();
            ranking.sort_by(|a, b| b.1.total_cmp(&a.1));
            ranking
        };
        let join = |first: &[Word], second: &[Word]| [first, second].concat();
        for _ in 0..50 {
            let [first, second] = [ranking(), ranking()];
            let mut all = Ranking::new();
            for a in &first {
                all.extend(second.iter().map(|b| (join(&a.0, &b.0), a.1 * b.1)));
            }
            all.sort_by(|a, b| b.1.total_cmp(&a.1));
            for count in 0..=all.len() + 1 {
                assert_eq!(best_pairs(&first, &second, count, join), all[..count.min(all.len())]);
            }
        }
    }

    #[test]
    fn overlaid_tags_are_joined_only_where_both_heads_have_a_span() {
        let tags = |text: &str| Vec::from_iter(text.split(' ').map(Word::from));
        assert_eq!(overlaid(&tags("B-A I-A O O"), &tags("O B-B B-B O")), tags("B-A I-A|B-B B-B O"));
    }
}
