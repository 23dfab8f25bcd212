//! Sparse weights while they are trained, with what AdaGrad and averaging keep for each.
//!
//! Heads that read the same features stand side by side in one table, so that a feature is one row.
//!
//! A common feature has a dense row. Most features are rare and matter to a few labels, so their rows start empty, and
//! gain a cell when a column's gradient is large. Memory then follows the data, not `features × labels`.

use std::ops::Range;

use super::kernels::{GradientBlock, adagrad_step, add_rows, fast_rsqrt, prefetch};
use crate::labels::LANES;

/// A gradient above this gives a rare feature a cell.
const NEW_CELL_GRADIENT: f32 = 0.05;
/// In a dense row, a block of columns whose gradients are all below this is not worth a step.
const NEGLIGIBLE_GRADIENT: f32 = 0.01;
/// A feature is common if an epoch meets it at least once for every so many columns.
const COLUMNS_PER_USE: usize = 16;
/// The offset of a feature that has no dense row.
const RARE: usize = usize::MAX;
/// In a sweep over all features, a row is asked for this many rows before it is read.
const ROWS_AHEAD: usize = 16;
/// How many `f32` fill a cache line.
const CACHE_LINE: usize = 16;

/// One weight of a rare feature.
#[derive(Clone, Copy)]
struct RareCell {
    column: u32,
    weight: f32,
    /// The sum of its squared gradients.
    squares: f32,
    /// The sum of its weights at the ends of the averaged epochs.
    sum: f32,
}

/// A `[features, width]` matrix of weights.
pub(super) struct WeightTable {
    pub(super) width: usize,
    /// The learning rate of each column.
    rates: Vec<f32>,
    /// Where each feature's row starts in `dense`, or [`RARE`].
    offsets: Vec<usize>,
    /// For each common feature, `width` weights and then the sums of their squared gradients.
    dense: Vec<f32>,
    /// The sums of those weights at the ends of the averaged epochs. A row starts at half its offset in `dense`.
    dense_sums: Vec<f32>,
    /// The cells of each feature; none for a common one.
    rare: Vec<Vec<RareCell>>,
    /// In a step, the blocks of columns whose gradient is not negligible.
    blocks: Vec<GradientBlock>,
    /// In a step, the columns that rare features should have, and for each column its bit among those.
    wanted: Vec<usize>,
    bits: Vec<u64>,
}

/// The features that are active in one sentence, divided by their kind of row. The forward and the backward step both
/// read them.
#[derive(Default)]
pub(super) struct ActiveFeatures {
    /// The offset and the value of each common feature, as [`add_rows`] takes them.
    common: Vec<(usize, f32)>,
    /// What the gradient of each common feature is multiplied by.
    common_grad_scales: Vec<f32>,
    rare: Vec<RareFeature>,
    /// How much of `common` and of `rare` is in use.
    used: [usize; 2],
    /// For each token, where its features end in `common` and in `rare`.
    ends: Vec<[usize; 2]>,
}

#[derive(Clone, Copy, Default)]
struct RareFeature {
    feature: usize,
    value: f32,
    grad_scale: f32,
}

impl ActiveFeatures {
    /// Starts a sentence that has at most so many `entries`.
    pub(super) fn clear(&mut self, entries: usize) {
        if self.common.len() <= entries {
            self.common.resize(entries + 1, (0, 0.0));
            self.common_grad_scales.resize(entries + 1, 0.0);
            self.rare.resize(entries + 1, RareFeature::default());
        }
        self.used = [0, 0];
        self.ends.clear();
    }

    /// Adds a feature to the current token, if it `is_kept`. Its weights are multiplied by `value`, and its gradient by
    /// `grad_scale`.
    ///
    /// No branch could be predicted here. So it is written to both lists, and only the one that it belongs in grows.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        table: &WeightTable,
        feature: usize,
        [value, grad_scale]: [f32; 2],
        is_kept: bool,
    ) {
        let ([common, rare], offset) = (self.used, table.offsets[feature]);
        self.common[common] = (offset, value);
        self.common_grad_scales[common] = grad_scale;
        self.rare[rare] = RareFeature { feature, value, grad_scale };
        self.used = [
            common + usize::from(is_kept & (offset != RARE)),
            rare + usize::from(is_kept & (offset == RARE)),
        ];
    }

    pub(super) fn end_token(&mut self) {
        self.ends.push(self.used);
    }

    /// Where the features of `token` are in `common` and in `rare`.
    fn ranges(&self, token: usize) -> [Range<usize>; 2] {
        let starts = token.checked_sub(1).map_or([0, 0], |before| self.ends[before]);
        [0, 1].map(|list| starts[list]..self.ends[token][list])
    }
}

