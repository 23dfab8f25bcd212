//! Scores the types of a span as a whole, by ridge regression on the spans of the training data.
//!
//! A CRF learns types token by token, and mostly from its mistakes, of which few sentences soon leave none. This learns from
//! every span, and from nothing else. With few labels, the two together type more spans rightly than either does.

use std::ops::Range;

use tagloom_corpus::Word;

use super::span_features::SpanFeaturiser;
use super::vocabulary::Vocabulary;
use crate::io::{Damage, TensorReader, TensorWriter, require};

/// The weight of the squared weights in the loss.
const RIDGE: f32 = 1.5;
const EPOCHS: usize = 8;
/// A file has each weight as a multiple of this, in 16 bits. No weight comes near their limit of 2.
const UNIT: f32 = 1.0 / 16_384.0;

/// A span of some `tokens`, whose type has the index `kind` among its head's labels.
#[derive(Clone)]
pub(crate) struct TypedSpan<'a> {
    pub(crate) tokens: &'a [Word],
    pub(crate) span: Range<usize>,
    pub(crate) kind: usize,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct SpanClassifier {
    /// The indices of the types that it has learnt, among its head's labels.
    pub(crate) types: Vec<usize>,
    vocabulary: Vocabulary,
    /// `[features, types]`, in units of [`UNIT`].
    weights: Vec<i16>,
}

/// A span's feature ids, each once, with their values.
type Row = Vec<(usize, f32)>;

impl SpanClassifier {
    /// Goes on from its present weights to fit `spans`. A default one starts from nothing.
    pub(crate) fn fitted(&self, spans: &[TypedSpan], seed: u64) -> Self {
        let mut types = Vec::from_iter(self.types.iter().copied().chain(spans.iter().map(|span| span.kind)));
        types.sort_unstable();
        types.dedup();
        let Self { types, mut vocabulary, weights } = self.with_types(types, |kind| vec![kind]);
        let mut rows = Vec::new();
        for of_sentence in spans.chunk_by(|a, b| std::ptr::eq(a.tokens, b.tokens)) {
            let featuriser = SpanFeaturiser::new(of_sentence[0].tokens);
            for TypedSpan { span, kind, .. } in of_sentence {
                let mut row: Row = featuriser
                    .features(span.clone())
                    .into_iter()
                    .map(|(key, value)| (vocabulary.learn(key) as usize, value))
                    .collect();
                row.sort_by_key(|(feature, _)| *feature);
                let summed = row
                    .chunk_by(|a, b| a.0 == b.0)
                    .map(|same| (same[0].0, same.iter().map(|(_, value)| value).sum()));
                rows.push((summed.collect(), types.partition_point(|other| other < kind)));
            }
        }
        let mut weights = Vec::from_iter(weights.into_iter().map(|weight| UNIT * f32::from(weight)));
        weights.resize(vocabulary.len() * types.len(), 0.0);
        regress(&mut weights, types.len(), &rows, EPOCHS, seed);
        Self {
            types,
            vocabulary,
            weights: weights.into_iter().map(|weight| (weight / UNIT).round() as i16).collect(),
        }
    }

    /// The same for a head whose labels have changed. For each of the new `types`, `sources` gives the old ones that it
    /// stands for. A score is like a probability, so those of merged types add up.
    pub(crate) fn with_types(&self, types: Vec<usize>, sources: impl Fn(usize) -> Vec<usize>) -> Self {
        let column = |old: usize| self.types.iter().position(|&kind| kind == old);
        let columns = Vec::from_iter(
            types.iter().map(|&kind| Vec::from_iter(sources(kind).into_iter().filter_map(column))),
        );
        let sum = |row: &[i16], columns: &[usize]| {
            columns.iter().fold(0, |sum: i16, &column| sum.saturating_add(row[column]))
        };
        let rows = self.weights.chunks(self.types.len().max(1));
        let weights = rows.flat_map(|row| columns.iter().map(move |columns| sum(row, columns))).collect();
        Self { types, vocabulary: self.vocabulary.clone(), weights }
    }

    /// A function that gives a span of `tokens` a score for each of [`Self::types`].
    pub(crate) fn scorer<'a>(&'a self, tokens: &'a [Word]) -> impl Fn(Range<usize>) -> Vec<f32> + 'a {
        let featuriser = std::cell::LazyCell::new(|| SpanFeaturiser::new(tokens));
        move |span| {
            let mut scores = vec![0.0; self.types.len()];
            for (key, value) in featuriser.features(span) {
                let Some(feature) = self.vocabulary.id(key) else { continue };
                let row = &self.weights[feature as usize * self.types.len()..];
                scores
                    .iter_mut()
                    .zip(row)
                    .for_each(|(score, &weight)| *score += UNIT * value * f32::from(weight));
            }
            scores
        }
    }

