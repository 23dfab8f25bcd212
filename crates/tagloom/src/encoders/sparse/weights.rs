//! The trained weights of one head.

use super::Features;
use super::SparseInput;
use super::kernels::{add_rows, prefetch};
use crate::io::{Damage, Shared, TensorReader, TensorWriter, require};
use crate::labels::{Head, WeightLayout, class_pooling};

/// Smaller weights are dropped. They change no score that matters, and are most of a model's size.
pub(super) const SMALLEST: f32 = 0.01;
/// A row is stored whole, to be summed by vectors, if it has a weight for one in this many columns.
const FILLED: usize = 6;
/// No trained weight comes near this, and sums of such weights stay finite.
const LARGEST: f32 = 1e6;

/// A sparse `[features, columns]` matrix of multiples of `unit`.
#[derive(Debug, Clone)]
pub(crate) struct Weights {
    layout: WeightLayout,
    unit: f32,
    /// Feature `f`'s row is `cells[starts[f]..starts[f + 1]]`. It has every column's weight, or else it is shorter,
    /// and has pairs of a column and a weight.
    starts: Shared<u32>,
    cells: Shared<i16>,
}

impl Weights {
    /// The matrix whose row for each of the `features` is what `add_row` adds to zeros. That returns the smallest
    /// weight to keep, or `None` for an empty row.
    pub(super) fn build(
        layout: &WeightLayout,
        features: usize,
        mut add_row: impl FnMut(usize, &mut [f32]) -> Option<f32>,
    ) -> Self {
        let (mut starts, mut cells, mut weights) = (vec![0], Vec::<i16>::new(), Vec::new());

        let (mut row, mut kept) = (vec![0.0_f32; layout.width], vec![(0, 0.0); layout.width]);
        for feature in 0..features {
            if let Some(smallest) = add_row(feature, &mut row) {
                let mut count = 0;
                for (column, &weight) in (0..).zip(&row) {
                    kept[count] = (column, weight);
                    count += usize::from(weight.abs() >= smallest);
                }
                if FILLED * count >= row.len() {
                    weights.extend_from_slice(&row);
                    cells.resize(weights.len(), 0);
                } else {
                    cells.extend(kept[..count].iter().flat_map(|&(column, _)| [column, 0]));
                    weights.extend(kept[..count].iter().flat_map(|&(_, weight)| [0.0, weight]));
                }
                row.fill(0.0);
            }
            starts.push(cells.len() as u32);
        }
        let largest = weights.iter().fold(1.0_f32, |largest, weight| largest.max(weight.abs()));
        let scale = f32::from(i16::MAX) / largest;
        for (cell, weight) in cells.iter_mut().zip(weights) {
            *cell += (weight * scale + 0.5_f32.copysign(weight)) as i16;
        }
        Self { layout: layout.clone(), unit: scale.recip(), starts: starts.into(), cells: cells.into() }
    }

    /// Weights that score everything 0.
    pub(crate) fn zeros(head: &Head) -> Self {
        Self::build(&WeightLayout::new(head), 0, |_, _| None)
    }

    pub(crate) fn scale(&mut self, factor: f32) {
        self.unit *= factor;
    }

    pub(super) fn width(&self) -> usize {
        self.layout.width
    }

    fn features(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn pack<'a>(&'a self, prefix: &str, tensors: &mut TensorWriter<'a>) {
        tensors.add(format!("{prefix}.unit"), &[self.unit]);
        tensors.add(format!("{prefix}.starts"), &self.starts);
        tensors.add(format!("{prefix}.cells"), &self.cells);
    }

    pub(crate) fn unpack(prefix: &str, head: &Head, tensors: &TensorReader) -> Result<Self, Damage> {
        let (layout, name) = (WeightLayout::new(head), |part: &str| format!("{prefix}.{part}"));
        let [unit] = tensors.get::<f32>(&name("unit"))?[..] else {
            return Err("its weights have no unit".into());
        };
        let (starts, cells) = (tensors.share::<u32>(&name("starts"))?, tensors.share(&name("cells"))?);
        let is_sound = starts.is_sorted() && starts.last().is_some_and(|&end| end as usize == cells.len());
        require(is_sound && (0.0..LARGEST).contains(&unit), "weights")?;
        Ok(Self { layout, unit, starts, cells })
    }

