//! The trained weights of one head.

use multiversion::multiversion;

use crate::model::{Columns, Head, Input, pooling};

/// Smaller weights are dropped. They change no score that matters, and are most of a model's size.
const SMALLEST: f32 = 0.01;

/// A sparse `[features, columns]` matrix. A row that is mostly filled is stored whole, to be summed by vectors.
#[derive(Debug, Clone)]
pub(crate) struct Weights {
    layout: Columns,
    /// Feature `f`'s weights end at `ends[f]` in `columns` and `values`.
    ends: Vec<u32>,
    columns: Vec<u16>,
    values: Vec<f32>,
}

impl Weights {
    /// The matrix whose row for each of the `features` is what `add_row` adds to zeros. It returns false for an empty row.
    pub(super) fn build(
        layout: &Columns,
        features: usize,
        mut add_row: impl FnMut(usize, &mut [f32]) -> bool,
    ) -> Self {
        let mut weights = Self {
            layout: layout.clone(),
            ends: Vec::with_capacity(features),
            columns: Vec::new(),
            values: Vec::new(),
        };
        let mut row = vec![0.0_f32; layout.width];
        for feature in 0..features {
            if add_row(feature, &mut row) {
                let is_dense = 3 * row.iter().filter(|value| value.abs() >= SMALLEST).count() > 2 * row.len();
                for (column, value) in
                    (0..).zip(&row).filter(|(_, value)| is_dense || value.abs() >= SMALLEST)
                {
                    weights.columns.push(column);
                    weights.values.push(*value);
                }
                row.fill(0.0);
            }
            weights.ends.push(weights.values.len() as u32);
        }
        weights
    }

    /// Weights that score everything 0.
    pub(crate) fn none(head: &Head) -> Self {
        Self::build(&Columns::new(head), 0, |_, _| false)
    }

    pub(crate) fn scale(&mut self, factor: f32) {
        self.values.iter_mut().for_each(|value| *value *= factor);
    }

    /// `None` if the parts are no such matrix.
    pub(crate) fn from_parts(
        head: &Head,
        ends: Vec<u32>,
        columns: Vec<u16>,
        values: Vec<f32>,
    ) -> Option<Self> {
        let layout = Columns::new(head);
        let is_sound = ends.is_sorted()
            && ends.last().map_or(0, |&end| end as usize) == values.len()
            && columns.len() == values.len()
            && columns.iter().all(|&column| usize::from(column) < layout.width);
        is_sound.then_some(Self { layout, ends, columns, values })
    }

    pub(crate) fn parts(&self) -> (&[u32], &[u16], &[f32]) {
        (&self.ends, &self.columns, &self.values)
    }

    pub(crate) fn averaged_with(&self, other: &Self) -> Self {
        let add_row =
            |feature, row: &mut [f32]| self.add_row(feature, 0.5, row) | other.add_row(feature, 0.5, row);
        Self::build(&self.layout, self.ends.len().max(other.ends.len()), add_row)
    }

    /// The sum of `terms` as weights of `head`, each multiplied by its factor and by `scale`. Column `c` of
    /// theirs is its `columns[c]`.
    pub(crate) fn moved(head: &Head, columns: &[usize], terms: &[(&Self, f32)], scale: f32) -> Self {
        let add_row = |feature, row: &mut [f32]| {
            let mut has_cells = false;
            for (weights, factor) in terms {
                for (column, value) in weights.cells(feature).filter(|(column, _)| *column < columns.len()) {
                    row[columns[column]] += scale * factor * value;
                    has_cells = true;
                }
            }
            has_cells
        };
        let features = terms.iter().map(|(weights, _)| weights.ends.len()).max().unwrap_or(0);
        Self::build(&Columns::new(head), features, add_row)
    }

    /// The columns and values of one row.
    pub(super) fn cells(&self, feature: usize) -> impl ExactSizeIterator<Item = (usize, f32)> {
        let end = |rows: usize| self.ends[..rows.min(self.ends.len())].last().map_or(0, |&end| end as usize);
        (end(feature)..end(feature + 1)).map(|cell| (self.columns[cell].into(), self.values[cell]))
    }

    /// For each label of `head`, the `count` features that add most to its score when they have these `values`,
    /// in order. A span type's weight is the one that its four states share.
    pub(super) fn strongest(&self, head: &Head, values: &[f32], count: usize) -> Vec<Vec<(u32, f32)>> {
        let first = if head.is_span { head.states() + tagloom_crf::Role::ALL.len() } else { 0 };
        let mut labels = vec![Vec::new(); head.labels.len()];
        for feature in 0..self.ends.len() as u32 {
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

    /// `[tokens, states]`
    pub(crate) fn scores(&self, input: Input) -> Vec<f64> {
        let (mut scores, states) = (scores(self, input), self.layout.states);
        if self.layout.is_class {
            let factor = pooling(input.tokens());
            scores.iter_mut().for_each(|score| *score *= factor);
        }
        for &token in input.breaks {
            self.layout.continuing().for_each(|state| scores[token * states + state] = f64::NEG_INFINITY);
        }
        scores
    }

    #[inline(always)]
    fn add_row(&self, feature: usize, factor: f32, totals: &mut [f32]) -> bool {
        let Some(&end) = self.ends.get(feature) else { return false };
        let cells = feature.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..end as usize;
        let values = &self.values[cells.clone()];
        if values.len() == totals.len() {
            totals.iter_mut().zip(values).for_each(|(total, value)| *total += factor * value);
        } else {
            self.columns[cells]
                .iter()
                .zip(values)
                .for_each(|(&column, value)| totals[usize::from(column)] += factor * value);
        }
        !values.is_empty()
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn scores(weights: &Weights, input: Input<'_>) -> Vec<f64> {
    let mut scores = Vec::with_capacity(input.tokens() * weights.layout.states);
    let mut totals = vec![0.0; weights.layout.width];
    for token in 0..input.tokens() {
        totals.fill(0.0);
        for features in std::iter::once(input.words.of(weights.layout.is_class))
            .chain(input.first_pass)
            .chain(input.words.given())
        {
            for &(feature, value) in features.at(token) {
                weights.add_row(feature as usize, value, &mut totals);
            }
        }
        weights.layout.to_states(&totals, &mut scores);
    }
    scores
}
