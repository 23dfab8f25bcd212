//! The trained weights of one head: pruned, quantised to 16 bits, and summed into emissions.

use std::ops::Range;

use tagloom_crf::Role;

use super::features::Features;
use super::input::SparseInput;
use super::kernels::{add_rows, prefetch};
use crate::io::{Damage, Shared, TensorReader, TensorWriter, require};
use crate::labels::{Head, Relabelling, WeightLayout, class_pooling, merged};

/// Smaller weights are pruned. They change no score that matters, and are most of a model's size.
pub(super) const MIN_WEIGHT: f32 = 0.01;
/// A row is stored densely, to be summed by vector instructions, if it has a weight for one in this many columns.
const DENSE_ONE_IN: usize = 6;
/// A file whose unit is this large is damaged. No trained weight comes near it, and sums of such weights stay finite.
const MAX_UNIT: f32 = 1e6;

/// A sparse `[features, columns]` matrix of multiples of `unit`.
#[derive(Debug, Clone)]
pub(crate) struct Weights {
    layout: WeightLayout,
    unit: f32,
    /// Feature `f`'s row is `cells[starts[f]..starts[f + 1]]`. A dense row has every column's weight. A sparse row is
    /// shorter, and has pairs of a column and a weight.
    starts: Shared<u32>,
    cells: Shared<i16>,
}