    pub(crate) fn averaged_with(&self, other: &Self) -> Self {
        let columns = Vec::from_iter(0..self.layout.width);
        Self::sum(&self.layout, &columns, &[(self, 0.5), (other, 0.5)], 1.0)
    }

    /// The sum of `terms` as weights of `head`, each multiplied by its factor and by `scale`. Column `c` of
    /// theirs is its `columns[c]`.
    pub(crate) fn remapped_sum(head: &Head, columns: &[usize], terms: &[(&Self, f32)], scale: f32) -> Self {
        Self::sum(&WeightLayout::new(head), columns, terms, scale)
    }

    fn sum(layout: &WeightLayout, columns: &[usize], terms: &[(&Self, f32)], scale: f32) -> Self {
        let add_row = |feature, row: &mut [f32]| {
            let mut has_cells = false;
            for (weights, factor) in terms {
                for (column, value) in weights.cells(feature).filter(|(column, _)| *column < columns.len()) {
                    row[columns[column]] += scale * factor * value;
                    has_cells = true;
                }
            }
            has_cells.then_some(SMALLEST)
        };
        Self::build(layout, terms.iter().map(|(weights, _)| weights.features()).max().unwrap_or(0), add_row)
    }

    /// The columns and values of one row.
    pub(super) fn cells(&self, feature: usize) -> impl Iterator<Item = (usize, f32)> {
        let row = &self.cells[bounds(&self.starts, feature)];
        let (whole, pairs) = if row.len() == self.layout.width { (row, &[][..]) } else { (&[][..], row) };
        let pairs = pairs.as_chunks().0.iter().map(|&[column, weight]| (column as usize, weight));
        let cells =
            whole.iter().copied().enumerate().chain(pairs.filter(|(column, _)| *column < self.layout.width));
        cells.map(|(column, weight)| (column, self.unit * f32::from(weight)))
    }

    /// For each label of `head`, the `count` features that add most to its score when they have these `values`,
    /// in order. A span type's weight is the one that its four states share.
    pub(super) fn strongest(&self, head: &Head, values: &[f32], count: usize) -> Vec<Vec<(u32, f32)>> {
        let first = if head.is_span() { head.states() + tagloom_crf::Role::ALL.len() } else { 0 };
        let mut labels = vec![Vec::new(); head.labels.len()];
        for feature in 0..self.features() as u32 {
            for (column, weight) in self.cells(feature as usize) {
                let value = weight * values.get(feature as usize).unwrap_or(&0.0);
                let best: Option<&mut Vec<(u32, f32)>> = labels.get_mut(column.wrapping_sub(first));
                if let Some(best) = best.filter(|best| value > best.get(count - 1).map_or(0.0, |last| last.1))
                {
                    best.insert(best.partition_point(|other| other.1 >= value), (feature, value));
                    best.truncate(count);
                }
            }
        }
        labels
    }

    /// `[tokens, states]`, for the `layer` of its component that these are the weights of.
    pub(crate) fn emissions(&self, layer: usize, input: SparseInput) -> Vec<f64> {
        let WeightLayout { width, is_class, .. } = self.layout;
        let words = input.features.of(is_class);
        let mut totals = vec![0.0; input.tokens() * width];
        if let Some((rows, changes)) = words.memorised().filter(|_| !self.cells.is_empty()) {
            self.add_totals(changes, &mut totals);
            let (mut bags, mut breaks) = (vec![0.0; width], input.breaks.iter().peekable());
            for (token, (totals, &row)) in totals.chunks_exact_mut(width).zip(rows).enumerate() {
                if breaks.next_if_eq(&&token).is_some() {
                    bags.fill(0.0);
                }
                let own = &input.word_totals[layer][row as usize * width..];
                for ((total, bag), own) in totals.iter_mut().zip(&mut bags).zip(own) {
                    *bag += *total;
                    *total = *bag + own;
                }
            }
        }
        for features in std::iter::once(words).chain(input.stacked_features).chain(input.features.given()) {
            self.add_totals(features, &mut totals);
        }
        let mut scores = self.layout.to_states(&totals, width);
        if self.layout.is_class {
            let factor = class_pooling(input.tokens());
            scores.iter_mut().for_each(|score| *score *= factor);
        }
        scores
    }