impl WeightTable {
    /// A table of zeros, with a column for each of the `rates`. `counts` says how often an epoch meets each feature.
    /// `initial_squares` gives, for a feature and a column, what the sum of squared gradients starts from.
    pub(super) fn new(
        rates: Vec<f32>,
        counts: &[u32],
        initial_squares: impl Fn(usize, usize) -> f32,
    ) -> Self {
        let width = rates.len();
        let is_common = |count: u32| count as usize * COLUMNS_PER_USE >= width;
        let capacity = 2 * width * counts.iter().filter(|&&count| is_common(count)).count() + CACHE_LINE;
        let mut dense: Vec<f32> = Vec::with_capacity(capacity);
        // Padding, so that every row starts a cache line.
        dense.resize(dense.as_ptr().align_offset(CACHE_LINE * size_of::<f32>()) % CACHE_LINE, 0.0);
        let mut offsets = vec![RARE; counts.len()];
        for feature in (0..counts.len()).filter(|&feature| is_common(counts[feature])) {
            offsets[feature] = dense.len();
            dense.resize(dense.len() + width, 0.0);
            dense.extend((0..width).map(|column| initial_squares(feature, column)));
        }
        let dense_sums = vec![0.0; capacity / 2];
        let (rare, bits) = (vec![Vec::new(); counts.len()], vec![0; width]);
        Self { width, rates, offsets, dense, dense_sums, rare, blocks: Vec::new(), wanted: Vec::new(), bits }
    }

    /// Sets a weight that is still zero. `squares` is for a rare feature's new cell; dense rows have had their sums of
    /// squares since [`WeightTable::new`].
    pub(super) fn set(&mut self, feature: usize, column: usize, weight: f32, squares: f32) {
        match self.offsets[feature] {
            RARE => self.rare[feature].push(RareCell { column: column as u32, weight, squares, sum: 0.0 }),
            offset => self.dense[offset + column] = weight,
        }
    }

    /// `[tokens, width]`: for each token, the sum of its features' rows, each multiplied by its value.
    pub(super) fn totals(&self, active: &ActiveFeatures) -> Vec<f32> {
        let mut totals = vec![0.0; active.ends.len() * self.width];
        // Rows lie far apart in memory, so each is asked for well before it is read: a rare one in two steps.
        active.rare[..active.used[1]].iter().for_each(|rare| prefetch(&self.rare, rare.feature));
        active.common[..active.used[0]].iter().for_each(|&(offset, _)| prefetch(&self.dense, offset));
        for (token, totals) in totals.chunks_exact_mut(self.width).enumerate() {
            let [common, rare] = active.ranges(token);
            active.rare[rare].iter().for_each(|rare| self.prefetch_cells(rare.feature));
            add_rows(totals, &self.dense, &active.common[common]);
        }
        for (token, totals) in totals.chunks_exact_mut(self.width).enumerate() {
            for &RareFeature { feature, value, .. } in &active.rare[active.ranges(token)[1].clone()] {
                self.rare[feature]
                    .iter()
                    .for_each(|cell| totals[cell.column as usize] += value * cell.weight);
            }
        }
        totals
    }

    /// Starts fetching the cells of `feature`, which need not exist.
    fn prefetch_cells(&self, feature: usize) {
        if let Some(cells) = self.rare.get(feature) {
            // A cache line has four cells, and few rows have more than sixteen.
            [0, 4, 8, 12].into_iter().for_each(|cell| prefetch(cells, cell.min(cells.len())));
        }
    }

    /// One AdaGrad step for the features of `token`, given the `gradient` of its totals. `initial_squares` is as for
    /// [`WeightTable::new`].
    pub(super) fn step(
        &mut self,
        active: &ActiveFeatures,
        token: usize,
        gradient: &[f32],
        initial_squares: &dyn Fn(usize, usize) -> f32,
    ) {
        let [common, rare] = active.ranges(token);
        let blocks = &mut self.blocks;
        blocks.clear();
        for (block, (&gradient, &rates)) in
            gradient.as_chunks().0.iter().zip(self.rates.as_chunks().0).enumerate()
        {
            // Unlike `any`, a fold has no branch, and so is vectorised.
            if gradient.iter().fold(false, |any, grad| any | (grad.abs() > NEGLIGIBLE_GRADIENT)) {
                blocks.push(GradientBlock { first: block * LANES, gradient, rates });
            }
        }
        for (&(offset, _), &grad_scale) in
            active.common[common.clone()].iter().zip(&active.common_grad_scales[common])
        {
            adagrad_step(&mut self.dense[offset..][..2 * self.width], grad_scale, blocks);
        }
        if !rare.is_empty() {
            self.step_rare(&active.rare[rare], gradient, initial_squares);
        }
    }

