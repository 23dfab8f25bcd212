//! Lists of a layer's likeliest sequences of tags.

use tagloom_corpus::Word;
use tagloom_crf::Posterior;

use crate::labels::Head;

/// Sequences of tags with their probabilities, the likeliest first.
pub(crate) type Ranking = Vec<(Vec<Word>, f64)>;

/// The `count` likeliest sequences of tags of `head`, which is that `layer` of `posterior`. A sentence layer has none.
pub(crate) fn best_tags(posterior: &Posterior, layer: usize, head: &Head, count: usize) -> Ranking {
    if count == 0 || head.is_of_sentence() {
        return Ranking::new();
    }
    let tags = |path: Vec<usize>| path.into_iter().map(|state| head.tag(state)).collect();
    posterior.n_best(layer, count).into_iter().map(|(path, probability)| (tags(path), probability)).collect()
}

/// The `count` likeliest combinations of two independent rankings.
pub(super) fn best_pairs(
    a: &Ranking,
    b: &Ranking,
    count: usize,
    combine: impl Fn(&[Word], &[Word]) -> Vec<Word>,
) -> Ranking {
    // The pair (i, j) is beaten by all (i + 1) · (j + 1) - 1 that are no worse on either side.
    let mut pairs: Vec<_> =
        a.iter().enumerate().flat_map(|(i, a)| b.iter().take(count / (i + 1)).map(move |b| (a, b))).collect();
    pairs.sort_by(|x, y| (y.0.1 * y.1.1).total_cmp(&(x.0.1 * x.1.1)));
    pairs.into_iter().take(count).map(|(a, b)| (combine(&a.0, &b.0), a.1 * b.1)).collect()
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