    /// Adds each token's weights to its row of `totals`.
    pub(super) fn add_totals(&self, features: &Features, totals: &mut [f32]) {
        if !self.cells.is_empty() {
            add_totals(self, features, totals);
        }
    }
}

#[inline(always)]
fn bounds(starts: &[u32], feature: usize) -> std::ops::Range<usize> {
    let last = starts.len() - 1;
    starts[feature.min(last)] as usize..starts[feature.saturating_add(1).min(last)] as usize
}

/// Rows are found for the whole sentence before any is read, and sorted without a branch, since the time goes to
/// waiting for memory and to wrong guesses.
fn add_totals(weights: &Weights, features: &Features, totals: &mut [f32]) {
    let (starts, cells, width): (&[u32], &[i16], _) = (&weights.starts, &weights.cells, weights.layout.width);
    features.entries().iter().for_each(|&(feature, _)| prefetch(starts, feature as usize));
    let count = features.entries().len() + 1;
    let (mut whole, mut pairs) = (vec![(0, 0.0); count], vec![(0, 0, 0.0); count]);
    let (mut ends, mut counts) = (Vec::with_capacity(features.tokens()), [0, 0]);
    for token in 0..features.tokens() {
        for &(feature, value) in features.at(token) {
            let (row, factor) = (bounds(starts, feature as usize), value * weights.unit);
            prefetch(cells, row.start);
            (whole[counts[0]], pairs[counts[1]]) =
                ((row.start, factor), (row.start as u32, row.end as u32, factor));
            let length = row.end - row.start;
            counts[0] += usize::from(length == width);
            counts[1] += usize::from((length != width) & (length > 0));
        }
        ends.push(counts);
    }
    let mut done = [0, 0];
    for (totals, ends) in totals.chunks_exact_mut(width).zip(ends) {
        add_rows(totals, cells, &whole[done[0]..ends[0]]);
        for &(start, end, factor) in &pairs[done[1]..ends[1]] {
            for &[column, weight] in cells[start as usize..end as usize].as_chunks().0 {
                if let Some(total) = totals.get_mut(column as usize) {
                    *total += factor * f32::from(weight);
                }
            }
        }
        done = ends;
    }
}

#[cfg(test)]
mod tests {
    use tagloom_corpus::Record;

    use super::*;
    use crate::encoders::sparse::{Featuriser, WordCache};
    use crate::labels::HeadKind;

    #[test]
    fn scores_equal_plain_sums_with_a_memo_and_without() {
        let sentence =
            |text: &str| Record { tokens: text.split(' ').map(Into::into).collect(), ..Record::default() };
        let (mut featuriser, mut random) = (Featuriser::default(), fastrand::Rng::with_seed(1));
        featuriser.learn_features(&sentence("The gull saw the other gull")).unwrap();
        let head = Head::new(
            &"ner".into(),
            HeadKind::Span,
            ('a'..'t').map(|name| name.to_string().into()).collect(),
        );
        let (layout, mut plain) = (WeightLayout::new(&head), Vec::new());
        let weights = Weights::build(&layout, featuriser.vocabulary.len(), |_, row| {
            (0..random.usize(..40)).for_each(|_| row[random.usize(..layout.width)] = random.f32() - 1.1);
            plain.push(row.to_vec());
            Some(SMALLEST)
        });

        let text =
            Record { breaks: vec![1, 25], ..sentence(&["the gull saw Oda and the other gull"; 4].join(" ")) };
        let (features, mut totals) = (featuriser.features(&text).unwrap(), vec![0.0; 32 * layout.width]);
        for (token, totals) in totals.chunks_mut(layout.width).enumerate() {
            for &(feature, value) in features.at(token) {
                totals
                    .iter_mut()
                    .zip(&plain[feature as usize])
                    .for_each(|(total, own)| *total += value * own);
            }
        }
        let memo = WordCache::new([&text].into_iter(), &featuriser, &[std::slice::from_ref(&weights)]);
        for words in [&features, &memo.features(0, &text, &featuriser).unwrap()] {
            let input = SparseInput {
                features: words,
                word_totals: memo.totals(0),
                stacked_features: &[],
                breaks: &text.breaks,
            };
            let (found, wanted) = (weights.emissions(0, input), layout.to_states(&totals, layout.width));
            assert!(
                found.len() == wanted.len() && found.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 2e-3)
            );
        }
    }
}