    pub(crate) fn pack<'a>(&'a self, name: &str, tensors: &mut TensorWriter<'a>) {
        tensors.add(format!("{name}.types"), &Vec::from_iter(self.types.iter().map(|&kind| kind as u32)));
        tensors.add(format!("{name}.features"), self.vocabulary.keys());
        tensors.add(format!("{name}.weights"), &self.weights);
    }

    /// For a head with so many span `labels`.
    pub(crate) fn unpack(name: &str, labels: usize, tensors: &TensorReader) -> Result<Self, Damage> {
        let types = Vec::from_iter(
            tensors.get::<u32>(&format!("{name}.types"))?.into_iter().map(|kind| kind as usize),
        );
        let vocabulary = Vocabulary::from_keys(tensors.get(&format!("{name}.features"))?);
        let weights: Vec<i16> = tensors.get(&format!("{name}.weights"))?;
        let is_sound = types.is_sorted_by(|a, b| a < b)
            && types.last().is_some_and(|&last| last < labels)
            && weights.len() == vocabulary.len() * types.len();
        require(is_sound, "classifier of spans").map(|()| Self { types, vocabulary, weights })
    }
}

/// Adds to the `[features, columns]` `weights` the change `W` that minimises `Σ ‖score - target‖² + RIDGE · ‖W‖²`. Each of
/// `rows` comes with the column in which its target is 1. The mean target is taken off, so that a common type gets no lead
/// here on top of the one that the CRF gives it.
///
/// This is dual coordinate ascent (Shalev-Shwartz and Zhang, 2013), which needs no learning rate.
fn regress(weights: &mut [f32], columns: usize, rows: &[(Row, usize)], epochs: usize, seed: u64) {
    let mut mean = vec![0.0; columns];
    rows.iter().for_each(|(_, column)| mean[*column] += (rows.len() as f32).recip());
    let mut duals = vec![vec![0.0; columns]; rows.len()];
    let mut order = Vec::from_iter(0..rows.len());
    let mut random = fastrand::Rng::with_seed(seed);
    for _ in 0..epochs {
        random.shuffle(&mut order);
        for &index in &order {
            let (row, target) = &rows[index];
            let mut step =
                Vec::from_iter(mean.iter().zip(&duals[index]).map(|(mean, dual)| -mean - RIDGE * dual));
            step[*target] += 1.0;
            for &(feature, value) in row {
                step.iter_mut()
                    .zip(&weights[feature * columns..])
                    .for_each(|(step, weight)| *step -= value * weight);
            }
            let curvature = RIDGE + row.iter().map(|(_, value)| value * value).sum::<f32>();
            step.iter_mut().for_each(|step| *step /= curvature);
            duals[index].iter_mut().zip(&step).for_each(|(dual, step)| *dual += step);
            for &(feature, value) in row {
                weights[feature * columns..]
                    .iter_mut()
                    .zip(&step)
                    .for_each(|(weight, step)| *weight += value * step);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_regression_ends_where_no_step_lowers_its_loss() {
        let mut random = fastrand::Rng::with_seed(1);
        let rows = Vec::from_iter(
            (0..12).map(|index| ((0..5).map(|feature| (feature, random.f32())).collect::<Row>(), index % 3)),
        );
        let loss = |weights: &[f32]| {
            let error = |(row, target): &(Row, usize), column: usize| {
                let score: f32 =
                    row.iter().map(|(feature, value)| value * weights[3 * feature + column]).sum();
                score - (f32::from(column == *target) - 1.0 / 3.0)
            };
            let errors = rows.iter().flat_map(|row| (0..3).map(move |column| error(row, column)));
            errors
                .map(|error| error * error)
                .chain(weights.iter().map(|weight| RIDGE * weight * weight))
                .sum::<f32>()
        };
        let mut weights = [0.0; 15];
        regress(&mut weights, 3, &rows, 100, 1);
        for (cell, step) in (0..15).flat_map(|cell| [(cell, 0.01), (cell, -0.01)]) {
            let mut moved = weights;
            moved[cell] += step;
            assert!(loss(&moved) > loss(&weights), "{cell}");
        }
    }

    #[test]
    fn it_types_a_new_name_by_its_last_word_and_keeps_that_when_it_learns_more() {
        let sentences = ["at Velm Bay", "by Oda Brisk", "at Orn Bay", "the Heron II", "the Quay Bay"]
            .map(|text| Vec::from_iter(text.split(' ').map(Word::from)));
        let typed = |sentence: usize, kind| TypedSpan { tokens: &sentences[sentence], span: 1..3, kind };
        let best = |classifier: &SpanClassifier, sentence: usize| {
            let scores = classifier.scorer(&sentences[sentence])(1..3);
            classifier.types[(0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap()]
        };
        let first = SpanClassifier::default().fitted(&[typed(0, 4), typed(1, 2)], 1);
        assert_eq!(best(&first, 2), 4);
        let second = first.fitted(&[typed(3, 0), typed(1, 2)], 1);
        assert_eq!([1, 2, 3].map(|sentence| best(&second, sentence)), [2, 4, 0]);
        let merged = second.with_types(vec![0, 1], |kind| [vec![4], vec![0, 2]][kind].clone());
        let [before, after] = [second, merged].map(|classifier| classifier.scorer(&sentences[4])(1..3));
        assert!(
            after[0] == before[2] && (after[1] - before[0] - before[1]).abs() < 1e-5,
            "{before:?}, {after:?}"
        );
    }
}