    /// Steps the cells that `features` have, and gives them any that they lack where the gradient is large.
    fn step_rare(
        &mut self,
        features: &[RareFeature],
        gradient: &[f32],
        initial_squares: &dyn Fn(usize, usize) -> f32,
    ) {
        // Each column with a large gradient gets a bit, so one walk over a row finds which of them it has.
        let Self { wanted, bits, .. } = self;
        wanted.drain(..).for_each(|column| bits[column] = 0);
        let columns = self.blocks.iter().flat_map(|block| block.first..block.first + LANES);
        for column in columns.filter(|&column| gradient[column].abs() > NEW_CELL_GRADIENT).take(64) {
            bits[column] = 1 << wanted.len();
            wanted.push(column);
        }
        for &RareFeature { feature, grad_scale, .. } in features {
            let stepped = |mut cell: RareCell| {
                let grad = grad_scale * gradient[cell.column as usize];
                let rate = self.rates[cell.column as usize];
                cell.squares += grad * grad;
                cell.weight -= rate * grad * fast_rsqrt(cell.squares);
                cell
            };
            let cells = &mut self.rare[feature];
            let mut present = 0;
            for cell in cells.iter_mut() {
                present |= bits[cell.column as usize];
                *cell = stepped(*cell);
            }
            let missing = wanted.len() - present.count_ones() as usize;
            if missing > 0 {
                cells.reserve_exact(missing);
                let new = |&column: &usize| RareCell {
                    column: column as u32,
                    weight: 0.0,
                    squares: initial_squares(feature, column),
                    sum: 0.0,
                };
                cells.extend(
                    wanted.iter().filter(|&&column| present & bits[column] == 0).map(new).map(stepped),
                );
            }
        }
    }

    /// Adds the present weights to the sums that will be averaged.
    pub(super) fn add_to_average(&mut self) {
        for feature in 0..self.rare.len() {
            self.prefetch_cells(feature + ROWS_AHEAD);
            self.rare[feature].iter_mut().for_each(|cell| cell.sum += cell.weight);
        }
        for &offset in self.offsets.iter().filter(|&&offset| offset != RARE) {
            let sums = &mut self.dense_sums[offset / 2..][..self.width];
            sums.iter_mut().zip(&self.dense[offset..]).for_each(|(sum, weight)| *sum += weight);
        }
    }

    /// Writes those sums for `feature`, from the column `first` on and multiplied by `factor`, over the zeros of `row`.
    /// Returns false if it has no cell in these columns.
    pub(super) fn write_sums(&self, feature: usize, first: usize, factor: f32, row: &mut [f32]) -> bool {
        let offset = self.offsets[feature];
        if offset != RARE {
            let sums = &self.dense_sums[offset / 2 + first..];
            row.iter_mut().zip(sums).for_each(|(weight, sum)| *weight = factor * sum);
            return true;
        }
        self.prefetch_cells(feature + ROWS_AHEAD);
        let mut has_any = false;
        for cell in &self.rare[feature] {
            if let Some(weight) = row.get_mut((cell.column as usize).wrapping_sub(first)) {
                *weight = factor * cell.sum;
                has_any = true;
            }
        }
        has_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_and_rare_rows_follow_plain_adagrad() {
        const WIDTH: usize = 5 * LANES;
        let mut table = WeightTable::new(vec![0.1; WIDTH], &[1, 99], |_, _| 0.5);
        assert!(table.offsets[0] == RARE && table.offsets[1] != RARE);
        let mut active = ActiveFeatures::default();
        active.clear(4);
        for feature in [0, 1] {
            active.add(&table, 1 - feature, [9.0, 9.0], false);
            active.add(&table, feature, [2.0, -0.5], true);
            active.end_token();
        }
        let mut random = fastrand::Rng::with_seed(1);
        let mut plain = [(0.0, 0.5_f32); WIDTH];
        for _ in 0..9 {
            let gradient = [(); WIDTH].map(|()| 0.1 + random.f32());
            (0..2).for_each(|token| table.step(&active, token, &gradient, &|_, _| 0.5));
            for ((weight, squares), grad) in plain.iter_mut().zip(gradient.map(|grad| -0.5 * grad)) {
                *squares += grad * grad;
                *weight -= 0.1 * grad / squares.sqrt();
            }
        }
        table.add_to_average();
        for (feature, totals) in table.totals(&active).chunks(WIDTH).enumerate() {
            let mut sums = [0.0; WIDTH - 3];
            assert!(table.write_sums(feature, 3, 2.0, &mut sums) && sums == totals[3..]);
            assert!(
                totals
                    .iter()
                    .zip(plain)
                    .all(|(total, (weight, _))| (total / (2.0 * weight) - 1.0).abs() < 0.04)
            );
        }
    }
}