impl Weights {
    /// A matrix with a row for each of so many `features`. `fill_row` writes a feature's weights over zeros, and returns
    /// the smallest size of weight to keep, or `None` if it wrote nothing.
    pub(super) fn build(
        layout: &WeightLayout,
        features: usize,
        mut fill_row: impl FnMut(usize, &mut [f32]) -> Option<f32>,
    ) -> Self {
        // The unit depends on the largest weight. Until that is known, `cells` has only the columns of sparse rows, and
        // `weights` has the rest at the same indices. Each is 0 where the other has something.
        let mut starts = vec![0];
        let mut cells = Vec::<i16>::new();
        let mut weights = Vec::new();

        let mut row = vec![0.0_f32; layout.width];
        let mut kept = vec![(0, 0.0); layout.width];
        for feature in 0..features {
            if let Some(min_weight) = fill_row(feature, &mut row) {
                let mut count = 0;
                for (column, &weight) in (0..).zip(&row) {
                    kept[count] = (column, weight);
                    count += usize::from(weight.abs() >= min_weight);
                }
                if DENSE_ONE_IN * count >= row.len() {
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
            // The cast truncates, so adding a half rounds to the nearest.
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
        let name = |part: &str| format!("{prefix}.{part}");
        let [unit] = tensors.get::<f32>(&name("unit"))?[..] else {
            return Err("its weights have no unit".into());
        };
        let starts = tensors.share::<u32>(&name("starts"))?;
        let cells = tensors.share(&name("cells"))?;
        let is_sound = starts.is_sorted() && starts.last().is_some_and(|&end| end as usize == cells.len());
        require(is_sound && (0.0..MAX_UNIT).contains(&unit), "weights")?;
        Ok(Self { layout: WeightLayout::new(head), unit, starts, cells })
    }

    pub(crate) fn mixed_with(&self, other: &Self, share: f32) -> Self {
        let columns = Vec::from_iter(0..self.layout.width);
        Self::sum(&self.layout, &columns, &[(self, share), (other, 1.0 - share)], 1.0)
    }

    /// The sum of `terms` as weights of `head`, each multiplied by its factor and by `scale`. A term's column
    /// `c` is added to the column `columns[c]` of the result.
    pub(crate) fn remapped_sum(head: &Head, columns: &[usize], terms: &[(&Self, f32)], scale: f32) -> Self {
        Self::sum(&WeightLayout::new(head), columns, terms, scale)
    }

    /// The weights of a head whose labels have changed.
    pub(crate) fn relabelled(&self, relabelling: &Relabelling) -> Self {
        let columns = relabelling.columns();
        let mut before = vec![0.0; self.layout.width];
        let fill_row = |feature, row: &mut [f32]| {
            let _has_cells = self.row(feature).next()?;
            before.fill(0.0);
            self.row(feature).for_each(|(column, weight)| before[column] = weight.into());
            for (weight, sources) in row.iter_mut().zip(&columns) {
                *weight = merged(sources.iter().map(|&column| before[column])) as f32;
            }
            Some(f32::MIN_POSITIVE)
        };
        Self::build(&WeightLayout::new(&relabelling.head), self.features(), fill_row)
    }

    fn sum(layout: &WeightLayout, columns: &[usize], terms: &[(&Self, f32)], scale: f32) -> Self {
        let fill_row = |feature, row: &mut [f32]| {
            let mut has_cells = false;
            for (weights, factor) in terms {
                for (column, weight) in weights.row(feature).filter(|(column, _)| *column < columns.len()) {
                    row[columns[column]] += scale * factor * weight;
                    has_cells = true;
                }
            }
            has_cells.then_some(MIN_WEIGHT)
        };
        let features = terms.iter().map(|(weights, _)| weights.features()).max().unwrap_or(0);
        Self::build(layout, features, fill_row)
    }

    /// The columns and the weights that are stored for `feature`.
    pub(super) fn row(&self, feature: usize) -> impl Iterator<Item = (usize, f32)> {
        let row = &self.cells[row_range(&self.starts, feature)];
        let (dense, sparse) = if row.len() == self.layout.width { (row, &[][..]) } else { (&[][..], row) };
        let sparse = sparse.as_chunks().0.iter().map(|&[column, weight]| (column as usize, weight));
        let cells =
            dense.iter().copied().enumerate().chain(sparse.filter(|(column, _)| *column < self.layout.width));
        cells.map(|(column, weight)| (column, self.unit * f32::from(weight)))
    }

    /// For each label of `head`, the `count` features that add most to its score when they have these `values`, with
    /// what they add. The strongest is first. A span type's weight is the one that its four states share.
    pub(super) fn strongest(&self, head: &Head, values: &[f32], count: usize) -> Vec<Vec<(u32, f32)>> {
        let first_column = if head.is_span() { head.states() + Role::ALL.len() } else { 0 };
        let mut by_label: Vec<Vec<(u32, f32)>> = vec![Vec::new(); head.labels.len()];
        for feature in 0..self.features() {
            for (column, weight) in self.row(feature) {
                let Some(best) = by_label.get_mut(column.wrapping_sub(first_column)) else { continue };
                let score = weight * values.get(feature).unwrap_or(&0.0);
                if score > best.get(count - 1).map_or(0.0, |&(_, weakest)| weakest) {
                    best.insert(best.partition_point(|&(_, other)| other >= score), (feature as u32, score));
                    best.truncate(count);
                }
            }
        }
        by_label
    }

    /// `[tokens, states]`. These weights are those of the head with this `index` in its encoder, which reads the
    /// predictions for these `informants`.
    pub(crate) fn emissions(&self, index: usize, informants: &[usize], input: SparseInput) -> Vec<f64> {
        let WeightLayout { width, is_class, .. } = self.layout;
        let built_in = input.features.for_head(is_class);
        let mut totals = vec![0.0; input.tokens() * width];
        if let Some(cached) = built_in.cached.as_deref().filter(|_| !self.cells.is_empty()) {
            self.add_totals(&cached.window_changes, &mut totals);
            sum_windows_and_words(&mut totals, width, &cached.rows, &input.word_totals[index], input.breaks);
        }
        let from_user = input.features.from_user.as_deref();
        for features in
            std::iter::once(built_in).chain(input.stacked_features_of(informants)).chain(from_user)
        {
            self.add_totals(features, &mut totals);
        }
        emissions_from_totals(&self.layout, &totals, width, input.tokens())
    }

    /// Adds the rows of each token's `features`, multiplied by their values, to `totals`, which is `[tokens, columns]`.
    pub(super) fn add_totals(&self, features: &Features, totals: &mut [f32]) {
        if !self.cells.is_empty() {
            add_totals(self, features, totals);
        }
    }
}

/// Turns the `totals` of the changes to each token's context windows into those of the windows and of its lexical features.
/// The first are a running sum, within a sentence. The second are the token's one of `rows` in `word_totals`.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn sum_windows_and_words(
    totals: &mut [f32],
    width: usize,
    rows: &[u32],
    word_totals: &[f32],
    breaks: &[usize],
) {
    let mut window_totals = vec![0.0; width];
    let mut breaks = breaks.iter().peekable();
    for (token, (totals, &row)) in totals.chunks_exact_mut(width).zip(rows).enumerate() {
        if breaks.next_if_eq(&&token).is_some() {
            window_totals.fill(0.0);
        }
        let lexical_totals = &word_totals[row as usize * width..];
        for ((total, of_windows), lexical) in totals.iter_mut().zip(&mut window_totals).zip(lexical_totals) {
            *of_windows += *total;
            *total = *of_windows + lexical;
        }
    }
}

/// A head's `[tokens, states]`, given its columns' totals at the start of each `stride` values. Those of a class head
/// are scaled, so that their sum over the tokens is the pooled score of the sentence.
#[inline]
pub(super) fn emissions_from_totals(
    layout: &WeightLayout,
    totals: &[f32],
    stride: usize,
    tokens: usize,
) -> Vec<f64> {
    let mut emissions = layout.to_states(totals, stride);
    if layout.is_class {
        let factor = class_pooling(tokens);
        emissions.iter_mut().for_each(|emission| *emission *= factor);
    }
    emissions
}

/// Where the row of `feature` is among the cells. It is empty for a feature that the weights do not have.
#[inline(always)]
fn row_range(starts: &[u32], feature: usize) -> Range<usize> {
    let last = starts.len() - 1;
    starts[feature.min(last)] as usize..starts[feature.saturating_add(1).min(last)] as usize
}

/// The time here goes to cache misses and mispredicted branches. So the rows of the whole sentence are found and
/// prefetched before any is read, and they are divided into dense and sparse ones without a branch.
fn add_totals(weights: &Weights, features: &Features, totals: &mut [f32]) {
    let starts: &[u32] = &weights.starts;
    let cells: &[i16] = &weights.cells;
    let width = weights.layout.width;
    features.entries().iter().for_each(|&(feature, _)| prefetch(starts, feature as usize));

    let capacity = features.entries().len() + 1;
    let mut dense_rows = vec![(0, 0.0); capacity];
    let mut sparse_rows = vec![(0, 0, 0.0); capacity];
    let mut ends = Vec::with_capacity(features.tokens());
    let mut dense_end = 0;
    let mut sparse_end = 0;
    for token in 0..features.tokens() {
        for &(feature, value) in features.at(token) {
            let row = row_range(starts, feature as usize);
            let factor = value * weights.unit;
            prefetch(cells, row.start);
            // The row is written to both lists, and only the one that it belongs in grows.
            dense_rows[dense_end] = (row.start, factor);
            sparse_rows[sparse_end] = (row.start as u32, row.end as u32, factor);
            let length = row.end - row.start;
            dense_end += usize::from(length == width);
            sparse_end += usize::from((length != width) & (length > 0));
        }
        ends.push([dense_end, sparse_end]);
    }

    let mut dense_start = 0;
    let mut sparse_start = 0;
    for (totals, [dense_end, sparse_end]) in totals.chunks_exact_mut(width).zip(ends) {
        add_rows(totals, cells, &dense_rows[dense_start..dense_end]);
        for &(start, end, factor) in &sparse_rows[sparse_start..sparse_end] {
            for &[column, weight] in cells[start as usize..end as usize].as_chunks().0 {
                if let Some(total) = totals.get_mut(column as usize) {
                    *total += factor * f32::from(weight);
                }
            }
        }
        dense_start = dense_end;
        sparse_start = sparse_end;
    }
}

#[cfg(test)]
mod tests {
    use tagloom_corpus::Record;

    use super::*;
    use crate::encoders::sparse::{Featuriser, WordCache};
    use crate::labels::HeadKind;

    fn record(text: &str) -> Record {
        Record { tokens: text.split(' ').map(Into::into).collect(), ..Record::default() }
    }

    #[test]
    fn emissions_equal_plain_sums_with_a_word_cache_and_without() {
        let mut featuriser = Featuriser::default();
        featuriser.learn_features(&record("The gull saw the other gull")).unwrap();
        let types = ('a'..'t').map(|name| name.to_string().into()).collect();
        let layout = WeightLayout::new(&Head::new(&"ner".into(), HeadKind::Span, types));
        let mut random = fastrand::Rng::with_seed(1);
        let mut plain = Vec::new();
        // Some rows get enough weights to be dense, and some do not.
        let weights = Weights::build(&layout, featuriser.vocabulary.len(), |_, row| {
            (0..random.usize(..40)).for_each(|_| row[random.usize(..layout.width)] = random.f32() - 1.1);
            plain.push(row.to_vec());
            Some(MIN_WEIGHT)
        });

        let text =
            Record { breaks: vec![1, 25], ..record(&["the gull saw Oda and the other gull"; 4].join(" ")) };
        let features = featuriser.features(&text).unwrap();
        let mut totals = vec![0.0; text.tokens.len() * layout.width];
        for (token, totals) in totals.chunks_mut(layout.width).enumerate() {
            for &(feature, value) in features.at(token) {
                for (total, weight) in totals.iter_mut().zip(&plain[feature as usize]) {
                    *total += value * weight;
                }
            }
        }
        let wanted = layout.to_states(&totals, layout.width);

        let cache = WordCache::new([&text].into_iter(), &featuriser, &[std::slice::from_ref(&weights)]);
        for features in [&features, &cache.features(0, &text, &featuriser).unwrap()] {
            let input = SparseInput {
                features,
                word_totals: cache.totals(0),
                stacked_features: &[],
                breaks: &text.breaks,
            };
            let found = weights.emissions(0, &[], input);
            assert!(
                found.len() == wanted.len() && found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 2e-3)
            );
        }
    }
}
